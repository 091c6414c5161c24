"""Transcribes windows verbatim with Whisper, and retries the parts where decoding fails."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean
from typing import Self

import numpy as np

from speechdx.asr.base import AsrSettings, ExpectedAnswers, WindowHypothesis
from speechdx.asr.whisper.engine import STEP_SECONDS, DecodeRequest, DecodeResult
from speechdx.asr.whisper.engine_selection import load_engine
from speechdx.asr.whisper.features import compute_log_mel
from speechdx.asr.whisper.hallucination import (
    count_max_repetitions,
    find_skipped_ranges,
    is_prompt_echo,
)
from speechdx.asr.whisper.lexicon_rescoring import LexiconRescorer
from speechdx.asr.whisper.models import identify_weights
from speechdx.cancellation import NO_CANCELLATION, CancellationToken
from speechdx.dsp.levels import find_runs
from speechdx.dsp.mel import HOP_SAMPLES
from speechdx.errors import OptionError
from speechdx.nlp.languages import ENGLISH, Language
from speechdx.nlp.numbers import spell_numbers
from speechdx.preprocessing.vad import FRAME_SECONDS, compute_gain
from speechdx.preprocessing.windows import MIN_VOICED_SECONDS, Window
from speechdx.runtime.onnx_session import wrap_device_errors
from speechdx.runtime.runtime import Runtime
from speechdx.types.audio import Floats
from speechdx.types.notice import Notice
from speechdx.types.provenance import Stage
from speechdx.types.transcript import Word, split_words

# The token limit grows with a window's speech, up to Whisper's maximum, so that loops end early.
_MAX_TOKENS = 224
_BASE_TOKENS = 12
_TOKENS_PER_VOICED_SECOND = 10
# This many consecutive repeats may be a decoding loop.
_MIN_LOOP_REPEATS = 5
# Whisper counts real repeats correctly in up to this many VAD spans, or seconds of speech.
_MAX_COUNTABLE_SPANS = 3
_MAX_COUNTABLE_SECONDS = 8
_MIN_WORD_SECONDS = 0.05
# Fractions of a window's frames.
_MAX_SKIPPED_FRACTION = 0.6
_MAX_RETRY_FRACTION = 0.8
# A partial hypothesis or a retry with a lower mean word confidence is discarded.
_MIN_CONFIDENCE = 0.45


_PROMPT_ECHO = Notice(
    "prompt_echo",
    "Part of the recording was read again without fillers, as recognition failed.",
    stage="recognition",
)
_RECOGNITION_LOOP = Notice(
    "recognition_loop",
    "Recognition lost count of repeated words. Check the transcript.",
    stage="recognition",
)
_LANGUAGE_ASSUMED = Notice(
    "language_assumed", "This recognition model cannot check the language; English was assumed."
)


@dataclass(frozen=True, eq=False)
class _Attempt:
    """One decode of a window. `is_truncated` means that it reached the token limit."""

    window: Window
    request: DecodeRequest
    words: list[Word]
    is_truncated: bool

    @property
    def skipped_fraction(self) -> float:
        skipped_ranges = find_skipped_ranges(self.window, self.words)
        return sum(stop - start for start, stop in skipped_ranges) / len(self.window)

    @property
    def is_confident(self) -> bool:
        if not self.words:
            return False
        return fmean([word.confidence or 0 for word in self.words]) >= _MIN_CONFIDENCE


class WhisperRecognizer:
    window_seconds = 30.0

    def __init__(
        self,
        runtime: Runtime,
        settings: AsrSettings,
        language: Language = ENGLISH,
        expected_answers: ExpectedAnswers | None = None,
    ) -> None:
        self._engine = runtime.load(load_engine, settings.model, settings.engine)
        if language != ENGLISH and not self._engine.vocabulary.is_multilingual:
            raise OptionError(
                f"{settings.model} knows only English. For {language.name}, choose an `asr_model` "
                "without .en in its name."
            )
        self.language = language
        self._prompt = language.filler_prompt if settings.verbatim else ""
        self._lexicon_rescorer = expected_answers and LexiconRescorer(
            self._engine.vocabulary, expected_answers
        )
        self.verbatim = settings.verbatim
        self.batching = self._engine.batching
        name = identify_weights(runtime.store, settings.model, settings.evaluated_as)
        self.stage = Stage("transcription", name, self._engine.library, self._engine.device)

    def recognize(
        self,
        windows: Sequence[Window],
        *,
        check_language: bool,
        cancellation: CancellationToken = NO_CANCELLATION,
    ) -> list[WindowHypothesis]:
        with wrap_device_errors(self.stage.device, self.stage.model):
            return self._with_cancellation(cancellation)._recognize(windows, check_language)

    def _with_cancellation(self, cancellation: CancellationToken) -> Self:
        view = copy(self)
        view._engine = self._engine.with_cancellation(cancellation)
        return view

    def _recognize(self, windows: Sequence[Window], check_language: bool) -> list[WindowHypothesis]:
        results = []
        requests = self._encode(windows)
        languages = []
        if check_language and self._engine.vocabulary.is_multilingual:
            languages = self._engine.detect_languages([request.encoded for request in requests])
        for index, attempt in enumerate(self._decode(windows, requests, self._prompt)):
            result = WindowHypothesis()
            if languages:
                result.languages = languages[index]
            elif check_language:
                result.warnings.add(_LANGUAGE_ASSUMED)
            words = self._repair_attempt(attempt, result.warnings)
            if self._lexicon_rescorer:
                words = self._lexicon_rescorer.rescore_words(
                    self._engine, words, attempt.window, attempt.request.encoded
                )
            # The prompt makes Whisper write "Um" for noise, so a window of only fillers is dropped.
            result.words = [] if all(word.is_filler for word in words) else words
            results.append(result)
        return results

    def recognize_partial(
        self, window: Window, cancellation: CancellationToken = NO_CANCELLATION
    ) -> list[Word]:
        """Decode once, without retries. A truncated or low-confidence result gives no words."""
        with wrap_device_errors(self.stage.device, self.stage.model):
            view = self._with_cancellation(cancellation)
            (attempt,) = view._decode([window], view._encode([window]), self._prompt)
        return attempt.words if attempt.is_confident and not attempt.is_truncated else []

    def _encode(self, windows: Sequence[Window]) -> list[DecodeRequest]:
        encoded = self._engine.encode([self._compute_mel(window) for window in windows])
        return [
            DecodeRequest(
                encoder_output,
                _compute_token_limit(window),
                _count_speech_steps(window),
                self.language.code,
            )
            for window, encoder_output in zip(windows, encoded, strict=True)
        ]

    def _compute_mel(self, window: Window) -> Floats:
        samples = window.samples * compute_gain(
            float(np.quantile(window.levels[window.voiced], 0.95))
        )
        length = 2 * HOP_SAMPLES * self._engine.compute_padded_steps(_count_speech_steps(window))
        return compute_log_mel(np.pad(samples, (0, length - len(samples))), self._engine.mel_bands)

    def _decode(
        self, windows: Sequence[Window], requests: Sequence[DecodeRequest], prompt: str
    ) -> list[_Attempt]:
        results = self._engine.decode(requests, prompt)
        return [
            _Attempt(
                window,
                request,
                [*self._iter_words(result)],
                len(result.tokens) == request.max_tokens,
            )
            for window, request, result in zip(windows, requests, results, strict=True)
        ]

    def _repair_attempt(self, attempt: _Attempt, warnings: set[Notice]) -> list[Word]:
        """Return the attempt's words, after retrying any prompt echo, loop or skipped speech."""
        window = attempt.window
        if is_prompt_echo(self._prompt, attempt.words, is_truncated=attempt.is_truncated):
            warnings.add(_PROMPT_ECHO)
            (attempt,) = self._decode([window], [attempt.request], "")
        elif self._prompt and attempt.skipped_fraction > _MAX_SKIPPED_FRACTION:
            # The prompt can make Whisper stop early. A retry without it reuses the encoder output.
            (unprompted_attempt,) = self._decode([window], [attempt.request], "")
            if (
                unprompted_attempt.is_confident
                and unprompted_attempt.skipped_fraction < attempt.skipped_fraction
            ):
                attempt = unprompted_attempt

        words = attempt.words
        span_count = len(find_runs(window.voiced))
        is_long = window.voiced_seconds > _MAX_COUNTABLE_SECONDS
        # Whisper miscounts a repeated word, unless it decodes only a few spans at a time.
        if attempt.is_truncated or count_max_repetitions(words) >= _MIN_LOOP_REPEATS:
            if span_count > _MAX_COUNTABLE_SPANS or (attempt.is_truncated and is_long):
                return self._retry_halves(window, warnings)
            if attempt.is_truncated:
                warnings.add(_RECOGNITION_LOOP)
            # Hallucinated repeats match no audio, so DTW gives them almost no duration.
            return [word for word in words if word.span and word.span.duration > _MIN_WORD_SECONDS]
        if attempt.skipped_fraction > _MAX_SKIPPED_FRACTION and (span_count > 1 or is_long):
            return self._retry_halves(window, warnings)
        for start_frame, end_frame in find_skipped_ranges(window, words):
            if end_frame - start_frame > _MAX_RETRY_FRACTION * len(window):
                continue  # Nearly the same audio would give the same result.
            if recovered_words := self._retry_range(window, start_frame, end_frame, warnings):
                words = _insert_words(
                    words, recovered_words, start_frame * FRAME_SECONDS, end_frame * FRAME_SECONDS
                )
        return words

    def _retry_halves(self, window: Window, warnings: set[Notice]) -> list[Word]:
        split_index = window.find_split_point(len(window) // 4, 3 * len(window) // 4)
        first_half = self._retry_range(window, 0, split_index, warnings)
        second_half = self._retry_range(window, split_index, len(window), warnings)
        return first_half + second_half

    def _retry_range(
        self, window: Window, start_frame: int, end_frame: int, warnings: set[Notice]
    ) -> list[Word]:
        """Decode a frame range by itself. It has failed once, so low confidence gives no words."""
        subwindow = window[start_frame:end_frame]
        offset = start_frame * FRAME_SECONDS
        if subwindow.voiced_seconds < MIN_VOICED_SECONDS:
            return []
        (attempt,) = self._decode([subwindow], self._encode([subwindow]), self._prompt)
        if attempt.is_confident:
            words = self._repair_attempt(attempt, warnings)
        elif len(find_runs(subwindow.voiced)) > 1:
            words = self._retry_halves(subwindow, warnings)
        else:
            words = []
        return [
            replace(word, start=word.span.start + offset, end=word.span.end + offset)
            for word in words
            if word.span
        ]

    def _iter_words(self, decoded: DecodeResult) -> Iterator[Word]:
        """Join tokens into words. Punctuation affects neither their times nor their confidence."""
        token_texts = [self._engine.vocabulary.decode([token]) for token in decoded.tokens]
        word_starts = [
            index
            for index, token_text in enumerate(token_texts)
            if index == 0 or token_text[:1] == " "
        ]
        for start_index, end_index in pairwise([*word_starts, len(token_texts)]):
            alphanumeric_indices = [
                index
                for index in range(start_index, end_index)
                if any(map(str.isalnum, token_texts[index]))
            ]
            text = self._engine.vocabulary.decode(decoded.tokens[start_index:end_index])
            words = self.language.mark_fillers(split_words(spell_numbers(text, self.language)))
            if not (alphanumeric_indices and words):
                continue
            confidence = round(
                fmean(decoded.probabilities[index] for index in alphanumeric_indices), 2
            )
            steps = np.linspace(
                decoded.steps[start_index],
                decoded.steps[alphanumeric_indices[-1] + 1],
                len(words) + 1,
            )
            for word, times in zip(words, pairwise((steps * STEP_SECONDS).tolist()), strict=True):
                yield replace(word, start=times[0], end=times[1], confidence=confidence)


def _count_speech_steps(window: Window) -> int:
    return int(len(window) * FRAME_SECONDS / STEP_SECONDS)


def _compute_token_limit(window: Window) -> int:
    return min(_BASE_TOKENS + int(_TOKENS_PER_VOICED_SECOND * window.voiced_seconds), _MAX_TOKENS)


def _insert_words(
    words: list[Word], recovered_words: list[Word], start: float, end: float
) -> list[Word]:
    """Insert `recovered_words` between `start` and `end`. Later words start at `end` or after."""
    earlier_words = [word for word in words if (word.end or 0) <= start + FRAME_SECONDS]
    later_words = [
        replace(word, start=max(word.start or 0, end)) for word in words[len(earlier_words) :]
    ]
    return earlier_words + recovered_words + later_words
