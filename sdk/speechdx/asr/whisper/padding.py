"""The silence padding after a window's speech. Whisper was trained on 30 s, but less is faster."""

import json
from pathlib import Path

FULL_STEPS = 1500
_STEPS_PER_SECOND = 50


def read_stride(directory: Path) -> int | None:
    """Return the encoder's padding stride, or None for a model of converter version 1."""
    stride: int | None = json.loads((directory / "config.json").read_bytes()).get("padding_stride")
    return stride


def compute_padded_steps(speech_steps: int, stride: int | None = None) -> int:
    """Return the padded length of a window, in encoder steps.

    With a `stride`, the encoder spaces its last positions that far apart, so that they reach 30 s.
    With 1 s of unstrided silence, Whisper then stops as reliably as with the full 30 s.
    """
    if not stride:
        # Whisper makes errors with under 5 s of trailing silence, or under 15 s in total.
        length = max(speech_steps + 5 * _STEPS_PER_SECOND, 15 * _STEPS_PER_SECOND)
        return min(length, FULL_STEPS)
    unstrided_steps = min(speech_steps + _STEPS_PER_SECOND, FULL_STEPS)
    return unstrided_steps + (FULL_STEPS - unstrided_steps) // stride
