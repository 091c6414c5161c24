"""Convert the workbook on stdin to JSON on stdout. Usage: workbook_worker.py SUFFIX.

This runs as a subprocess, because calamine allocates each worksheet as a dense array, and aborts
the process if that fails. It does not import speechdx, so that it starts quickly.
"""

import datetime
import html
import io
import json
import re
import signal
import sys
import warnings
import zipfile
from collections.abc import Iterable
from contextlib import suppress

MAX_CELL_COUNT = 1_000_000
MAX_UNCOMPRESSED_BYTES = 50 * 1024**2
MAX_MEMORY_BYTES = 512 * 1024**2
# CPU time, unlike a timeout, does not depend on the machine's load.
MAX_CPU_SECONDS = 1.5
# Not 1, which is the exit status of an uncaught exception.
EXIT_OVER_LIMIT = 3

Cells = list[list[str]]
CellPosition = tuple[int, int]

# A number format such as 0000 or "P"000, which displays an ID with leading zeros.
_ZERO_PADDED_FORMAT = re.compile(r'(?P<prefix>(?:"[^"]*"|\\.)*)(?P<digits>00+)')


def main() -> None:
    _set_resource_limits()
    try:
        sheets = _read_sheets(sys.stdin.buffer.read(), sys.argv[1])
        numbered_rows = {
            name: [(number, cells) for number, cells in enumerate(rows, start=1) if any(cells)]
            for name, rows in sheets.items()
        }
        output = json.dumps(numbered_rows)
    except MemoryError:
        sys.exit(EXIT_OVER_LIMIT)
    _check_limit(len(output), MAX_UNCOMPRESSED_BYTES)
    sys.stdout.write(output)


def _set_resource_limits() -> None:
    if sys.platform == "win32":
        return
    import resource

    signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
    # A core dump would contain patient data.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # This fails if the inherited limit is lower, and on macOS.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))


def _check_limit(value: int, limit: int) -> None:
    if value > limit:
        sys.exit(EXIT_OVER_LIMIT)


def _read_sheets(content: bytes, suffix: str) -> dict[str, Cells]:
    from python_calamine import CalamineWorkbook

    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(content)) as archive:
        _check_limit(sum(part.file_size for part in archive.infolist()), MAX_UNCOMPRESSED_BYTES)
    sheets = {}
    cell_count = 0
    with CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=suffix != ".ods")
            last_row, last_column = sheet.end or (0, 0)
            cell_count += (last_row + 1) * (last_column + 1)
            _check_limit(cell_count, MAX_CELL_COUNT)
            rows = [list(map(_format_cell, row)) for row in sheet.to_python(skip_empty_area=False)]
            sheets[name] = (rows, [] if suffix == ".ods" else sheet.merged_cell_ranges)
    if sys.platform != "win32":
        # The size is now known to be valid, and reading number formats is slow.
        signal.setitimer(signal.ITIMER_PROF, 0)
    cells = {name: rows for name, (rows, _) in sheets.items()}
    if _has_zero_padded_format(content):
        _apply_zero_padding(cells, content)
    for rows, merged_ranges in sheets.values():
        _fill_merged_cells(rows, merged_ranges)
    return cells


def _has_zero_padded_format(content: bytes) -> bool:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            styles = archive.read("xl/styles.xml").decode(errors="replace")
    except zipfile.BadZipFile, KeyError:
        return False
    codes = re.findall(r"""formatCode=(["'])(.*?)\1""", styles)
    return any(_ZERO_PADDED_FORMAT.fullmatch(html.unescape(code)) for _, code in codes)


def _format_cell(cell: object) -> str:
    """Format 42.0 as "42", and a datetime at midnight as a date."""
    if isinstance(cell, float):
        return f"{cell:.15g}"
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(cell).strip()


def _apply_zero_padding(sheets: dict[str, Cells], content: bytes) -> None:
    """Read number formats with openpyxl, which opens fewer files: calamine does not expose them."""
    from openpyxl import load_workbook

    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        for sheet in load_workbook(io.BytesIO(content), read_only=True, data_only=True):
            for row_texts, row in zip(
                sheets[sheet.title], sheet.iter_rows(1, None, 1), strict=False
            ):
                for column, (text, cell) in enumerate(zip(row_texts, row, strict=False)):
                    if text.isdecimal() and (
                        match := _ZERO_PADDED_FORMAT.fullmatch(cell.number_format)
                    ):
                        prefix = re.sub(r'["\\]', "", match["prefix"])
                        row_texts[column] = prefix + text.zfill(len(match["digits"]))


def _fill_merged_cells(
    rows: Cells, merged_ranges: Iterable[tuple[CellPosition, CellPosition]]
) -> None:
    """Copy a vertically merged cell, such as a patient ID over two visits, to each of its rows."""
    for (top, column), (bottom, _) in merged_ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]


if __name__ == "__main__":
    main()
