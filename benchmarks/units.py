"""How well the information units agree with labelled descriptions.

    python benchmarks/units.py [--errors] [--bare] [FILE.json ...]

Each file is a list of {"id", "text", "units", "arguable"}. Arguable units count neither way. With
no file, it scores the model-written, model-labelled sets in tests/data/held_out.
"""

import argparse
import json
import re
import statistics
import tempfile
import time
from pathlib import Path

from speechdx import Screener

HELD_OUT = Path(__file__).parents[1] / "tests" / "data" / "held_out"


def evaluate_cases(screener, cases, *, bare, show_errors):
    true_positives = error_count = 0
    count_errors, seconds = [], []
    for case in cases:
        text = re.sub(r"[.,?!]", "", case["text"]) if bare else case["text"]
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / "description.txt"
            path.write_text(text, encoding="utf-8")
            start_time = time.perf_counter()
            result = screener.screen(path)
            seconds.append(time.perf_counter() - start_time)
        items = result.measures["information_units"].items
        predicted = {item.name for item in items if item.status == "found"} - set(case["arguable"])
        expected = set(case["units"]) - set(case["arguable"])
        true_positives, error_count = (
            true_positives + len(predicted & expected),
            error_count + len(predicted ^ expected),
        )
        count_errors.append(abs(len(predicted) - len(expected)))
        if show_errors and predicted != expected:
            print(
                f"  {case['id']}: missed {sorted(expected - predicted)}, extra "
                f"{sorted(predicted - expected)}"
            )
    return (
        f"{len(cases)} descriptions, F1 "
        f"{2 * true_positives / (2 * true_positives + error_count):.3f}, count error "
        f"{statistics.mean(count_errors):.2f} on average and {max(count_errors)} at worst, "
        f"median screening {statistics.median(seconds):.2f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--errors", action="store_true", help="list each disagreement")
    parser.add_argument("--bare", action="store_true", help="take out the punctuation first")
    options = parser.parse_args()
    screener = Screener()
    for path in options.files or sorted(HELD_OUT.glob("units_*.json")):
        cases = json.loads(path.read_bytes())
        print(
            f"{path.name}: "
            f"{evaluate_cases(screener, cases, bare=options.bare, show_errors=options.errors)}"
        )


if __name__ == "__main__":
    main()
