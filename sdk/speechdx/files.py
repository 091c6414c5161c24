"""Atomic file writes, with owner-only permissions for patient data."""

import glob
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, count
from pathlib import Path

from speechdx.errors import OutputError

PRIVATE_FILE_MODE, PRIVATE_DIRECTORY_MODE = 0o600, 0o700

# Limits a temporary name, so that it is valid even if the target's name has the maximum length.
_MAX_TEMP_PREFIX_LENGTH = 40


def compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replace_atomically(
    target: Path, *, keep_mode: bool = True, keep_replaced: bool = False
) -> Iterator[Path]:
    """Yield a temporary file or directory path, and rename it to `target` on success.

    With `keep_replaced`, a replaced directory with other content is kept by `set_aside`.
    """
    temp_path = None
    try:
        with wrap_write_errors(target):
            target = target.resolve()
            temp_path = target.with_name(
                f"{_get_temp_prefix(target)}{secrets.token_hex(4)}.partial"
            )
            target.parent.mkdir(parents=True, exist_ok=True)
            yield temp_path
            if keep_mode and target.exists():
                shutil.copymode(target, temp_path)
            if temp_path.is_dir() and target.is_dir():
                # A rename cannot overwrite a directory, so the existing one is moved away first.
                backup_path = target.rename(temp_path.with_suffix(".previous"))
                temp_path.rename(target)
                if keep_replaced and _hash_files(backup_path) != _hash_files(target):
                    set_aside(backup_path, target.name)
                else:
                    shutil.rmtree(backup_path)
            else:
                temp_path.replace(target)
    finally:
        if temp_path:
            undo_interrupted_replacement(target)
            _remove_path(temp_path)


def set_aside(directory: Path, name: str) -> None:
    """Rename `directory` to the first unused one of `name`.uninstalled, .uninstalled-2, ..."""
    suffixes = chain([""], (f"-{number}" for number in count(2)))
    paths = (directory.with_name(f"{name}.uninstalled{suffix}") for suffix in suffixes)
    directory.rename(next(path for path in paths if not path.exists()))


def undo_interrupted_replacement(target: Path) -> None:
    """Restore `target` if a process was killed between the two renames of `replace_atomically`."""
    for backup_path in () if target.exists() else _list_temp_paths(target, "previous"):
        # Without its temporary path, the second rename happened, and `target` was removed later.
        if backup_path.with_suffix(".partial").exists():
            with wrap_write_errors(target):
                backup_path.rename(target.resolve())
            return


@contextmanager
def create_private_file(target: Path) -> Iterator[Path]:
    """Like `replace_atomically`, for a file that is created with owner-only permissions."""
    ensure_private_directory(target.parent)
    with replace_atomically(target, keep_mode=False) as temp_path:
        temp_path.touch(PRIVATE_FILE_MODE)
        yield temp_path


@contextmanager
def create_private_directory(target: Path) -> Iterator[Path]:
    """Like `replace_atomically`, for a directory with owner-only permissions."""
    ensure_private_directory(target.parent)
    with replace_atomically(target, keep_mode=False) as temp_path:
        temp_path.mkdir(PRIVATE_DIRECTORY_MODE)
        yield temp_path
        for path in temp_path.rglob("*"):
            path.chmod(PRIVATE_DIRECTORY_MODE if path.is_dir() else PRIVATE_FILE_MODE)


def write_text(target: Path, text: str) -> None:
    """Write a private file, in UTF-8."""
    with create_private_file(target) as temp_path:
        temp_path.write_text(text, encoding="utf-8", errors="replace", newline="")


def append_atomically(target: Path, text: str) -> None:
    """Append `text` to `target`. On failure, such as a full disk, restore its original size."""
    size = target.stat().st_size
    try:
        with target.open("a", encoding="utf-8", errors="replace", newline="") as file:
            file.write(text)
    except OSError:
        os.truncate(target, size)
        raise


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold an exclusive inter-process lock on `directory` itself, which leaves no lock file."""
    ensure_private_directory(directory)
    with ExitStack() as stack:
        # Windows and some network drives cannot lock a directory.
        with suppress(ImportError, OSError):
            import fcntl

            descriptor = os.open(directory, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def ensure_private_directory(directory: Path) -> None:
    """Create `directory` and its missing parents as owner-only: names can identify patients."""
    with wrap_write_errors(directory):
        missing = [path for path in (directory, *directory.parents) if not path.exists()]
        for path in reversed(missing):
            path.mkdir(PRIVATE_DIRECTORY_MODE, exist_ok=True)


def open_private(path: str, flags: int) -> int:
    """An `opener` for `open`, for a private file that is written in place."""
    return os.open(path, flags, PRIVATE_FILE_MODE)


@contextmanager
def wrap_write_errors(target: Path) -> Iterator[None]:
    """Re-raise an `OSError` as an `OutputError` that names `target`."""
    try:
        yield
    except OutputError:
        raise
    except OSError as error:
        raise OutputError(
            f"Cannot write {target}: {error.strerror or error}. "
            "Check the path, its permissions and the free space."
        ) from error


def remove_stale_temp_paths(target: Path) -> None:
    """Remove the temporary paths of processes killed inside `replace_atomically(target)`."""
    undo_interrupted_replacement(target)
    for temp_path in _list_temp_paths(target, "partial"):
        _remove_path(temp_path)


def _list_temp_paths(target: Path, suffix: str) -> list[Path]:
    target = target.resolve()
    return list(target.parent.glob(f"{glob.escape(_get_temp_prefix(target))}????????.{suffix}"))


def _hash_files(directory: Path) -> dict[Path, str]:
    files = filter(Path.is_file, directory.rglob("*"))
    return {path.relative_to(directory): compute_sha256(path) for path in files}


def _get_temp_prefix(target: Path) -> str:
    return f".{target.name[:_MAX_TEMP_PREFIX_LENGTH]}."


def _remove_path(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
