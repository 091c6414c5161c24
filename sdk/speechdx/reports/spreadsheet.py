"""A CSV file of results, appended one row at a time and valid after each."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Self

from speechdx import limits
from speechdx.errors import InputError, OutputError
from speechdx.files import append_atomically, lock_directory, wrap_write_errors, write_text
from speechdx.io.tables.reader import DELIMITERS
from speechdx.io.text_files import decode_text, read_bytes
from speechdx.nlp.printable import replace_control_characters
from speechdx.reports.csv_row import FINGERPRINT_COLUMN, Cells, build_result_cells
from speechdx.reports.output_fingerprint import OutputFingerprint
from speechdx.types.options import PathLike
from speechdx.types.result import DISCLAIMER, Result

_VISIT_COLUMNS = ("source", "patient_id", "date", "task")
_OUTCOME_COLUMNS = ("outcome", "reasons", "warnings")
_FIRST_COLUMNS = (*_VISIT_COLUMNS, "finding", "finding_percentile", *_OUTCOME_COLUMNS)
# The last result column. Columns to its right belong to the user.
_LAST_COLUMN = "disclaimer"
_REQUIRED_COLUMNS = (*_VISIT_COLUMNS, *_OUTCOME_COLUMNS, _LAST_COLUMN)
# A result table has its header and its first fingerprint within this many bytes of its start.
_SAMPLE_BYTES = 1024**2
_FORMULA_PREFIXES = ("=", "+", "-", "@")
_NEGATIVE_NUMBER = re.compile(r"-\d+(?:[.,]\d+)?")
# Without it, Excel reads UTF-8 as the local code page.
_BYTE_ORDER_MARK = "\ufeff"


def write_csv(results: Iterable[Result], path: PathLike, *, overwrite: bool = False) -> None:
    """Add a row for each result to a CSV file. An earlier row of the same visit is replaced.

    Args:
        results: Results of `Screener.screen` or `Result.from_json`.
        path: A new `.csv` file, or one that speechdx wrote.
        overwrite: Replace the file if speechdx did not write it. A result table keeps its rows.
    """
    with ResultTable(Path(path), overwrite=overwrite) as table:
        for result in results:
            table.add(build_result_cells(result))


def render_csv(results: Iterable[Result]) -> str:
    """Return `results` as CSV text, in the layout of `write_csv`."""
    rows = [build_result_cells(result) for result in results]
    header = [*dict.fromkeys(chain(_FIRST_COLUMNS, *rows)), _LAST_COLUMN]
    return _format_table([header]) + "".join(_format_cells(header, cells) for cells in rows)


class ResultTable:
    """Writes each row as it is added, so an interrupted batch keeps its completed rows.

    The constructor raises `OutputError` if the file exists and is not a readable result table.
    """

    def __init__(self, path: Path, *, overwrite: bool = False) -> None:
        self._path = path
        self._overwrite = overwrite
        self._initial_row_count = len(self._read()[1])
        self._header: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def add(self, cells: Cells, extra_cells: Mapping[str, str] | None = None) -> None:
        """Append a row. `extra_cells` go into columns to the right of the result columns."""
        extra_cells = extra_cells or {}
        with lock_directory(self._path.parent), wrap_write_errors(self._path):
            if not self._has_columns(cells, extra_cells):
                self._add_columns(cells, extra_cells)
            renamed_cells = {
                _to_user_column_name(name, self._result_columns): cell
                for name, cell in extra_cells.items()
            }
            append_atomically(self._path, _format_cells(self._header, {**cells, **renamed_cells}))

    def close(self) -> list[str]:
        """Remove the earlier rows of the visits that were screened again.

        Returns the sources that have both a new row and an earlier row of a different visit.
        """
        if not (self._header and self._initial_row_count):
            return []
        with lock_directory(self._path.parent):
            header, rows = self._read()
            existing_rows, added_rows = (
                rows[: self._initial_row_count],
                rows[self._initial_row_count :],
            )
            retained_rows = (
                _drop_replaced_rows(header, existing_rows, added_rows)
                if added_rows
                else existing_rows
            )
            if len(retained_rows) < len(existing_rows):
                write_text(self._path, _format_table([header, *retained_rows, *added_rows]))
        self._initial_row_count = 0
        source, task = header.index("source"), header.index("task")
        added_keys = {(row[source], row[task]) for row in added_rows}
        return sorted(
            {row[source] for row in retained_rows if (row[source], row[task]) in added_keys}
        )

    @property
    def _result_columns(self) -> list[str]:
        return self._header[: self._header.index(_LAST_COLUMN) + 1]

    def _has_columns(self, cells: Cells, extra_cells: Mapping[str, str]) -> bool:
        if not (self._header and self._path.is_file()):
            return False
        user_columns = {_to_user_column_name(name, self._result_columns) for name in extra_cells}
        if not (cells.keys() <= set(self._result_columns) and user_columns <= set(self._header)):
            return False
        # Another process may have added columns since the header was read.
        expected = _format_table([self._header]).encode(errors="replace")
        with self._path.open("rb") as file:
            return file.read(len(expected)) == expected

    def _add_columns(self, cells: Cells, extra_cells: Mapping[str, str]) -> None:
        header, rows = self._read()
        last_index = header.index(_LAST_COLUMN)
        new_columns = [name for name in cells if name not in header[:last_index]]
        result_columns = [*header[:last_index], *new_columns, _LAST_COLUMN]
        user_columns = [
            _to_user_column_name(name, result_columns) for name in header[last_index + 1 :]
        ]
        extra_columns = [_to_user_column_name(name, result_columns) for name in extra_cells]
        extra_columns = [name for name in extra_columns if name not in user_columns]
        widened_rows = (
            row[:last_index]
            + [""] * len(new_columns)
            + row[last_index:]
            + [""] * len(extra_columns)
            for row in rows
        )
        header = [*result_columns, *user_columns, *extra_columns]
        write_text(self._path, _format_table([header, *widened_rows]))
        self._header = header

    def _read(self) -> tuple[list[str], list[list[str]]]:
        """Return the header and the rows, padded to the same length."""
        with wrap_write_errors(self._path):
            is_new = not self._path.is_file() or not self._path.stat().st_size
        rows = [] if is_new else _read_result_rows(self._path)
        if not (rows or is_new or self._overwrite):
            raise OutputError(
                f"{self._path} is not a table of speechdx results, so it was kept. "
                "Choose another name, or add `overwrite=True`.",
                "would_overwrite",
            )
        width = max(map(len, rows), default=0)
        padded = [row + [""] * (width - len(row)) for row in rows]
        return (padded[0], padded[1:]) if padded else ([*_FIRST_COLUMNS, _LAST_COLUMN], [])


def _read_result_rows(path: Path) -> list[list[str]]:
    """Return no rows unless this is a result table. Excel may have changed its delimiter.

    Raises `OutputError` for a result table that cannot be read, so that it is never overwritten.
    """
    with wrap_write_errors(path), path.open("rb") as file:
        # Without its NUL bytes, ASCII text is the same in every supported encoding.
        sample = file.read(_SAMPLE_BYTES).replace(b"\0", b"").decode("ascii", errors="ignore")
    if not (OutputFingerprint.find(sample) or all(name in sample for name in _REQUIRED_COLUMNS)):
        return []
    try:
        text = _decode_table(read_bytes(path, limits.MAX_RESULTS_FILE_BYTES), path)
        for delimiter in DELIMITERS:
            header = next(csv.reader(io.StringIO(text), delimiter=delimiter), [])
            if set(_REQUIRED_COLUMNS) <= set(header):
                # Without `strict`, an unclosed quotation mark merges all later rows into one cell.
                reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True)
                return list(filter(None, reader))
        cause = f"Its first line must have the headings {', '.join(_REQUIRED_COLUMNS)}."
    except InputError as error:
        cause = str(error)
    except csv.Error as error:
        cause = f"It is not valid CSV: {error}."
    raise OutputError(
        f"{path} holds speechdx results but cannot be updated, so it was kept. {cause} "
        "Correct the file, or choose another name."
    )


def _decode_table(content: bytes, path: Path) -> str:
    """Decode line by line, as another program may have appended Windows-1252 rows to UTF-8 ones."""
    if b"\0" in content:
        return decode_text(content, path)
    lines = content.removeprefix(_BYTE_ORDER_MARK.encode()).splitlines()
    return "\n".join(_decode_line(line, number) for number, line in enumerate(lines, start=1))


def _decode_line(line: bytes, line_number: int) -> str:
    for encoding in ("utf-8", "cp1252"):
        with suppress(UnicodeDecodeError):
            return line.decode(encoding)
    raise InputError(f"Line {line_number} is neither UTF-8 nor Windows-1252.")


def _drop_replaced_rows(
    header: list[str], existing_rows: list[list[str]], added_rows: list[list[str]]
) -> list[list[str]]:
    """Return the rows that no added row replaces. User cells move to the replacing row."""
    fingerprint_index, first_user_index = (
        header.index(FINGERPRINT_COLUMN),
        header.index(_LAST_COLUMN) + 1,
    )
    by_location = defaultdict(list)
    for row in added_rows:
        if fingerprint := OutputFingerprint.find(row[fingerprint_index]):
            by_location[fingerprint.location].append((fingerprint, row))

    retained_rows = []
    for row in existing_rows:
        existing = OutputFingerprint.find(row[fingerprint_index])
        candidates = by_location[existing.location] if existing else []
        replacements = (
            new_row
            for fingerprint, new_row in candidates
            if existing and fingerprint.can_replace(existing)
        )
        if (new_row := next(replacements, None)) is None:
            retained_rows.append(row)
        else:
            pairs = zip(new_row[first_user_index:], row[first_user_index:], strict=True)
            new_row[first_user_index:] = [cell or old_cell for cell, old_cell in pairs]
    return retained_rows


def _to_user_column_name(name: str, result_columns: Sequence[str]) -> str:
    return _escape_cell(f"sheet_{name}" if name in result_columns else name)


def _escape_cell(cell: str | float | None) -> str:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    text = replace_control_characters("" if cell is None else str(cell))
    is_formula = text.lstrip().startswith(_FORMULA_PREFIXES) and not _NEGATIVE_NUMBER.fullmatch(
        text
    )
    return f"'{text}" if is_formula else text


def _format_cells(header: Sequence[str], cells: Cells) -> str:
    """Format one line, with `cells` and the disclaimer in the columns of `header`."""
    row = {**cells, _LAST_COLUMN: DISCLAIMER}
    return _format_rows([[_escape_cell(row.get(name)) for name in header]])


def _format_table(rows: Iterable[Sequence[str]]) -> str:
    return _BYTE_ORDER_MARK + _format_rows(rows)


def _format_rows(rows: Iterable[Sequence[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()
