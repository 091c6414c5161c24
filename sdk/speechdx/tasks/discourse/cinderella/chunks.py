"""Aligns the participant's tokens with pose and acoustics, and splits them into chunks."""

from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise

import numpy as np
from numpy.typing import NDArray

from speechdx.measures.pauses import build_timeline, is_long_pause
from speechdx.pose.tracking import compute_span_poses
from speechdx.tasks.discourse.cinderella.acoustics import DESCRIPTOR_COUNT, extract_span_acoustics
from speechdx.types.audio import Floats
from speechdx.types.speech import SpeechSample
from speechdx.types.transcript import UNINTELLIGIBLE, Span, Transcript, Word

SIGNAL_WIDTHS = {"audio": DESCRIPTOR_COUNT, "gesture": 69}
MODALITIES = ("text", *SIGNAL_WIDTHS)
MIN_CHUNK_SECONDS = 3.0
# RoBERTa already encodes dots as a hesitation, and they cannot collide with a word.
PAUSE, LONG_PAUSE = "...", "......"
PAUSES = (PAUSE, LONG_PAUSE)


@dataclass(frozen=True, eq=False)
class Signal:
    """`values` is [tokens, width], and is undefined where `present` is False."""

    values: Floats
    present: NDArray[np.bool_]

    @classmethod
    def create_absent(cls, name: str, token_count: int) -> Signal:
        return cls(
            np.zeros((token_count, SIGNAL_WIDTHS[name]), np.float32), np.zeros(token_count, bool)
        )


@dataclass(frozen=True, eq=False)
class Tokens:
    """`spans` is [tokens, 2] seconds, NaN where unknown. `signals` has "audio" and "gesture"."""

    forms: tuple[str, ...]
    spans: Floats
    signals: Mapping[str, Signal]

    def __len__(self) -> int:
        return len(self.forms)

    def __getitem__(self, key: slice) -> Tokens:
        signals = {
            name: Signal(signal.values[key], signal.present[key])
            for name, signal in self.signals.items()
        }
        return Tokens(self.forms[key], self.spans[key], signals)

    def drop_pauses(self) -> Tokens:
        is_word = np.array([form not in PAUSES for form in self.forms], bool)
        signals = {
            name: Signal(signal.values[is_word], signal.present[is_word])
            for name, signal in self.signals.items()
        }
        return Tokens(tuple(compress(self.forms, is_word)), self.spans[is_word], signals)

    def select_modalities(self, modalities: Collection[str]) -> Tokens:
        """Mark signals that are not in `modalities` as absent. If none remains, drop the pauses."""
        signals = {
            name: signal if name in modalities else Signal.create_absent(name, len(self))
            for name, signal in self.signals.items()
        }
        filtered = replace(self, signals=signals)
        has_signal = any(signal.present.any() for signal in signals.values())
        return filtered if has_signal else filtered.drop_pauses()

    @property
    def duration_seconds(self) -> float:
        return float(self.spans[-1, 1] - self.spans[0, 0])


