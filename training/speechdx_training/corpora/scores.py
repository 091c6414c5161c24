"""Parses the numeric columns of a corpus: clinical scores and years of education."""

from collections.abc import Iterable
from contextlib import suppress

from speechdx.bundle.severity import MMSE, SCALES, WAB_AQ
from speechdx.io.tables.reader import Row

# The headings that each scale may have in a table.
SCORE_COLUMNS = {
    MMSE: ("mmse", "mmsescore", "mmsetotal", "meem"),
    WAB_AQ: ("wabaq", "wabraq", "aq", "aphasiaquotient"),
}
EDUCATION_HEADINGS = (
    *("education", "educationyears", "yearsofeducation", "educ", "edu"),
    *("schooling", "schoolingyears", "yearsofschooling"),
    *("escolaridade", "escolaridadeanos", "escolaridad", "escolaridadaños"),
)


def parse_bounded_number(cell: str | None, max_value: float) -> float | None:
    """Parse `cell` as a number from 0 to `max_value`. Return None if it is invalid."""
    with suppress(ValueError):
        if 0 <= (number := float((cell or "").replace(",", "."))) <= max_value:
            return number
    return None


def parse_clinical_scores(rows: Iterable[Row]) -> dict[str, float]:
    """Return the valid clinical scores in `rows`, keyed by scale name."""
    scores = (
        (scale, parse_bounded_number(row[scale], max_value))
        for row in rows
        for scale, max_value in SCALES.items()
    )
    return {scale: score for scale, score in scores if score is not None}
