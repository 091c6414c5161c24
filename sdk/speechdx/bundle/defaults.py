"""Selects and installs a task's bundle. The default is the installed one, else the starter."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import speechdx_models
from speechdx.bundle.format import MANIFEST_FILE, Bundle, open_bundle
from speechdx.errors import BundleError, OptionError
from speechdx.files import (
    replace_atomically,
    set_aside,
    undo_interrupted_replacement,
    wrap_write_errors,
)
from speechdx.nlp.languages import LANGUAGES
from speechdx.types.options import PathLike

STARTER = "starter"


def get_starter_directory(task: str) -> Path:
    return Path(speechdx_models.__file__).parent / task


def get_installed_directory(home: Path, task: str) -> Path:
    """Return where the task's default bundle is installed, first undoing a killed installation."""
    undo_interrupted_replacement(directory := home / "bundles" / task)
    return directory


def choose_bundle(
    home: Path, task: str, model: PathLike | None = None, language: str | None = None
) -> Bundle | None:
    """Open `model`, a directory or "starter", or else the default bundle.

    Returns None if `model` is None and the task has no default bundle for the `language` code.
    """
    if model is None:
        directories = (get_installed_directory(home, task), get_starter_directory(task))
        bundles = (
            _open_task_bundle(task, directory) for directory in directories if directory.is_dir()
        )
        return next(
            (bundle for bundle in bundles if language in {None, bundle.manifest.language}), None
        )
    if model == STARTER and not get_starter_directory(task).is_dir():
        raise BundleError(f"The task {task} has no starter. Train a model on your own corpus.")
    bundle = _open_task_bundle(
        task, get_starter_directory(task) if model == STARTER else Path(model)
    )
    if language not in {None, bundle_language := bundle.manifest.language}:
        raise OptionError(
            f"The model {bundle.manifest.name} is for {LANGUAGES[bundle_language].name}, "
            f"and cannot score {LANGUAGES[str(language)].name}."
        )
    return bundle


def read_bundle_task(model: PathLike) -> str | None:
    """Read a bundle's task from its manifest, without verifying its files.

    Returns None for "starter", and for an invalid directory, which `choose_bundle` reports.
    """
    if model != STARTER:
        with suppress(OSError, ValueError, KeyError, TypeError):
            return str(json.loads((Path(model) / MANIFEST_FILE).read_bytes())["task"])
    return None


def _open_task_bundle(task: str, directory: Path) -> Bundle:
    bundle = open_bundle(directory)
    if (bundle_task := bundle.manifest.task) != task:
        raise BundleError(
            f"The bundle {directory} is for another task. Add `task='{bundle_task}'`."
        )
    return bundle


def install_bundle(home: Path, bundle: Bundle) -> None:
    target = get_installed_directory(home, bundle.manifest.task)
    with replace_atomically(target, keep_replaced=True) as temp_path:
        shutil.copytree(bundle.directory, temp_path)


def uninstall_bundle(home: Path, task: str) -> None:
    """Revert to the starter. The installed bundle is renamed, as it may be the only copy."""
    installed_directory = get_installed_directory(home, task)
    if installed_directory.is_dir():
        with wrap_write_errors(installed_directory):
            set_aside(installed_directory, task)
