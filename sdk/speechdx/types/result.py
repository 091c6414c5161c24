"""The result of a screening, which can be stored as JSON and reopened.

`result.schema.json` is generated from these types and their docstrings, by `make schema`.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    InstanceOf,
    ValidationError,
    computed_field,
    with_config,
)

from speechdx.errors import InputError
from speechdx.types.corrections import Corrections
from speechdx.types.detail import Detail
from speechdx.types.evidence import Rates, Severity
from speechdx.types.migration import migrate_result
from speechdx.types.notice import Notice
from speechdx.types.provenance import Provenance
from speechdx.types.serialization import (
    JSON_CONFIG,
    OMITTED_IF_FALSE,
    OMITTED_IF_NONE,
    get_type_adapter,
    to_json_values,
)
from speechdx.types.transcript import Transcript

FORMAT_VERSION = 1
DISCLAIMER = "This is a research screening aid, not a diagnosis."

Outcome = Literal["not_scored", "measured", "unvalidated", "typical", "uncertain", "atypical"]
SCREENING_OUTCOMES = ("typical", "uncertain", "atypical")
Level = Literal["low", "borderline", "expected"]
Evidence = Literal["simulated", "insufficient", "evaluated"]
ItemStatus = Literal[
    "found", "missed", "cued", "repeated", "intrusion", "late", "doubtful", "unticked"
]
Number = int | float
Share = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class Item:
    """One entry of a checklist, such as an information unit or a core word."""

    name: str
    status: ItemStatus
    """Only found earns a point. cued: the examiner said it first. In a word list, late: after the
    response window; doubtful: a second entry for an uncertain answer, as written, to be checked.
    unticked: a clinician removed its point."""
    words: tuple[Annotated[int, Field(ge=0)], ...] = ()
    """The matching words, as indices into transcript.words."""
    by_clinician: Annotated[bool, OMITTED_IF_FALSE] = False
    """A clinician ticked or unticked it."""


@dataclass(frozen=True)
class Reference:
    """The range from a group's 5th percentile to its 95th."""

    low: float
    high: float
    group: str
    approximate: bool = False
    """The group's task or method differed, so the range is only indicative."""
    note: str = ""
    """How to obtain a percentile, if that is possible."""


@dataclass(frozen=True)
class Measure:
    """One count, rate or ratio of the participant's speech."""

    label: str
    value: Number
    unit: str = ""
    percentile: Number | None = None
    """The rank in the reference group. Ties get the middle of their ranks. Anything below the 5th
    percentile is 2.5, and anything above the 95th is 97.5."""
    reference: Reference | None = None
    provisional: bool = False
    """The value comes from an unchecked automatic transcript."""
    items: tuple[Item, ...] = ()
    open_ended: Annotated[bool, OMITTED_IF_FALSE] = False
    """Its items are the patient's answers instead of a fixed checklist."""


@dataclass(frozen=True)
class Finding:
    """The rank of the task's main measure in a reference group. It is never a diagnosis."""

    measure: str
    """A key of measures."""
    level: Level
    """low: at or under the 5th percentile. borderline: at or under the 16th."""
    percentile: Number
    group: str
    """The reference group."""
    provisional: bool
    """It comes from an unchecked automatic transcript, or doubtful answers decide its level."""
    text: str
    """The finding in one plain sentence."""


@dataclass(frozen=True)
class Validation:
    """The model's performance on held-out people."""

    population: str
    sensitivity: Share
    """The share of patients who were called atypical."""
    specificity: Share
    """The share of controls who were called typical."""
    auc: Share
    rates: Mapping[str, Rates] = field(default_factory=dict)
    """Keyed by screening outcome. Empty for a format 1 bundle."""


@dataclass(frozen=True)
class ModelResult:
    """The output of the task's model."""

    name: str
    evidence: Evidence
    modalities: tuple[str, ...]
    """The model's inputs: any of text, audio and gesture."""
    scores: Mapping[str, Share]
    """Resemblance to each training group, never a risk of disease."""
    gates: Mapping[str, Share] | None = None
    """The weight of each word graph."""
    validation: Validation | None = None
    """Set only beside a screening outcome."""
    aphasia_type: str | None = None
    """Set only when the bundle's held-out results support naming that type."""
    severity: Severity | None = None
    """Set only beside a screening outcome, and if the estimate beat the mean on held-out people."""


