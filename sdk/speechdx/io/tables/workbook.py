"""Read the cells of an Excel or OpenDocument workbook as the text that a spreadsheet displays."""

import json
import os
import subprocess
import sys
from pathlib import Path

from speechdx import limits
from speechdx.errors import InputError, LimitError
from speechdx.io.tables import workbook_worker
from speechdx.io.text_files import read_bytes

# For a worker that is blocked, and for Windows, where its CPU time is not limited.
_TIMEOUT_SECONDS = 30


def read_workbook(path: Path) -> dict[str, list[tuple[int, list[str]]]]:
    """Return each worksheet's non-empty rows as (row number, cells), keyed by worksheet name."""
    limit_error = LimitError(
        f"{path.name} is too large to read. The limit is {workbook_worker.MAX_CELL_COUNT:,} cells, "
        "including empty ones before the last cell in use (Ctrl+End selects it). "
        "Delete any stray cells, or save the worksheet as CSV."
    )
    try:
        process = subprocess.run(
            [sys.executable, "-P", workbook_worker.__file__, path.suffix.lower()],
            input=read_bytes(path, limits.MAX_TEXT_FILE_BYTES),
            capture_output=True,
            # Printing a backtrace allocates memory, and deadlocks if there is none.
            env=os.environ | {"RUST_BACKTRACE": "0"},
            timeout=_TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise limit_error from None
    if process.returncode == 1 and b"limit exceeded" not in process.stderr:
        raise InputError(f"{path.name} is not a workbook, is damaged, or has a password.")
    if process.returncode:
        raise limit_error
    return {
        name: [(number, cells) for number, cells in rows]
        for name, rows in json.loads(process.stdout).items()
    }
