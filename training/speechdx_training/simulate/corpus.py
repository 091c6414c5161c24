"""Writes a simulated corpus: a file for each speaker, and a manifest."""

import csv
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import numpy as np

from speechdx.errors import InputError, OptionError, OutputError
from speechdx.files import compute_sha256, replace_atomically
from speechdx.runtime.runtime import Runtime
from speechdx.types.progress import Progress, ProgressCallback, ignore_progress
from speechdx_training.simulate.speaker import Speaker

MANIFEST_FILE = "manifest.csv"
_SIMULATED_TASKS = ("cookie-theft", "cinderella")
MAX_SPEAKERS = 100_000

# Lists each written file's hash, to check later whether the directory is safe to replace.
_CHECKSUM_FILE = ".simulated"


def simulate_corpus(
    task: str,
    directory: Path,
    *,
    seed: int = 0,
    speakers: int | None = None,
    runtime: Runtime | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Path:
    """Write a simulated corpus, and return the path of its manifest.

    Args:
        task: "cookie-theft" or "cinderella".
        directory: Must be new, empty, or an unmodified simulated corpus, which is then replaced.
        seed: The same seed gives the same corpus.
        speakers: How many to simulate. If None, as many as the task's starter was trained on.
        runtime: Loads the parser. If None, a default one is created.
        progress: Called after each speaker.
    """
    if task not in _SIMULATED_TASKS:
        raise OptionError(f"`task` must be {' or '.join(_SIMULATED_TASKS)}; got {task!r}.")
    simulator = import_module(f"{__package__}.{task.replace('-', '_')}")
    count: int = simulator.DEFAULT_SPEAKERS if speakers is None else speakers
    if not 2 <= count <= MAX_SPEAKERS:
        raise InputError(f"`speakers` must be from 2 to {MAX_SPEAKERS}; got {count}.")
    if seed < 0:
        raise InputError(f"`seed` cannot be negative; got {seed}.")
    with replace_atomically(directory) as temp_directory:
        _check_replaceable(directory)
        temp_directory.mkdir()
        speaker_rows: Iterator[Speaker] = simulator.write_speakers(
            runtime or Runtime(), temp_directory, np.random.default_rng(seed), count
        )
        with (temp_directory / MANIFEST_FILE).open("w", encoding="utf-8", newline="") as file:
            manifest = csv.writer(file, lineterminator="\n")
            manifest.writerow(["path", "label", "person", "simulated"])
            for written_count, speaker in enumerate(speaker_rows, 1):
                manifest.writerow([speaker.path, speaker.label, speaker.person, "true"])
                progress(Progress("Simulating", written_count, count))
        checksums = "\n".join(
            _format_checksum_line(path) for path in sorted(temp_directory.iterdir())
        )
        (temp_directory / _CHECKSUM_FILE).write_text(checksums + "\n", encoding="utf-8")
    return directory / MANIFEST_FILE


def _check_replaceable(directory: Path) -> None:
    """Raise OutputError unless `directory` contains only unmodified simulated files."""
    if not directory.exists():
        return
    if not directory.is_dir():
        raise OutputError(f"{directory} is a file. Choose a new or empty directory.")
    checksum_path = directory / _CHECKSUM_FILE
    checksums = (
        set(checksum_path.read_text("utf-8", "replace").splitlines())
        if checksum_path.is_file()
        else set()
    )
    for path in sorted(set(directory.iterdir()) - {checksum_path}):
        if not (checksums and path.is_file() and _format_checksum_line(path) in checksums):
            raise OutputError(
                f"{directory} contains {path.name}, which `speechdx simulate` did not write. "
                "Choose a new or empty directory."
            )


def _format_checksum_line(path: Path) -> str:
    return f"{compute_sha256(path)}  {path.name}"
