"""The patient and visit records, as stored and as served by the API."""

import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from speechdx import Result
from speechdx.integration import (
    MAX_AGE,
    MAX_EDUCATION_YEARS,
    Level,
    Options,
    Origin,
    format_value,
    get_main_measure,
)
from speechdx_app.errors import ApiError, Problem
from speechdx_app.options import RequestModel, ShortText, VisitOptions

State = Literal["empty", "recording", "unfinished", "scoring", "failed", "scored"]


def _validate_birth_date(birth_date: datetime.date) -> datetime.date:
    if not 0 <= _compute_age(birth_date, datetime.date.today()) <= MAX_AGE:
        raise ValueError(f"it must be in the last {MAX_AGE} years")
    return birth_date


class PatientDetails(RequestModel):
    patient_id: Annotated[str, Field(min_length=1, max_length=200)]
    """The clinic's unique ID for the patient. It appears in every output."""
    name: ShortText = ""
    """Used only for search. It appears in no report."""
    birth_date: Annotated[datetime.date, AfterValidator(_validate_birth_date)] | None = None
    """Determines the age at each visit."""
    education: Annotated[float, Field(ge=0, le=MAX_EDUCATION_YEARS)] | None = None
    """Years of schooling."""

    def compute_age(self, day: datetime.date) -> int | None:
        return _compute_age(self.birth_date, day) if self.birth_date else None

    def build_sdk_options(self, visit_options: VisitOptions) -> dict[str, Any]:
        """Merge a visit's options with the patient's. Raises if the SDK would reject them."""
        if self.birth_date and visit_options.date < self.birth_date:
            raise ApiError("bad_request", "A visit's date is before the patient's date of birth.")
        sdk_options: dict[str, Any] = {
            **visit_options.to_sdk_options(),
            "patient_id": self.patient_id,
            "education": self.education,
            "age": self.compute_age(visit_options.date),
        }
        Options(**sdk_options)
        return sdk_options


class Patient(PatientDetails):
    # Not validated against today, so that a stored record loads even if the clock is wrong.
    birth_date: datetime.date | None = None
    id: str
    """Random and server-generated, so it is safe in a URL."""
    revision: int = 1


class Summary(BaseModel):
    """The fields of a result that a list of visits shows."""

    score: str | None
    level: Level | None
    origin: Origin
    language: str

    @classmethod
    def from_result(cls, result: Result) -> Summary:
        measure = get_main_measure(result)
        is_scored = result.outcome != "not_scored" or result.finding
        return cls(
            score=f"{measure.label} {format_value(measure)}" if measure and is_scored else None,
            level=result.finding.level if result.finding else None,
            origin=result.transcript.origin,
            language=result.language,
        )


class Visit(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    id: str
    patient: str
    """The patient's `id`."""
    revision: int = 1
    """Incremented by each change. Send it with a change, so that a lost update is detected."""
    options: VisitOptions
    source: str | None = None
    """The stored file's name, such as `recording.wav`. An upload's own name is not kept."""
    sample_rate: int | None = None
    """Set if it was recorded live."""
    gaps: tuple[float, ...] = ()
    """Offsets, in seconds, at which a live recording was interrupted and later resumed."""
    summary: Summary | None = None
    error: Problem | None = None
    """The error of the last screening, if it failed. Any earlier result is kept."""


def _compute_age(birth_date: datetime.date, day: datetime.date) -> int:
    return day.year - birth_date.year - ((day.month, day.day) < (birth_date.month, birth_date.day))
