"""Convert a longitudinal REDCap export, which has one row per event, to one row per visit."""

import datetime
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from speechdx.errors import InputError
from speechdx.io.tables.reader import Row, normalize_name

# (row, its date as YYYY-MM-DD)
type DatedRow = tuple[Row, str | None]

# The normalized headings of a raw export and of an export with labels.
_EVENT_HEADINGS = ("redcapeventname", "eventname")
_INSTRUMENT_HEADINGS = ("redcaprepeatinstrument", "repeatinstrument")
_FILE_COLUMNS = ("path", "transcript", "corrected")


def merge_event_rows(dated_rows: Sequence[DatedRow]) -> list[DatedRow]:
    """Return the visits, each completed from the other rows of its record.

    A form that has no file in any row, such as enrollment, is not a visit. A sheet without
    event or instrument columns is returned unchanged.
    """
    visit_forms = {
        _get_form(row) for row, _ in dated_rows if any(map(row.get_optional, _FILE_COLUMNS))
    }
    if not (visit_forms and any(any(_get_form(row)) for row, _ in dated_rows)):
        return list(dated_rows)
    records = defaultdict(list)
    for row, date in dated_rows:
        if not row.is_ragged and (record_id := _get_record_id(row)):
            records[record_id].append((row, date))
    return [
        _complete_row(row, date, records[_get_record_id(row)], visit_forms)
        for row, date in dated_rows
        if _get_form(row) in visit_forms or row.is_ragged
    ]


def _complete_row(
    row: Row, date: str | None, record: Sequence[DatedRow], visit_forms: set[tuple[str, str]]
) -> DatedRow:
    """Fill the empty cells of `row` from `record`, preferring rows of the same event."""
    event = _get_form(row)[0]
    cells, extra_cells = dict(row.cells), dict(row.extra_cells)
    for other_row, other_date in sorted(record, key=lambda item: _get_form(item[0])[0] != event):
        if _get_form(other_row) not in visit_forms:
            extra_cells = {
                heading: cell or other_row.extra_cells[heading]
                for heading, cell in extra_cells.items()
            }
            if event and _get_form(other_row)[0] == event and not cells.get("date"):
                cells["date"], date = other_row["date"], other_date
        for column in ("patient_id", "education"):
            cells[column] = cells.get(column) or other_row.get_optional(column)
        cells["age"] = cells.get("age") or _adjust_age(other_row, other_date, date)
    return replace(row, cells=cells, extra_cells=extra_cells), date


def _adjust_age(row: Row, row_date: str | None, visit_date: str | None) -> str:
    """Return the age in `row`, plus the whole years from `row_date` to `visit_date`."""
    with suppress(InputError):
        if row_date and visit_date and (age := row.parse_years("age")) is not None:
            start, end = map(datetime.date.fromisoformat, (row_date, visit_date))
            return str(age + int((end - start).days / 365))
    return row.get_optional("age")


def _get_form(row: Row) -> tuple[str, str]:
    """Return (event, repeating instrument)."""
    return _get_extra_cell(row, _EVENT_HEADINGS), _get_extra_cell(row, _INSTRUMENT_HEADINGS)


def _get_record_id(row: Row) -> str:
    return _get_extra_cell(row, ("recordid", "studyid")) or row.get_optional("patient_id")


def _get_extra_cell(row: Row, headings: Sequence[str]) -> str:
    return next(
        (cell for heading, cell in row.extra_cells.items() if normalize_name(heading) in headings),
        "",
    )
