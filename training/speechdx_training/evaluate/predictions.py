"""Writes each recording's held-out score to a CSV file."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from speechdx.errors import OutputError
from speechdx.files import write_text
from speechdx_training.evaluate.scored import ScoredRecord, select_first_visits

_COLUMNS = ("person", "file", "split", "fold", "first_visit", "label", "outcome", "refusals")


def check_predictions_path(path: Path) -> None:
    """Raise `OutputError` if `path` exists and is not a predictions file (a manifest, say)."""
    if path.is_file():
        with path.open("rb") as file:
            can_write = file.read(200).startswith(",".join(_COLUMNS).encode())
    else:
        can_write = not path.exists()
    if not can_write:
        raise OutputError(f"{path} exists and is not a predictions file. Use a new path.")


def write_predictions(path: Path, rows: Sequence[ScoredRecord], classes: Sequence[str]) -> None:
    """Write a CSV row for each recording, with its calibrated and raw scores."""
    first_visit_rows = set(select_first_visits(rows))
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow([*_COLUMNS, *classes, *(f"raw_{name}" for name in classes)])
    for row in rows:
        record = row.record
        scores = [""] * 2 * len(classes)
        if row.calibrated_probabilities is not None and row.raw_probabilities is not None:
            scores = [
                f"{score:.6g}" for score in (*row.calibrated_probabilities, *row.raw_probabilities)
            ]
        names = map(_escape_formula, (record.person, record.path.name))
        split_cells = (record.split, row.fold, str(row in first_visit_rows).lower())
        rejection_codes = " ".join(record.facts.refusals)
        writer.writerow([*names, *split_cells, record.label, row.outcome, rejection_codes, *scores])
    write_text(path, buffer.getvalue())


def _escape_formula(cell: str) -> str:
    """Escape a cell that a spreadsheet would run as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell
