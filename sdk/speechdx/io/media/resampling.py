"""Resamples in-memory samples to 16 kHz."""

from collections.abc import Sequence
from typing import Any

import av
import numpy as np
from numpy.typing import ArrayLike, NDArray

from speechdx.errors import MediaError
from speechdx.types.audio import SAMPLE_RATE, Floats

_VALID_SAMPLE_RATES = range(4_000, 384_001)
MAX_CHANNELS = 64


def as_frames(samples: ArrayLike) -> Floats:
    """Return a float32 [frames, channels] copy, with integer PCM scaled to [-1, 1]."""
    array: NDArray[Any] = np.asarray(samples)
    if array.ndim not in {1, 2} or array.dtype.kind not in "fiu":
        raise MediaError("Samples must be numbers shaped [frames] or [frames, channels].")
    frames = array.astype(np.float32).reshape(len(array), 1 if array.ndim == 1 else array.shape[1])
    if array.dtype.kind != "f":
        # Python integers convert to int64, but in practice contain 16-bit PCM.
        bits = 8 * array.itemsize if array.itemsize < 8 else 16
        frames = frames / 2.0 ** (bits - 1)
        if array.dtype.kind == "u":
            frames -= 1
    if not np.isfinite(frames).all():
        raise MediaError("The samples contain NaN or infinity.")
    if min(frames.shape) > MAX_CHANNELS:
        raise MediaError(f"The samples have more than {MAX_CHANNELS} channels.")
    # Some libraries put the channels first.
    return frames.T if frames.shape[1] > MAX_CHANNELS else frames


def validate_sample_rate(sample_rate: float) -> int:
    if sample_rate not in _VALID_SAMPLE_RATES:
        raise MediaError(f"The sample rate must be from 4,000 to 384,000 Hz, not {sample_rate} Hz.")
    return int(sample_rate)


def to_av_frame(samples: Floats, sample_rate: int) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples)[None], "flt", "mono")
    frame.sample_rate = sample_rate
    return frame


class Resampler:
    """Streams [frames, channels] blocks to 16 kHz. The output is independent of block size."""

    def __init__(self, sample_rate: int, channel_count: int) -> None:
        self._sample_rate = sample_rate
        self._channel_resamplers = [
            av.AudioResampler("flt", "mono", SAMPLE_RATE) for _ in range(channel_count)
        ]

    def push(self, frames: Floats) -> Floats:
        if frames.shape[1] != len(self._channel_resamplers):
            raise MediaError("Every block of samples must have the same number of channels.")
        return self._resample([to_av_frame(channel, self._sample_rate) for channel in frames.T])

    def flush(self) -> Floats:
        return self._resample([None] * len(self._channel_resamplers))

    def _resample(self, inputs: Sequence[av.AudioFrame | None]) -> Floats:
        channels = [
            np.concatenate([[], *(block.to_ndarray()[0] for block in resampler.resample(frame))])
            for resampler, frame in zip(self._channel_resamplers, inputs, strict=True)
        ]
        return np.stack(channels, axis=1).astype(np.float32)
