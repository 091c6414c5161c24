"""Evaluates animal fluency on real lists, and refits its norm to the NHANES survey.

    python benchmarks/animals.py typed ../shared/real/animal_lists
    python benchmarks/animals.py spoken ../shared/real/animal_lists --recordings spoken
    python benchmarks/animals.py norms ../shared/norms/animal_fluency_nhanes.csv

The spoken lists use synthetic voices, so they do not measure clinical accuracy.
"""

import argparse
import csv
import random
import time
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from animal_lists import AnimalList, read_lists, synthesize_recording
from speechdx import Screener
from speechdx.tasks.word_lists.animals.norms import REFERENCE_AGE, STANDARD

# The survey's education codes in each band of the norm, keyed by representative years.
EDUCATION_CODES = {10: (1, 2), 12: (3,), 14: (4,), 16: (5,)}
AGE_BANDS = ((60, 69), (70, 79), (80, 80))


def add_typo(entry: str) -> str:
    """Delete, double or transpose a letter in 20% of entries."""
    rng = random.Random(entry)
    if len(entry) < 4 or rng.random() > 0.2:
        return entry
    index = rng.randrange(1, len(entry) - 1)
    typos = (entry[index + 1], entry[index] * 2 + entry[index + 1], entry[index + 1] + entry[index])
    return entry[:index] + rng.choice(typos) + entry[index + 2 :]


LAYOUTS: dict[str, Callable[[Sequence[str]], str]] = {
    "one a line": "\n".join,
    "commas": ", ".join,
    "a numbered form": lambda entries: (
        "ANIMAL FLUENCY\nPatient ID: 17\n\n"
        + "".join(f"{number}. {entry.title()}\n" for number, entry in enumerate(entries, 1))
    ),
    "misspelt": lambda entries: "\n".join(map(add_typo, entries)),
    "spaces alone": " ".join,
}


def print_summary(name: str, errors: Sequence[int], seconds: float) -> None:
    absolute_errors = np.abs(errors)
    print(
        f"{name:16} {len(errors)} lists: {np.mean(absolute_errors <= 1):.1%} within one, "
        f"{np.mean(absolute_errors == 0):.1%} exact, mean error {np.mean(errors):+.2f}, "
        f"worst {absolute_errors.max()}, {seconds / len(errors):.2f} CPU-s each"
    )


def benchmark_typed_lists(arguments: argparse.Namespace) -> None:
    screener, lists = Screener("animal-fluency"), read_lists(arguments.source, arguments.half)
    for name, layout in LAYOUTS.items():
        start_time, errors = time.process_time(), []
        for animal_list in lists:
            animal_count = (
                screener.screen_text(layout(animal_list.entries)).measures["animals"].value
            )
            errors.append(int(animal_count) - len(set(animal_list.entries)))
        print_summary(name, errors, time.process_time() - start_time)


def select_spoken_lists(lists: Sequence[AnimalList]) -> list[AnimalList]:
    """Interleave the timed lists with every sixth untimed list."""
    timed_lists, untimed_lists = (
        [animal_list for animal_list in lists if bool(animal_list.seconds) == is_timed]
        for is_timed in (True, False)
    )
    return [
        animal_list
        for pair in zip(timed_lists, untimed_lists[::6], strict=False)
        for animal_list in pair
    ]


def benchmark_spoken_lists(arguments: argparse.Namespace) -> None:
    screener = Screener("animal-fluency", asr_model=arguments.asr_model, age=70, education=12)
    lists = select_spoken_lists(read_lists(arguments.source, arguments.half))[: arguments.lists]
    errors, seconds = [], 0.0
    for number, animal_list in enumerate(lists):
        path, expected_entries = synthesize_recording(animal_list, number, arguments.recordings)
        start_time = time.process_time()
        result = screener.screen(path)
        seconds += time.process_time() - start_time
        animals = result.measures["animals"]
        errors.append(int(animals.value) - len(expected_entries))
        notices = [notice.code for notice in (*result.warnings, result.no_finding) if notice]
        print(f"{path.stem:28} {len(expected_entries):3} {errors[-1]:+3}", *notices, flush=True)
        path.with_suffix(f".{result.transcript.asr_model}.json").write_text(result.to_json())
    print_summary("spoken", errors, seconds)


def fit_norms(arguments: argparse.Namespace) -> None:
    with arguments.source.open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table))
    age, education, animals, weight = (
        np.array([float(row[key]) for row in rows])
        for key in ("age", "education", "animals", "weight")
    )
    bands = [np.isin(education, codes) for codes in EDUCATION_CODES.values()]
    for name, intercept_columns in (
        ("By schooling", bands),
        ("Any schooling", [np.ones(len(rows))]),
    ):
        design_matrix = np.column_stack([*intercept_columns, age - REFERENCE_AGE])
        scale = np.sqrt(weight)
        coefficients = np.linalg.lstsq(design_matrix * scale[:, None], np.sqrt(animals) * scale)[0]
        residual_sd = (
            np.average((np.sqrt(animals) - design_matrix @ coefficients) ** 2, weights=weight)
            ** 0.5
        )
        print(
            f"{name}: means {coefficients[:-1].round(4)}, {coefficients[-1]:.4f} a year, "
            f"SD {residual_sd:.4f}"
        )
    print("Under our 10th percentile (weighted, and by heads), and low or borderline (weighted):")
    for (min_age, max_age), (years, codes) in product(AGE_BANDS, EDUCATION_CODES.items()):
        band = (min_age <= age) & (age <= max_age) & np.isin(education, codes)
        people = zip(age[band], animals[band], strict=True)
        ranks = np.array(
            [
                STANDARD.get_norm(person_age, years).compute_percentile(count)
                for person_age, count in people
            ]
        )
        fractions = [
            np.average(mask, weights=weight[band]) for mask in (ranks < 10, ranks <= 5, ranks <= 16)
        ]
        print(
            f"aged {min_age} to {max_age}, {years} years: {band.sum():3} people, "
            f"{fractions[0]:5.1%} and {np.mean(ranks < 10):5.1%}; "
            f"low {fractions[1]:5.1%}, either {fractions[2]:5.1%}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["typed", "spoken", "norms"])
    parser.add_argument("source", type=Path, help="The directory of lists, or the survey CSV file.")
    parser.add_argument("--half", choices=["held-out", "tuning"], default="held-out")
    parser.add_argument("--recordings", type=Path, help="The directory for synthesized speech.")
    parser.add_argument("--lists", type=int, default=30, help="The number of lists to synthesize.")
    parser.add_argument("--asr-model")
    parsed_arguments = parser.parse_args()
    {"typed": benchmark_typed_lists, "spoken": benchmark_spoken_lists, "norms": fit_norms}[
        parsed_arguments.check
    ](parsed_arguments)
