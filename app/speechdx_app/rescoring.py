"""Rescores a stored visit from its transcript, with an LRU cache of decoded audio and poses."""

import threading
from dataclasses import replace

from speechdx import Corrections, Result
from speechdx.integration import Detail, Explanation
from speechdx_app.screeners import ScreenerPool
from speechdx_app.store.records import Patient, Visit
from speechdx_app.store.store import Store

_MAX_CACHED_VISITS = 3


class Rescorer:
    def __init__(self, store: Store, screeners: ScreenerPool) -> None:
        self._store, self._screeners = store, screeners
        self._detail_cache: dict[str, Detail] = {}
        self._lock = threading.Lock()

    def cache_detail(self, visit: Visit, detail: Detail | None) -> None:
        """Cache `detail` for the visit. None evicts the entry."""
        with self._lock:
            self._detail_cache.pop(visit.id, None)
            if detail:
                self._detail_cache[visit.id] = detail
            for visit_id in list(self._detail_cache)[:-_MAX_CACHED_VISITS]:
                del self._detail_cache[visit_id]

    def apply_corrections(
        self, visit: Visit, patient: Patient, result: Result, corrections: Corrections | None
    ) -> Result:
        detail = result.detail or self._detail_cache.get(visit.id)
        needs_recording = result.transcript.voiced and not detail
        return self._screeners[result.task].correct(
            replace(result, detail=detail),
            corrections or Corrections(),
            recording=self._store.require_source_path(visit) if needs_recording else None,
            patient_id=patient.patient_id,
            date=visit.options.date,
            age=patient.compute_age(visit.options.date),
            education=patient.education,
            force=visit.options.force,
        )

    def apply_patient_details(self, visit: Visit, patient: Patient, result: Result) -> Result:
        """Update `result` from the patient's record. Returns the same object if nothing differs."""
        if (result.age, result.education) != (
            patient.compute_age(visit.options.date),
            patient.education,
        ):
            return self.apply_corrections(visit, patient, result, result.corrections)
        if result.patient_id == patient.patient_id:
            return result
        machine = result.machine and replace(result.machine, patient_id=patient.patient_id)
        return replace(result, patient_id=patient.patient_id, machine=machine)

    def with_detail(self, visit: Visit, result: Result) -> Result:
        """Add the audio, poses and graphs that a report shows, recomputing them if not cached."""
        detail = self._detail_cache.get(visit.id)
        if not detail and self._store.find_source_path(visit):
            patient = self._store.get_patient(visit.patient)
            rescored = self.apply_corrections(visit, patient, result, result.corrections)
            # With a newer release or model, the graphs would not match the stored scores.
            is_reproduced = (rescored.model, rescored.transcript) == (
                result.model,
                result.transcript,
            )
            if (detail := rescored.detail) and not is_reproduced:
                detail = replace(detail, explanation=Explanation())
        return replace(result, detail=detail)
