"""The child process that runs MediaPipe for `PoseEstimator`.

A request is a line of JSON followed by a frame's RGB bytes. A reply is a line of JSON.
"""

import json
import os
import sys
from types import ModuleType
from typing import Any

import numpy as np

_MAX_PEOPLE = 4
# At the default of 0.5, a small table in an empty room is detected as a person.
_DETECTION_CONFIDENCE = 0.6
# Replaced with empty modules. MediaPipe needs them only for drawing and recording, and importing
# them takes a second and opens the audio device.
_UNUSED_MODULES = ("cv2", "matplotlib", "matplotlib.pyplot", "sounddevice")


def main(task_file: str) -> None:
    # Keep the real stdout for replies, and send whatever else is printed to stderr.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    try:
        mediapipe, detector, tracker = _load_landmarkers(task_file)
    except (ImportError, OSError) as error:
        print(json.dumps(str(error)), file=replies)
        return
    print(json.dumps(None), file=replies)
    while header := sys.stdin.buffer.readline():
        height, width, timestamp_ms = json.loads(header)
        pixels = np.frombuffer(sys.stdin.buffer.read(height * width * 3), np.uint8)
        image = mediapipe.Image(mediapipe.ImageFormat.SRGB, pixels.reshape(height, width, 3))
        if timestamp_ms is None:
            result = detector.detect(image)
        else:
            result = tracker.detect_for_video(image, timestamp_ms)
        people = [
            [
                [point.x, point.y, point.z, point.visibility, world.x, world.y, world.z]
                for point, world in zip(image_points, world_points, strict=True)
            ]
            for image_points, world_points in zip(
                result.pose_landmarks, result.pose_world_landmarks, strict=True
            )
        ]
        print(json.dumps(people), file=replies)


def _load_landmarkers(task_file: str) -> tuple[Any, Any, Any]:
    # MediaPipe looks for a GPU through the display server, which may be on another host.
    for variable in ("DISPLAY", "WAYLAND_DISPLAY"):
        os.environ.pop(variable, None)
    sys.modules.update({name: ModuleType(name) for name in _UNUSED_MODULES})
    import mediapipe

    vision = mediapipe.tasks.vision
    model = mediapipe.tasks.BaseOptions(model_asset_path=task_file)

    def create_landmarker(mode: Any, max_poses: int) -> Any:
        return vision.PoseLandmarker.create_from_options(
            vision.PoseLandmarkerOptions(
                model,
                running_mode=mode,
                num_poses=max_poses,
                min_pose_detection_confidence=_DETECTION_CONFIDENCE,
            )
        )

    detector = create_landmarker(vision.RunningMode.IMAGE, _MAX_PEOPLE)
    tracker = create_landmarker(vision.RunningMode.VIDEO, 1)
    return mediapipe, detector, tracker


if __name__ == "__main__":
    main(sys.argv[1])
