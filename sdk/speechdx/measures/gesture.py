"""Gesture measures for each hand. Left and right are from the participant's point of view."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from speechdx.measures.pauses import build_timeline
from speechdx.types.result import Measure
from speechdx.types.speech import PoseTrack, SpeechSample
from speechdx.types.transcript import Span

# MediaPipe's landmarks for the wrist, little finger, index finger and thumb. A hand's position is
# their mean, which also moves when only the wrist turns.
HAND_LANDMARKS = {"left": (15, 17, 19, 21), "right": (16, 18, 20, 22)}
# A hand is moving if it travels at least this distance in one step between frames.
_MIN_MOTION_SHOULDER_WIDTHS = 0.12
_STEP_SECONDS = 0.25
# A pause of at least this duration counts as word finding.
_MIN_WORD_FINDING_SECONDS = 1.0

_MIN_VISIBILITY = 0.5
_MAX_STEP_SECONDS = 0.6
_MIN_VISIBLE_SECONDS = 1.0
# Resting hands tend to leave the frame, so a small visible fraction would overstate movement.
_MIN_VISIBLE_FRACTION = 0.5
_LABELS_AND_UNITS = {
    "moving": ("share of speaking time in motion", ""),
    "space": ("gesture space", "square shoulder widths"),
    "moving_in_pauses": ("share of word-finding time in motion", ""),
}
GESTURE_MEASURES = tuple(
    f"{side}_hand_{name}" for side in HAND_LANDMARKS for name in _LABELS_AND_UNITS
)

Float64Array = NDArray[np.float64]


def compute_gesture_measures(sample: SpeechSample) -> dict[str, Measure]:
    """A measure is omitted if its hand was not visible for long enough."""
    if sample.pose is None:
        return {}
    speech_timeline = build_timeline(sample.transcript)
    word_finding_pauses = [
        pause for pause in speech_timeline.pauses if pause.duration >= _MIN_WORD_FINDING_SECONDS
    ]
    measures = {}
    for side in HAND_LANDMARKS:
        hand = _HandTrack(sample.pose, side)
        values = {
            "moving": hand.compute_motion_fraction(speech_timeline.speech),
            "space": hand.compute_gesture_area(speech_timeline.turns),
            "moving_in_pauses": hand.compute_motion_fraction(word_finding_pauses),
        }
        for name, (label, unit) in _LABELS_AND_UNITS.items():
            if (value := values[name]) is not None:
                title = f"{side.capitalize()} hand: {label}"
                measures[f"{side}_hand_{name}"] = Measure(title, value, unit)
    return measures


class _HandTrack:
    """One hand's movement between frames. Only x and y are used, because depth is too noisy."""

    def __init__(self, track: PoseTrack, side: str) -> None:
        frame_indices = _select_frames(track.times.tolist())
        self._times = track.times[frame_indices].astype(np.float64)
        self._positions = track.landmarks[frame_indices][:, HAND_LANDMARKS[side], :2].mean(axis=1)
        is_visible = track.seen[frame_indices] & (
            track.visibility[frame_indices, HAND_LANDMARKS[side][0]] >= _MIN_VISIBILITY
        )
        self._is_step_visible = (
            is_visible[:-1] & is_visible[1:] & (np.diff(self._times) <= _MAX_STEP_SECONDS)
        )
        distances = np.linalg.norm(np.diff(self._positions, axis=0), axis=1)
        self._is_step_moving = distances >= _MIN_MOTION_SHOULDER_WIDTHS

    def compute_motion_fraction(self, spans: Sequence[Span]) -> float | None:
        """Return the fraction of the visible time within `spans` in which the hand moved."""
        seconds = self._compute_visible_seconds(spans)
        return (
            None
            if seconds is None
            else min(1.0, float(seconds @ self._is_step_moving / seconds.sum()))
        )

    def compute_gesture_area(self, spans: Sequence[Span]) -> float | None:
        """Return the area of the box around the middle 90% of the positions on each axis."""
        if (seconds := self._compute_visible_seconds(spans)) is None:
            return None
        low, high = np.percentile(self._positions[1:][seconds > 0], [5, 95], axis=0)
        return float(np.prod(high - low))

    def _compute_visible_seconds(self, spans: Sequence[Span]) -> Float64Array | None:
        """Return each step's visible seconds within `spans`, or None if the total is too small."""
        elapsed = np.zeros_like(self._times)
        for span in spans:
            elapsed += np.clip(self._times - span.start, 0, span.duration)
        seconds: Float64Array = np.diff(elapsed) * self._is_step_visible
        min_seconds = _MIN_VISIBLE_FRACTION * sum(span.duration for span in spans)
        return seconds if seconds.sum() >= max(min_seconds, _MIN_VISIBLE_SECONDS - 1e-6) else None


def _select_frames(times: Sequence[float]) -> list[int]:
    """Select frames about `_STEP_SECONDS` apart, to make results independent of the frame rate."""
    frame_indices: list[int] = []
    for index, time in enumerate(times):
        if not frame_indices or time - times[frame_indices[-1]] >= 0.75 * _STEP_SECONDS:
            frame_indices.append(index)
    return frame_indices
