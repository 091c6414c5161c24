"""Progress, errors and exit codes. Everything except results goes to stderr."""

import os
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

import typer

from speechdx.nlp.printable import to_printable
from speechdx.types.progress import Progress
from speechdx_cli.messages import format_for_cli

if TYPE_CHECKING:
    import rich.progress

EXIT_BAD_INPUT = 2
EXIT_NOT_SCORED = 3
# SIGHUP is sent when the terminal closes, and does not exist on Windows.
TERMINATING_SIGNALS = [number for number in signal.Signals if number.name in {"SIGTERM", "SIGHUP"}]


def print_error(error: Exception, source: Path | None = None) -> None:
    """Print `error`, prefixed with the failed input `source` unless the message contains it."""
    message = format_for_cli(str(error), getattr(error, "code", None))
    if source and str(source) not in message:
        message = message.removeprefix(f"{source.name}: ")
        message = f"{source}: {message}"
    with suppress(OSError):
        typer.secho(f"Error: {to_printable(message)}", fg="red", err=True)


def print_note(note: object) -> None:
    # A closed stderr, as after the terminal closes, must not abort the command.
    with suppress(OSError):
        typer.echo(to_printable(note), err=True)


def discard_stdout() -> None:
    """Redirect stdout to the null device, after a write to it has failed."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class ProgressDisplay:
    """A progress callback. On a TTY, it draws a bar for the latest stage until the context exits.

    Otherwise it prints a line as each stage starts.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._printed_stages: set[str] = set()
        self._bars: rich.progress.Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def clear(self) -> None:
        if self._bars is not None:
            self._bars.stop()
        self._bars = None

    def __call__(self, update: Progress) -> None:
        with self._lock:
            if sys.stderr.isatty():
                self._draw_bar(update)
            elif update.stage not in self._printed_stages:
                self._printed_stages.add(update.stage)
                print_note(f"{update.stage}...")

    def _draw_bar(self, update: Progress) -> None:
        from rich import progress
        from rich.console import Console

        if self._bars is None:
            self._bars = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.TaskProgressColumn(),
                progress.TimeRemainingColumn(),
                console=Console(stderr=True),
                transient=True,
            )
            self._bars.start()
        stage = to_printable(update.stage)
        if stage not in [task.description for task in self._bars.tasks]:
            self._bars.add_task(stage, total=update.total)
        for task in self._bars.tasks:
            if task.description == stage:
                self._bars.update(task.id, completed=update.done, total=update.total)
            task.visible = task.description == stage and update.done != update.total
