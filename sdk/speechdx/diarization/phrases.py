"""Splits a transcript into phrases that are short enough to have only one speaker."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from speechdx.diarization.segmentation import Segmentation
from speechdx.diarization.voiced_audio import FRAMES_PER_SECOND, Indices, VoicedAudio
from speechdx.types.transcript import Word

_MIN_PAUSE_SECONDS = 0.02
_MAX_PHRASE_SECONDS = 1.6
# A shorter phrase has no spectrum to embed.
_MIN_PHRASE_FRAMES = 3
# A speaker change between two words requires at most this similarity across the boundary.
_SPEAKER_CHANGE_THRESHOLD = 0.8
_CONTEXT_FRAMES = 30


@dataclass(frozen=True)
class Phrase:
    indices: range
    """The indices of its words in the transcript."""
    frames: slice
    """Its frames in the `VoicedAudio`."""
    follows_break: bool
    """Whether a pause or a sentence end precedes it."""

    @property
    def seconds(self) -> float:
        return float(self.frames.stop - self.frames.start) / FRAMES_PER_SECOND


def split_phrases(
    words: Sequence[Word], audio: VoicedAudio, segmentation: Segmentation
) -> list[Phrase]:
    """Split at pauses, sentence ends and speaker changes. Words without audio are omitted."""
    timed_indices = [index for index, word in enumerate(words) if word.span]
    if not timed_indices:
        return []
    ranges = audio.locate([word.span for word in words if word.span])
    is_break = np.array(
        [_is_break(words[left], words[right]) for left, right in pairwise(timed_indices)]
    )
    boundaries = (
        np.flatnonzero(np.logical_or(is_break, _detect_speaker_changes(segmentation, ranges))) + 1
    )
    phrases = []
    for start_index, end_index in pairwise(
        _split_long_phrases([0, *boundaries, len(timed_indices)], ranges)
    ):
        frames = slice(ranges[start_index, 0], ranges[end_index - 1, 1])
        if frames.stop - frames.start >= _MIN_PHRASE_FRAMES:
            indices = range(timed_indices[start_index], timed_indices[end_index - 1] + 1)
            phrases.append(
                Phrase(indices, frames, start_index == 0 or bool(is_break[start_index - 1]))
            )
    return phrases


def _is_break(previous: Word, word: Word) -> bool:
    pause = (word.start or 0) - (previous.end or 0)
    return previous.ends_utterance or pause >= _MIN_PAUSE_SECONDS


def _detect_speaker_changes(segmentation: Segmentation, ranges: Indices) -> NDArray[np.bool_]:
    """Flag each word boundary whose speaker similarity is low and is a local minimum."""
    ends, starts = ranges[:-1, 1], ranges[1:, 0]
    left_ranges = np.column_stack([ends - _CONTEXT_FRAMES, ends])
    right_ranges = np.column_stack([starts, starts + _CONTEXT_FRAMES])
    similarity = np.pad(
        segmentation.compute_similarity(left_ranges, right_ranges), 1, constant_values=1
    )
    neighbor_similarity = np.minimum(similarity[:-2], similarity[2:])
    changes: NDArray[np.bool_] = similarity[1:-1] <= np.minimum(
        neighbor_similarity, _SPEAKER_CHANGE_THRESHOLD
    )
    return changes


def _split_long_phrases(boundaries: Sequence[int], ranges: Indices) -> Iterator[int]:
    """Yield `boundaries`, plus more that divide each overlong phrase into about equal parts."""
    yield 0
    for start_index, end_index in pairwise(boundaries):
        start, end = ranges[start_index, 0], ranges[end_index - 1, 1]
        part_count = max(math.ceil((end - start) / FRAMES_PER_SECOND / _MAX_PHRASE_SECONDS), 1)
        edges = np.linspace(start, end, part_count + 1)[1:-1]
        extra_boundaries = start_index + np.searchsorted(
            ranges[start_index:end_index].mean(axis=1), edges
        )
        yield from sorted({*extra_boundaries.tolist(), end_index} - {start_index})
