"""Uses the segmentation model to verify whether two clusters are different speakers.

The model compares speakers only within a window, so each trial concatenates an enrollment sample of
one cluster with an excerpt of the recording in which the other cluster speaks.
"""

import numpy as np

from speechdx.diarization.clustering import Mask, Values
from speechdx.diarization.segmentation import WINDOW_FRAMES, predict_local_speakers
from speechdx.diarization.voiced_audio import FRAME_SAMPLES, FRAMES_PER_SECOND
from speechdx.runtime.onnx_session import OnnxSession
from speechdx.types.audio import Floats

_MAX_TRIALS = 3
_ENROLLMENT_FRAMES = round(4 * FRAMES_PER_SECOND)
_GAP = np.zeros((10, FRAME_SAMPLES), np.float32)
_EXCERPT_FRAMES = WINDOW_FRAMES - _ENROLLMENT_FRAMES - len(_GAP)
# An additional range is used only if it has this fraction of the best range's score.
_MIN_RELATIVE_SCORE = 0.1
# When selecting an enrollment, a frame of another speaker cancels this many reference frames.
_OTHER_SPEAKER_PENALTY = 9.0


def compute_novelty(
    segmenter: OnnxSession, frames: Floats, reference: Mask, candidate: Mask, non_reference: Mask
) -> float:
    """Return the fraction of `candidate`'s speech that is not attributed to `reference`'s speaker.

    The masks index `frames`. `non_reference` covers the phrases of every other cluster.
    """
    enrollment_ranges = _find_best_ranges(
        np.where(non_reference, -_OTHER_SPEAKER_PENALTY, reference), _ENROLLMENT_FRAMES
    )
    excerpts = _find_best_ranges(candidate.astype(float), _EXCERPT_FRAMES)
    reference_activity = total_activity = 0.0
    for trial in range(max(len(enrollment_ranges), len(excerpts))):
        enrollment_range, excerpt = (
            enrollment_ranges[trial % len(enrollment_ranges)],
            excerpts[trial % len(excerpts)],
        )
        enrollment = np.concatenate(
            [frames[enrollment_range][~non_reference[enrollment_range]], _GAP]
        )
        speakers = predict_local_speakers(segmenter, np.concatenate([enrollment, frames[excerpt]]))
        activity = speakers[len(enrollment) :][candidate[excerpt]].sum(axis=0)
        reference_activity += float(activity[speakers[: len(enrollment)].sum(axis=0).argmax()])
        total_activity += float(activity.sum())
    return float((total_activity - reference_activity) / (total_activity + 1e-9))


def _find_best_ranges(scores: Values, length: int) -> list[slice]:
    """Return the ranges of `length` frames with the highest total score. No frame scores twice."""
    remaining_scores, length = scores.copy(), min(length, len(scores))
    ranges: list[slice] = []
    min_total = -np.inf
    while len(ranges) < _MAX_TRIALS:
        cumulative_scores = np.concatenate([[0], remaining_scores.cumsum()])
        totals = cumulative_scores[length:] - cumulative_scores[:-length]
        start = int(totals.argmax())
        if totals[start] <= min_total:
            break
        min_total = max(min_total, _MIN_RELATIVE_SCORE * totals[start], 0)
        ranges.append(slice(start, start + length))
        remaining_scores[ranges[-1]] = np.minimum(remaining_scores[ranges[-1]], 0)
    return ranges