def align_tokens(
    sample: SpeechSample,
    modalities: Collection[str] = MODALITIES,
    *,
    pauses: bool = False,
    as_spoken: bool = False,
) -> Tokens:
    """Return the participant's tokens, each with its acoustics and pose.

    A signal is absent if `sample` or `modalities` lacks it, and for a word with no timestamps.

    Args:
        sample: The transcript, with any audio and pose.
        modalities: The modalities that the model uses.
        pauses: Make each silent pause a token. It has a pose but no acoustics, which would
            describe only background noise.
        as_spoken: For a phonemic error, use the spoken form instead of the target word.
    """
    transcript = sample.transcript
    # Manual transcripts already mark unintelligible speech; their other gaps are intentional.
    has_manual_markers = as_spoken and transcript.origin == "manual"
    words = (
        list(transcript.participant_words)
        if has_manual_markers
        else _insert_unintelligible_markers(transcript)
    )
    if pauses:
        words = _insert_pauses(words, build_timeline(transcript).pauses)
    forms = tuple(word.text.lower() if as_spoken else word.form for word in words)
    is_timed = np.array([word.span is not None for word in words], bool)
    is_voiced = is_timed & np.array([form not in PAUSES for form in forms], bool)
    spans = [word.span for word in words if word.span]
    times = np.full((len(words), 2), np.nan, np.float32)
    audio = Signal.create_absent("audio", len(words))
    gesture = Signal.create_absent("gesture", len(words))
    if spans:
        times[is_timed] = [(span.start, span.end) for span in spans]
        if sample.audio and "audio" in modalities:
            voiced_spans = list(compress(spans, is_voiced[is_timed]))
            uncorrected_words = (
                _insert_unintelligible_markers(sample.uncorrected) if sample.uncorrected else []
            )
            uncorrected_spans = [word.span for word in uncorrected_words if word.span]
            audio.values[is_voiced] = extract_span_acoustics(
                sample.audio, voiced_spans, uncorrected_spans, sample.cache
            )
            audio.present[is_voiced] = True
        if sample.pose and "gesture" in modalities:
            gesture.values[is_timed], gesture.present[is_timed] = compute_span_poses(
                sample.pose, spans
            )
    return Tokens(forms, times, {"audio": audio, "gesture": gesture}).select_modalities(modalities)


def split_chunks(tokens: Tokens, size: int, *, share_tail: bool) -> list[Tokens]:
    """Split into chunks of `size` tokens. Drop those under 3 s, unless that would leave none.

    With `share_tail`, a final chunk under half of `size` is balanced with the previous one, so
    that a few closing words do not get the weight of a full chunk.
    """
    boundaries = [*range(0, len(tokens), size), len(tokens)]
    if share_tail and len(boundaries) > 2 and boundaries[-1] - boundaries[-2] < size / 2:
        boundaries[-2] = (boundaries[-3] + boundaries[-1] + 1) // 2
    chunks = [tokens[start:end] for start, end in pairwise(boundaries)]
    # Written with `not`, so that a chunk of unknown (NaN) duration is kept.
    return [chunk for chunk in chunks if not chunk.duration_seconds < MIN_CHUNK_SECONDS] or chunks


def find_modalities(chunks: Sequence[Tokens], allowed: Collection[str]) -> tuple[str, ...]:
    """Return the `allowed` modalities that are present in at least one chunk."""
    return tuple(
        name
        for name in MODALITIES
        if name in allowed
        and (name == "text" or any(chunk.signals[name].present.any() for chunk in chunks))
    )


def _insert_unintelligible_markers(transcript: Transcript) -> list[Word]:
    """Return the participant's words, with `[*]` for each VAD span that has no words.

    A span with only the examiner's words on either side gets no marker.
    """
    untranscribed = deque(transcript.find_untranscribed_spans())
    words: list[Word] = []
    previous_word = None
    # The None sentinel flushes the spans after the last word.
    for word in (*transcript.words, None):
        while untranscribed and _is_before(untranscribed[0], word):
            span = untranscribed.popleft()
            if {neighbor.speaker for neighbor in (previous_word, word) if neighbor} != {"examiner"}:
                words.append(Word(UNINTELLIGIBLE, span.start, span.end))
        if word and word.speaker == "participant":
            words.append(word)
        previous_word = word
    return words


def _insert_pauses(words: Sequence[Word], pauses: Sequence[Span]) -> list[Word]:
    """Order pauses and words by midpoint, because a recognized word's span may include a pause."""
    pending_pauses = deque(pauses)
    tokens = []
    for word in words:
        while (
            pending_pauses
            and word.span
            and _get_midpoint(pending_pauses[0]) < _get_midpoint(word.span)
        ):
            pause = pending_pauses.popleft()
            tokens.append(
                Word(LONG_PAUSE if is_long_pause(pause) else PAUSE, pause.start, pause.end)
            )
        tokens.append(word)
    return tokens


def _get_midpoint(span: Span) -> float:
    return (span.start + span.end) / 2


def _is_before(span: Span, word: Word | None) -> bool:
    if word is None:
        return True
    return word.span is not None and span.start < word.span.start
