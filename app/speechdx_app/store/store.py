"""Reads and writes patients, visits, results and the clinic's pictures."""

import re
import secrets
import sqlite3
import time
import unicodedata
import zlib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from speechdx import Result
from speechdx_app import limits
from speechdx_app.errors import ApiError
from speechdx_app.options import VisitOptions
from speechdx_app.source_files import anonymize_result
from speechdx_app.store import backup
from speechdx_app.store.data_directory import DataDirectory
from speechdx_app.store.database import Database
from speechdx_app.store.records import Patient, PatientDetails, Summary, Visit

_NEWEST_FIRST = "ORDER BY date DESC, made DESC"
_NO_LIMIT = -1
# NFKD does not decompose letters such as ø, ł and æ, but their Unicode names give the base letters.
_LATIN_LETTER_NAME = re.compile(
    r"LATIN SMALL (?:LETTER|LIGATURE) (?:DOTLESS )?(\w\w?)(?: WITH .+)?"
)
_TRANSLITERATIONS = {"ð": "d", "þ": "th", "'": "", "\u2019": ""}


class Store:
    """Thread-safe. Each write is durable when it returns.

    With `restore`, a damaged database is first replaced with its backup.
    """

    def __init__(self, path: Path, *, restore: bool = False) -> None:
        self.directory = DataDirectory(path)
        try:
            self.restore_message = backup.restore_backup(self.directory) if restore else None
            backup.check_database(self.directory)
            self._database = Database(self.directory.database_path)
        except Exception:
            self.directory.close()
            raise
        self.transaction = self._database.transaction
        self._execute = self._database.execute
        # A kill or a full disk may have prevented the VACUUM after the last deletion.
        self._database.vacuum_if_pending()
        self.clean_up_imports()
        self._refresh_search_text()
        self._backup_change_count = -1
        self.write_backup()

    def _refresh_search_text(self) -> None:
        """Update each `folded_text` that an earlier release computed differently."""
        with self.transaction():
            for stored_text, record in self._execute("SELECT folded_text, record FROM patients"):
                patient = Patient.model_validate_json(record)
                if (text := _build_search_columns(patient)[1]) != stored_text:
                    self._execute(
                        "UPDATE patients SET folded_text = ? WHERE id = ?", text, patient.id
                    )

    def clean_up_imports(self) -> None:
        """Delete the recordings of an import that did not commit, and unmark the others."""
        for marker in self.directory.list_import_markers():
            if self.find_visit(marker.parent.name):
                marker.unlink()
            else:
                self.directory.delete_visit_directory(marker.parent.name)

    def import_records(
        self,
        patient: Patient,
        visits: Sequence[Visit],
        results: Mapping[str, Result],
        *,
        is_new_patient: bool,
    ) -> None:
        """Insert `visits` under `patient` in one transaction. `results` is keyed by visit id."""
        with self.transaction():
            if is_new_patient:
                self._insert_patient(patient)
            check_revision(self.get_patient(patient.id), patient.revision)
            for visit in visits:
                inserted_visit = self._insert_visit(
                    visit.model_copy(update={"patient": patient.id})
                )
                if result := results.get(visit.id):
                    self.save_visit(inserted_visit, result)

    def write_backup(self) -> None:
        """Renew the backup, unless no row has changed since this store last did."""
        with self._database.lock:
            change_count = self._database.change_count
            if change_count != self._backup_change_count or not self.directory.backup_path.exists():
                backup.write_backup(self.directory)
                self._backup_change_count = change_count

    def close(self) -> None:
        self.write_backup()
        self._database.close()
        self.directory.close()

    def add_patient(self, details: PatientDetails) -> Patient:
        return self._insert_patient(Patient(id=_generate_id(), **dict(details)))

    def _insert_patient(self, patient: Patient) -> Patient:
        with self.transaction():
            self._check_id_is_unique(patient)
            self._execute(
                "INSERT INTO patients VALUES (?, ?, ?, ?, ?)",
                patient.id,
                *_build_search_columns(patient),
                time.time(),
                patient.model_dump_json(),
            )
        return patient

    def save_patient(self, patient: Patient) -> Patient:
        """Raises `stale` if the stored revision differs from `patient.revision`."""
        updated_patient = patient.model_copy(update={"revision": patient.revision + 1})
        with self.transaction():
            check_revision(self.get_patient(patient.id), patient.revision)
            self._check_id_is_unique(patient)
            self._execute(
                "UPDATE patients SET folded_id = ?, folded_text = ?, record = ? WHERE id = ?",
                *_build_search_columns(updated_patient),
                updated_patient.model_dump_json(),
                updated_patient.id,
            )
        return updated_patient

    def _check_id_is_unique(self, patient: Patient) -> None:
        if (existing := self.find_by_patient_id(patient.patient_id)) and existing.id != patient.id:
            raise ApiError("conflict", "Another patient has this ID. Search for it to find them.")

    def find_patient(self, id: str) -> Patient | None:
        rows = self._execute("SELECT record FROM patients WHERE id = ?", id)
        return Patient.model_validate_json(rows[0][0]) if rows else None

    def get_patient(self, id: str) -> Patient:
        if not (patient := self.find_patient(id)):
            raise ApiError("not_found", "There is no such patient. They may have been deleted.")
        return patient

    def find_by_patient_id(self, patient_id: str) -> Patient | None:
        rows = self._execute(
            "SELECT record FROM patients WHERE folded_id = ?", patient_id.casefold()
        )
        return Patient.model_validate_json(rows[0][0]) if rows else None

    def find_patients(self, query: str = "", offset: int = 0) -> list[Patient]:
        """Match each query word in the name, ID or birth date. Exact IDs first, then by recency."""
        words = _fold_text(query).replace(",", " ").split()
        condition = " AND ".join(["instr(folded_text, ?)"] * len(words)) or "TRUE"
        rows = self._execute(
            f"SELECT record FROM patients WHERE {condition} "
            "ORDER BY folded_id = ? DESC, last_seen DESC LIMIT ? OFFSET ?",
            *(*words, query.strip().casefold(), limits.PAGE_SIZE, offset),
        )
        return [Patient.model_validate_json(record) for (record,) in rows]

    def add_visit(self, patient: Patient, options: VisitOptions) -> Visit:
        return self._insert_visit(Visit(id=_generate_id(), patient=patient.id, options=options))

    def _insert_visit(self, visit: Visit) -> Visit:
        with self.transaction():
            patient, options = self.get_patient(visit.patient), visit.options
            self._execute(
                "INSERT INTO visits VALUES (?, ?, ?, ?, ?, NULL, ?)",
                *(visit.id, patient.id, str(options.date), time.time(), options.task),
                visit.model_dump_json(),
            )
            self._execute("UPDATE patients SET last_seen = ? WHERE id = ?", time.time(), patient.id)
        return visit

    def save_visit(self, visit: Visit, result: Result | None = None, **changes: object) -> Visit:
        """Raises `stale` on a revision mismatch. With no `result`, the stored one is kept."""
        if result:
            changes |= {"summary": Summary.from_result(result), "error": None}
        updated_visit = visit.model_copy(update={**changes, "revision": visit.revision + 1})
        language = updated_visit.summary.language if updated_visit.summary else None
        with self.transaction():
            check_revision(self.get_visit(visit.id), visit.revision)
            self._execute(
                "UPDATE visits SET patient = ?, date = ?, task = ?, scored_in = ?, record = ? "
                "WHERE id = ?",
                updated_visit.patient,
                *(str(updated_visit.options.date), updated_visit.options.task, language),
                *(updated_visit.model_dump_json(), updated_visit.id),
            )
            if result:
                # Compressed, because each deletion rewrites the whole database file.
                compressed = zlib.compress(result.to_json().encode())
                self._execute(
                    "INSERT OR REPLACE INTO results VALUES (?, ?)", updated_visit.id, compressed
                )
        return updated_visit

    def find_visit(self, id: str) -> Visit | None:
        return next(iter(self._select_visits("id = ?", id)), None)

    def get_visit(self, id: str) -> Visit:
        if not (visit := self.find_visit(id)):
            raise ApiError("not_found", "There is no such visit. It may have been deleted.")
        return visit

    def list_visits(self, patient: Patient, offset: int = 0, limit: int = _NO_LIMIT) -> list[Visit]:
        """Newest first."""
        where_clause = f"patient = ? {_NEWEST_FIRST} LIMIT ? OFFSET ?"
        return self._select_visits(where_clause, patient.id, limit, offset)

    def list_unscored_visits(self) -> list[Visit]:
        return self._select_visits("scored_in IS NULL ORDER BY made DESC LIMIT ?", limits.PAGE_SIZE)

    def list_comparable_tasks(self, patient: Patient) -> list[tuple[str, str]]:
        """Return each (task, language) with at least two results, most recent first."""
        return self._execute(
            "SELECT task, scored_in FROM visits WHERE patient = ? AND scored_in IS NOT NULL "
            "GROUP BY task, scored_in HAVING count(*) > 1 ORDER BY max(date) DESC, max(made) DESC",
            patient.id,
        )

    def list_visits_to_compare(self, patient: Patient, task: str, language: str) -> list[Visit]:
        """Return the first visit and the most recent ones, in date order."""
        condition, values = (
            "patient = ? AND task = ? AND scored_in = ?",
            (patient.id, task, language),
        )
        first_visits = self._select_visits(f"{condition} ORDER BY date, made LIMIT 1", *values)
        latest_count = limits.MAX_COMPARED_VISITS - 1
        latest_visits = self._select_visits(
            f"{condition} {_NEWEST_FIRST} LIMIT ?", *values, latest_count
        )
        return first_visits + [
            visit for visit in reversed(latest_visits) if visit not in first_visits
        ]

    def _select_visits(self, where_clause: str, *values: object) -> list[Visit]:
        rows = self._execute(f"SELECT record FROM visits WHERE {where_clause}", *values)
        return [Visit.model_validate_json(record) for (record,) in rows]

    def load_result(self, visit: Visit) -> Result | None:
        rows = self._execute("SELECT compressed_json FROM results WHERE visit = ?", visit.id)
        return _decode_result(rows[0][0]) if rows else None

    def find_source_path(self, visit: Visit) -> Path | None:
        """Return the path of the visit's recording or transcript, if the file exists."""
        path = self.directory.get_visit_directory(visit.id) / visit.source if visit.source else None
        return path if path and path.is_file() else None

    def require_source_path(self, visit: Visit) -> Path:
        if path := self.find_source_path(visit):
            return path
        if not visit.source:
            raise ApiError("not_found", "This visit has no recording.")
        message = (
            "This visit's recording is missing from the data directory. Import an earlier export "
            f"of the visit, or copy the file back to recordings/{visit.id}/{visit.source}."
        )
        raise ApiError("not_found", message)

    def delete(self, visits: Sequence[Visit], patient: Patient | None = None) -> None:
        """Delete recordings before rows: this frees space on a full disk, and leaves no orphans."""
        with self._database.lock:
            # A deletion removes the backup, which a damaged database could not replace.
            if not backup.is_intact(self.directory.database_path):
                message = "The database is damaged, so nothing was deleted. Restart speechdx."
                raise ApiError("conflict", message)
        for visit in visits:
            self.directory.delete_visit_directory(visit.id)
        try:
            with self.transaction():
                backup.delete_copies(self.directory)
                self._database.schedule_vacuum()
                for visit in visits:
                    self._execute("DELETE FROM visits WHERE id = ?", visit.id)
                if patient:
                    self._execute("DELETE FROM patients WHERE id = ?", patient.id)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_FULL:
                raise
            message = (
                "Any recording is deleted, but the disk is too full to delete the rest. Free some "
                "space, and delete again."
            )
            raise ApiError("disk_full", message) from None
        _decode_result.cache_clear()
        self._database.vacuum_if_pending()
        self.write_backup()

    def get_picture(self, task: str) -> tuple[str, bytes] | None:
        rows = self._execute("SELECT media_type, image FROM pictures WHERE task = ?", task)
        return rows[0] if rows else None

    def list_tasks_with_pictures(self) -> set[str]:
        return {task for (task,) in self._execute("SELECT task FROM pictures")}

    def save_picture(self, task: str, media_type: str, image: bytes) -> None:
        self._execute("INSERT OR REPLACE INTO pictures VALUES (?, ?, ?)", task, media_type, image)

    def delete_picture(self, task: str) -> None:
        self._database.schedule_vacuum()
        self._execute("DELETE FROM pictures WHERE task = ?", task)
        self.write_backup()


def check_revision(record: Patient | Visit, revision: int) -> None:
    if record.revision != revision:
        raise ApiError(
            "stale",
            "This was changed elsewhere, perhaps in another tab, so your change was not saved.",
        )


@lru_cache(maxsize=1)
def _decode_result(compressed_json: bytes) -> Result:
    """Cached: a correction's response, the next screen and each poll all read the same row."""
    return anonymize_result(Result.from_json(zlib.decompress(compressed_json)))


def _generate_id() -> str:
    return secrets.token_hex(16)


def _build_search_columns(patient: Patient) -> tuple[str, str]:
    text = f"{patient.patient_id} {patient.name} {patient.birth_date or ''}"
    return patient.patient_id.casefold(), _fold_text(text)


def _fold_text(text: str) -> str:
    """Remove case, accents and apostrophes, so that "oneil" matches O'Néil."""
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    return "".join(map(_fold_character, decomposed))


@lru_cache(maxsize=1024)
def _fold_character(character: str) -> str:
    if match := _LATIN_LETTER_NAME.fullmatch(unicodedata.name(character, "")):
        return match[1].lower()
    return "" if unicodedata.combining(character) else _TRANSLITERATIONS.get(character, character)
