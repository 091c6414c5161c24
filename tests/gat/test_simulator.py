import csv
import re

import pytest
from sklearn.metrics import roc_auc_score

from speechdx.errors import InputError, OutputError
from speechdx_training.simulate import cookie_theft
from speechdx_training.simulate.cookie_theft_phrases import REMARKS, WORD_SEARCHES
from speechdx_training.simulate.corpus import simulate_corpus
from speechdx_training.simulate.speaker import read_source_texts


@pytest.fixture(scope="module")
def rows(runtime, tmp_path_factory):
    manifest = simulate_corpus("cookie-theft", tmp_path_factory.mktemp("corpus"), runtime=runtime)
    reader = csv.DictReader(manifest.read_text().splitlines())
    return [row | {"text": (manifest.parent / row["path"]).read_text()} for row in reader]


@pytest.fixture
def simulate_small_corpus(runtime):
    return lambda directory, seed=0: simulate_corpus(
        "cookie-theft", directory, seed=seed, speakers=4, runtime=runtime
    )


def compute_auc(rows, measure):
    return roc_auc_score([row["label"] == "ad" for row in rows], [measure(r["text"]) for r in rows])


def make_rate_measure(pattern):
    return lambda text: len(re.findall(rf"\b(?:{pattern})\b", text)) / len(text.split())


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_there_are_enough_distinct_texts_of_spoken_length():
    texts = read_source_texts("cookie-theft")
    assert len(set(texts)) >= 80
    assert all(40 <= len(text.split()) <= 300 for text in texts)


def test_each_source_text_is_one_person_in_both_groups(rows):
    assert {row["simulated"] for row in rows} == {"true"}
    people = {row["person"] for row in rows}
    assert len(people) == len(read_source_texts("cookie-theft"))
    for label in ("control", "ad"):
        assert {row["person"] for row in rows if row["label"] == label} == people


def test_length_casing_and_punctuation_do_not_leak_the_label(rows):
    assert compute_auc(rows, lambda text: len(text.split())) == pytest.approx(0.5, abs=0.05)
    assert all(re.fullmatch(r"[a-z0-9' -]+\n", row["text"]) for row in rows)


@pytest.mark.parametrize(
    ("pattern", "direction"),
    [
        (r"things?|stuff|something", 1),
        ("|".join(phrase.lower() for phrase in WORD_SEARCHES + REMARKS if " " in phrase), 1),
        (r"(\w+(?: \w+){0,2}) \1", 1),
        (r"window|curtains|cups|kitchen|cupboard|stool|sink|jar", -1),
    ],
    ids=["empty words", "remarks", "repeats", "lost units"],
)
def test_each_symptom_separates_the_groups_only_partially(rows, pattern, direction):
    assert (
        0.65 < compute_auc(rows, lambda text: direction * make_rate_measure(pattern)(text)) < 0.95
    )


def test_the_seed_determines_the_corpus(simulate_small_corpus, tmp_path):
    original_files = read_files(simulate_small_corpus(tmp_path / "corpus").parent)
    assert read_files(simulate_small_corpus(tmp_path / "corpus", seed=1).parent) != original_files
    assert read_files(simulate_small_corpus(tmp_path / "corpus").parent) == original_files


@pytest.mark.parametrize("name", ["notes.txt", "manifest.csv"])
@pytest.mark.parametrize("was_simulated", [False, True])
def test_a_users_file_is_never_replaced(simulate_small_corpus, tmp_path, name, was_simulated):
    if was_simulated:
        simulate_small_corpus(tmp_path)
    (tmp_path / name).write_text("mine")
    original_files = read_files(tmp_path)
    for target in (tmp_path, tmp_path / name):
        with pytest.raises(OutputError, match=name):
            simulate_small_corpus(target)
    assert read_files(tmp_path) == original_files


def test_an_interrupted_run_leaves_the_earlier_corpus(simulate_small_corpus, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    original_files = read_files(simulate_small_corpus(tmp_path / "corpus").parent)
    monkeypatch.setattr(cookie_theft.DescriptionSimulator, "describe", interrupt)
    with pytest.raises(KeyboardInterrupt):
        simulate_small_corpus(tmp_path / "corpus", seed=1)
    assert [read_files(directory) for directory in tmp_path.iterdir()] == [original_files]


@pytest.mark.parametrize("options", [{"speakers": 1}, {"speakers": 10**9}, {"seed": -1}])
def test_invalid_options_are_rejected(tmp_path, options):
    with pytest.raises(InputError):
        simulate_corpus("cookie-theft", tmp_path, **options)


@pytest.mark.parametrize("task", ["sandwich", "animal-fluency", "unknown"])
def test_a_task_without_a_simulator_is_rejected(task, tmp_path):
    with pytest.raises(InputError, match="cookie-theft or cinderella"):
        simulate_corpus(task, tmp_path / "corpus")
