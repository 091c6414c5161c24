import csv
from collections import defaultdict

import numpy as np
import pytest

from speechdx.errors import InputError
from speechdx.types.transcript import Word
from speechdx_training.recipes.cinderella import RECIPE
from speechdx_training.simulate.cinderella_file import read_simulated
from speechdx_training.simulate.corpus import simulate_corpus
from speechdx_training.simulate.speaker import read_source_texts
from support import read_held_out_texts


@pytest.fixture(scope="module")
def manifest(runtime, tmp_path_factory):
    return simulate_corpus(
        "cinderella", tmp_path_factory.mktemp("corpus"), speakers=80, runtime=runtime
    )


@pytest.fixture(scope="module")
def groups(manifest):
    by_label = defaultdict(list)
    for row in csv.DictReader(manifest.read_text().splitlines()):
        by_label[row["label"]].append(read_simulated(manifest.parent / row["path"])[1])
    return by_label


def compute_token_rates(groups, predicate):
    return {
        label: np.mean([predicate(form) for speaker in speakers for form in speaker["forms"]])
        for label, speakers in groups.items()
    }


def test_the_same_seed_writes_the_same_corpus(runtime, tmp_path):
    def simulate_files(name, seed):
        simulate_corpus("cinderella", tmp_path / name, seed=seed, speakers=4, runtime=runtime)
        return [path.read_bytes() for path in sorted((tmp_path / name).glob("*.npz"))]

    assert simulate_files("first", 0) == simulate_files("again", 0) != simulate_files("other", 1)


def test_each_group_shows_its_textbook_signs(groups):
    assert {label: len(speakers) for label, speakers in groups.items()} == dict.fromkeys(
        RECIPE.classes, 20
    )
    fillers = compute_token_rates(groups, lambda form: Word(form).is_filler)
    assert sorted(fillers, key=fillers.get) == [
        "non_comprehension",
        "control",
        "fluent",
        "non_fluent",
    ]
    articles = compute_token_rates(groups, {"the", "a"}.__contains__)
    assert articles["non_fluent"] < articles["control"] / 2
    story_words = compute_token_rates(
        groups, {"prince", "ball", "slipper", "dress", "sisters"}.__contains__
    )
    assert story_words["non_comprehension"] < story_words["control"] / 2


def test_the_right_hand_moves_least_in_non_fluent_speakers(groups):
    def compute_hand_motion_log_ratio(speaker):
        heights = speaker["gesture"][speaker["gesture_present"]].reshape(-1, 23, 3)[:, :, 1]
        return np.log(heights[:, 16].std() / heights[:, 15].std())

    log_ratios = {
        label: np.mean(
            [
                compute_hand_motion_log_ratio(speaker)
                for speaker in speakers
                if speaker["gesture_present"].sum() > 9
            ]
        )
        for label, speakers in groups.items()
    }
    assert min(log_ratios, key=log_ratios.get) == "non_fluent"


def test_held_out_retellings_share_no_14_gram_with_the_source_texts():
    def list_ngrams(text, length=14):
        words = "".join(c for c in text.lower() if c.isalpha() or c == " ").split()
        return {tuple(words[start : start + length]) for start in range(len(words) - length + 1)}

    source_ngrams = list_ngrams(
        " ".join(read_source_texts("cinderella") + read_source_texts("cinderella-plot"))
    )
    assert (
        sum(len(list_ngrams(text) & source_ngrams) for _, text in read_held_out_texts("cinderella"))
        == 0
    )


@pytest.mark.parametrize("damage", ["not an archive", "other arrays", "short signal"])
def test_the_error_names_an_invalid_simulated_file(manifest, tmp_path, damage):
    path = tmp_path / "speaker.npz"
    features = read_simulated(manifest.with_name("speaker_0001.npz"))[1]
    if damage == "not an archive":
        path.write_text("hello")
    elif damage == "other arrays":
        np.savez(path, values=np.zeros(3))
    else:
        np.savez(path, **{**features, "audio": features["audio"][1:]})
    with pytest.raises(InputError, match=r"speaker\.npz is not a file that"):
        read_simulated(path)
