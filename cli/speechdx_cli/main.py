"""Registers the commands and maps errors to exit codes. Each command imports the SDK lazily."""

import dataclasses
import inspect
import io
import os
import signal
import sys
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from speechdx.errors import SpeechdxError
from speechdx_cli import (
    compare,
    record,
    report,
    screen,
    serve,
    setup_commands,
    training,
    transcribe,
)
from speechdx_cli.terminal import EXIT_BAD_INPUT, TERMINATING_SIGNALS, print_error


def _hide_type_labels(parameters: list[Any]) -> list[Any]:
    """Remove the Python types that Typer shows in help, such as `<bool>` beside a flag."""
    for parameter in parameters:
        if isinstance(parameter, TyperArgument) or parameter.is_flag:
            parameter.display_type_rich = lambda ctx: None
    return parameters


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _hide_type_labels(super().get_params(ctx))


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _hide_type_labels(super().get_params(ctx))


def _expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Expand each dataclass parameter into its fields for Typer, and rebuild it on each call."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def run_command(**values: Any) -> None:
        for name, group in groups.items():
            fields = {field.name: values.pop(field.name) for field in dataclasses.fields(group)}
            values[name] = group(**fields)
        command(**values)

    keyword_parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters
    ]
    run_command.__signature__ = inspect.Signature(keyword_parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command


app = typer.Typer(
    cls=_Group,
    help="Offline speech screening: a research aid, not a diagnosis.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_COMMANDS_BY_PANEL: dict[str, dict[str, Callable[..., None]]] = {
    "Screening": {
        "serve": serve.serve_app,
        "screen": screen.screen_inputs,
        "transcribe": transcribe.transcribe_inputs,
        "record": record.record_visit,
        "report": report.report_results,
        "compare": compare.compare_visits,
    },
    "Making a model": {
        "train": training.train_model,
        "evaluate": training.evaluate_model,
        "export": training.export_model,
        "simulate": training.simulate_corpus,
    },
    "This machine": {"setup": setup_commands.run_setup, "doctor": setup_commands.run_doctor},
}
for panel, commands in _COMMANDS_BY_PANEL.items():
    for name, command in commands.items():
        app.command(name, cls=_Command, rich_help_panel=panel)(_expand_option_groups(command))


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        typer.echo(f"speechdx {version('speechdx')}")
        raise typer.Exit


@app.callback()
def _register_global_options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version)
    ] = False,
) -> None:
    """Declare `--version`, which its callback handles."""


def prepare_process() -> None:
    """Apply process-wide settings, which the SDK must not impose on a program that imports it."""
    # NumPy's thread pool would compete with the runtime's threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.argv[1:2] not in (["train"], ["evaluate"], ["export"]):
        # spaCy imports torch if it can. That takes two seconds, and only training needs torch.
        sys.modules.setdefault("torch", None)  # type: ignore[arg-type]
    # PyTorch Geometric triggers this warning, and a user cannot act on it.
    warnings.filterwarnings("ignore", "`torch.jit.script` is")
    for stream in (sys.stdout, sys.stderr):
        # A name such as Łukasz must not raise UnicodeEncodeError on a legacy console.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Unwind the stack as on Ctrl-C, so that temporary files are removed.
    for signal_number in TERMINATING_SIGNALS:
        if signal.getsignal(signal_number) == signal.SIG_DFL:
            signal.signal(signal_number, lambda number, _: sys.exit(128 + number))


def main() -> None:
    prepare_process()
    try:
        app()
    except (SpeechdxError, OSError) as error:
        print_error(error)
        sys.exit(EXIT_BAD_INPUT)
