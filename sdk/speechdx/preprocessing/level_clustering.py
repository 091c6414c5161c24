"""Clusters speech frames by level into foreground and low-level speech, if both are present."""

from dataclasses import dataclass

import numpy as np

from speechdx.dsp.levels import Mask, compute_rolling_max, find_runs, to_frame_count
from speechdx.types.audio import Floats

# A frame takes the peak level within this radius.
_SYLLABLE_FRAMES = to_frame_count(0.25)
# Low-level speech is at least this far below the foreground.
_MIN_LEVEL_GAP_DECIBELS = 12
# These minimums exclude a cough or a door from the foreground, and a soft syllable from the rest.
_MIN_FOREGROUND_FRAMES = to_frame_count(3)
_MIN_PHRASE_FRAMES = to_frame_count(0.5)
MIN_LOW_LEVEL_FRAMES = to_frame_count(1.5)
# Relative to the low-level speech: a foreground word's minimum peak, and the level at its edges.
_PEAK_DECIBELS = 9
_EDGE_DECIBELS = 4
_MIN_TURN_GAP_FRAMES = to_frame_count(1)
_MIN_OVERLAP_COUNT = 3
_MIN_OVERLAP_FRACTION = 0.4


@dataclass(frozen=True, eq=False)
class LevelClusters:
    foreground: Mask
    """The high-level frames, including short gaps between them."""
    low_level: Mask
    """All other frames of speech."""
    gap_decibels: float

    def has_frequent_overlap(self) -> bool:
        """Return whether low-level speech is often active just before a foreground onset."""
        onsets = [
            stop
            for start, stop in find_runs(~self.foreground)
            if stop - start >= _MIN_TURN_GAP_FRAMES
        ]
        overlap_count = sum(
            self.low_level[onset - _SYLLABLE_FRAMES : onset].mean() > 0.5 for onset in onsets
        )
        return bool(overlap_count >= max(_MIN_OVERLAP_COUNT, _MIN_OVERLAP_FRACTION * len(onsets)))


def split_by_level(decibels: Floats, voiced: Mask) -> LevelClusters | None:
    if voiced.sum() <= _MIN_FOREGROUND_FRAMES:
        return None
    peaks = compute_rolling_max(decibels, _SYLLABLE_FRAMES)
    foreground_decibels = _estimate_foreground_level(peaks[voiced])
    is_low_level = np.zeros_like(voiced)
    for start, stop in find_runs(peaks < foreground_decibels - _MIN_LEVEL_GAP_DECIBELS):
        if voiced[start:stop].sum() >= _MIN_PHRASE_FRAMES:
            is_low_level[start:stop] = voiced[start:stop]
    if is_low_level.sum() < MIN_LOW_LEVEL_FRAMES:
        return None
    low_level_decibels = float(np.median(peaks[is_low_level]))
    is_foreground = _find_foreground_frames(decibels - low_level_decibels)
    return LevelClusters(
        is_foreground, voiced & ~is_foreground, foreground_decibels - low_level_decibels
    )


def _estimate_foreground_level(peaks: Floats) -> float:
    # Start from the energy-weighted median, which is robust to any amount of low-level speech.
    sorted_peaks = np.sort(peaks)[::-1]
    energy = np.cumsum(10 ** (sorted_peaks.astype(float) / 10))
    reference_level = sorted_peaks[
        max(_MIN_FOREGROUND_FRAMES, int(np.searchsorted(energy, energy[-1] / 2)))
    ]
    return float(np.median(sorted_peaks[sorted_peaks >= reference_level - _MIN_LEVEL_GAP_DECIBELS]))


def _find_foreground_frames(relative_decibels: Floats) -> Mask:
    is_above_edge = relative_decibels > _EDGE_DECIBELS
    for start, stop in find_runs(~is_above_edge):
        is_above_edge[start:stop] = stop - start < _SYLLABLE_FRAMES
    is_foreground = np.zeros_like(is_above_edge)
    for start, stop in find_runs(is_above_edge):
        if relative_decibels[start:stop].max() > _PEAK_DECIBELS:
            # Add a margin for weak consonants.
            is_foreground[max(0, start - 1) : stop + 2] = True
    return is_foreground
