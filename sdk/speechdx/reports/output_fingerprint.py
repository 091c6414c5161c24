"""Identifies the visit that an output file belongs to, so that it overwrites only its own."""

import hashlib
import re
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Self

from speechdx.errors import OutputError
from speechdx.files import wrap_write_errors
from speechdx.types.comparison import Comparison
from speechdx.types.provenance import hash_location
from speechdx.types.result import Result

_UNKNOWN = "x"
_FINGERPRINT_PATTERN = re.compile(r"speechdx-visit" + r"-([0-9a-f]{12}|x)" * 6)
# Every output has its fingerprint within this many bytes of its start.
_HEADER_BYTES = 2000


@dataclass(frozen=True)
class OutputFingerprint:
    """Truncated hashes, which can be compared but reveal no patient data."""

    location: str
    content: str
    task: str
    patient: str
    day: str
    """The date of the visit, if it was given."""
    screening_day: str
    """For an undated file. A change within one day is a correction, not a reuse of the name."""

    @classmethod
    def from_result(cls, result: Result) -> Self:
        provenance = result.provenance
        is_dated = get_stated_day(result) or any(
            warning.code == "date_unclear" for warning in result.warnings
        )
        is_undated_file = provenance.location_hash and not is_dated
        return cls(
            location=_hash_text(provenance.location_hash or result.source),
            content=_hash_text(provenance.content_hash or result.transcript.text or result.date),
            task=_hash_text(result.task),
            patient=_hash_text(result.patient_id),
            day=_hash_text(get_stated_day(result)),
            screening_day=_hash_text(result.date[:10] if is_undated_file else None),
        )

    @classmethod
    def from_comparison(cls, comparison: Comparison) -> Self:
        """Fingerprint the first visit, so that adding later visits does not change it."""
        return replace(cls.from_result(comparison.visits[0]), location=_hash_text("comparison"))

    @classmethod
    def from_failure(cls, source: Path, task: str, patient_id: str | None) -> Self:
        location = _hash_text(hash_location(source))
        task, patient = _hash_text(task), _hash_text(patient_id)
        return cls(location, _UNKNOWN, task, patient, _UNKNOWN, _UNKNOWN)

    @classmethod
    def find(cls, text: str) -> Self | None:
        match = _FINGERPRINT_PATTERN.search(text)
        return cls(*match.groups()) if match else None

    def __str__(self) -> str:
        return "-".join(("speechdx-visit", *astuple(self)))

    def can_replace(self, existing: OutputFingerprint) -> bool:
        """Whether both are the same visit. An equal path is not enough, as names are reused."""
        if (self.location, self.task) != (existing.location, existing.task):
            return False
        if existing.patient not in {self.patient, _UNKNOWN}:
            return False
        if _UNKNOWN not in {self.day, existing.day} and self.day != existing.day:
            return False
        shared_days = {self.day, self.screening_day} & {existing.day, existing.screening_day}
        is_same_patient_and_day = existing.patient != _UNKNOWN and shared_days - {_UNKNOWN} != set()
        return existing.content in {self.content, _UNKNOWN} or is_same_patient_and_day


def get_stated_day(result: Result) -> str | None:
    """Return None if the date has a time of day, as it is then the time of screening."""
    return None if "T" in result.date else result.date


def check_replaceable(path: Path, fingerprint: OutputFingerprint | None) -> None:
    """Raise `OutputError` if `path` exists and is not an earlier output of the same visit."""
    with wrap_write_errors(path):
        if not path.is_file() or not path.stat().st_size:
            return
        with path.open("rb") as file:
            existing = OutputFingerprint.find(file.read(_HEADER_BYTES).decode("latin-1"))
    if not (existing and fingerprint and fingerprint.can_replace(existing)):
        description = "is from another visit" if existing else "holds something else"
        raise OutputError(
            f"{path} {description}, so it was kept. Choose another name, or add `overwrite=True`.",
            "would_overwrite",
        )


def _hash_text(text: str | None) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12] if text else _UNKNOWN
