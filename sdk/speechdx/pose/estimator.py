"""Estimates body poses in video frames.

MediaPipe runs in a child process, for two reasons: its native logging to the terminal cannot be
turned off, and the child can process one frame while the next is being decoded.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from speechdx.errors import MissingExtraError, ModelError
from speechdx.io.media.video import RgbFrame
from speechdx.types.audio import Floats

# The first 23 of MediaPipe's 33 pose landmarks: the face, arms and hands.
LANDMARK_COUNT = 23

_LEFT_SHOULDER, _RIGHT_SHOULDER = 11, 12
# The cosine of the yaw, about 70 degrees, beyond which one arm is occluded.
_MIN_FACING_COSINE = 0.35
_MIN_SHOULDER_WIDTH_PIXELS = 16
# While tracking, MediaPipe smooths visibility with an exponential moving average of this weight.
_VISIBILITY_SMOOTHING = 0.1


@dataclass(frozen=True, eq=False)
class Body:
    """`points` is [23, 3]. It and `shoulder_width` are in units of the frame's width.

    `is_facing` is whether the person faces the camera with both shoulders in the frame.
    """

    points: Floats
    visibility: Floats
    shoulder_width: float
    is_facing: bool

    @property
    def center(self) -> Floats:
        midpoint: Floats = (self.points[_LEFT_SHOULDER] + self.points[_RIGHT_SHOULDER]) / 2
        return midpoint


class PoseEstimator:
    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self._requests = requests
        self._replies = replies
        self._height = self._width = 1
        self._timestamp_ms = -1
        self._smoothed_visibility: Floats | None = None
        if startup_error := self._read_reply():
            raise MissingExtraError(
                f"Following gestures needs MediaPipe, which cannot start ({startup_error}). "
                "On Debian or Ubuntu, run: sudo apt install libegl1 libgles2"
            )

    def detect_bodies(self, frame: RgbFrame) -> list[Body]:
        """Detect every person in `frame`, without tracking."""
        self._send_frame(frame, None)
        bodies = (self._parse_body(np.array(rows, np.float32)) for rows in self._read_reply())
        return [body for body in bodies if body]

    def submit_frame(self, frame: RgbFrame) -> None:
        """Send `frame` to the tracker, which runs full detection only after losing its target."""
        # MediaPipe requires strictly increasing timestamps.
        self._timestamp_ms = max(self._timestamp_ms + 1, round(frame.time * 1000))
        self._send_frame(frame, self._timestamp_ms)

    def receive_tracked_body(self) -> Body | None:
        """Block until the result of `submit_frame` arrives."""
        people = self._read_reply()
        previous_visibility = self._smoothed_visibility
        if not people:
            self._smoothed_visibility = None
            return None
        rows = np.array(people[0], np.float32)
        self._smoothed_visibility = rows[:, 3].copy()
        if previous_visibility is not None:
            # Invert the smoothing: at a few frames per second, it delays visibility by seconds.
            change = (rows[:, 3] - previous_visibility) / _VISIBILITY_SMOOTHING
            rows[:, 3] = np.clip(previous_visibility + change, 0, 1)
        return self._parse_body(rows)

    def _parse_body(self, rows: Floats) -> Body | None:
        """Return None if the body is too small. A row is x, y, z, visibility, world x, y, z (m)."""
        points, visibility, world_points = np.split(rows[:LANDMARK_COUNT], [3, 4], axis=1)
        # MediaPipe extrapolates landmarks outside the frame, and may still report them as visible.
        is_in_frame = ((points[:, :2] >= 0) & (points[:, :2] <= 1)).all(axis=1)
        points = points * np.array([1, self._height / self._width, 1], np.float32)
        shoulder_vector = world_points[_LEFT_SHOULDER] - world_points[_RIGHT_SHOULDER]
        is_facing = shoulder_vector[0] > _MIN_FACING_COSINE * np.linalg.norm(shoulder_vector)
        is_facing &= np.take(is_in_frame, [_LEFT_SHOULDER, _RIGHT_SHOULDER]).all()
        apparent_width = np.linalg.norm((points[_LEFT_SHOULDER] - points[_RIGHT_SHOULDER])[:2])
        # Shoulders look narrower when the person turns, so correct for that.
        foreshortening = float(
            np.linalg.norm(shoulder_vector[:2]) / np.linalg.norm(shoulder_vector)
        )
        width = float(apparent_width / max(foreshortening, _MIN_FACING_COSINE))
        if width * self._width < _MIN_SHOULDER_WIDTH_PIXELS:
            return None
        return Body(points, visibility[:, 0] * is_in_frame, width, bool(is_facing))

    def _send_frame(self, frame: RgbFrame, timestamp_ms: int | None) -> None:
        self._height, self._width, _ = frame.pixels.shape
        header = json.dumps([self._height, self._width, timestamp_ms])
        with suppress(OSError):  # `_read_reply` reports a child that has exited.
            self._requests.write(f"{header}\n".encode())
            self._requests.write(frame.pixels.data)
            self._requests.flush()

    def _read_reply(self) -> Any:
        if not (line := self._replies.readline()):
            raise ModelError("MediaPipe stopped unexpectedly. Run `speechdx doctor`.")
        return json.loads(line)


@contextmanager
def open_pose_estimator(task_file: Path) -> Iterator[PoseEstimator]:
    worker_path = Path(__file__).with_name("worker.py")
    process = subprocess.Popen(
        [sys.executable, "-P", str(worker_path), str(task_file)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )
    assert process.stdin and process.stdout
    try:
        yield PoseEstimator(process.stdin, process.stdout)
    finally:
        process.kill()
        process.wait()
        process.stdout.close()
        with suppress(OSError):
            process.stdin.close()
