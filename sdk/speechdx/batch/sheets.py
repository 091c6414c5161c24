"""Read visits from a CSV or Excel sheet, one per row."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from speechdx.batch.directories import attach_transcript, group_transcripts_by_stem, is_recording
from speechdx.batch.redcap import merge_event_rows
from speechdx.batch.visit import Visit
from speechdx.errors import InputError
from speechdx.io.dates import parse_dates
from speechdx.io.tables.reader import WORKBOOK_SUFFIXES, Row, Table, normalize_name, read_table
from speechdx.types.options import OptionValues


def _build_aliases(*nouns: str, suffixes: Sequence[str]) -> tuple[str, ...]:
    return tuple(noun + suffix for suffix in suffixes for noun in nouns)


_FILE_COLUMN_SUFFIXES = ("path", "file", "filename", "")
_TRANSCRIPT_ALIASES = _build_aliases("transcript", suffixes=_FILE_COLUMN_SUFFIXES)
_CORRECTED_ALIASES = _build_aliases("correctedtranscript", suffixes=_FILE_COLUMN_SUFFIXES)
_PATIENT_ID_ALIASES = _build_aliases(
    "patient", "participant", "subject", suffixes=("id", "number", "code", "")
)
_VISIT_NOUNS = ("visit", "test", "recording", "assessment", "session", "evaluation", "exam")
_YEARS_SUFFIXES = ("years", "yrs", "inyears")
# Headings that state the unit. Under any other heading, the values may be category codes.
_YEARS_ALIASES = {
    "age": _build_aliases("age", suffixes=_YEARS_SUFFIXES),
    "education": (
        *_build_aliases("education", "educ", "edu", "schooling", suffixes=_YEARS_SUFFIXES),
        *_build_aliases("yearsof", "yrsof", "years", "yrs", suffixes=("education", "schooling")),
    ),
}
# Surveys use these codes for answers such as "refused" and "unknown".
_MISSING_VALUE_CODES = (77, 88, 97, 98, 99)
# Each column's normalized headings, in priority order. A bare "id" is excluded: it may be a row
# number, which would assign the visits to the wrong patients.
_COLUMNS = {
    "path": (
        *("path", "filepath", "file", "filename"),
        *_build_aliases("recording", "audio", "video", suffixes=_FILE_COLUMN_SUFFIXES),
        *_TRANSCRIPT_ALIASES,
        *_CORRECTED_ALIASES,
    ),
    "patient_id": (*_PATIENT_ID_ALIASES, "mrn", "studyid", "recordid"),
    "date": (
        *_build_aliases("dateof", suffixes=_VISIT_NOUNS),
        *_build_aliases(*_VISIT_NOUNS, suffixes=("date",)),
        "date",
    ),
    "age": (*_YEARS_ALIASES["age"], "ageatvisit", "age"),
    "education": (*_YEARS_ALIASES["education"], "education"),
    "task": ("task",),
    "transcript": _TRANSCRIPT_ALIASES,
    "corrected": _CORRECTED_ALIASES,
    "segments": _build_aliases("segments", suffixes=_FILE_COLUMN_SUFFIXES),
}


def is_sheet(path: Path) -> bool:
    return path.suffix.lower() in {".csv", ".tsv", *WORKBOOK_SUFFIXES} and not path.is_dir()


def read_sheet_visits(sheet: Path) -> list[Visit]:
    """An invalid row becomes a visit with `error` set, so that the other rows are still read."""
    table = read_table(sheet, _COLUMNS, required=("path",), keep_ragged_rows=True)
    if table is None:
        raise InputError(
            f"{sheet} has no column named path, to list the recordings or transcripts."
        )
    if not table.rows:
        raise InputError(f"{sheet} has no rows below its headings.")
    _check_years_columns(sheet, table)
    dates = parse_dates([row.get_optional("date") for row in table.rows])
    dated_rows = merge_event_rows(list(zip(table.rows, dates, strict=True)))
    visits = [_parse_visit(sheet, row, date) for row, date in dated_rows]
    has_transcript_column = {"transcript", "corrected"} & set(table.columns)
    return visits if has_transcript_column else _attach_transcripts(visits)


def _check_years_columns(sheet: Path, table: Table) -> None:
    """Raise if a column has no unit in its heading, and all its valid values are single digits."""
    for column, aliases in _YEARS_ALIASES.items():
        heading = table.columns.get(column)
        if heading is None or normalize_name(heading) in aliases:
            continue
        values = set()
        for row in table.rows:
            with suppress(InputError):
                values.add(row.parse_years(column))
        values -= {None, *_MISSING_VALUE_CODES}
        if values and values <= set(range(10)):
            raise InputError(
                f"{sheet.name}: Is the column '{heading}' in years? Its values are single digits, "
                "like category codes. If they are codes, replace them with years or remove the "
                f"column. If they are years, rename it to {column}_years."
            )


def _parse_visit(sheet: Path, row: Row, date: str | None) -> Visit:
    transcript = row.get_optional("corrected") or row.get_optional("transcript")
    source_cell = transcript if row["path"] in {"", row["transcript"]} else row["path"]
    source = _resolve_path(sheet, source_cell) if source_cell else sheet
    options = OptionValues()
    if row.get_optional("patient_id"):
        options["patient_id"] = row["patient_id"]
    if date:
        options["date"] = date
    if transcript and transcript != source_cell:
        options["transcript"] = _resolve_path(sheet, transcript)
    if segments := row.get_optional("segments"):
        options["segments"] = _resolve_path(sheet, segments)
    task = "-".join(row.get_optional("task").lower().replace("_", " ").split()) or None
    visit = Visit(source, sheet.parent, options, task, row.extra_cells)
    try:
        row.check_width()
        if not source_cell:
            raise row.build_cell_error("path", "Name a recording or a transcript.")
        if row.get_optional("date") and date is None:
            raise row.build_cell_error(
                "date", "Write it as YYYY-MM-DD, which can be read in only one way."
            )
        for name in ("age", "education"):
            if (years := row.parse_years(name)) is not None:
                options[name] = years
    except InputError as error:
        return replace(visit, error=error)
    return visit


def _resolve_path(sheet: Path, cell: str) -> Path:
    """Resolve `cell` against the sheet's directory, accepting Windows backslashes and quotes."""
    return sheet.parent / Path(cell.strip('"').replace("\\", "/"))


def _attach_transcripts(visits: Sequence[Visit]) -> list[Visit]:
    """Pair recordings with transcripts by stem, except transcripts that have their own row."""
    listed_sources = {visit.source for visit in visits}

    @cache
    def list_transcripts(directory: Path) -> dict[str, list[Path]]:
        return group_transcripts_by_stem(
            file for file in directory.glob("*") if file not in listed_sources
        )

    return [
        attach_transcript(visit, list_transcripts(visit.source.parent))
        if is_recording(visit.source) and not visit.error
        else visit
        for visit in visits
    ]
