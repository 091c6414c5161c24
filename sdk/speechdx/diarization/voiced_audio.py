"""Concatenates the voiced parts of a recording, so that no model runs on silence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from speechdx.types.audio import SAMPLE_RATE, Audio, Floats
from speechdx.types.transcript import Span, merge_spans

Indices = NDArray[np.intp]

# The step of the segmentation model's output.
FRAME_SAMPLES = 270
FRAMES_PER_SECOND = SAMPLE_RATE / FRAME_SAMPLES

# Keep this much silence on each side of speech: pauses help the model detect a speaker change.
_MARGIN_SECONDS = 0.2
# Sets the high-pass filter's cutoff to about 100 Hz.
_SMOOTHING_SAMPLES = 90


@dataclass(frozen=True, eq=False)
class VoicedAudio:
    frames: Floats
    """[frames, FRAME_SAMPLES]"""
    times: NDArray[np.float64]
    """The middle of each frame, in seconds into the recording."""

    def locate(self, spans: Sequence[Span]) -> Indices:
        """Return [spans, 2]: the start and the exclusive end frame of each span."""
        edges = np.array([(span.start, span.end) for span in spans]).reshape(-1, 2)
        return np.searchsorted(self.times, edges)


def join_voiced(audio: Audio, voiced: Sequence[Span]) -> VoicedAudio:
    frames, times = [np.empty((0, FRAME_SAMPLES), np.float32)], [np.empty(0)]
    padded_spans = (
        Span(max(span.start - _MARGIN_SECONDS, audio.start), span.end + _MARGIN_SECONDS)
        for span in voiced
    )
    for span in merge_spans(padded_spans):
        samples = audio.slice_samples(span)
        if frame_count := len(samples) // FRAME_SAMPLES:
            frames.append(
                _remove_rumble(samples[: frame_count * FRAME_SAMPLES]).reshape(frame_count, -1)
            )
            times.append(span.start + (np.arange(frame_count) + 0.5) / FRAMES_PER_SECOND)
    return VoicedAudio(np.concatenate(frames), np.concatenate(times))


def _remove_rumble(samples: Floats) -> Floats:
    """Subtract a double moving average. Both models mistake changing rumble for a new speaker."""
    rumble = np.pad(samples.astype(np.float64), _SMOOTHING_SAMPLES, "edge")
    for _ in range(2):
        sums = np.cumsum(rumble)
        rumble = (sums[_SMOOTHING_SAMPLES:] - sums[:-_SMOOTHING_SAMPLES]) / _SMOOTHING_SAMPLES
    return (samples - rumble).astype(np.float32)
