"""Read a CSV or Excel table, tolerating any delimiter, title rows and empty rows."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from speechdx import limits
from speechdx.errors import InputError
from speechdx.io.tables.workbook import read_workbook
from speechdx.io.text_files import read_text
from speechdx.types.options import MAX_AGE, MAX_EDUCATION_YEARS

DELIMITERS = ",;\t|"
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")

# Maps each column name to the normalized headings that it may have in a file.
ColumnAliases = Mapping[str, Collection[str]]
# (location for error messages, cells)
_Line = tuple[str, list[str]]

_MISSING_VALUES = {"", "na", "nan", "null", "none", "unknown"}
_MAX_YEARS = {"age": MAX_AGE, "education": MAX_EDUCATION_YEARS}
_MAX_HEADER_SEARCH_LINES = 100


@dataclass(frozen=True)
class Row:
    location: str
    """The filename and line number, for error messages."""
    cells: Mapping[str, str]
    extra_cells: Mapping[str, str] = field(default_factory=dict)
    """The cells of the columns that were not requested, keyed by heading."""
    is_ragged: bool = False
    """True if the row has more cells than the header, so that some are probably misaligned."""

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def get_optional(self, column: str) -> str:
        """Return the cell, or "" if it is a missing-value marker such as "NA"."""
        return "" if normalize_name(self[column]) in _MISSING_VALUES else self[column]

    def build_cell_error(self, column: str, advice: str) -> InputError:
        return InputError(f"{self.location}: {column} is '{self[column]}'. {advice}")

    def check_width(self) -> None:
        if self.is_ragged:
            raise InputError(
                f"{self.location} has more cells than the header. "
                "If a cell contains the separator, put it in quotation marks."
            )

    def parse_years(self, column: str) -> float | None:
        """Parse and range-check the "age" or "education" column. Return None if it is missing."""
        if not self.get_optional(column):
            return None
        with suppress(ValueError):
            years = float(unicodedata.normalize("NFKC", self[column]).replace(",", "."))
            if 0 <= years <= _MAX_YEARS[column]:
                return years
        raise self.build_cell_error(column, f"Write it in years, from 0 to {_MAX_YEARS[column]}.")


@dataclass(frozen=True)
class Table:
    rows: tuple[Row, ...]
    columns: Mapping[str, str]
    """Maps each column that was found to its heading in the file."""
    unused_headings: tuple[str, ...]


def normalize_name(name: str) -> str:
    """Fold case and keep only letters and digits, so that "Patient ID" matches "patient_id"."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def read_table(
    path: Path, columns: ColumnAliases, required: Collection[str], *, keep_ragged_rows: bool = False
) -> Table | None:
    """Return the rows below the header, or None if no line has all the `required` columns."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        lines = _read_worksheet(path, columns, required)
    else:
        text = read_text(path, limits.MAX_TEXT_FILE_BYTES)
        # Choose the delimiter that yields the most known headings.
        delimiter = max(
            DELIMITERS,
            key=lambda candidate: len(
                _find_header(_iter_csv_lines(path, text, candidate), columns, required)[1]
            ),
        )
        lines = list(_iter_csv_lines(path, text, delimiter))
    lines = _merge_qualtrics_header(lines, columns)
    header_index, column_indices = _find_header(lines, columns, required)
    if not column_indices:
        return None
    headings = lines[header_index][1]
    extra_indices = _find_extra_columns(path, headings, column_indices)
    rows = [
        _build_row(location, cells, len(headings), column_indices, extra_indices)
        for location, cells in lines[header_index + 1 :]
        if cells != headings
    ]
    if not keep_ragged_rows:
        for row in rows:
            row.check_width()
    found_columns = {column: headings[index] for column, index in column_indices.items()}
    return Table(tuple(rows), found_columns, tuple(extra_indices))


def _iter_csv_lines(path: Path, text: str, delimiter: str) -> Iterator[_Line]:
    """Skip blank lines and "# " comments."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for raw_cells in reader:
            cells = [cell.strip() for cell in raw_cells]
            if any(cells) and not cells[0].startswith("# "):
                yield f"{path.name}, line {reader.line_num}", cells
    except csv.Error as error:
        raise InputError(f"{path.name}, line {reader.line_num}: {error}.") from None


