"""A Result as an HTML report, a FHIR Bundle, a row of CSV or a note; a Comparison as a page."""

from pathlib import Path

from speechdx.files import write_text
from speechdx.reports.fhir import write_fhir
from speechdx.reports.handouts import chart_note, family_note
from speechdx.reports.output_fingerprint import OutputFingerprint, check_replaceable
from speechdx.reports.spreadsheet import write_csv
from speechdx.types.comparison import Comparison
from speechdx.types.options import PathLike
from speechdx.types.result import Result

__all__ = ["chart_note", "family_note", "write_comparison", "write_csv", "write_fhir", "write_html"]


def write_html(
    result: Result, path: PathLike, *, audio: bool = True, overwrite: bool = False
) -> None:
    """Write a result as one self-contained page.

    Args:
        result: The recording, graphs and gestures are shown if it was screened with `detail=True`.
        path: The `.html` file to write.
        audio: Put the patient's voice in the page, so that a click plays each word.
        overwrite: Replace the file even if it is not an earlier report of this visit.
    """
    from speechdx.reports.page import render_page

    if not overwrite:
        check_replaceable(Path(path), OutputFingerprint.from_result(result))
    write_text(Path(path), render_page(result, audio=audio))


def write_comparison(comparison: Comparison, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a patient's visits as one self-contained page, with a chart.

    Args:
        comparison: What `speechdx.compare` gave.
        path: The `.html` file to write.
        overwrite: Replace the file even if it is not a comparison that starts from the same visit.
    """
    from speechdx.reports.page import render_comparison

    if not overwrite:
        check_replaceable(Path(path), OutputFingerprint.from_comparison(comparison))
    write_text(Path(path), render_comparison(comparison))