def _check_date(date: str) -> str:
    datetime.fromisoformat(date)
    return date


@with_config(JSON_CONFIG)
@dataclass(frozen=True)
class Result:
    """One screening of one patient at one visit. Later releases may add keys and codes."""

    source: str
    task: str
    outcome: Outcome
    """Only typical, uncertain and atypical are screening outcomes. not_scored is not normal."""
    summary: str
    """What the outcome does and does not mean, in plain words."""
    reasons: tuple[Notice, ...]
    """Why there is no screening outcome."""
    warnings: tuple[Notice, ...]
    """What to check before relying on the result."""
    model: ModelResult | None
    measures: Mapping[str, Measure]
    transcript: Transcript
    patient_id: str | None
    date: Annotated[str, AfterValidator(_check_date)] = field(compare=False)
    """The day of the visit, as YYYY-MM-DD. If none was given, the date and time of screening."""
    provenance: Provenance = field(compare=False)
    language: str = "en"
    """The language that the speech was screened in."""
    age: Number | None = None
    """In years."""
    education: Number | None = None
    """Years of schooling."""
    notes: tuple[Notice, ...] = ()
    """Routine processing steps, such as the exclusion of the examiner's words."""
    finding: Finding | None = None
    """It needs no model, and so does not depend on the outcome."""
    no_finding: Notice | None = None
    """Why there is no finding. Both are null in a result from before there were findings."""
    corrections: Annotated[Corrections | None, OMITTED_IF_NONE] = None
    """A clinician's corrections. All other fields reflect them."""
    machine: Annotated[Result | None, OMITTED_IF_NONE] = field(default=None, repr=False)
    """The uncorrected result. Present only with corrections."""
    detail: Annotated[InstanceOf[Detail] | None, Field(exclude=True)] = field(
        default=None, compare=False, repr=False
    )

    @computed_field  # type: ignore[prop-decorator]
    @property
    def schema(self) -> int:
        """The version of this format."""
        return FORMAT_VERSION

    @computed_field  # type: ignore[prop-decorator]
    @property
    def disclaimer(self) -> str:
        """To be shown wherever the result is."""
        return DISCLAIMER

    @property
    def has_screening_outcome(self) -> bool:
        """Whether the model's scores may be acted on or filed."""
        return self.outcome in SCREENING_OUTCOMES

    def to_dict(self) -> dict[str, Any]:
        """Everything but `detail`, as JSON values."""
        return {"schema": self.schema, **to_json_values(self)}

    def to_json(self) -> str:
        """`to_dict()` as one line of JSON."""
        return json.dumps(self.to_dict(), allow_nan=False)

    @staticmethod
    def from_json(text: str | bytes) -> Result:
        """Open a stored result, without screening it again.

        Args:
            text: The output of `to_json()`, from this release or an earlier one.

        Raises:
            InputError: The text is not a result, or is from a newer release.
        """
        try:
            stored = json.loads(text)
            if stored["schema"] > FORMAT_VERSION:
                raise _make_result_error("is from a newer speechdx. Upgrade this one")
            result: Result = get_type_adapter(Result).validate_python(migrate_result(stored))
        except InputError:
            raise
        except ValidationError as error:
            location = ".".join(map(str, error.errors()[0]["loc"]))
            raise _make_result_error(
                f"is damaged at '{location}', or is from a newer speechdx"
            ) from None
        except ValueError, KeyError, TypeError, AttributeError, RecursionError:
            raise _make_result_error(
                "cannot be read: it is not the JSON of a speechdx screening"
            ) from None
        items = (item for measure in result.measures.values() for item in measure.items)
        if any(index >= len(result.transcript.words) for item in items for index in item.words):
            raise _make_result_error(
                "is damaged: its measures point to words that its transcript lacks"
            )
        if result.finding and result.finding.measure not in result.measures:
            raise _make_result_error("is damaged: its finding is about a measure that it lacks")
        changes = result.corrections.words if result.corrections else ()
        original_words = result.machine.transcript.words if result.machine else ()
        if any(change.word >= len(original_words) for change in changes):
            raise _make_result_error("is damaged: its corrections point to words that it lacks")
        return result


def _make_result_error(cause: str) -> InputError:
    return InputError(f"The result {cause}.", "bad_result")
