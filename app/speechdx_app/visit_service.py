"""Operations on stored visits: runs the SDK on them, and saves the results."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

from speechdx import (
    CancellationToken,
    Comparison,
    Corrections,
    Progress,
    Result,
    SpeechdxError,
    compare,
)
from speechdx.integration import DEFAULT_IDENTIFIER_SYSTEM, Notice, WavWriter, format_clock
from speechdx_app.errors import ApiError, to_api_error
from speechdx_app.job_queue import Job, JobQueue
from speechdx_app.options import VisitOptions, validate_visit_date
from speechdx_app.rescoring import Rescorer
from speechdx_app.screeners import ScreenerPool
from speechdx_app.source_files import anonymize_filename, anonymize_result, validate_upload
from speechdx_app.store.records import Patient, PatientDetails, State, Visit
from speechdx_app.store.store import Store, check_revision

_LIVE_FILENAME = "recording.wav"
_CONFLICT_MESSAGES: dict[State, str] = {
    "empty": "This visit has no recording yet.",
    "recording": "This visit is being recorded. Stop the recording first.",
    "unfinished": "This visit has a recording that has not been scored.",
    "scoring": "This visit is being scored. Wait until that ends.",
    "failed": "This visit's recording could not be scored.",
    "scored": "This visit has been scored already.",
}


class VisitService:
    """Thread-safe."""

    def __init__(
        self,
        store: Store,
        screeners: ScreenerPool,
        queue: JobQueue,
        identifier_system: str = DEFAULT_IDENTIFIER_SYSTEM,
    ) -> None:
        self.store, self.screeners, self.queue = store, screeners, queue
        self.identifier_system = identifier_system
        self.rescorer = Rescorer(store, screeners)
        self._jobs: dict[str, Job[None]] = {}
        self._recording_visit_ids: set[str] = set()
        self._unsaved_errors: dict[str, ApiError] = {}
        self._lock = threading.RLock()

    def get_visit_state(self, visit: Visit) -> State:
        if visit.id in self._recording_visit_ids:
            return "recording"
        if visit.id in self._jobs:
            return "scoring"
        if visit.summary:
            return "scored"
        if visit.error:
            return "failed"
        return "unfinished" if visit.source else "empty"

    def get_snapshot(self, id: str) -> tuple[Visit, State, Result | None, Progress | None]:
        """Read the visit and its result under one lock, so that both are of the same revision."""
        with self._lock:
            visit, job = self.store.get_visit(id), self._jobs.get(id)
            if unsaved_error := self._unsaved_errors.get(id):
                visit.error = unsaved_error.problem
            return (
                visit,
                self.get_visit_state(visit),
                self.load_result(visit),
                job.progress if job else None,
            )

    def require_result(self, id: str) -> tuple[Visit, Result]:
        visit, _, result, _ = self.get_snapshot(id)
        if not result:
            raise ApiError("conflict", "This visit has not been scored.")
        return visit, result

    def load_result(self, visit: Visit) -> Result | None:
        return self.store.load_result(visit) if visit.summary else None

    def _require_state(self, id: str, *allowed_states: State) -> Visit:
        visit = self.store.get_visit(id)
        if (state := self.get_visit_state(visit)) not in allowed_states:
            raise ApiError("conflict", _CONFLICT_MESSAGES[state])
        return visit

    def add_visit(self, patient: Patient, options: VisitOptions) -> Visit:
        validate_visit_date(options.date)
        patient.build_sdk_options(options)  # Validates the options.
        return self.store.add_visit(patient, options)

    def attach_upload(self, id: str, upload: BinaryIO, filename: str | None) -> None:
        """Store a recording or a transcript, and queue its screening."""
        options = self._require_state(id, "empty").options
        filename = anonymize_filename(filename or "")
        with self.store.directory.stage_upload(upload, filename) as staged_path:
            validate_upload(staged_path, options)
            self._commit_upload(id, staged_path)

    def _commit_upload(self, id: str, staged_path: Path) -> None:
        with self._lock:
            visit = self._require_state(id, "empty")
            self.store.directory.commit_upload(staged_path, id)
            try:
                visit = self.store.save_visit(visit, source=staged_path.name)
            except Exception:
                self.store.directory.delete_visit_directory(id)
                raise
            self._start_screening(visit, visit.options)

    def restore_source(self, id: str, staged_path: Path) -> bool:
        """Use `staged_path` as the visit's file if that is missing. Return whether it was."""
        with self._lock:
            visit = self.store.find_visit(id)
            if not (visit and visit.source) or self.store.find_source_path(visit):
                return False
            self.store.directory.commit_upload(staged_path, id)
            if visit.source != staged_path.name:
                self.store.save_visit(visit, source=staged_path.name)
            return True

    @contextmanager
    def open_recording(self, id: str, sample_rate: int, *, follows_on: bool) -> Iterator[WavWriter]:
        """Open the visit's WAV file for appending. Without `follows_on`, record a gap."""
        with self._lock:
            visit = self._require_state(id, "empty", "unfinished")
            if visit.source and visit.sample_rate != sample_rate:
                message = "This visit's recording was uploaded, or has another sample rate."
                raise ApiError("conflict", message)
            if not visit.source:
                visit = self.store.save_visit(visit, source=_LIVE_FILENAME, sample_rate=sample_rate)
            path = self.store.directory.get_visit_directory(id) / _LIVE_FILENAME
            wav_writer = WavWriter(path, sample_rate, resume=True)
            self._recording_visit_ids.add(id)
        try:
            if wav_writer.sample_count and not follows_on:
                gaps = {*visit.gaps, round(wav_writer.sample_count / sample_rate, 1)}
                self.store.save_visit(visit, gaps=tuple(sorted(gaps)))
            yield wav_writer
        finally:
            wav_writer.close()
            self._recording_visit_ids.discard(id)

    def finish(self, id: str) -> None:
        """Queue the screening of a recording that was interrupted, or whose screening failed."""
        with self._lock:
            visit = self._require_state(id, "unfinished", "failed")
            self._start_screening(visit, visit.options)

    def _start_screening(self, visit: Visit, options: VisitOptions) -> None:
        self._unsaved_errors.pop(visit.id, None)
        self._jobs[visit.id] = self.queue.submit(partial(self._screen_visit, visit, options))

    def _screen_visit(
        self, visit: Visit, options: VisitOptions, cancellation: CancellationToken
    ) -> None:
        """Save `options` with the new result, so that a failure keeps the earlier pair intact."""
        try:
            path = self.store.require_source_path(visit)
            sdk_options = self.store.get_patient(visit.patient).build_sdk_options(options)
            result = self.screeners.screen(
                options.task, path, **sdk_options, detail=True, cancellation=cancellation
            )
            self.save_result(visit.id, result, options)
        except Exception as error:
            self._save_error(visit, to_api_error(error), options)
        finally:
            with self._lock:
                self._jobs.pop(visit.id, None)

    def _save_error(self, visit: Visit, api_error: ApiError, options: VisitOptions) -> None:
        saved_options = visit.options if visit.summary else options
        with self._lock, suppress(ApiError):  # The visit may have been deleted.
            visit = self.store.get_visit(visit.id)
            try:
                self.store.save_visit(visit, error=api_error.problem, options=saved_options)
            except Exception:
                self._unsaved_errors[visit.id] = api_error

    def save_result(self, id: str, result: Result, options: VisitOptions | None = None) -> Result:
        with self._lock:
            visit = self.store.get_visit(id)
            visit.options = options or visit.options
            warnings = (*result.warnings, *_build_gap_notices(visit.gaps))
            result = replace(result, source=visit.source or result.source, warnings=warnings)
            result = anonymize_result(result)
            # The patient's record may have changed during the screening.
            result = self.rescorer.apply_patient_details(
                visit, self.store.get_patient(visit.patient), result
            )
            self.store.save_visit(visit, result)
            self.rescorer.cache_detail(visit, result.detail)
            self._unsaved_errors.pop(id, None)
        return result

    def correct(self, id: str, revision: int, corrections: Corrections) -> None:
        with self._lock:
            visit = self._require_state(id, "scored")
            check_revision(visit, revision)
            result = self.load_result(visit)
        assert result
        self._rescore(visit, result, corrections)

    def update_options(
        self, id: str, revision: int, options: VisitOptions, *, discard_corrections: bool
    ) -> None:
        with self._lock:
            visit = self._require_state(id, "empty", "unfinished", "failed", "scored")
            check_revision(visit, revision)
            options = options.with_defaults_from(visit.options)
            if options.date != visit.options.date:
                validate_visit_date(options.date)
            # Validates the options.
            self.store.get_patient(visit.patient).build_sdk_options(options)
            result = self.load_result(visit)
            if not visit.source:
                self.store.save_visit(visit, options=options)
                return
            if not (
                result and result.transcript.words and options.has_same_transcription(visit.options)
            ):
                if result and result.corrections and not discard_corrections:
                    message = "These options give other words, so the corrections would be lost."
                    raise ApiError("has_corrections", message)
                self._start_screening(visit, options)
                return
        visit.options = options
        self._rescore(visit, result, result.corrections)

    def _rescore(self, visit: Visit, result: Result, corrections: Corrections | None) -> None:
        """Rescore outside the lock. The save fails as `stale` if the visit changes meanwhile."""
        patient = self.store.get_patient(visit.patient)
        result = self.rescorer.apply_corrections(visit, patient, result, corrections)
        with self._lock:
            self._require_state(visit.id, "scored")
            # A new birth date may leave the age at the old visit date, and its revision, unchanged.
            check_revision(self.store.get_patient(patient.id), patient.revision)
            self.store.save_visit(visit, result)
            self.rescorer.cache_detail(visit, result.detail)

    def move_visit(self, id: str, revision: int, patient: Patient) -> None:
        """File the visit under `patient`, and rank it for their age and schooling."""
        idle_states: tuple[State, ...] = ("empty", "unfinished", "failed", "scored")
        with self._lock:
            visit = self._require_state(id, *idle_states)
            check_revision(visit, revision)
            result = self.load_result(visit)
        patient.build_sdk_options(visit.options)  # Validates the options.
        result = result and self.rescorer.apply_patient_details(visit, patient, result)
        with self._lock:
            self._require_state(id, *idle_states)
            check_revision(self.store.get_patient(patient.id), patient.revision)
            self.store.save_visit(visit, result, patient=patient.id)

    def prepare_for_corrections(self, id: str) -> None:
        """Cache the visit's decoded audio, so that its first correction is fast."""
        # An error here recurs, and is reported, when a correction is made.
        with suppress(ApiError, SpeechdxError):
            visit, state, result, _ = self.get_snapshot(id)
            if result and state == "scored":
                detail = self.rescorer.with_detail(visit, result).detail
                with self._lock:
                    if self.store.get_visit(id).revision == visit.revision:
                        self.rescorer.cache_detail(visit, detail)

    def update_patient(self, id: str, revision: int, details: PatientDetails) -> Patient:
        """Save the details, and rescore each visit whose age or education changes."""
        patient = Patient(id=id, revision=revision, **dict(details))
        while True:
            check_revision(self.store.get_patient(id), revision)
            visits = self.store.list_visits(patient)
            # Rescore outside the lock, as a video can take minutes. Retry if a visit changes.
            updated_results = list(self._iter_updated_results(patient, visits))
            with self._lock, self.store.transaction():
                if self.store.list_visits(patient) == visits:
                    for visit, result in updated_results:
                        self.store.save_visit(visit, result)
                    return self.store.save_patient(patient)

    def _iter_updated_results(
        self, patient: Patient, visits: Sequence[Visit]
    ) -> Iterator[tuple[Visit, Result]]:
        for visit in visits:
            patient.build_sdk_options(visit.options)  # Validates the options.
            if result := self.load_result(visit):
                updated_result = self.rescorer.apply_patient_details(visit, patient, result)
                if updated_result is not result:
                    yield visit, replace(updated_result, detail=None)

    def compare_visits(self, patient: Patient, task: str, language: str) -> Comparison:
        visits = self.store.list_visits_to_compare(patient, task, language)
        return compare(filter(None, map(self.load_result, visits)))

    def delete_visit(self, id: str) -> None:
        with self._lock:
            self._delete_records([self.store.get_visit(id)])

    def delete_patient(self, id: str) -> None:
        with self._lock:
            patient = self.store.get_patient(id)
            self._delete_records(self.store.list_visits(patient), patient)

    def _delete_records(self, visits: Sequence[Visit], patient: Patient | None = None) -> None:
        if any(visit.id in self._recording_visit_ids for visit in visits):
            raise ApiError("conflict", _CONFLICT_MESSAGES["recording"])
        for visit in visits:
            if job := self._jobs.pop(visit.id, None):
                job.cancel()
            self.rescorer.cache_detail(visit, None)
            self._unsaved_errors.pop(visit.id, None)
        self.store.delete(visits, patient)


def _build_gap_notices(gaps: Sequence[float]) -> list[Notice]:
    if not gaps:
        return []
    message = (
        f"The recording broke off at {', '.join(map(format_clock, gaps))}, and was continued "
        "later. Words may be missing there, and times and pauses across it are not real."
    )
    return [Notice("microphone", message)]