def _read_worksheet(path: Path, columns: ColumnAliases, required: Collection[str]) -> list[_Line]:
    """Return the lines of the worksheet that contains the table. Raise if several do."""
    tables: dict[str, list[_Line]] = {}
    fallback_lines: list[_Line] = []
    for name, rows in read_workbook(path).items():
        lines = [(f"{path.name}, row {number}", cells) for number, cells in rows]
        header_index, column_indices = _find_header(lines, columns, required)
        # A codebook sheet matches only one heading per row, and has no filenames below it.
        data_cells = (
            cells[index]
            for _, cells in lines[header_index + 1 :]
            for index in column_indices.values()
        )
        if len(column_indices) > 1 or any(re.search(r"\w\.\w+$", cell) for cell in data_cells):
            tables[name] = lines
        elif column_indices:
            fallback_lines = lines
    if len(tables) > 1:
        raise InputError(
            f"{path.name} has several worksheets with such a table: {', '.join(tables)}. Keep one."
        )
    return next(iter(tables.values()), fallback_lines)


def _merge_qualtrics_header(lines: list[_Line], columns: ColumnAliases) -> list[_Line]:
    """Merge the header rows of a Qualtrics export: names, labels and, in CSV, import IDs."""
    if len(lines) < 2:
        return lines
    (location, names), (_, labels), *data_lines = lines
    if data_lines and any(cell.startswith('{"ImportId"') for cell in data_lines[0][1]):
        del data_lines[0]
    elif ("ResponseId", "Response ID") not in zip(names, labels, strict=False):
        return lines
    # A label such as "Age" identifies a column whose name, such as "Q2", does not.
    named_columns = _find_columns(names, columns)
    label_indices = {
        index
        for column, index in _find_columns(labels, columns).items()
        if column not in named_columns and index not in named_columns.values()
    }
    headings = [
        labels[index] if index in label_indices else name for index, name in enumerate(names)
    ]
    return [(location, headings), *data_lines]


def _find_header(
    lines: Iterable[_Line], columns: ColumnAliases, required: Collection[str]
) -> tuple[int, dict[str, int]]:
    """Return the index of the line with the most known headings, and its column indices."""
    candidates = (
        _find_columns(cells, columns) for _, cells in islice(lines, _MAX_HEADER_SEARCH_LINES)
    )
    valid_headers = [
        (line_index, candidate)
        for line_index, candidate in enumerate(candidates)
        if candidate.keys() >= set(required)
    ]
    return max(valid_headers, key=lambda header: len(header[1]), default=(0, {}))


def _find_columns(headings: list[str], columns: ColumnAliases) -> dict[str, int]:
    names = [normalize_name(heading) for heading in headings]
    indices = {}
    for column, aliases in columns.items():
        if matched_aliases := [name for name in aliases if name in names]:
            indices[column] = names.index(matched_aliases[0])
    return indices


def _find_extra_columns(
    path: Path, headings: list[str], column_indices: Mapping[str, int]
) -> dict[str, int]:
    """Map unrequested headings to indices. A duplicate heading gets its column number appended."""
    names = [normalize_name(heading) for heading in headings]
    for index in column_indices.values():
        if names.count(names[index]) > 1:
            raise InputError(f"{path.name} has two '{headings[index]}' columns. Remove one.")
    extra_indices: dict[str, int] = {}
    for index, heading in enumerate(headings):
        if heading and index not in column_indices.values():
            extra_indices[f"{heading} {index + 1}" if heading in extra_indices else heading] = index
    return extra_indices


def _build_row(
    location: str,
    cells: list[str],
    column_count: int,
    column_indices: Mapping[str, int],
    extra_indices: Mapping[str, int],
) -> Row:
    cells = cells + [""] * (column_count - len(cells))
    if any("\n" in cells[index] for index in column_indices.values()):
        raise InputError(
            f"{location}: a cell contains a line break, or an unclosed quotation mark."
        )
    return Row(
        location,
        {name: cells[index] for name, index in column_indices.items()},
        {name: cells[index] for name, index in extra_indices.items()},
        is_ragged=any(cells[column_count:]),
    )
