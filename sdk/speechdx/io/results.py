"""Read stored results from a JSON or JSON Lines file."""

from pathlib import Path

from speechdx import limits
from speechdx.io.text_files import prefix_errors_with_filename, read_text
from speechdx.types.result import Result


def read_results(path: Path) -> list[Result]:
    """Read a single JSON result, or one result per line as `speechdx screen` prints them."""
    text = read_text(path, limits.MAX_RESULTS_FILE_BYTES).strip()
    lines = [line for line in text.split("\n") if line.strip()]
    # A single result may be pretty-printed over several lines.
    is_json_lines = all(line.startswith("{") and line.rstrip().endswith("}") for line in lines)
    with prefix_errors_with_filename(path):
        return [
            Result.from_json(document)
            for document in (lines if lines and is_json_lines else [text])
        ]
