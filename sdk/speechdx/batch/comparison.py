"""Compare one patient's visits, and determine which changes are statistically reliable."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from speechdx.errors import InputError
from speechdx.measures.checklist import count_items
from speechdx.tasks.registry import get_task
from speechdx.types.comparison import Change, Comparison, find_quality_notice, is_scored
from speechdx.types.notice import ComparisonCode, Notice
from speechdx.types.result import Measure, Number, Result

# With either warning, a change cannot be attributed to the patient.
_INVALIDATING_WARNINGS: frozenset[ComparisonCode] = frozenset({"ages_disagree", "same_speech"})
_DAYS_PER_YEAR = 365.25
# Ages are in completed years, so their difference can deviate from the dates' by up to a year.
_MAX_AGE_DISCREPANCY_YEARS = 1.1


def compare(results: Iterable[Result], *, task: str | None = None) -> Comparison:
    """Sort one patient's visits by date, and compute the changes between the scored ones.

    Each measure's change is given since the first visit, and since the previous one.

    Args:
        results: Two or more results, from `Screener.screen` or `Result.from_json`.
        task: Use only this task's results. Required if `results` includes several tasks.

    Raises:
        InputError: The results differ in patient, task or language, or there are fewer than two.
    """
    visits = list(results)
    patient_ids = [visit.patient_id for visit in visits]
    _require_single_value("patients", patient_ids, "Give only one patient's.")
    if task is not None:
        visits = [visit for visit in visits if visit.task == get_task(task).name]
    _require_single_value("tasks", [visit.task for visit in visits], "Choose one with `task`.")
    _require_single_value("languages", [visit.language for visit in visits], "Their scores differ.")
    if len(visits) < 2:
        message = f"A comparison needs two or more visits of one task, and has {len(visits)}."
        raise InputError(message, "not_comparable")
    visits.sort(key=_get_sort_key)

    scored_visits = list(filter(is_scored, visits))
    warnings = (*_iter_warnings(scored_visits), *_iter_quality_warnings(visits))
    exclusions = _describe_exclusions(visits)
    if len(scored_visits) < 2:
        summary = f"No change can be given, as fewer than two visits were scored. {exclusions}"
        return Comparison(tuple(visits), {}, summary, warnings)
    changes, summary = _compare_pair(scored_visits[0], scored_visits[-1], warnings)
    latest_changes, latest_summary = _compare_pair(scored_visits[-2], scored_visits[-1], warnings)
    if len(scored_visits) > 2:
        summary = f"Since the previous visit: {latest_summary} Since the first visit: {summary}"
    summary = f"{summary} {exclusions}".rstrip()
    return Comparison(tuple(visits), changes, summary, warnings, latest_changes)


def _compare_pair(
    first_visit: Result, last_visit: Result, warnings: Sequence[Notice]
) -> tuple[dict[str, Change], str]:
    """Return the changes by measure key, and the summary of the main measure's change."""
    caveat = _explain_unknown_reliability(first_visit, last_visit, warnings)
    changes = {
        key: _compute_change(first_visit, last_visit, key, can_assess=not caveat)
        for key in last_visit.measures
        if key in first_visit.measures
    }
    return changes, _format_summary(first_visit, last_visit, changes, caveat)


def _describe_exclusions(visits: Sequence[Result]) -> str:
    dates = [_parse_visit_date(visit) for visit in visits if not is_scored(visit)]
    if len(dates) > 1:
        return f"The visits of {', '.join(dates)} were not scored, and are left out."
    return f"The visit of {dates[0]} was not scored, and is left out." if dates else ""


def _require_single_value(field_label: str, values: Sequence[str | None], advice: str) -> None:
    """Raise `InputError` if `values` differ other than in case, as the app's store compares IDs."""
    distinct_values = {value.casefold(): value for value in values if value}.values()
    if len(distinct_values) > 1:
        raise InputError(
            f"These results are of different {field_label}: {', '.join(distinct_values)}. {advice}",
            "not_comparable",
        )


def _get_sort_key(visit: Result) -> tuple[str, float]:
    timestamp = datetime.fromisoformat(visit.date).timestamp() if "T" in visit.date else 0
    return _parse_visit_date(visit), timestamp


def _parse_visit_date(visit: Result) -> str:
    return datetime.fromisoformat(visit.date).date().isoformat()


def _iter_warnings(visits: Sequence[Result]) -> Iterator[Notice]:
    if not all(visit.patient_id for visit in visits):
        message = "Not every visit has a patient id, so check that they are all one patient's."
        yield Notice("patient_unconfirmed", message)
    if _has_inconsistent_ages(visits):
        message = "The ages do not fit the dates. Check that this is one patient."
        yield Notice("ages_disagree", message)
    distinct_dates = set(map(_parse_visit_date, visits))
    if len(distinct_dates) < len(visits) or any("T" in visit.date for visit in visits):
        yield Notice(
            "order_unsure",
            "Some visits share a day, or are dated only by when they were screened, so check "
            "their order.",
        )
    content_hashes = [
        content_hash for visit in visits if (content_hash := visit.provenance.content_hash)
    ]
    if len(set(content_hashes)) < len(content_hashes):
        yield Notice("same_speech", "Two of the results are of the same recording or transcript.")
    if len(kinds := dict.fromkeys(map(_describe_transcript, visits))) > 1:
        yield Notice(
            "transcripts_differ",
            f"The transcripts are of different kinds ({'; '.join(kinds)}), which by itself "
            "changes the measures.",
        )
    if len({visit.provenance.versions.get("speechdx") for visit in visits}) > 1:
        yield Notice(
            "releases_differ",
            "The visits were scored by different releases, whose rules may differ. "
            "Screen the earlier ones again.",
        )


