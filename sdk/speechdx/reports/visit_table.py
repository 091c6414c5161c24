"""Formats a comparison as rows of text, for both the terminal and HTML."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from speechdx.reports import changes, formatting
from speechdx.tasks.registry import get_task
from speechdx.types.comparison import Change, Comparison, is_scored
from speechdx.types.result import Result

_RELIABILITY_LABELS = {True: "reliable", False: "within chance", None: ""}
UNJUDGED = "A change with no label was not judged, and may be chance."


@dataclass(frozen=True)
class Row:
    key: str
    label: str
    values: list[str]
    changes: list[tuple[str, str]]
    """The signed change and its reliability label, for each of `get_change_columns`."""


def get_main_measure_key(comparison: Comparison) -> str:
    return get_task(comparison.task).main_measures[0]


def select_visits(comparison: Comparison, max_count: int) -> Sequence[Result]:
    """Return the first scored visit and the latest ones, `max_count` in total."""
    visits = comparison.scored_visits
    return [*visits[:1], *visits[1:][1 - max_count :]]


def get_change_columns(comparison: Comparison) -> dict[str, Mapping[str, Change]]:
    """Return the changes by column heading. With two scored visits, there is only one interval."""
    if len(comparison.scored_visits) > 2:
        return {
            "Since first": comparison.changes,
            "Since previous": comparison.changes_since_previous,
        }
    return {"Change": comparison.changes}


def get_change_level(comparison: Comparison) -> str:
    """Return "low" for any reliable decline, else "expected" for a reliable gain, else ""."""
    key = get_main_measure_key(comparison)
    main_changes = (column.get(key) for column in get_change_columns(comparison).values())
    if not (sizes := [change.change for change in main_changes if change and change.reliable]):
        return ""
    return "low" if min(sizes) < 0 else "expected"


def build_rows(comparison: Comparison, visits: Sequence[Result], keys: Iterable[str]) -> list[Row]:
    """Build a row for each of `keys` that at least one visit has."""
    table = []
    columns = get_change_columns(comparison).values()
    for key in keys:
        measures = [visit.measures.get(key) for visit in visits]
        if not (first_measure := next(filter(None, measures), None)):
            continue
        table.append(
            Row(
                key,
                f"{first_measure.label}, {first_measure.unit}"
                if first_measure.unit
                else first_measure.label,
                [
                    formatting.format_number(measure.value) if measure else ""
                    for measure in measures
                ],
                [_format_change(column.get(key)) for column in columns],
            )
        )
    return table


def format_level(visit: Result) -> str:
    if visit.finding:
        return formatting.format_level(visit.finding)
    return "not ranked" if is_scored(visit) else "not scored"


def format_origin(visit: Result) -> str:
    return visit.transcript.origin + ", with changes" * bool(changes.summarize_changes(visit))


def _format_change(change: Change | None) -> tuple[str, str]:
    if not change:
        return "", ""
    rounded = round(change.change, 3) or 0
    signed_text = "+" * (rounded > 0) + formatting.format_number(rounded)
    return signed_text, _RELIABILITY_LABELS[change.reliable]
