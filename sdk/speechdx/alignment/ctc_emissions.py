"""Aligns words with a recording, using wav2vec 2.0's letter emissions (one per 20 ms step)."""

import json
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechdx.alignment import ctc
from speechdx.cancellation import CancellationToken
from speechdx.model_store.catalog import ALIGNER
from speechdx.preprocessing.vad import FRAME_SAMPLES, FRAME_SECONDS, VoiceActivity
from speechdx.preprocessing.windows import Window, WindowPacker
from speechdx.runtime.runtime import Runtime
from speechdx.types.audio import SAMPLE_RATE, Floats
from speechdx.types.provenance import Stage
from speechdx.types.transcript import Span, Word

ALIGNMENT_STAGE = Stage("alignment", ALIGNER)

_STEP_SAMPLES = 320
_STEP_SECONDS = _STEP_SAMPLES / SAMPLE_RATE
# The model's memory use and its compute per second of audio grow with the window length.
_WINDOW_SECONDS = 15
# The model misses quiet speech next to loud speech, so normalize by the peak level within 0.5 s.
_AGC_RADIUS_FRAMES = 16
# A chunk of this many steps is clear if its letters have at least this mean probability.
_CLARITY_CHUNK_STEPS = 150
_MIN_CLEAR_PROBABILITY = 0.7

_Times = NDArray[np.float64]


@dataclass(frozen=True)
class WordAlignment:
    """The location of a word in the recording."""

    letter_span: Span
    """From the first letter to the last. CTC emits a letter in only one moment of its sound."""
    max_span: Span
    """The limits of the word: halfway to the adjacent letter on each side."""
    match_score: float
    """From 0 to 1: how well the emissions match the word's spelling."""


class CtcModel:
    def __init__(self, runtime: Runtime, directory: Path) -> None:
        self._session = runtime.load_cpu_session(directory / "model.onnx")
        self._token_ids: dict[str, int] = json.loads((directory / "vocab.json").read_bytes())

    def tokenize_word(self, word: Word) -> ctc.Spelling:
        """Return the letter tokens of the text, without accents. Unintelligible speech has none."""
        normalized_text = unicodedata.normalize("NFKD", word.text).upper()
        return tuple(
            self._token_ids[letter] for letter in normalized_text if letter in self._token_ids
        )

    def compute_emissions(self, window: Window) -> Floats:
        """Return [steps, tokens] log-probabilities."""
        levels = np.pad(window.levels, _AGC_RADIUS_FRAMES)
        peaks = sliding_window_view(levels, 2 * _AGC_RADIUS_FRAMES + 1).max(axis=1) + 1e-9
        envelope = np.convolve(np.pad(peaks, 2, "edge"), np.ones(5, np.float32), "valid")
        samples = window.samples / np.repeat(envelope, FRAME_SAMPLES)
        samples = (samples - samples.mean()) / (samples.std() + 1e-9)
        scores: Floats = self._session.run({"samples": samples[None, None]})["scores"][0]
        return scores


def load_ctc_model(runtime: Runtime) -> CtcModel | None:
    """Return None if the model is not installed and cannot be downloaded."""
    directory = runtime.store.find_optional_directory(ALIGNER)
    return CtcModel(runtime, directory) if directory else None


class CtcAligner:
    """Aligns words with one recording. Emissions are computed lazily per window, and cached."""

    def __init__(
        self, model: CtcModel, activity: VoiceActivity, cancellation: CancellationToken
    ) -> None:
        self._model = model
        self._cancellation = cancellation
        self._start = activity.audio.start
        packer = WindowPacker(_WINDOW_SECONDS)
        self._windows = [
            window for block in activity.iter_frames() for window in packer.push(block)
        ]
        self._windows += packer.flush()
        edges = np.reshape([window.indices[[0, -1]] for window in self._windows], (-1, 2))
        self._starts, self._ends = (self._start + FRAME_SECONDS * edges).T
        self._emission_cache: dict[int, tuple[Floats, _Times]] = {}

    def align_words(self, words: Sequence[Word], bounds: Span) -> list[WordAlignment | None]:
        """Align `words`, in order, within `bounds`. An unaligned word gives None."""
        scores, times = self._slice_emissions(bounds)
        spellings = [self._model.tokenize_word(word) for word in words]
        matches = ctc.align_spellings(scores, [spelling for spelling in spellings if spelling])
        if not any(matches):
            return [None] * len(words)
        is_letter = ctc.find_letter_onsets(scores)
        is_letter[[step for match in matches if match for step in (match.first, match.last)]] = True
        letter_times = np.concatenate([[-np.inf], times[is_letter], [np.inf]])
        alignments = (
            _build_word_alignment(match, times, letter_times) if match else None
            for match in matches
        )
        return [next(alignments) if spelling else None for spelling in spellings]

    def measure_clarity(self) -> tuple[float, float]:
        """Return the seconds of speech with high and with low greedy-decoding confidence."""
        clear_seconds = unclear_seconds = 0.0
        for scores, _ in map(self._get_window_emissions, range(len(self._windows))):
            for chunk in np.array_split(scores, max(1, round(len(scores) / _CLARITY_CHUNK_STEPS))):
                probabilities = np.exp(chunk.max(axis=1))[ctc.find_letter_onsets(chunk)]
                if len(probabilities) and probabilities.mean() >= _MIN_CLEAR_PROBABILITY:
                    clear_seconds += len(chunk) * _STEP_SECONDS
                else:
                    unclear_seconds += len(chunk) * _STEP_SECONDS
        return clear_seconds, unclear_seconds

    def _slice_emissions(self, bounds: Span) -> tuple[Floats, _Times]:
        window_indices = np.flatnonzero((self._ends > bounds.start) & (self._starts < bounds.end))
        if not len(window_indices):
            return np.empty((0, 0), np.float32), np.empty(0)
        scores, times = map(
            np.concatenate,
            zip(*map(self._get_window_emissions, window_indices.tolist()), strict=True),
        )
        steps = slice(*np.searchsorted(times, [bounds.start, bounds.end]))
        return scores[steps], times[steps]

    def _get_window_emissions(self, index: int) -> tuple[Floats, _Times]:
        """Return a window's emissions, and the time of each step in the recording."""
        if index not in self._emission_cache:
            self._cancellation.check()
            window = self._windows[index]
            scores = self._model.compute_emissions(window)
            frames, offsets = np.divmod(_STEP_SAMPLES * np.arange(len(scores)), FRAME_SAMPLES)
            samples = FRAME_SAMPLES * window.indices[frames] + offsets
            self._emission_cache[index] = scores, self._start + samples / SAMPLE_RATE
        return self._emission_cache[index]


def _build_word_alignment(match: ctc.Match, times: _Times, letter_times: _Times) -> WordAlignment:
    """`letter_times` covers all emitted letters, including those not in the transcript."""
    first_time, last_time = float(times[match.first]), float(times[match.last])
    previous_time = float(letter_times[np.searchsorted(letter_times, first_time) - 1])
    next_time = float(letter_times[np.searchsorted(letter_times, last_time) + 1])
    max_span = Span(
        (previous_time + _STEP_SECONDS + first_time) / 2,
        (last_time + _STEP_SECONDS + next_time) / 2,
    )
    return WordAlignment(Span(first_time, last_time + _STEP_SECONDS), max_span, match.score)