def _iter_quality_warnings(visits: Sequence[Result]) -> Iterator[Notice]:
    for visit in visits:
        if quality_warning := find_quality_notice(visit):
            cause = quality_warning.message.partition(". ")[0].rstrip(".")
            yield Notice("visit_in_doubt", f"{_parse_visit_date(visit)}: {cause}.")


def _has_inconsistent_ages(visits: Sequence[Result]) -> bool:
    birth_years = [
        datetime.fromisoformat(visit.date).toordinal() / _DAYS_PER_YEAR - visit.age
        for visit in visits
        if visit.age is not None and "T" not in visit.date
    ]
    return bool(birth_years) and max(birth_years) - min(birth_years) > _MAX_AGE_DISCREPANCY_YEARS


def _describe_transcript(visit: Result) -> str:
    return ", by ".join(filter(None, (visit.transcript.origin, visit.transcript.asr_model)))


def _explain_unknown_reliability(
    first_visit: Result, last_visit: Result, warnings: Sequence[Notice]
) -> str:
    """Return why no published reliable-change threshold applies, or "" if one does."""
    if (
        find_quality_notice(first_visit)
        or find_quality_notice(last_visit)
        or any(warning.code in _INVALIDATING_WARNINGS for warning in warnings)
    ):
        return "The visits are in doubt, so this may not be a change in the patient."
    if not get_task(first_visit.task).reliable_change:
        return "We know of no published figure that tells a real change in it from chance."
    if first_visit.no_finding or last_visit.no_finding:
        return "The published figure for a reliable change is for other people."
    if "automatic" in {first_visit.transcript.origin, last_visit.transcript.origin}:
        return "It cannot be called reliable until a person has checked both transcripts."
    return ""


def _compute_change(
    first_visit: Result, last_visit: Result, key: str, *, can_assess: bool
) -> Change:
    before, after = first_visit.measures[key], last_visit.measures[key]
    change = round(after.value - before.value, 5)
    compute_thresholds = get_task(first_visit.task).reliable_change.get(key)
    threshold = None
    if compute_thresholds and can_assess:
        fall_threshold, rise_threshold = compute_thresholds(before.value)
        threshold = fall_threshold if change < 0 else rise_threshold
    is_reliable = None if threshold is None else abs(change) >= threshold
    # Items that the examiner cued earn no points, so they may account for the change.
    cued_count = count_items((after if change < 0 else before).items, "cued")
    if threshold is not None and is_reliable and abs(change) - cued_count < threshold:
        is_reliable = None
    return Change(
        change,
        is_reliable,
        threshold,
        _find_exclusive_items(before, after),
        _find_exclusive_items(after, before),
    )


def _find_exclusive_items(measure: Measure, other_measure: Measure) -> tuple[str, ...]:
    """Return the items that are found in `measure`, and not found or cued in `other_measure`."""
    excluded_names = {item.name for item in other_measure.items if item.status in {"found", "cued"}}
    found_names = (item.name for item in measure.items if item.status == "found")
    return tuple(name for name in dict.fromkeys(found_names) if name not in excluded_names)


def _format_summary(
    first_visit: Result, last_visit: Result, changes: dict[str, Change], caveat: str
) -> str:
    key = get_task(first_visit.task).main_measures[0]
    if key not in changes:
        return "The two visits do not both have the task's main measure."
    before, after, change = first_visit.measures[key], last_visit.measures[key], changes[key]
    description = f"{'rose' if change.change > 0 else 'fell'} from {before.value:g} to"
    value = f"{after.value:g} {after.unit}".strip()
    description = f"{before.label} {description if change.change else 'stayed at'} {value}"
    # Undated recordings that are screened together share a date, so their order is unknown.
    first_date, last_date = _parse_visit_date(first_visit), _parse_visit_date(last_visit)
    is_ordered = first_date != last_date
    period = (
        f"between {first_date} and {last_date}"
        if is_ordered
        else f"on {first_date}, if the visits are in the right order"
    )
    return (
        f"{description} {period}. {caveat or _format_reliability(change, before.value, is_ordered)}"
    )


def _format_reliability(change: Change, first_score: Number, is_ordered: bool) -> str:
    if change.least_reliable is None:
        return f"No published figure for a reliable rise covers a score as high as {first_score}."
    if change.reliable is None:
        return "Items that the examiner cued may explain it, so it is not called reliable."
    threshold_text = (
        f"from a score of {first_score}, a {'fall' if change.change < 0 else 'rise'} of "
        f"{change.least_reliable} or more is seldom chance."
    )
    if change.reliable:
        direction = "gain" if change.change > 0 else "decline"
        return f"That is a reliable {direction if is_ordered else 'change'}: {threshold_text}"
    return f"That is not a reliable change: {threshold_text}"
