"""The ranking of an animal count, and its display in each output format."""

import csv
from itertools import product

import numpy as np
import pytest

from speechdx import compare
from speechdx.tasks.word_lists.animals.norms import STANDARD
from support import EXAMPLES, ROOT, run_command

pytestmark = pytest.mark.slow

SURVEY_PATH = ROOT.parent / "shared" / "norms" / "animal_fluency_nhanes.csv"
TWELVE_ANIMALS = "dog, cat, cow, pig, hen, fox, owl, ant, bee, eel, yak, emu"


@pytest.mark.skipif(not SURVEY_PATH.is_file(), reason="needs the survey in ../shared/norms")
def test_about_a_tenth_of_each_survey_band_is_below_the_10th_percentile():
    people = np.genfromtxt(SURVEY_PATH, delimiter=",", names=True)
    years_by_code = {1: 8, 2: 10, 3: 12, 4: 14, 5: 16}
    fractions = []
    for decade, code in product((6, 7, 8), years_by_code):
        band = people[(people["age"] // 10 == decade) & (people["education"] == code)]
        if len(band) >= 100:
            ranks = [
                STANDARD.get_norm(person["age"], years_by_code[code]).compute_percentile(
                    person["animals"]
                )
                for person in band
            ]
            fractions.append(np.average(np.less(ranks, 10), weights=band["weight"]))
    assert len(fractions) >= 7 and min(fractions) >= 0.05 and max(fractions) <= 0.16


def test_the_same_count_ranks_higher_with_age_and_lower_with_education(screener):
    def get_level(age, education):
        return screener.screen_text(TWELVE_ANIMALS, age=age, education=education).finding.level

    assert [get_level(62, 18), get_level(62, 12), get_level(93, 8)] == [
        "low",
        "borderline",
        "expected",
    ]
    assert "any schooling" in screener.screen_text(TWELVE_ANIMALS, education=None).finding.group


def test_the_clinical_cutoff_is_quoted_only_for_a_poor_finding(screener):
    assert "under 15" in screener.screen_text(TWELVE_ANIMALS, age=62).finding.text
    assert "under 15" not in screener.screen_text(TWELVE_ANIMALS, age=85).finding.text


@pytest.mark.parametrize(("age", "code"), [(None, "age_needed"), (59, "no_norm_for_age")])
def test_without_a_norm_for_the_age_there_is_a_count_and_no_finding(screener, age, code):
    result = screener.screen_text(TWELVE_ANIMALS, age=age)
    assert (result.finding, result.no_finding.code) == (None, code)
    assert (result.measures["animals"].value, result.measures["animals"].percentile) == (12, None)


def test_visits_are_compared_by_the_animals_that_counted(screener):
    baseline = screener.screen_text("dog, cat, cow, cow", patient_id="1", date="2025-03-01")
    follow_up = screener.screen_text("dog, table, hen", patient_id="1", date="2025-09-01")
    change = compare([baseline, follow_up]).changes["animals"]
    assert (change.change, change.reliable) == (-1, None)
    assert (change.lost, change.gained) == (("cat", "cow"), ("hen",))


def test_every_output_shows_the_repeats_intrusions_and_doubtful_words(tmp_path):
    outputs = "--report a.html --csv a.csv --fhir a.json".split()
    options = "--task animal-fluency --age 74 --education 12".split()
    process = run_command("screen", EXAMPLES / "animal_list.txt", *options, *outputs, cwd=tmp_path)
    output = " ".join(process.stdout.split())
    assert process.returncode == 0, process.stderr
    for expected in (
        "named 9 animals",
        "repeated cat",
        "intrusion tractor",
        '"elefant" (counted, as',
    ):
        assert expected in output
    html = (tmp_path / "a.html").read_text()
    for status, name in (("repeated", "cat"), ("intrusion", "tractor"), ("doubtful", "elefant")):
        assert f'<span class="{status}">{name}</span>' in html
    (row,) = csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert (row["animals"], row["animals_intrusion"]) == ("9", "tractor")
    assert "Repeated: cat." in (tmp_path / "a.json").read_text()
