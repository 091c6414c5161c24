"""The SQLite connection and the schema migrations."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from speechdx import InputError

# Each entry advances the schema by one version. Append only: never edit a released entry.
MIGRATIONS = (
    """
    CREATE TABLE patients (
        id TEXT PRIMARY KEY,
        folded_id TEXT NOT NULL UNIQUE,
        folded_text TEXT NOT NULL,
        last_seen REAL NOT NULL,
        record TEXT NOT NULL
    );
    CREATE INDEX patients_by_last_seen ON patients (last_seen);
    CREATE TABLE visits (
        id TEXT PRIMARY KEY,
        patient TEXT NOT NULL REFERENCES patients ON DELETE CASCADE,
        date TEXT NOT NULL,
        made REAL NOT NULL,
        task TEXT NOT NULL,
        scored_in TEXT,
        record TEXT NOT NULL
    );
    CREATE INDEX visits_by_patient ON visits (patient, date, made);
    CREATE INDEX unscored_visits ON visits (made) WHERE scored_in IS NULL;
    CREATE TABLE results (
        visit TEXT PRIMARY KEY REFERENCES visits ON DELETE CASCADE,
        compressed_json BLOB NOT NULL
    );
    CREATE TABLE pictures (task TEXT PRIMARY KEY, media_type TEXT NOT NULL, image BLOB NOT NULL);
    """,
)
# With these, deleted rows are overwritten, and no journal or temporary file keeps a copy.
_PRAGMAS = """
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;
    PRAGMA journal_mode = DELETE;
    PRAGMA temp_store = MEMORY;
    PRAGMA synchronous = EXTRA;
    PRAGMA fullfsync = ON;
"""
# The `application_id` of a file with no deletion since its last VACUUM. That header field is
# transactional and needs no migration. Its default, 0, means that a VACUUM is pending.
_VACUUMED = 0x53504458


class Database:
    """One connection, shared between threads under a lock."""

    def __init__(self, path: Path, migrations: Sequence[str] = MIGRATIONS) -> None:
        self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self.lock = threading.RLock()
        try:
            self._migrate(path, migrations)
        except sqlite3.Error as error:
            self._connection.close()
            message = f"Cannot open {path}, which was left as it was: {error}."
            raise InputError(message, "unreadable_file") from error

    def _migrate(self, path: Path, migrations: Sequence[str]) -> None:
        (version,) = self._connection.execute("PRAGMA user_version").fetchone()
        if version > len(migrations):
            raise InputError(f"{path} is from a newer speechdx. Upgrade this one.")
        self._connection.executescript(_PRAGMAS)
        if pending_sql := "".join(migrations[version:]):
            version_sql = f"PRAGMA user_version = {len(migrations)};"
            self._connection.executescript(f"BEGIN; {pending_sql} {version_sql} COMMIT;")

    @property
    def change_count(self) -> int:
        """The number of rows that this connection has inserted, updated or deleted."""
        return self._connection.total_changes

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Run the block atomically. A nested transaction joins the outer one."""
        with self.lock:
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN")
            with self._connection:
                yield

    def execute(self, statement: str, *parameters: object) -> list[tuple[Any, ...]]:
        with self.lock:
            return self._connection.execute(statement, parameters).fetchall()

    def schedule_vacuum(self) -> None:
        """Record in the file that a VACUUM is pending. Call it before a DELETE commits."""
        self.execute("PRAGMA application_id = 0")

    def vacuum_if_pending(self) -> None:
        """Rebuild the file after a deletion: SQLite leaves stale copies of rows that it moves."""
        # VACUUM needs free space, and a deletion must succeed on a full disk.
        with self.lock, suppress(sqlite3.OperationalError):
            if self.execute("PRAGMA application_id") != [(_VACUUMED,)]:
                self.execute("VACUUM")
                self.execute(f"PRAGMA application_id = {_VACUUMED}")

    def close(self) -> None:
        with self.lock:
            self._connection.close()
