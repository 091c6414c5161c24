"""Check that a bundle's stated rates hold on fresh people, and its severity intervals too.

The people are simulated, but labelled as real so that the bundle gives outcomes. This tests the
statistics only. It says nothing about clinical accuracy, and the bundle must not be shared.
"""

import argparse
import csv
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from speechdx import Screener
from speechdx.runtime.runtime import Runtime
from speechdx_export.bundling import export_bundle
from speechdx_training.fit.plan import make_plan
from speechdx_training.fit.run_directory import open_run
from speechdx_training.simulate.corpus import simulate_corpus
from speechdx_training.study import train


def simulate_people(runtime: Runtime, directory: Path, count: int, seed: int) -> list[dict]:
    """Simulate a corpus, and write `people.csv` with a made-up MMSE for each person."""
    manifest = simulate_corpus(
        "cookie-theft", directory, seed=seed, speakers=count, runtime=runtime
    )
    rng, rows = np.random.default_rng(seed), []
    for row in csv.DictReader(manifest.read_text().splitlines()):
        is_control = row["label"].endswith("control")
        mmse = rng.normal(29, 1) if is_control else rng.normal(19, 5)
        rows.append(
            {
                "path": row["path"],
                "label": "control" if is_control else "ad",
                "person": row["path"],
                "mmse": round(np.clip(mmse, 0, 30)),
            }
        )
    with (directory / "people.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return rows


def check_rates(directory: Path, arguments: argparse.Namespace) -> None:
    runtime = Runtime()
    simulate_people(runtime, directory / "corpus", arguments.people, arguments.seed)
    with open_run(directory / "run", create=True) as run:
        study = train(runtime, make_plan(runtime, directory / "corpus" / "people.csv"), run)
        export_bundle(study, study.evaluate(), directory / "model")

    new_people = simulate_people(
        runtime, directory / "fresh", arguments.fresh, arguments.seed + 1000
    )
    screener = Screener(model=directory / "model")
    results = [screener.screen(directory / "fresh" / row["path"]) for row in new_people]
    pairs = list(zip(new_people, results, strict=True))
    sizes = Counter(row["label"] for row in new_people)
    outcome_counts = Counter((row["label"], result.outcome) for row, result in pairs)
    validation = next(result.model.validation for result in results if result.has_screening_outcome)
    for outcome, rates in validation.rates.items():
        for label, interval in (("ad", rates.in_patients), ("control", rates.in_controls)):
            rate = outcome_counts[label, outcome] / sizes[label]
            verdict = "inside" if interval.low <= rate <= interval.high else "OUTSIDE"
            print(
                f"{outcome:10} {label:8} stated {interval.value:6.1%} ({interval.low:.1%} to "
                f"{interval.high:.1%}), fresh {rate:6.1%}: {verdict}"
            )
    coverage = [
        result.model.severity.low <= row["mmse"] <= result.model.severity.high
        for row, result in pairs
        if result.model and result.model.severity
    ]
    print(f"MMSE inside its 90% prediction interval: {sum(coverage)} of {len(coverage)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=160, help="How many to train on.")
    parser.add_argument("--fresh", type=int, default=400, help="How many to screen.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--keep", type=Path, help="A directory to keep the corpus and the bundle in."
    )
    arguments = parser.parse_args()
    with TemporaryDirectory() as temp_directory:
        check_rates(arguments.keep or Path(temp_directory), arguments)


if __name__ == "__main__":
    main()
