"""Frame levels, and conversions between spans and frame masks."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechdx.types.audio import SAMPLE_RATE, Audio, Floats
from speechdx.types.transcript import Span

Mask = NDArray[np.bool_]

_FRAME_SAMPLES = 512
_FRAME_SECONDS = _FRAME_SAMPLES / SAMPLE_RATE
# Subtracting a moving average of this length is a high-pass filter at about 150 Hz.
_MOVING_AVERAGE_SAMPLES = 80
_BLOCK_FRAMES = 1024
_SILENCE_POWER = 1e-14


def to_frame_count(seconds: float) -> int:
    return round(seconds / _FRAME_SECONDS)


def split_frames(samples: Floats) -> Floats:
    """Return a [frames, samples] view. A trailing partial frame is dropped."""
    return samples[: len(samples) - len(samples) % _FRAME_SAMPLES].reshape(-1, _FRAME_SAMPLES)


def compute_frame_decibels(samples: Floats) -> Floats:
    """Return the high-passed level of each complete frame, in dBFS."""
    frames = split_frames(samples)
    power = np.empty(len(frames), np.float32)
    margin = _MOVING_AVERAGE_SAMPLES // 2
    for start in range(0, len(frames), _BLOCK_FRAMES):
        block = frames[start : start + _BLOCK_FRAMES]
        sums = np.cumsum(block, axis=1)
        means = (
            sums[:, _MOVING_AVERAGE_SAMPLES:] - sums[:, :-_MOVING_AVERAGE_SAMPLES]
        ) / _MOVING_AVERAGE_SAMPLES
        power[start : start + _BLOCK_FRAMES] = np.square(block[:, margin:-margin] - means).mean(
            axis=1
        )
    decibels: Floats = 10 * np.log10(power + _SILENCE_POWER)
    return decibels


def compute_rolling_max(decibels: Floats, radius: int) -> Floats:
    """Return, for each frame, the maximum level within `radius` frames."""
    peaks: Floats = sliding_window_view(np.pad(decibels, radius, "edge"), 2 * radius + 1).max(
        axis=1
    )
    return peaks


def find_runs(mask: Mask) -> list[tuple[int, int]]:
    """Return the (start, stop) indices of each run of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def build_frame_mask(spans: Iterable[Span], audio: Audio) -> Mask:
    mask = np.zeros(len(audio.samples) // _FRAME_SAMPLES, bool)
    for span in spans:
        start, stop = (
            max(0, to_frame_count(time - audio.start)) for time in (span.start, span.end)
        )
        mask[start:stop] = True
    return mask


def convert_mask_to_spans(mask: Mask, audio: Audio) -> list[Span]:
    return [
        Span(*(round(audio.start + frame * _FRAME_SECONDS, 3) for frame in run))
        for run in find_runs(mask)
    ]


def mask_audio(audio: Audio, spans: Iterable[Span]) -> Audio:
    """Return a copy of `audio` with the samples in `spans` set to zero."""
    masked_audio = replace(audio, samples=audio.samples.copy())
    for span in spans:
        masked_audio.slice_samples(span).fill(0)
    return masked_audio
