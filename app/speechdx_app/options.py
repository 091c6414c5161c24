"""The options that a client may set. Each has the name and meaning of the SDK's keyword."""

import datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from speechdx.integration import DEFAULT_TASK, LANGUAGES, TASK_MODULES
from speechdx_app.errors import ApiError

if TYPE_CHECKING:
    TaskName = str
    LanguageCode = str
else:
    TaskName, LanguageCode = Literal[*TASK_MODULES], Literal[*LANGUAGES]

ShortText = Annotated[str, Field(max_length=200)]
_MIN_VISIT_YEAR = 1900


def validate_visit_date(date: datetime.date) -> datetime.date:
    """For new input only: a stored visit must load even if its date or the clock is wrong."""
    today = datetime.date.today()
    if date.year < _MIN_VISIT_YEAR or date > today:
        message = f"`date` must be from {_MIN_VISIT_YEAR} to today ({today}), not {date}."
        raise ApiError("bad_request", message)
    return date


class RequestModel(BaseModel):
    """Rejects unknown keys, because ignoring a misspelled option could change a result."""

    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        str_strip_whitespace=True,
        use_attribute_docstrings=True,
    )


class SpeechOptions(RequestModel):
    task: TaskName = DEFAULT_TASK
    language: LanguageCode | None = None
    """Defaults to the model's language, or English. Setting it skips the language check."""
    speaker: ShortText | None = None
    """The patient: a label in a transcript, voice "1" or "2", or "all"."""
    force: bool = False
    """Run the model on rejected speech, and rank speech that does not appear to match the task."""

    def to_sdk_options(self) -> dict[str, Any]:
        """Return the SDK's keyword arguments. `task` is excluded: it selects the `Screener`."""
        return {name: value for name, value in self if name != "task" and value is not None}


class FileOptions(SpeechOptions):
    person: Literal["left", "right"] | None = None
    """Which person to track in a video."""
    channel: Annotated[int, Field(ge=1, le=64)] | None = None
    """The audio channel that holds the patient."""
    start: Annotated[float, Field(ge=0, le=1e6)] | None = None
    """Where the task starts, in seconds."""
    end: Annotated[float, Field(gt=0, le=1e6)] | None = None
    """Where the task ends, in seconds."""


class PatientOptions(RequestModel):
    patient_id: ShortText | None = None
    date: Annotated[datetime.date, AfterValidator(validate_visit_date)] | None = None
    """The date of the visit. Defaults to the transcript's date, or the current time."""
    age: float | None = None
    """In years."""
    education: float | None = None
    """Years of schooling."""


class VisitOptions(FileOptions):
    """The patient's ID, age and schooling come from the patient's record."""

    date: datetime.date = Field(default_factory=datetime.date.today)
    """The date of the visit. Defaults to today."""

    def with_defaults_from(self, previous: VisitOptions) -> VisitOptions:
        """Take an omitted `task` or `date` from `previous`: their defaults suit only new visits."""
        omitted_fields = {"task", "date"} - self.model_fields_set
        return self.model_copy(update={name: getattr(previous, name) for name in omitted_fields})

    def has_same_transcription(self, other: VisitOptions) -> bool:
        """Whether both produce the same transcript, so that corrections still apply."""
        scoring_fields = {"date", "force"}
        return self.model_dump(exclude=scoring_fields) == other.model_dump(exclude=scoring_fields)
