"""Cooperative cancellation of a screening from another thread."""

from collections.abc import Callable
from functools import cached_property
from typing import Any


class Cancelled(BaseException):
    """Raised in the working thread. Like `KeyboardInterrupt`, `except Exception` lets it pass."""


class CancellationToken:
    """Stops the call that it was passed to.

    A speech model on the CPU stops at its next operator. Other models finish their current run.

    Args:
        on_checkpoint: Called on a working thread before each model run. It may block, to pause
            the work.
    """

    def __init__(self, on_checkpoint: Callable[[], None] = lambda: None) -> None:
        self._on_checkpoint = on_checkpoint
        self.is_cancelled = False

    @cached_property
    def run_options(self) -> Any:
        """ONNX Runtime's `RunOptions`, through which `cancel` terminates a run in progress."""
        import onnxruntime

        return onnxruntime.RunOptions()

    def cancel(self) -> None:
        """Request cancellation. Any thread may call this."""
        self.is_cancelled = True
        self.run_options.terminate = True

    def check(self) -> None:
        """Run `on_checkpoint`, then raise `Cancelled` if cancellation was requested."""
        self._on_checkpoint()
        if self.is_cancelled:
            raise Cancelled


# The default for callers that cannot cancel. Never call its `cancel`.
NO_CANCELLATION = CancellationToken()
