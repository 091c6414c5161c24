"""Detects background speech, such as a radio or people in the next room.

Level alone is insufficient: a participant may trail off, or answer a loud examiner softly.
Low-level speech is background only if it has another speaker and the words show no interview.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from speechdx.diarization.embeddings import (
    compute_mel_excerpts,
    embed_excerpts,
    load_speaker_encoder,
)
from speechdx.diarization.prompts import compute_prompt_weights
from speechdx.dsp.levels import (
    build_frame_mask,
    compute_frame_decibels,
    convert_mask_to_spans,
    find_runs,
    split_frames,
    to_frame_count,
)
from speechdx.dsp.voicing import compute_pitched_fraction
from speechdx.preprocessing.level_clustering import (
    MIN_LOW_LEVEL_FRAMES,
    LevelClusters,
    split_by_level,
)
from speechdx.runtime.onnx_session import OnnxSession
from speechdx.runtime.runtime import Runtime
from speechdx.types.audio import Audio, Floats
from speechdx.types.notice import Notice
from speechdx.types.transcript import Span, Word

_MIN_FOREGROUND_WORDS = 5
_MIN_PROMPT_WEIGHT = 0.5
# Low-level speech is classified per chunk, by the mean embedding of the chunk's excerpts.
_CHUNK_FRAMES = to_frame_count(3)
_EXCERPT_FRAMES = to_frame_count(0.8)
_MAX_EXCERPTS = 24
_MIN_PITCHED_FRACTION = 0.15
# This much background speech is transcribed, to verify that it is not the examiner.
_TRANSCRIBED_SECONDS = 15

_Chunk = tuple[int, int]


@dataclass(frozen=True)
class Background:
    spans: list[Span]
    may_be_participant: bool
    """The background has so much more speech than the foreground that it needs manual review."""

    def make_excerpt(self, audio: Audio) -> Audio:
        """Return `audio` muted except in an evenly spaced subset of `spans`."""
        step = math.ceil(sum(span.duration for span in self.spans) / _TRANSCRIBED_SECONDS)
        excerpt = replace(audio, samples=np.zeros_like(audio.samples))
        for span in self.spans[::step]:
            clipped_span = Span(span.start, min(span.end, span.start + _TRANSCRIBED_SECONDS))
            excerpt.slice_samples(clipped_span)[:] = audio.slice_samples(clipped_span)
        return excerpt

    def to_notice(self, *, can_choose_speaker: bool) -> Notice:
        seconds = sum(span.duration for span in self.spans)
        advice = "pass `speaker`" if can_choose_speaker else "add its words to the transcript"
        return Notice(
            "background_speech",
            f"A faint voice, such as a radio's, was left out of {seconds:.0f} s of the recording, "
            f"from {self.spans[0].start:.1f} s on. If it is the patient's or the examiner's, "
            f"{advice}.",
        )


@dataclass(frozen=True)
class _Thresholds:
    """The conditions under which low-level speech is classified as background."""

    min_level_gap_decibels: float
    max_similarity: float
    max_prompt_fraction: float
    max_length_ratio: float
    """The duration of the low-level speech, divided by that of the foreground."""


# A radio keeps playing when the participant resumes. People in the room seldom talk over them.
_OVERLAPPING_THRESHOLDS = _Thresholds(
    min_level_gap_decibels=16,
    max_similarity=0.91,
    max_prompt_fraction=0.6,
    max_length_ratio=math.inf,
)
# If two speakers take turns, the one with more speech may be the participant.
_TURN_TAKING_THRESHOLDS = _Thresholds(
    min_level_gap_decibels=20, max_similarity=0.81, max_prompt_fraction=0.25, max_length_ratio=1
)
_REVIEW_LENGTH_RATIO = 2


@dataclass(frozen=True, eq=False)
class LowLevelSpeech:
    """A background candidate, selected by level. Its speaker and words are not yet checked."""

    audio: Audio
    decibels: Floats
    levels: LevelClusters
    overlaps_foreground: bool
    """It often continues when the foreground speech resumes, as a radio does."""

    @property
    def thresholds(self) -> _Thresholds:
        return _OVERLAPPING_THRESHOLDS if self.overlaps_foreground else _TURN_TAKING_THRESHOLDS

    @property
    def length_ratio(self) -> float:
        return float(self.levels.low_level.sum() / max(1, int(self.levels.foreground.sum())))

    def is_interview(self, words: Sequence[Word]) -> bool:
        """Return whether either speaker is an examiner, or the low-level words are only fillers.

        `words` must include both the foreground and the low-level speech.
        """
        is_foreground = self.levels.foreground[self._get_midpoint_frames(words)]
        is_prompt = np.array(compute_prompt_weights(words)) >= _MIN_PROMPT_WEIGHT
        is_filler = np.array([word.is_filler for word in words], bool)
        if (is_foreground & ~is_prompt & ~is_filler).sum() < _MIN_FOREGROUND_WORDS:
            return True
        return any(
            (word_mask & is_cue).sum() > self.thresholds.max_prompt_fraction * word_mask.sum()
            for word_mask, is_cue in (
                (is_foreground, is_prompt),
                (~is_foreground, is_prompt | is_filler),
            )
        )

    def find_other_speaker(
        self, runtime: Runtime, protected_words: Sequence[Word] = ()
    ) -> Background | None:
        """Find low-level spans of another speaker, except those that contain `protected_words`."""
        protected_frames = self._get_midpoint_frames(
            [word for word in protected_words if word.is_lexical]
        )
        mask = np.zeros_like(self.levels.low_level)
        for start, stop in _find_other_speaker_chunks(runtime.load(load_speaker_encoder), self):
            mask[start:stop] = not ((start <= protected_frames) & (protected_frames < stop)).any()
        if (mask & self.levels.low_level).sum() < MIN_LOW_LEVEL_FRAMES:
            return None
        return Background(
            convert_mask_to_spans(mask, self.audio), self.length_ratio > _REVIEW_LENGTH_RATIO
        )

    def find_background(
        self, runtime: Runtime, words: Sequence[Word], *, keep_words: bool
    ) -> Background | None:
        """Return the background to suppress, if any. Span boundaries do not depend on `words`.

        Args:
            runtime: Loads the speaker encoder.
            words: All words of the recording, including those of the background.
            keep_words: Never suppress a span that has words. Set it for a supplied transcript.
        """
        if self.is_interview(words):
            return None
        return self.find_other_speaker(runtime, words if keep_words else ())

    def _get_midpoint_frames(self, words: Sequence[Word]) -> NDArray[np.int64]:
        midpoints = (((word.start or 0) + (word.end or 0)) / 2 for word in words)
        frames = [to_frame_count(midpoint - self.audio.start) for midpoint in midpoints]
        return np.array(frames, np.int64).clip(0, len(self.decibels) - 1)


def find_low_level_speech(audio: Audio, voiced: Sequence[Span]) -> LowLevelSpeech | None:
    decibels = compute_frame_decibels(audio.samples)
    levels = split_by_level(decibels, build_frame_mask(voiced, audio))
    if levels is None:
        return None
    candidate = LowLevelSpeech(audio, decibels, levels, levels.has_frequent_overlap())
    is_quiet_enough = levels.gap_decibels >= candidate.thresholds.min_level_gap_decibels
    is_short_enough = candidate.length_ratio <= candidate.thresholds.max_length_ratio
    return candidate if is_quiet_enough and is_short_enough else None


def _find_other_speaker_chunks(encoder: OnnxSession, speech: LowLevelSpeech) -> list[_Chunk]:
    """Return the low-level chunks that differ from the foreground speaker, if a majority do."""
    frames, levels = split_frames(speech.audio.samples), speech.levels
    # Noise shifts an embedding, so add noise to the foreground to match the low-level speech's SNR.
    quietest_frames = frames[np.argsort(speech.decibels)[: len(frames) // 20]]
    noise = quietest_frames * 10 ** (levels.gap_decibels / 20)
    foreground_embedding = _compute_mean_embedding(
        encoder, frames, np.flatnonzero(levels.foreground), noise
    )
    chunks = _split_low_level_chunks(levels)
    chunk_frames = {
        (start, stop): start + np.flatnonzero(levels.low_level[start:stop])
        for start, stop in chunks
        if levels.low_level[start:stop].sum() >= _EXCERPT_FRAMES // 2
    }
    # Exclude whispered chunks: they differ from the speaker's normal voice but are not background.
    chunk_embeddings = {
        chunk: _compute_mean_embedding(encoder, frames, frame_indices)
        for chunk, frame_indices in chunk_frames.items()
        if compute_pitched_fraction(frames[frame_indices].ravel()) >= _MIN_PITCHED_FRACTION
    }
    for _ in range(2):
        background_embedding = _compute_centroid(list(chunk_embeddings.values()))
        chunk_embeddings = {
            chunk: embedding
            for chunk, embedding in chunk_embeddings.items()
            if embedding @ background_embedding > embedding @ foreground_embedding
        }
    if (
        2 * len(chunk_embeddings) <= len(chunk_frames)
        or background_embedding @ foreground_embedding > speech.thresholds.max_similarity
    ):
        return []
    # A chunk that is too short to classify takes the majority's class.
    return [chunk for chunk in chunks if chunk in chunk_embeddings or chunk not in chunk_frames]


def _split_low_level_chunks(levels: LevelClusters) -> list[_Chunk]:
    chunks: list[_Chunk] = []
    for start, end in find_runs(~levels.foreground):
        edges = np.linspace(start, end, 2 + (end - start) // _CHUNK_FRAMES, dtype=int).tolist()
        chunks += [chunk for chunk in pairwise(edges) if levels.low_level[slice(*chunk)].any()]
    return chunks


def _compute_mean_embedding(
    encoder: OnnxSession,
    frames: Floats,
    frame_indices: NDArray[np.int64],
    noise: Floats | None = None,
) -> Floats:
    excerpt_count = int(np.clip(round(len(frame_indices) / _EXCERPT_FRAMES), 1, _MAX_EXCERPTS))
    excerpts = [
        frames[indices[:_EXCERPT_FRAMES]].ravel()
        for indices in np.array_split(frame_indices, excerpt_count)
    ]
    if noise is not None:
        excerpts = [excerpt + np.resize(noise, len(excerpt)) for excerpt in excerpts]
    return _compute_centroid(list(embed_excerpts(encoder, compute_mel_excerpts(excerpts))))


def _compute_centroid(embeddings: Sequence[Floats]) -> Floats:
    total = np.sum(embeddings, axis=0)
    centroid: Floats = total / (np.linalg.norm(total) + 1e-9)
    return centroid
