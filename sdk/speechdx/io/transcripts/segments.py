"""Read speaker turns from an RTTM file, or a table such as ADReSSo's segmentation CSV."""

import re
from pathlib import Path
from statistics import median

from speechdx import limits
from speechdx.errors import InputError, TranscriptError
from speechdx.io.tables.reader import Row, read_table
from speechdx.io.text_files import prefix_errors_with_filename, read_transcript_text
from speechdx.io.transcripts.roles import assign_roles
from speechdx.types.transcript import Span, Turn

_TIME_COLUMN_SUFFIXES = ("", "time", "ms", "timems")
_COLUMNS = {
    "speaker": ["speaker"],
    "begin": [name + suffix for name in ("begin", "start") for suffix in _TIME_COLUMN_SUFFIXES],
    "end": [name + suffix for name in ("end", "stop") for suffix in _TIME_COLUMN_SUFFIXES],
}
_GROUPED_NUMBER = re.compile(r"[1-9]\d{0,2}(?:[\s,.'\u2019]\d{3})+(?:[.,]0\d?)?")
_MIN_MEDIAN_TURN_SECONDS = 0.05

_LabeledSpan = tuple[str, Span]


def read_segments(
    path: Path, *, speaker: str | None = None, skip_bad_rows: bool = False
) -> list[Turn]:
    """Return the turns sorted by start time. They may overlap.

    With `skip_bad_rows`, a table is rejected only if most of its rows are invalid.
    """
    spans = _read_rttm(path)[1] if _is_rttm(path) else _read_sheet(path, skip_bad_rows)
    with prefix_errors_with_filename(path):
        if not spans:
            raise TranscriptError("It lists no turns.")
        roles = assign_roles((label for label, _ in spans), speaker)
        turns = [Turn(span, roles[label]) for label, span in spans if span.duration > 0]
        if not any(turn.speaker == "participant" for turn in turns):
            raise TranscriptError("It lists no turn of the participant.")
    return sorted(turns, key=lambda turn: turn.span.start)


def read_rttm_file_id(path: Path) -> str | None:
    """Return the RTTM file ID, or None if it is absent or `path` is not an RTTM file."""
    file_id = _read_rttm(path)[0] if _is_rttm(path) else None
    # "<NA>" is RTTM's empty field.
    return None if file_id and file_id.upper() == "<NA>" else file_id


def _is_rttm(path: Path) -> bool:
    return path.suffix.lower() == ".rttm"


def _read_rttm(path: Path) -> tuple[str | None, list[_LabeledSpan]]:
    file_id, spans = None, []
    for line_number, line in enumerate(read_transcript_text(path).splitlines(), start=1):
        fields, location = line.split(), f"{path.name}, line {line_number}"
        if not fields or fields[0].upper() != "SPEAKER":
            continue
        if len(fields) < 8:
            raise TranscriptError(f"{location} has no speaker name in its eighth field.")
        start, duration = (_parse_time(field, location) for field in fields[3:5])
        spans.append((fields[7], _build_span(start, start + duration, location)))
        file_id = file_id or fields[1]
        if fields[1].casefold() != file_id.casefold():
            raise TranscriptError(f"{location} refers to a second recording. Keep only one.")
    return file_id, spans


def _read_sheet(path: Path, skip_bad_rows: bool) -> list[_LabeledSpan]:
    if (table := read_table(path, _COLUMNS, required=_COLUMNS, keep_ragged_rows=True)) is None:
        raise TranscriptError(
            f"{path.name}: A segments file is RTTM (.rttm), or a CSV or Excel sheet with the "
            "columns speaker, begin and end in milliseconds."
        )
    spans, errors = [], []
    for row in table.rows:
        try:
            row.check_width()
            if any(row[name] for name in _COLUMNS):
                spans.append(_parse_row(row))
        except InputError as error:
            errors.append(error)
    if len(errors) > (len(spans) if skip_bad_rows else 0):
        raise errors[0]
    durations = [span.duration for _, span in spans if span.duration > 0]
    if durations and median(durations) < _MIN_MEDIAN_TURN_SECONDS:
        raise TranscriptError(
            f"{path.name}: Its times look like seconds. Give begin and end in milliseconds."
        )
    return spans


def _parse_row(row: Row) -> _LabeledSpan:
    if not row["speaker"]:
        raise TranscriptError(f"{row.location} has no speaker.")
    start, end = (_parse_milliseconds(row[name], row.location) / 1000 for name in ("begin", "end"))
    return row["speaker"], _build_span(start, end, row.location)


def _parse_milliseconds(cell: str, location: str) -> float:
    # "12,345" is 12345 ms whether the comma groups thousands or is a decimal mark in seconds.
    if _GROUPED_NUMBER.fullmatch(cell):
        cell = re.sub(r"[.,]0\d?$|\D", "", cell)
    return _parse_time(cell, location)


def _parse_time(cell: str, location: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        raise TranscriptError(f"{location} has {cell[:20]!r} where a time should be.") from None


def _build_span(start: float, end: float, location: str) -> Span:
    if not 0 <= start <= end <= limits.MAX_MEDIA_SECONDS:
        raise TranscriptError(
            f"{location} has an invalid turn: start={start:g} s, end={end:g} s; "
            f"expected 0 <= start <= end <= {limits.MAX_MEDIA_SECONDS:g}."
        )
    return Span(round(start, 3), round(end, 3))
