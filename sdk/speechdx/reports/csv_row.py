"""Converts a result or a failure to the cells of one CSV row."""

import re
from collections.abc import Mapping
from pathlib import Path

from speechdx.reports import changes, formatting
from speechdx.reports.output_fingerprint import OutputFingerprint
from speechdx.types.options import OptionValues
from speechdx.types.result import Result

Cells = dict[str, str | float | None]

FINGERPRINT_COLUMN = "visit_stamp"


def build_result_cells(result: Result) -> Cells:
    is_provisional = any(measure.provisional for measure in result.measures.values())
    finding = result.finding
    cells: Cells = {
        "source": result.source,
        "patient_id": result.patient_id,
        "date": result.date,
        "task": result.task,
        "finding": finding.level if finding else None,
        "finding_percentile": finding.percentile if finding else None,
        "finding_text": finding.text if finding else None,
        "no_finding": result.no_finding.code if result.no_finding else None,
        "outcome": result.outcome,
        "reasons": " ".join(reason.code for reason in result.reasons),
        "warnings": " ".join(warning.code for warning in result.warnings),
        # Not "notes", which a study's own sheet is likely to have.
        "note_codes": " ".join(note.code for note in result.notes),
        "provisional": "yes" if is_provisional else "no",
        "origin": result.transcript.origin,
        "language": result.language,
        "age": result.age,
        "education": result.education,
    }
    if changes_summary := changes.summarize_changes(result):
        cells["corrections"] = changes_summary
    if result.model and result.has_screening_outcome:
        cells["model"] = result.model.name
        cells |= {f"score_{name}": score for name, score in result.model.scores.items()}
        if result.model.aphasia_type:
            cells["aphasia_type"] = result.model.aphasia_type
        if severity := result.model.severity:
            parts = ("scale", "estimate", "low", "high")
            cells |= {f"severity_{part}": getattr(severity, part) for part in parts}
    for name, measure in result.measures.items():
        cells[name] = measure.value
        if measure.percentile is not None:
            cells[f"{name}_percentile"] = measure.percentile
    for name, measure in result.measures.items():
        if measure.open_ended:
            statuses = (status for status in formatting.STATUSES if status != "missed")
            cells |= {
                f"{name}_{status}": formatting.format_item_names(measure, status)
                for status in statuses
            }
            continue
        for item in measure.items:
            cells[f"{name}_{_to_column_name(item.name)}"] = int(item.status == "found")
    return cells | {
        "versions": _format_pairs(result.provenance.versions),
        "models": _format_pairs(result.provenance.models),
        FINGERPRINT_COLUMN: str(OutputFingerprint.from_result(result)),
    }


def build_failure_cells(
    source: Path, task: str, options: OptionValues, *, code: str, message: str
) -> Cells:
    patient_id = options.get("patient_id")
    return {
        "source": str(source),
        "patient_id": patient_id,
        "date": str(options.get("date") or ""),
        "task": task,
        "outcome": "error",
        "reasons": code,
        "error": message,
        FINGERPRINT_COLUMN: str(OutputFingerprint.from_failure(source, task, patient_id)),
    }


def _to_column_name(item: str) -> str:
    return "_".join(re.findall(r"\w+", item.replace("'", "")))


def _format_pairs(pairs: Mapping[str, str]) -> str:
    return "; ".join(f"{name} {value}" for name, value in pairs.items())
