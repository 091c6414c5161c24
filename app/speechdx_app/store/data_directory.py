"""The data directory: the database, one subdirectory per recording, and uploads in progress."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

import filelock
from platformdirs import user_data_path

from speechdx import InputError
from speechdx.integration import (
    PRIVATE_DIRECTORY_MODE,
    PRIVATE_FILE_MODE,
    ensure_private_directory,
    open_private,
    wrap_write_errors,
)

_DATABASE_FILENAME, _LOCK_FILENAME = "visits.sqlite3", "server.lock"
_BACKUP_FILENAME = "visits.backup.sqlite3"
_IMPORT_MARKER_FILENAME = ".importing"
_INVALID_FILENAME_CHARACTERS = re.compile(r'[<>:"|?*\x00-\x1f\x7f]')
_MAX_FILENAME_BYTES = 200


def get_default_data_directory() -> Path:
    """Separate from the model store, which may be shared between users or deleted for repair."""
    return user_data_path("speechdx-visits", appauthor=False)


class DataDirectory:
    """Accessible only to its owner, and locked by one server at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.database_path = self.path / _DATABASE_FILENAME
        self.backup_path = self.path / _BACKUP_FILENAME
        self.damaged_database_path = self.path / "visits.damaged.sqlite3"
        self.upload_directory = self.path / "incoming"
        ensure_private_directory(self.path)
        with wrap_write_errors(self.path):
            names = {entry.name for entry in self.path.iterdir() if not entry.name.startswith(".")}
            has_database = names & {_DATABASE_FILENAME, _BACKUP_FILENAME}
            if not has_database and names - {_LOCK_FILENAME, "lost+found"}:
                raise InputError(
                    f"{self.path} holds other files. Choose a new or empty data directory, "
                    "because it will be made accessible only to you."
                )
            self.path.chmod(PRIVATE_DIRECTORY_MODE)
            self._lock = filelock.FileLock(
                self.path / _LOCK_FILENAME, mode=PRIVATE_FILE_MODE, thread_local=False
            )
            try:
                self._lock.acquire(blocking=False)
            except filelock.Timeout:
                raise InputError(f"Another speechdx server is using {self.path}.") from None
            # SQLite would create it world-readable.
            self.database_path.touch(PRIVATE_FILE_MODE)
            # Remove the uploads that a killed server left.
            shutil.rmtree(self.upload_directory, ignore_errors=True)
            ensure_private_directory(self.upload_directory)

    def close(self) -> None:
        self._lock.release()

    def get_visit_directory(self, visit_id: str) -> Path:
        return self.path / "recordings" / visit_id

    def list_visit_ids(self) -> set[str]:
        """Return the ids of the visits that have a directory."""
        return {path.name for path in self.path.glob("recordings/*/")}

    def mark_import(self, visit_id: str) -> None:
        """Mark a new visit directory as having no committed database row yet."""
        if not (directory := self.get_visit_directory(visit_id)).exists():
            ensure_private_directory(directory)
            (directory / _IMPORT_MARKER_FILENAME).touch(PRIVATE_FILE_MODE)

    def list_import_markers(self) -> list[Path]:
        return list(self.path.glob(f"recordings/*/{_IMPORT_MARKER_FILENAME}"))

    def delete_visit_directory(self, visit_id: str) -> None:
        if (directory := self.get_visit_directory(visit_id)).exists():
            with wrap_write_errors(directory):
                shutil.rmtree(directory)

    @contextmanager
    def stage_upload(self, upload: BinaryIO, filename: str | None) -> Iterator[Path]:
        """Yield a temporary copy of `upload`. The SDK detects its format from `filename`."""
        path = self.upload_directory / secrets.token_hex(8) / _sanitize_filename(filename or "")
        try:
            ensure_private_directory(path.parent)
            with wrap_write_errors(path), open(path, "xb", opener=open_private) as file:
                shutil.copyfileobj(upload, file)
            yield path
        finally:
            shutil.rmtree(path.parent, ignore_errors=True)

    def commit_upload(self, staged_path: Path, visit_id: str) -> None:
        """Sync a staged upload to disk, and move it into the visit's directory."""
        ensure_private_directory(directory := self.get_visit_directory(visit_id))
        with wrap_write_errors(staged_path):
            with staged_path.open("r+b") as file:
                os.fsync(file.fileno())
            staged_path.replace(directory / staged_path.name)
        sync_directory(directory)
        sync_directory(directory.parent)


def sync_directory(directory: Path) -> None:
    """Make a rename in `directory` survive power loss. Windows cannot open a directory."""
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _sanitize_filename(filename: str) -> str:
    """Strip directories and invalid characters. Truncate from the left, to keep the extension."""
    basename = _INVALID_FILENAME_CHARACTERS.sub("_", PureWindowsPath(filename).name).rstrip(". ")
    truncated = basename.encode(errors="replace")[-_MAX_FILENAME_BYTES:].decode(errors="ignore")
    return truncated or "recording"
