"""Detects a damaged database, keeps one backup of an intact one, and restores it."""

import shutil
import sqlite3
import time
import zlib
from contextlib import closing, suppress
from pathlib import Path

from speechdx import InputError
from speechdx.integration import PRIVATE_FILE_MODE, wrap_write_errors
from speechdx_app.store.data_directory import DataDirectory, sync_directory
from speechdx_app.store.database import MIGRATIONS

# These say nothing about the content, so they never justify a restore. `Database` reports them.
_ACCESS_ERRORS = {sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY}


def is_intact(path: Path) -> bool:
    """Check the pages, then the values: SQLite has no checksum for the last page of a value."""
    try:
        with closing(sqlite3.connect(path)) as connection:
            if connection.execute("PRAGMA integrity_check").fetchall() != [("ok",)]:
                return False
            if connection.execute("PRAGMA user_version").fetchone()[0] > len(MIGRATIONS):
                return True  # Its tables are unknown. `Database` rejects it as too new.
            for (compressed_json,) in connection.execute("SELECT compressed_json FROM results"):
                zlib.decompress(compressed_json)
            return not connection.execute(
                "SELECT 1 FROM (SELECT record FROM patients UNION ALL SELECT record FROM visits) "
                "WHERE NOT json_valid(record)"
            ).fetchall()
    except zlib.error:
        return False
    except sqlite3.DatabaseError as error:
        return getattr(error, "sqlite_errorcode", 0) & 0xFF in _ACCESS_ERRORS


def check_database(directory: DataDirectory) -> None:
    """Raise `InputError`, with the remedy, if stored visits cannot all be read."""
    path, backup_path = directory.database_path, directory.backup_path
    if is_intact(path):
        return
    if not (path.stat().st_size or backup_path.exists() or directory.list_visit_ids()):
        return  # A new data directory.
    remedy = "It has no backup. Replace it with a copy of yours, or choose another data directory."
    if backup_path.exists():
        remedy = (
            f"To return to its backup of {_format_modified_time(backup_path)}, without any later "
            "change, run `speechdx serve --restore` with the same options."
        )
    raise InputError(f"{path} is damaged, and was left as it was. {remedy}", "unreadable_file")


def write_backup(directory: DataDirectory) -> None:
    """Replace the backup. If the disk is full or the database is damaged, keep the earlier one."""
    # A partial copy is removed with the uploads at the next start.
    temp_path = directory.upload_directory / directory.backup_path.name
    with suppress(OSError, sqlite3.DatabaseError):
        try:
            temp_path.touch(PRIVATE_FILE_MODE)
            with closing(sqlite3.connect(directory.database_path)) as connection:
                connection.execute("VACUUM INTO ?", [str(temp_path)])
            if is_intact(temp_path):
                temp_path.replace(directory.backup_path)
        finally:
            temp_path.unlink(missing_ok=True)


def delete_copies(directory: DataDirectory) -> None:
    """Delete the backup and any damaged database, so that neither outlives a deleted row."""
    for path in (directory.backup_path, directory.damaged_database_path):
        with wrap_write_errors(path):
            path.unlink(missing_ok=True)


def restore_backup(directory: DataDirectory) -> str:
    """Replace a damaged database with its backup. Return a message that says what is missing."""
    path, backup_path = directory.database_path, directory.backup_path
    if is_intact(path):
        raise InputError(f"{path} is intact, so it was not replaced. Start without `--restore`.")
    if not (backup_path.exists() and is_intact(backup_path)):
        raise InputError(f"There is no intact backup in {directory.path}.", "unreadable_file")
    temp_path = directory.upload_directory / path.name
    with wrap_write_errors(path):
        shutil.copy(backup_path, temp_path)
        if path.stat().st_size:
            path.replace(directory.damaged_database_path)
        temp_path.replace(path)
        sync_directory(directory.path)
    with closing(sqlite3.connect(path)) as connection:
        visit_ids = {visit_id for (visit_id,) in connection.execute("SELECT id FROM visits")}
    lines = [f"Restored the backup of {_format_modified_time(backup_path)}. Redo any later change."]
    lines += (
        f"A later visit is missing. Add its recording again, then delete: {visit_directory}"
        for visit_directory in map(
            directory.get_visit_directory, sorted(directory.list_visit_ids() - visit_ids)
        )
    )
    return "\n".join(lines)


def _format_modified_time(path: Path) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(path.stat().st_mtime))
