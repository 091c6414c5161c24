"""Labels and number formats that the terminal and all reports share."""

from collections.abc import Iterator
from datetime import datetime

from speechdx.measures.descriptions import MEASURE_DESCRIPTIONS
from speechdx.nlp.percentile_labels import format_percentile as format_percentile
from speechdx.tasks.registry import get_task
from speechdx.types.result import (
    Finding,
    ItemStatus,
    Measure,
    ModelResult,
    Outcome,
    Reference,
    Result,
)
from speechdx.types.transcript import Origin, Speaker

HEADLINES: dict[Outcome, str] = {
    "not_scored": "Not scored",
    "measured": "Measured",
    "unvalidated": "Unvalidated",
    "typical": "Typical",
    "uncertain": "Uncertain",
    "atypical": "Atypical",
}
PROVISIONAL = "Provisional: measured on an automatic transcript that nobody has checked."
APPROXIMATE = 'A range given as "about" is approximate context: its task or method differed.'

ORIGINS: dict[Origin, str] = {
    "automatic": "Automatic, unchecked",
    "checked": "Automatic, then checked",
    "manual": "Manual",
}
STATUSES: dict[ItemStatus, str] = {
    "found": "Said",
    "cued": "Cued",
    "missed": "Missed",
    "repeated": "Repeated",
    "intrusion": "Intrusions",
    "late": "Too late",
    "doubtful": "To check",
    "unticked": "Unticked",
}
SPEAKERS: dict[Speaker, str] = {"participant": "Patient", "examiner": "Examiner"}
# A longer checklist matches most words of any speech, so reports display it differently.
_MAX_SHORT_CHECKLIST_ITEMS = 30

# A summary shows these after the task's main measures.
_SECONDARY_MEASURES = "words speech_rate fillers repetitions pauses long_pauses prompts".split()

_CLASS_LABELS = {
    "ad": "Alzheimer's disease",
    "mci": "mild cognitive impairment",
    "fluent": "fluent aphasia",
    "non_comprehension": "non-comprehension aphasia",
    "non_fluent": "non-fluent aphasia",
}
_VIEW_LABELS = {"cooccurrence": "Co-occurrence"}


def get_task_title(result: Result) -> str:
    return get_task(result.task).title


def iter_visit_details(result: Result) -> Iterator[str]:
    yield get_task_title(result)
    if result.patient_id:
        yield f"patient {result.patient_id}"
    if result.age is not None:
        yield f"age {result.age}"
    if result.education is not None:
        yield f"{format_years(result.education)} of schooling"
    yield result.date[:10]


def format_level(finding: Finding) -> str:
    return finding.level + " (provisional)" * finding.provisional


def get_main_measure(result: Result) -> Measure | None:
    return result.measures.get(get_task(result.task).main_measures[0])


def select_key_measures(result: Result) -> dict[str, Measure]:
    keys = (*get_task(result.task).main_measures, *_SECONDARY_MEASURES)
    return {key: result.measures[key] for key in keys if key in result.measures}


def format_inline(measure: Measure) -> str:
    return f"{measure.label[:1].lower()}{measure.label[1:]} {format_value(measure)}"


def describe_measure(task: str, key: str) -> str:
    """Return the one-line description of the measure `key`."""
    return get_task(task).measure_descriptions.get(key) or MEASURE_DESCRIPTIONS.get(key, "")


def format_visit_date(result: Result) -> str:
    """The day, with the time if it is known."""
    if len(result.date) == len("YYYY-MM-DD"):
        return result.date
    return f"{datetime.fromisoformat(result.date):%Y-%m-%d %H:%M}"


def format_years(count: float) -> str:
    return f"{count:g} year{'' if count == 1 else 's'}"


def format_item_names(measure: Measure, status: ItemStatus) -> str:
    return ", ".join(item.name for item in measure.items if item.status == status)


def is_long_checklist(measure: Measure) -> bool:
    return len(measure.items) > _MAX_SHORT_CHECKLIST_ITEMS and not measure.open_ended


def format_class_label(name: str) -> str:
    """Format a class name for display. A starter's classes keep their "Simulated" prefix."""
    group = name.removeprefix("simulated_")
    labels = (_CLASS_LABELS.get(part, part) for part in group.split("_or_"))
    label = name.removesuffix(group).replace("_", " ") + " or ".join(labels)
    return label[:1].upper() + label[1:]


def format_view_label(name: str) -> str:
    return _VIEW_LABELS.get(name, name.capitalize())


def format_model_title(model: ModelResult) -> str:
    """Return the heading for a model that gave no screening outcome."""
    if model.evidence == "simulated":
        return "Demonstration only: a model trained on simulated speech"
    return "The model's scores, which give no screening outcome here"


def format_scores_title(result: Result) -> str:
    if result.has_screening_outcome:
        return "Model scores"
    return "Resemblance to the training groups"


def format_number(value: float) -> str:
    """Whole numbers as they are, and others to two or three significant figures."""
    if value == round(value) or abs(value) >= 100:
        return f"{value:.0f}"
    return f"{value:.{1 if abs(value) >= 10 else 2 if abs(value) >= 0.1 else 3}f}"


def format_value(measure: Measure) -> str:
    unit = "word" if (measure.value, measure.unit) == (1, "words") else measure.unit
    return f"{format_number(measure.value)} {unit}".rstrip()


def format_range(reference: Reference) -> str:
    span = f"{format_number(reference.low)} to {format_number(reference.high)}"
    return f"about {span}" if reference.approximate else span


def format_clock(seconds: float) -> str:
    minutes, remaining_seconds = divmod(int(seconds), 60)
    return f"{minutes}:{remaining_seconds:02}"
