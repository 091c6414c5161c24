"""Compares the models on real patients, for the table in the docs.

The corpus is a directory with a manifest.csv whose labels are control, ad and mci. Each fit is
cached in the run directory, which holds patient data, so the command can be resumed.
"""

import argparse
from pathlib import Path

from speechdx.runtime.runtime import Runtime
from speechdx_training.evaluate.evaluation import CROSS_VALIDATION, compare_model_pairs
from speechdx_training.evaluate.summary import iter_paired_tables
from speechdx_training.fit.plan import make_plan
from speechdx_training.fit.run_directory import Run, open_run
from speechdx_training.study import FULL_MODEL, Study, train

PAPER = "the paper's GAT"


def train_study(
    runtime: Runtime, options: argparse.Namespace, run: Run, preset: str, *settings: str
) -> Study:
    assignments = (f"language={options.language}", *settings)
    plan = make_plan(
        runtime, options.corpus, task="narrative", preset=preset, assignments=assignments
    )
    return train(runtime, plan, run)


def print_table(runtime: Runtime, options: argparse.Namespace, run: Run, patients: str) -> None:
    patients_setting = f"patients={patients}"
    study = train_study(runtime, options, run, "default", patients_setting)
    models, references, _ = study.fit_comparison_models(True, True, options.seeds)
    # The preset runs all 100 epochs. Stopping after 15 with no gain takes well under half the time.
    paper = train_study(runtime, options, run, "paper", patients_setting, "patience=15")
    models[PAPER] = paper.fit_comparison_models(False, False, options.seeds)[0][FULL_MODEL]
    pairs = compare_model_pairs(models, references | {PAPER: FULL_MODEL}, study.classes)
    table = next(
        candidate
        for candidate in iter_paired_tables(pairs)
        if candidate.title.startswith(CROSS_VALIDATION)
    )
    print(f"\n{patients} against controls\n")
    for cells in (table.header, ["---"] * len(table.header), *table.rows):
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--run", type=Path, default=Path("build/real-patients.run"))
    parser.add_argument("--language", default="pt")
    parser.add_argument("--seeds", type=int, default=5, choices=range(2, 101), metavar="N")
    options = parser.parse_args()
    runtime = Runtime(device="cpu")
    with open_run(options.run, create=True) as run:
        for patients in ("ad", "mci"):
            print_table(runtime, options, run, patients)


if __name__ == "__main__":
    main()
