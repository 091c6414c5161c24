"""Tracks one person's upper-body landmarks through a video, and averages them over time spans."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechdx import limits
from speechdx.errors import InputError, MissingExtraError
from speechdx.io.media.container import MediaSource
from speechdx.io.media.video import (
    RgbFrame,
    read_audio_sync,
    read_video_duration,
    read_video_frames,
)
from speechdx.model_store.catalog import POSE
from speechdx.model_store.convert.pose import TASK_FILE, find_mediapipe_directory
from speechdx.pose.estimator import LANDMARK_COUNT, Body, PoseEstimator, open_pose_estimator
from speechdx.pose.person_selection import TargetTracker, detect_people, select_person
from speechdx.runtime.runtime import Runtime
from speechdx.types.audio import Floats
from speechdx.types.notice import Notice, WarningCode
from speechdx.types.progress import Progress, ProgressCallback, ignore_progress
from speechdx.types.provenance import Stage
from speechdx.types.speech import PoseTrack
from speechdx.types.transcript import Span

FRAME_RATE = 4.0
POSE_FEATURE_COUNT = LANDMARK_COUNT * 3
POSE_STAGE = Stage("pose", POSE, "mediapipe")
FALLBACK_MESSAGE = "The result rests on speech alone."

# The number of frames sampled to select the person to track.
_SELECTION_FRAME_COUNT = 12
# The length of the median filter over shoulder widths.
_SCALE_FILTER_FRAMES = 21
_MIN_VISIBLE_FRACTION = 0.8
# Half the gap between frames at 1 frame a second (the paper's rate), and a little for jitter.
_MAX_FRAME_DISTANCE_SECONDS = 0.6


def track_pose(
    runtime: Runtime,
    source: MediaSource,
    *,
    start: float | None = None,
    end: float | None = None,
    person: str | None = None,
    frame_rate: float | None = None,
    progress: ProgressCallback = ignore_progress,
) -> tuple[PoseTrack | None, list[Notice]]:
    """Return the selected person's landmarks, and any warnings.

    The track is None if there is no person to track, or MediaPipe is not installed.
    """
    rate = FRAME_RATE if frame_rate is None else frame_rate
    if not 0 < rate < math.inf:
        raise InputError(f"The frame rate must be finite and above 0; got {rate}.")
    start_time = start or 0.0
    span = Span(
        start_time, min(end or read_video_duration(source), start_time + limits.MAX_SCORED_SECONDS)
    )
    # Leave half the threads to MediaPipe, which runs concurrently with decoding.
    threads = max(1, runtime.threads // 2)
    read_frames = partial(
        read_video_frames, source, span, threads=threads, sync=read_audio_sync(source, span.end)
    )

    def report_progress(seconds: float = 0) -> None:
        progress(Progress("Following gestures", seconds, span.duration))

    times: list[float] = []
    bodies: list[Body | None] = []
    try:
        find_mediapipe_directory()  # Raises if MediaPipe is not installed.
        selection_frames = (
            _sample_frames(read_frames, span, report_progress) if span.duration > 0 else []
        )
        if not selection_frames:
            return _build_fallback("no_picture", "There is no picture that can be decoded.")
        with open_pose_estimator(runtime.store.get_directory(POSE) / TASK_FILE) as estimator:
            detections = [detect_people(estimator, frame) for frame in selection_frames]
            tracker, notices = select_person(detections, person)
            if tracker:
                with closing(read_frames(rate)) as frames:
                    for time, body in _track_target(estimator, tracker, frames):
                        times.append(time)
                        bodies.append(body)
                        report_progress(time - start_time)
    except MissingExtraError as error:
        return None, [Notice("video_unavailable", f"{FALLBACK_MESSAGE} {error}")]
    report_progress(span.duration)
    if not any(bodies):
        subject = f"Nobody on the {person} of the picture" if person else "Nobody"
        return _build_fallback(
            "nobody_in_view", f"{subject} faces the camera with both shoulders in view."
        )
    track = _normalize_landmarks(times, bodies)
    # Discount gaps where the video has no frames.
    frame_intervals = np.minimum(np.diff(times), max(2 * _MAX_FRAME_DISTANCE_SECONDS, 2 / rate))
    recorded_fraction = min(1, (frame_intervals.sum() + 1 / rate) / span.duration)
    visible_fraction = track.seen.mean() * recorded_fraction
    if visible_fraction < _MIN_VISIBLE_FRACTION:
        message = (
            f"The person was in view {visible_fraction:.0%} of the time; gestures cover only that "
            "part."
        )
        notices.append(Notice("partly_in_view", message))
    return track, notices


def compute_span_poses(track: PoseTrack, spans: Sequence[Span]) -> tuple[Floats, NDArray[np.bool_]]:
    """Return each span's mean landmarks, [spans, 69], and whether the person was visible in it.

    A span that contains no frame uses the nearest one.
    """
    poses = np.zeros((len(spans), POSE_FEATURE_COUNT), np.float32)
    is_visible = np.zeros(len(spans), np.bool_)
    if not len(track.times):
        return poses, is_visible
    for index, span in enumerate(spans):
        start_index, end_index = np.searchsorted(
            track.times, np.array([span.start, span.end], np.float32)
        )
        if start_index == end_index:
            distances = np.abs(track.times - (span.start + span.end) / 2)
            if distances.min() <= _MAX_FRAME_DISTANCE_SECONDS:
                start_index = distances.argmin()
                end_index = start_index + 1
        frames = track.landmarks[start_index:end_index][track.seen[start_index:end_index]]
        if len(frames):
            poses[index] = frames.mean(axis=0).ravel()
            is_visible[index] = True
    return poses, is_visible


def _build_fallback(code: WarningCode, cause: str) -> tuple[None, list[Notice]]:
    return None, [Notice(code, f"{cause} {FALLBACK_MESSAGE}")]


def _sample_frames(
    read_frames: Callable[..., Iterable[RgbFrame]], span: Span, report_progress: Callable[[], None]
) -> list[RgbFrame]:
    """Sample frames across `span`. Key frames decode faster, so use those if enough exist."""
    for key_frames_only in (True, False):
        frames = []
        for frame in read_frames(
            _SELECTION_FRAME_COUNT / span.duration, key_frames_only=key_frames_only
        ):
            frames.append(frame)
            report_progress()
        if len(frames) >= _SELECTION_FRAME_COUNT / 2:
            break
    return frames


def _track_target(
    estimator: PoseEstimator, tracker: TargetTracker, frames: Iterator[RgbFrame]
) -> Iterator[tuple[float, Body | None]]:
    """Yield each frame's time, and the target's body or None."""
    frame = next(frames, None)
    while frame:
        estimator.submit_frame(tracker.mask_other_people(frame))
        time = frame.time
        frame = next(frames, None)  # Decode while MediaPipe processes the previous frame.
        body = estimator.receive_tracked_body()
        yield time, body if tracker.accept_body(body) else None


def _normalize_landmarks(times: Sequence[float], bodies: Sequence[Body | None]) -> PoseTrack:
    """Center the landmarks between the shoulders, and scale them to shoulder widths."""
    is_visible = np.array([body is not None for body in bodies])
    detected_bodies = [body for body in bodies if body]
    # Noise in the per-frame shoulder width would make a stationary hand appear to move.
    widths = [body.shoulder_width for body in detected_bodies]
    padded_widths = np.pad(widths, _SCALE_FILTER_FRAMES // 2, mode="reflect")
    scales = np.median(sliding_window_view(padded_widths, _SCALE_FILTER_FRAMES), axis=1)
    landmarks = np.zeros((len(bodies), LANDMARK_COUNT, 3), np.float32)
    visibility = np.zeros((len(bodies), LANDMARK_COUNT), np.float32)
    landmarks[is_visible] = (
        np.array([body.points - body.center for body in detected_bodies]) / scales[:, None, None]
    )
    visibility[is_visible] = [body.visibility for body in detected_bodies]
    return PoseTrack(np.array(times, np.float32), landmarks, visibility, is_visible)
