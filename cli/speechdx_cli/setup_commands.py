"""`speechdx setup` and `speechdx doctor`."""

import json as jsonlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from speechdx.errors import OptionError
from speechdx.nlp.printable import to_printable
from speechdx_cli import flags
from speechdx_cli.messages import format_for_cli
from speechdx_cli.terminal import EXIT_BAD_INPUT, ProgressDisplay

if TYPE_CHECKING:
    from speechdx.runtime.device_selection import DeviceChoice

_STATUS_STYLES = {"ok": "green", "absent": "dim", "fault": "bold red"}


def run_setup(
    task: Annotated[
        str | None, typer.Option(metavar="NAME", help="Download only this task's models.")
    ] = None,
    language: Annotated[
        list[str] | None,
        typer.Option(metavar="CODE", help="Also download this language's models. May be repeated."),
    ] = None,
    asr_model: flags.AsrModelOption = None,
    device: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Also download the models for another machine's device, such as webgpu or cuda.",
        ),
    ] = None,
    pack: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also pack all models and bundles into this archive."),
    ] = None,
    unpack: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Install from an archive made by --pack, offline."),
    ] = None,
    sources: Annotated[
        list[str] | None,
        typer.Option(
            "--from", metavar="MODEL=DIR", help="Convert a local copy of a model. May be repeated."
        ),
    ] = None,
    use_starter: Annotated[
        str | None, typer.Option(metavar="TASK", help="Undo `export --install` for this task.")
    ] = None,
) -> None:
    """Download or repair the models, or transfer them to an offline machine."""
    from speechdx import provisioning
    from speechdx.bundle.defaults import uninstall_bundle
    from speechdx.model_store import pack as packs
    from speechdx.model_store.store import ModelStore
    from speechdx.tasks.registry import TASK_MODULES, get_task

    if sum(map(bool, (pack, unpack, sources, use_starter))) > 1:
        raise OptionError("Give only one of --pack, --unpack, --from and --use-starter.")
    with ProgressDisplay() as progress:
        store = ModelStore(progress=progress)
        if use_starter:
            uninstall_bundle(store.home, get_task(use_starter).name)
            message = f"{use_starter} now uses its starter model."
        elif unpack:
            directories = packs.install_pack(unpack, store.home, progress)
            message = f"Installed in {store.home}: {', '.join(directories)}"
        elif sources:
            for name, _, directory in (source.partition("=") for source in sources):
                store.install_from_directory(name, Path(directory))
            message = f"Ready in {store.home}: {', '.join(store.list_installed_models())}"
        else:
            for code in language or ():
                provisioning.fetch_language(store, code)
            tasks = [task] if task else list(TASK_MODULES)
            if device:
                provisioning.fetch_device_variants(store, tasks, asr_model, device)
            failures = provisioning.update_models(store, tasks, asr_model)
            for name in failures + provisioning.benchmark_devices(store, tasks, asr_model):
                typer.echo(f"Could not fetch {name}. Screening works without this.", err=True)
            message = f"Ready in {store.home}: {', '.join(store.list_installed_models())}"
            if pack:
                packed_paths = provisioning.pack_models(store, pack, progress)
                message = f"Packed into {pack}: {', '.join(packed_paths)}"
    typer.echo(to_printable(message))


def run_doctor(
    json: Annotated[bool, typer.Option("--json", help="Print one line of JSON.")] = False,
    device: flags.DeviceOption = "auto",
) -> None:
    """Check the installation and print how to repair it.

    The exit code is 2 if a check fails.
    """
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from speechdx.doctor import run_diagnostics

    diagnosis = run_diagnostics(device)
    if json:
        typer.echo(jsonlib.dumps(diagnosis.to_dict()))
    else:
        table = Table.grid(padding=(0, 2))
        table.add_row("home", "", diagnosis.home)
        for title, pairs in (("versions", diagnosis.versions), ("devices", diagnosis.devices)):
            table.add_row(title, "", ", ".join(f"{name} {value}" for name, value in pairs.items()))
        for check in diagnosis.checks:
            detail = format_for_cli(check.detail, check.code)
            if check.code == "bad_bundle":
                detail += " To go back to a starter, use `speechdx setup --use-starter TASK`."
            table.add_row(check.name, Text(check.status, _STATUS_STYLES[check.status]), detail)
        for choice in diagnosis.choices:
            table.add_row("chosen", choice.device, _format_timings(choice))
        Console(markup=False, highlight=False).print(table)
    raise typer.Exit(0 if diagnosis.ok else EXIT_BAD_INPUT)


def _format_timings(choice: DeviceChoice) -> str:
    timing_texts = (
        f"{device} {1000 * timing.run_seconds:,.1f} ms a run, {timing.load_seconds:.2f} s to load"
        for device, timing in choice.timings.items()
    )
    failure_texts = (f"{device} failed: {cause}" for device, cause in choice.failures.items())
    return f"{choice.model}: {'; '.join([*timing_texts, *failure_texts])}"
