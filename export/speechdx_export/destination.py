"""Validates and fills a bundle's output directory. Imports no training library."""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryFile

from speechdx.bundle.format import MANIFEST_FILE, Bundle, open_bundle
from speechdx.errors import OutputError
from speechdx.files import replace_atomically

_FILE_MANAGER_FILES = {".DS_Store", "Thumbs.db"}


def is_bundle(directory: Path) -> bool:
    return (directory / MANIFEST_FILE).is_file()


def check_destination(directory: Path, *inputs: Path) -> None:
    """Raise OutputError unless a bundle can safely be written to `directory`.

    An export replaces the whole directory, so it may contain only an existing bundle, and none of
    the `inputs` (the corpus or the run) may be inside it.
    """
    for source in inputs:
        if source.resolve().is_relative_to(directory.resolve()):
            raise OutputError(
                f"Exporting to {directory} would replace {source}. Choose another directory."
            )
    if directory.exists() and not directory.is_dir():
        raise OutputError(f"{directory} is a file. Choose a new or empty directory for the bundle.")
    existing_files = {
        file.relative_to(directory).as_posix() for file in directory.rglob("*") if file.is_file()
    }
    if unknown_files := existing_files - _list_bundle_files(directory) - _FILE_MANAGER_FILES:
        raise OutputError(
            f"{directory} contains {min(unknown_files)}, which is not part of a bundle. "
            "Choose a new or empty directory."
        )
    try:
        # Check write access here, so that the error comes before training.
        existing_parent = next(parent for parent in directory.resolve().parents if parent.exists())
        TemporaryFile(dir=existing_parent).close()
    except OSError as error:
        raise OutputError(
            f"Cannot write {directory}: {error.strerror}. Choose another directory."
        ) from None


def get_default_run_directory(bundle_directory: Path) -> Path:
    """Return `BUNDLE.run`, a sibling of the bundle, because a run contains patient data."""
    path = (
        bundle_directory if bundle_directory.name not in {"", ".."} else bundle_directory.resolve()
    )
    return path.with_name(f"{path.name}.run")


def copy_bundle(bundle: Bundle, directory: Path) -> Bundle:
    if directory.resolve() == bundle.directory.resolve():
        return bundle
    if directory.resolve().is_relative_to(bundle.directory.resolve()):
        raise OutputError(f"{directory} is inside the bundle. Choose another directory.")
    check_destination(directory, bundle.directory)
    with replace_atomically(directory) as temp_directory:
        shutil.copytree(bundle.directory, temp_directory)
    return open_bundle(directory)


def _list_bundle_files(directory: Path) -> set[str]:
    """Return the files that the manifest lists, or an empty set if it is unreadable."""
    try:
        return {MANIFEST_FILE, *json.loads((directory / MANIFEST_FILE).read_bytes())["files"]}
    except OSError, ValueError, KeyError, TypeError:
        return set()
