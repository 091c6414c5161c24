"""The run directory, which caches features, fits and results so that training can resume."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel

from speechdx.errors import InputError, OutputError
from speechdx.files import (
    PRIVATE_DIRECTORY_MODE,
    PRIVATE_FILE_MODE,
    create_private_directory,
    write_text,
)
from speechdx_training.corpora.corpus import SkippedFile
from speechdx_training.data.records import Record
from speechdx_training.fit.plan import Plan

FORMAT_VERSION = 1
RUN_FILE = "run.json"
NOTICE = (
    "This directory holds patient data: each person's words, features, label and score. "
    "Protect it as you do the corpus. Share only an exported bundle."
)


class TrainingState(BaseModel, frozen=True):
    """The contents of a finished run. `skipped` lists the entries that failed to load."""

    plan: Plan
    records: tuple[Record, ...]
    skipped: tuple[SkippedFile, ...]


@dataclass(frozen=True)
class Run:
    """The paths inside a run directory. `open_run` yields an instance."""

    directory: Path

    @property
    def features_directory(self) -> Path:
        return self.directory / "features"

    @property
    def fits_directory(self) -> Path:
        return self.directory / "fits"

    @property
    def models_directory(self) -> Path:
        return self.directory / "models"

    def load_training(self) -> TrainingState:
        """Load the last completed training, or raise `InputError` if there is none."""
        if (training := _read_training(self.directory)) is None:
            raise InputError(
                f"The run {self.directory} did not finish. Repeat the command that started it: "
                "it resumes where it stopped."
            )
        return training

    def save_training(self, training: TrainingState) -> None:
        """Save `training`, which marks the run as complete and replaces any earlier training."""
        write_text(self.directory / RUN_FILE, _to_json(training))


@contextmanager
def open_run(directory: Path, *, create: bool = False) -> Iterator[Run]:
    """Open a run directory and hold an exclusive lock on it.

    Args:
        directory: The run directory.
        create: Create a run if `directory` is missing or empty.
    """
    if create and _is_missing_or_empty(directory):
        with create_private_directory(directory) as temp_directory:
            (temp_directory / RUN_FILE).write_text(_to_json(None), encoding="utf-8")
            (temp_directory / "README.txt").write_text(f"{NOTICE}\n", encoding="utf-8")
            (temp_directory / ".gitignore").write_text("*\n", encoding="utf-8")
    elif create and not (directory / RUN_FILE).is_file():
        raise OutputError(f"{directory} exists and is not a run. Use a new or empty directory.")
    # Validate first, so that no lock file is left in a directory that is not a run.
    _read_training(directory)
    lock = FileLock(directory / ".lock", blocking=False, mode=PRIVATE_FILE_MODE)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another command is using the run {directory}. Let it finish.") from None
    except OSError as error:
        raise OutputError(f"Cannot write in the run {directory}: {error.strerror}.") from None
    try:
        # A run contains patient data, so restrict it to its owner. Other users cannot chmod it.
        with suppress(PermissionError):
            directory.chmod(PRIVATE_DIRECTORY_MODE)
        run = Run(directory)
        for cache_directory in (run.features_directory, run.fits_directory, run.models_directory):
            remove_paths(cache_directory.glob(".*.partial"))
        yield run
    finally:
        lock.release()


def _is_missing_or_empty(directory: Path) -> bool:
    return not directory.exists() or (directory.is_dir() and not any(directory.iterdir()))


def remove_paths(paths: Iterator[Path]) -> None:
    for path in list(paths):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def _to_json(training: TrainingState | None) -> str:
    content = training.model_dump(mode="json") if training else None
    return json.dumps({"format": FORMAT_VERSION, "notice": NOTICE, "training": content}, indent=1)


def _migrate_training(training: dict[str, Any]) -> dict[str, Any]:
    """Add the keys that `run.json` lacks if release 0.1.0 wrote it."""
    corpus = training["plan"]["corpus"]
    for skipped_file in (*corpus["skipped"], *training["skipped"]):
        skipped_file.setdefault("kind", "not_recorded")
    if "names_people" not in corpus:
        corpus["names_people"] = not any("no 'person' column" in note for note in corpus["notes"])
        for record in training["records"]:
            has_turns = bool(record["segments"] or record["transcript"])
            record["facts"]["has_supplied_turns"] = corpus["recognised"] and has_turns
    return training


def _read_training(directory: Path) -> TrainingState | None:
    """Read and migrate the stored training. Return None if no training has finished."""
    try:
        content = json.loads((directory / RUN_FILE).read_bytes())
        if content["format"] <= FORMAT_VERSION:
            stored_training = content["training"]
            return (
                TrainingState.model_validate(_migrate_training(stored_training))
                if stored_training
                else None
            )
    except OSError:
        raise InputError(
            f"{directory} is not a run or a bundle. `speechdx train` makes a run."
        ) from None
    except ValueError, KeyError, TypeError, AttributeError:
        raise InputError(
            f"{directory / RUN_FILE} is damaged, or is not from speechdx. "
            "Train into a new directory."
        ) from None
    raise InputError(
        f"The run {directory} has the newer format {content['format']}. Upgrade speechdx to use it."
    )
