"""Imports the ZIP archives that `exports` writes. No member name is used as a file system path."""

import io
import re
import threading
import zipfile
import zlib
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import BinaryIO, cast

from pydantic import BaseModel, ConfigDict

from speechdx import Result
from speechdx_app import limits
from speechdx_app.errors import ApiError
from speechdx_app.source_files import anonymize_filename, anonymize_result, anonymize_visit
from speechdx_app.store.records import Patient, Visit
from speechdx_app.visit_service import VisitService

_ID_PATTERN = re.compile(r"[0-9a-f]{32}")
_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, KeyError, ValueError)
_MAX_READ_BYTES = 8 * 1024**2
_import_lock = threading.Lock()


class ImportSummary(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    patient: str
    """The `id` of the patient who has the visits."""
    imported_count: int
    skipped_count: int
    """Visits that were already stored. They keep their stored results and corrections."""
    restored_recording_count: int
    """Skipped visits whose missing recording was restored."""


class _BoundedReader(io.BufferedReader):
    """Limits the size of the central directory, which `zipfile` loads with a single read."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > _MAX_READ_BYTES:
            raise ApiError("over_limit", "This ZIP file has too many members.")
        return super().read(size)


class _Archive:
    """A parsed export. `visits` is oldest first; `results` and `sources` are keyed by visit id."""

    def __init__(self, zip_file: zipfile.ZipFile) -> None:
        self.zip_file, self._json_byte_count = zip_file, 0
        self.visits: dict[str, Visit] = {}
        self.results: dict[str, Result] = {}
        self.sources: dict[str, zipfile.ZipInfo] = {}
        # Earlier releases could give a source the same member name as the record before it.
        members = defaultdict[PurePosixPath, list[zipfile.ZipInfo]](list)
        for member in zip_file.infolist():
            if member.compress_type not in {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
                raise ValueError("unsupported compression method")
            members[PurePosixPath(member.filename)].append(member)
        _check_size(sum(member.file_size for member in zip_file.filelist), limits.MAX_UPLOAD_BYTES)
        patient_paths = [path for path in members if path.name == "patient.json"]
        depth = min(len(path.parts) for path in patient_paths)
        (patient_path,) = (path for path in patient_paths if len(path.parts) == depth)
        self.patient = Patient.model_validate_json(self._read_json(members[patient_path][0]))
        members_by_path = dict(members)
        for path in reversed(members_by_path):
            if path.name == "visit.json" and path.parent.parent == patient_path.parent:
                self._read_visit(path.parent, members_by_path)
        if not all(map(_ID_PATTERN.fullmatch, [self.patient.id, *self.visits])):
            raise ValueError("invalid record id")

    def _read_visit(
        self, directory: PurePosixPath, members: dict[PurePosixPath, list[zipfile.ZipInfo]]
    ) -> None:
        visit = Visit.model_validate_json(self._read_json(members[directory / "visit.json"][0]))
        if visit.patient != self.patient.id or visit.id in self.visits:
            raise ValueError("the visit is repeated, or belongs to another patient")
        if visit.summary:
            result_member = members[directory / f"{directory.name}.json"][0]
            result = Result.from_json(self._read_json(result_member))
            self.results[visit.id] = anonymize_result(result)
        if visit.source and (matches := members.get(directory / visit.source)):
            self.sources[visit.id] = matches[-1]
        self.visits[visit.id] = anonymize_visit(visit)

    def _read_json(self, member: zipfile.ZipInfo) -> bytes:
        self._json_byte_count += member.file_size
        _check_size(self._json_byte_count, limits.MAX_IMPORT_JSON_BYTES)
        with self.zip_file.open(member) as file:
            # Bounded reads, because `member.file_size` may understate the decompressed size.
            return b"".join(iter(lambda: file.read(limits.MAX_JSON_BYTES), b""))


def import_archive(service: VisitService, path: Path, *, same_patient: bool) -> ImportSummary:
    """Add every visit that is not yet stored, or none. Stored records are never overwritten."""
    with _import_lock, ExitStack() as stack:
        staged_paths = {}
        try:
            file = stack.enter_context(_BoundedReader(io.FileIO(path)))
            archive = _Archive(stack.enter_context(zipfile.ZipFile(file)))
            for visit_id, member in archive.sources.items():
                filename = anonymize_filename(archive.visits[visit_id].source or "")
                with archive.zip_file.open(member) as source:
                    staged_paths[visit_id] = stack.enter_context(
                        service.store.directory.stage_upload(cast(BinaryIO, source), filename)
                    )
        except _ARCHIVE_ERRORS:
            message = (
                "Nothing was imported: this is not a ZIP file that speechdx exported, or it is "
                "damaged, or it is from a newer version."
            )
            raise ApiError("bad_request", message) from None
        return _save_archive(service, archive, staged_paths, same_patient=same_patient)


def _save_archive(
    service: VisitService, archive: _Archive, staged_paths: dict[str, Path], *, same_patient: bool
) -> ImportSummary:
    store = service.store
    stored_visits = list(filter(None, map(store.find_visit, archive.visits)))
    stored_ids = {visit.id for visit in stored_visits}
    new_visits = [visit for visit in archive.visits.values() if visit.id not in stored_ids]
    if stored_visits and not new_visits:
        stored_patient: Patient | None = store.get_patient(stored_visits[0].patient)
    else:
        stored_patient = _match_patient(service, archive.patient, same_patient=same_patient)
    patient = stored_patient or archive.patient
    try:
        results = {}
        for visit in new_visits:
            if staged_path := staged_paths.get(visit.id):
                store.directory.mark_import(visit.id)
                store.directory.commit_upload(staged_path, visit.id)
            patient.build_sdk_options(visit.options)  # Validates the options.
            if result := archive.results.get(visit.id):
                results[visit.id] = service.rescorer.apply_patient_details(visit, patient, result)
        store.import_records(patient, new_visits, results, is_new_patient=not stored_patient)
    finally:
        store.clean_up_imports()
    restored_count = sum(
        service.restore_source(visit.id, staged_paths[visit.id])
        for visit in stored_visits
        if visit.id in staged_paths
    )
    return ImportSummary(
        patient=patient.id,
        imported_count=len(new_visits),
        skipped_count=len(stored_visits),
        restored_recording_count=restored_count,
    )


def _match_patient(
    service: VisitService, exported_patient: Patient, *, same_patient: bool
) -> Patient | None:
    """Only an equal random `id` proves identity. An equal `patient_id` needs `same_patient`."""
    if patient := service.store.find_patient(exported_patient.id):
        return patient
    patient = service.store.find_by_patient_id(exported_patient.patient_id)
    if patient and not same_patient:
        message = (
            f"The ID {patient.patient_id} is already in use here, for {_describe_patient(patient)}."
            f" The ZIP file is for {_describe_patient(exported_patient)}. If these are different "
            "people, change the stored patient's ID, and import again."
        )
        raise ApiError("conflict", message)
    return patient


def _describe_patient(patient: Patient) -> str:
    birth_date = f"born {patient.birth_date}" if patient.birth_date else "no date of birth"
    return f"{patient.name or 'an unnamed patient'} ({birth_date})"


def _check_size(byte_count: int, max_bytes: int) -> None:
    if byte_count > max_bytes:
        message = (
            f"This ZIP file's contents exceed {max_bytes >> 20:,} MB. "
            "Export and import one visit at a time."
        )
        raise ApiError("over_limit", message)
