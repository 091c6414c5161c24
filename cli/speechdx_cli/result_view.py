"""Renders a result in the terminal."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from speechdx.nlp.printable import to_printable
from speechdx.reports import changes, formatting, summary
from speechdx.types.result import DISCLAIMER, Measure, ModelResult, Result
from speechdx_cli.layout import (
    build_bullet_list,
    build_labeled_table,
    build_section,
    print_sections,
)

_STYLES = {
    **dict.fromkeys(("expected", "typical"), "bold green"),
    **dict.fromkeys(("low", "atypical"), "bold red"),
    **dict.fromkeys(("not_ranked", "unvalidated"), "bold"),
}
_MAX_LABEL_WIDTH, _MAX_VALUE_WIDTH = 26, 14


def print_result(result: Result) -> None:
    print_sections(_iter_sections(result))


def format_result_line(result: Result) -> str:
    """Summarize the finding, the outcome and the main measure in one line, for batches."""
    subject = f"{result.source} ({result.patient_id})" if result.patient_id else result.source
    parts = [result.task]
    parts += (
        statement.headline
        for statement in summary.build_statements(result)
        if statement.kind != "not_ranked"
    )
    if main_measure := formatting.get_main_measure(result):
        parts.append(
            formatting.format_inline(main_measure) + " (provisional)" * main_measure.provisional
        )
    if result.no_finding and result.no_finding.code != "no_norm" and result.outcome != "not_scored":
        parts.append(f"not ranked: {result.no_finding.code}")
    if changes.summarize_changes(result):
        parts.append("corrected by a clinician")
    parts += (note.code for note in result.notes)
    if result.warnings:
        parts.append(f"check: {', '.join(warning.code for warning in result.warnings)}")
    return to_printable(f"{subject}: {'; '.join(parts)}")


def _iter_sections(result: Result) -> Iterator[RenderableType]:
    yield Text(to_printable(result.source), "bold")
    yield to_printable(", ".join(formatting.iter_visit_details(result)))
    yield ""
    for statement in summary.build_statements(result):
        parts: list[RenderableType] = [to_printable(sentence) for sentence in statement.sentences]
        if result.model and result.has_screening_outcome and statement.kind == result.outcome:
            parts += [
                Text(formatting.format_scores_title(result), "bold"),
                _build_model_table(result.model),
            ]
        yield build_section(
            statement.headline, *parts, style=_STYLES.get(statement.kind, "bold yellow")
        )
    if checks := summary.list_cautions(result):
        yield build_section("Check", build_bullet_list(checks), style="bold yellow")
    if result.notes:
        yield build_section("Notes", build_bullet_list(note.message for note in result.notes))
    if change_summary := changes.summarize_changes(result):
        yield build_section(
            "Changes by the clinician",
            change_summary,
            build_bullet_list(changes.list_changes(result)),
        )
    if result.measures:
        yield build_section("Measures", *_iter_measure_rows(result))
    if result.model and not result.has_screening_outcome:
        caveat = to_printable(summary.format_model_caveat(result))
        yield build_section(
            formatting.format_model_title(result.model),
            caveat,
            _build_model_table(result.model),
            style="dim",
        )
    yield Text(DISCLAIMER + "\n", "italic")


def _iter_measure_rows(result: Result) -> Iterator[RenderableType]:
    """Yield the key measures only. The report, the CSV and the JSON have all of them."""
    key_measures = formatting.select_key_measures(result)
    values = {
        key: to_printable(formatting.format_value(measure)) for key, measure in key_measures.items()
    }
    label_width = min(
        max((len(measure.label) for measure in key_measures.values()), default=0), _MAX_LABEL_WIDTH
    )
    value_width = min(max(map(len, values.values()), default=0), _MAX_VALUE_WIDTH)
    for key, measure in key_measures.items():
        # One table per measure, so that its detail lines can span the columns.
        row = Table.grid(padding=(0, 2))
        row.add_column(width=label_width)
        row.add_column(width=value_width)
        meaning = Text(formatting.describe_measure(result.task, key), "dim")
        row.add_row(to_printable(measure.label), values[key], meaning)
        yield row
        is_finding = result.finding is not None and result.finding.measure == key
        if details := list(_iter_measure_details(measure, is_finding)):
            yield build_labeled_table((f"  {label}", text) for label, text in details)
    if any(measure.provisional for measure in result.measures.values()):
        yield Text(formatting.PROVISIONAL, "dim")


def _iter_measure_details(measure: Measure, is_finding: bool) -> Iterator[tuple[str, str]]:
    if reference := measure.reference:
        range_text = f"{formatting.format_range(reference)} in {reference.group}"
        if measure.percentile is not None and not is_finding:
            range_text += f"; percentile: {formatting.format_percentile(measure.percentile)}"
        yield "range", range_text
    is_long = formatting.is_long_checklist(measure)
    # For a long checklist, show only the shorter of the found and missed lists.
    hidden_status = None
    if is_long and any(item.status == "missed" for item in measure.items):
        hidden_status = "found" if 2 * measure.value > len(measure.items) else "missed"
    # Low-confidence items are already listed under "Check".
    for status in ("found", "missed", "cued", "repeated", "intrusion", "late", "unticked"):
        if status != hidden_status and (names := formatting.format_item_names(measure, status)):
            yield status, names


def _build_model_table(model: ModelResult) -> Table:
    rows = [
        (formatting.format_class_label(name), f"{score:.2f}")
        for name, score in model.scores.items()
    ]
    if model.aphasia_type:
        rows.append(("Most like", formatting.format_class_label(model.aphasia_type)))
    if model.gates:
        weights = (
            f"{formatting.format_view_label(view).lower()} {weight:.2f}"
            for view, weight in model.gates.items()
        )
        rows.append(("View weights", ", ".join(weights)))
    return build_labeled_table(
        [*rows, ("Model", f"{model.name}, on {', '.join(model.modalities)}")]
    )
