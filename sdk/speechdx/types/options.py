"""The options of one screening. Each is a keyword of the SDK, and a flag of the same name."""

import datetime
import math
import os
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypedDict

from speechdx.errors import OptionError

PathLike = str | os.PathLike[str]

MAX_AGE = 125
MAX_EDUCATION_YEARS = 40
_PROVENANCE_OPTIONS = ("force", "language", "person", "channel", "start", "end")


class OptionValues(TypedDict, total=False):
    """The fields of `Options`, for type checkers to check keyword arguments against."""

    force: bool
    language: str | None
    transcript: PathLike | None
    checked: bool
    segments: PathLike | None
    speaker: str | None
    person: str | None
    channel: int | None
    start: float | None
    end: float | None
    patient_id: str | None
    date: datetime.date | str | None
    age: float | None
    education: float | None
    detail: bool


class CorrectionOptions(TypedDict, total=False):
    """The options that can change without running recognition again."""

    force: bool
    patient_id: str | None
    date: datetime.date | str | None
    age: float | None
    education: float | None


@dataclass(frozen=True)
class Options:
    """The docstring of `Screener` describes each field."""

    force: bool = False
    language: str | None = None
    transcript: PathLike | None = None
    checked: bool = False
    segments: PathLike | None = None
    speaker: str | None = None
    person: str | None = None
    channel: int | None = None
    start: float | None = None
    end: float | None = None
    patient_id: str | None = None
    date: datetime.date | str | None = None
    age: float | None = None
    education: float | None = None
    detail: bool = False

    def __post_init__(self) -> None:
        if self.channel is not None and self.channel < 1:
            raise OptionError("Channels are counted from 1.")
        if self.person not in {None, "left", "right"}:
            raise OptionError(f"`person` is 'left' or 'right', not '{self.person}'.")
        if any(time is not None and not 0 <= time < math.inf for time in (self.start, self.end)):
            raise OptionError("`start` and `end` are seconds from the start of the recording.")
        if self.end is not None and self.end <= (self.start or 0):
            raise OptionError("`end` must be later than `start`.")
        self._set_field("age", _validate_years("age", self.age, MAX_AGE))
        self._set_field(
            "education", _validate_years("education", self.education, MAX_EDUCATION_YEARS)
        )
        if self.date is not None:
            self._set_field("date", to_iso_date(self.date))
        if self.patient_id is not None:
            self._set_field("patient_id", str(self.patient_id).strip() or None)
        if self.speaker is not None:
            self._set_field("speaker", str(self.speaker))

    def to_provenance(self) -> dict[str, Any]:
        """Return the non-default options that a result must store in order to be rescored."""
        values = {name: getattr(self, name) for name in _PROVENANCE_OPTIONS}
        return {
            # `start` and `end` may be NumPy scalars, which are not JSON-serializable.
            name: value.item() if hasattr(value, "item") else value
            for name, value in values.items()
            if value is not None and value is not False
        }

    def _set_field(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)


def to_iso_date(date: datetime.date | str) -> str:
    """YYYY-MM-DD. A time of day is dropped."""
    try:
        return datetime.datetime.fromisoformat(str(date).strip()).date().isoformat()
    except ValueError:
        raise OptionError(f"`date` is a day written as YYYY-MM-DD, not '{date}'.") from None


def _validate_years(name: str, value: float | None, max_years: int) -> float | None:
    """Check the range, and convert a whole number to int so that outputs show 74, not 74.0."""
    if value is None:
        return None
    if not isinstance(value, Real) or not 0 <= float(value) <= max_years:
        raise OptionError(f"`{name}` is a number of years from 0 to {max_years}, not {value!r}.")
    return int(float(value)) if float(value).is_integer() else float(value)
