"""Offline speech screening. Start with `Screener`."""

import os
from typing import TYPE_CHECKING, Any

# These libraries read their settings once, on import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

from speechdx.cancellation import CancellationToken, Cancelled
from speechdx.errors import (
    BundleError,
    DeviceError,
    InputError,
    LimitError,
    MissingExtraError,
    ModelError,
    OutputError,
    SessionError,
    SpeechdxError,
)
from speechdx.types.progress import Progress

if TYPE_CHECKING:
    from speechdx.batch import tasks_in
    from speechdx.batch.comparison import compare
    from speechdx.screener import Screener
    from speechdx.session import Session
    from speechdx.types.comparison import Comparison
    from speechdx.types.corrections import Corrections, Tick, WordChange
    from speechdx.types.result import Result
    from speechdx.types.transcript import Transcript, Word

__all__ = [
    "BundleError",
    "CancellationToken",
    "Cancelled",
    "Comparison",
    "Corrections",
    "DeviceError",
    "InputError",
    "LimitError",
    "MissingExtraError",
    "ModelError",
    "OutputError",
    "Progress",
    "Result",
    "Screener",
    "Session",
    "SessionError",
    "SpeechdxError",
    "Tick",
    "Transcript",
    "Word",
    "WordChange",
    "compare",
    "tasks_in",
]

_LAZY_MODULES = {
    "Comparison": "types.comparison",
    "Corrections": "types.corrections",
    "Result": "types.result",
    "Screener": "screener",
    "Session": "session",
    "Tick": "types.corrections",
    "Transcript": "types.transcript",
    "Word": "types.transcript",
    "WordChange": "types.corrections",
    "compare": "batch.comparison",
    "tasks_in": "batch",
}


def __getattr__(name: str) -> Any:
    """Import the heavy modules on first use, so that `speechdx --help` starts quickly."""
    from importlib import import_module

    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'speechdx' has no attribute '{name}'")
    return getattr(import_module(f"speechdx.{_LAZY_MODULES[name]}"), name)
