"""Renders a comparison of one patient's visits in the terminal."""

from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from speechdx.nlp.printable import to_printable
from speechdx.reports import formatting, visit_table
from speechdx.reports.visit_chart import compute_axis_maximum
from speechdx.types.comparison import Comparison, is_scored
from speechdx.types.result import DISCLAIMER
from speechdx_cli.layout import (
    build_bullet_list,
    build_labeled_table,
    build_section,
    print_sections,
)

_MAX_VISIT_COLUMNS = 3
_BAR_WIDTH = 30


def print_comparison(comparison: Comparison) -> None:
    print_sections(_iter_sections(comparison))


def _iter_sections(comparison: Comparison) -> Iterator[RenderableType]:
    patient_label = f"patient {comparison.patient_id}" if comparison.patient_id else None
    title_parts = (
        formatting.get_task_title(comparison.visits[0]),
        patient_label,
        f"{len(comparison.visits)} visits",
    )
    yield Text(to_printable(", ".join(filter(None, title_parts))) + "\n", "bold")
    yield build_section("Change", to_printable(comparison.summary))
    if comparison.warnings:
        messages = (warning.message for warning in comparison.warnings)
        yield build_section("Check", build_bullet_list(messages), style="bold yellow")
    key = visit_table.get_main_measure_key(comparison)
    if measures := [visit.measures[key] for visit in comparison.visits if key in visit.measures]:
        yield build_section(
            measures[0].label, _build_bar_chart(comparison, key, compute_axis_maximum(measures))
        )
    if (main_change := comparison.changes.get(key)) and (main_change.lost or main_change.gained):
        items_by_change = {"lost": main_change.lost, "gained": main_change.gained}
        rows = (
            (f"{kind} {len(names)}", ", ".join(names))
            for kind, names in items_by_change.items()
            if names
        )
        yield build_section("From the first visit to the last", build_labeled_table(rows))
    if comparison.scored_visits:
        yield build_section(
            "Measures", _build_measure_table(comparison), Text(visit_table.UNJUDGED, "dim")
        )
    yield Text(DISCLAIMER + "\n", "italic")


def _build_bar_chart(comparison: Comparison, key: str, max_value: int) -> Table:
    filled_cell, empty_cell = "#." if Console().options.ascii_only else "█·"
    table = Table.grid(padding=(0, 2))
    for visit in comparison.visits:
        bar = value = ""
        if is_scored(visit) and (measure := visit.measures.get(key)):
            bar = (filled_cell * round(_BAR_WIDTH * measure.value / max_value)).ljust(
                _BAR_WIDTH, empty_cell
            )
            value = formatting.format_number(measure.value)
        annotation = f"{visit_table.format_level(visit)}; {visit_table.format_origin(visit)}"
        table.add_row(visit.date[:10], bar, value, annotation)
    return table


def _build_measure_table(comparison: Comparison) -> Table:
    visits = visit_table.select_visits(comparison, _MAX_VISIT_COLUMNS)
    table = Table(box=None, pad_edge=False, header_style="")
    table.add_column()
    change_headings = visit_table.get_change_columns(comparison)
    for heading in (*(visit.date[:10] for visit in visits), *change_headings):
        table.add_column(heading.replace(" ", "\n"), justify="right", no_wrap=True)
    keys = dict.fromkeys(key for visit in visits for key in formatting.select_key_measures(visit))
    for row in visit_table.build_rows(comparison, visits, keys):
        change_cells = ("\n".join(filter(None, change)) for change in row.changes)
        table.add_row(to_printable(row.label), *row.values, *change_cells)
    return table
