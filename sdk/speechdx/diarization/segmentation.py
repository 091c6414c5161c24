"""pyannote's segmentation model, which separates up to three speakers in a 10 s window.

Speaker indices are independent in each window, so they are called local speakers.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from speechdx.diarization.voiced_audio import FRAMES_PER_SECOND, Indices
from speechdx.model_store.catalog import SPEAKER_SEGMENTATION
from speechdx.runtime.onnx_session import OnnxSession
from speechdx.runtime.runtime import Runtime
from speechdx.types.audio import Floats

# 10 s, the model's training length.
WINDOW_FRAMES = 592

_MAX_HOP_FRAMES = 450
# The model's receptive field is 991 samples. With this padding it outputs one row per input frame.
_PADDING_SAMPLES = (360, 361)
# The active local speakers of each output class: none, each single speaker, and each pair.
_POWERSET_CLASSES = np.array(
    [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32
)
_FIRST_OVERLAP_CLASS = 4


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Speaker activity in overlapping windows. It has no windows if the model is not installed."""

    window_starts: Indices
    speakers: Floats
    """[windows, frames of a window, 3]: the probability that each local speaker is speaking."""
    overlap: Floats
    """For each frame of the recording, the probability that two people speak at once."""

    def compute_activity(self, ranges: Indices) -> Floats:
        """Return [ranges, windows, 3]: each local speaker's seconds of speech in each range."""
        totals = np.pad(self.speakers.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))
        edges = np.clip(ranges[:, :, None] - self.window_starts, 0, self.speakers.shape[1])
        cumulative_frames = totals[np.arange(len(totals)), edges]
        seconds: Floats = (cumulative_frames[:, 1] - cumulative_frames[:, 0]) / np.float32(
            FRAMES_PER_SECOND
        )
        return seconds

    def compute_similarity(self, left: Indices, right: Indices) -> Floats:
        """Return the same-speaker similarity of each pair of frame ranges, from 0 to 1.

        It is 1 for a pair that shares no window.
        """
        left_activity, right_activity = self.compute_activity(left), self.compute_activity(right)
        norms = np.linalg.norm(left_activity, axis=2) * np.linalg.norm(right_activity, axis=2)
        cosines = (left_activity * right_activity).sum(axis=2) / (norms + 1e-9)
        weights = np.minimum(left_activity.sum(axis=2), right_activity.sum(axis=2))
        similarity: Floats = ((cosines * weights).sum(axis=1) + 1e-4) / (weights.sum(axis=1) + 1e-4)
        return similarity


def load_segmenter(runtime: Runtime) -> OnnxSession | None:
    """Return None if the model is not installed and cannot be downloaded."""
    directory = runtime.store.find_optional_directory(SPEAKER_SEGMENTATION)
    # Its LSTMs are slower on two threads than on one, so the windows run in parallel instead.
    return (
        runtime.load_cpu_session(directory / "segmentation.onnx", threads=1) if directory else None
    )


def segment_speakers(
    segmenter: OnnxSession | None, frames: Floats, threads: int = 1
) -> Segmentation:
    overlap = np.zeros(len(frames), np.float32)
    if segmenter is None:
        return Segmentation(np.empty(0, np.intp), np.empty((0, 0, 3), np.float32), overlap)
    last_start = max(len(frames) - WINDOW_FRAMES, 0)
    starts = np.linspace(0, last_start, math.ceil(last_start / _MAX_HOP_FRAMES) + 1).astype(np.intp)
    speakers, window_counts = [], np.zeros_like(overlap)
    windows = [slice(start, start + WINDOW_FRAMES) for start in starts]
    with ThreadPoolExecutor(threads) as pool:
        window_probabilities = list(
            pool.map(lambda window: _classify_frames(segmenter, frames[window]), windows)
        )
    for window, class_probabilities in zip(windows, window_probabilities, strict=True):
        speakers.append(class_probabilities @ _POWERSET_CLASSES)
        overlap[window] += class_probabilities[:, _FIRST_OVERLAP_CLASS:].sum(axis=1)
        window_counts[window] += 1
    return Segmentation(starts, np.stack(speakers), overlap / window_counts)


def predict_local_speakers(segmenter: OnnxSession, frames: Floats) -> Floats:
    """Return [frames, 3]: the speech probability of each local speaker, for one window."""
    return np.asarray(_classify_frames(segmenter, frames) @ _POWERSET_CLASSES)


def _classify_frames(segmenter: OnnxSession, frames: Floats) -> Floats:
    samples = np.pad(frames.ravel(), _PADDING_SAMPLES)
    class_probabilities: Floats = np.exp(
        segmenter.run({"input_values": samples[None, None]})["logits"][0]
    )
    return class_probabilities
