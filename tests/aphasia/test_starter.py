"""The shipped starter, on retellings that were written independently of the simulator."""

from functools import partial

import numpy as np
import pytest

from aphasia_support import (
    extract_real_acoustics,
    extract_real_pose,
    read_held_out_controls,
    score_with_signals,
)
from speechdx import Screener
from speechdx.bundle.defaults import get_starter_directory
from speechdx.bundle.format import open_bundle
from speechdx.tasks.discourse.cinderella import TASK
from speechdx.types.transcript import split_words
from speechdx_training.simulate.cinderella_signals import add_signals
from support import EXAMPLES, read_held_out_texts

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def screener():
    return Screener("cinderella", model="starter", device="cpu")


@pytest.fixture(scope="module")
def score(runtime):
    model = TASK.load_model(runtime, open_bundle(get_starter_directory("cinderella")))
    return partial(score_with_signals, model)


def get_top_class(result):
    return max(result.model.scores, key=result.model.scores.get).removeprefix("simulated_")


def test_the_starter_is_small_and_marked_as_simulated():
    directory = get_starter_directory("cinderella")
    manifest = open_bundle(directory).manifest
    assert sum(file.stat().st_size for file in directory.rglob("*")) < 15e6
    assert manifest.evidence == "simulated"
    assert len(manifest.features["keywords"]) == 150


def test_held_out_retellings_are_classified_correctly_and_none_is_rejected(screener):
    results = [
        (label, screener.screen_text(text)) for label, text in read_held_out_texts("cinderella")
    ]
    assert [result.outcome for _, result in results] == ["unvalidated"] * 16
    assert {result.model.modalities for _, result in results} == {("text",)}
    assert sum(get_top_class(result) == label for label, result in results) >= 13


def test_the_example_recording_is_classified_as_control(screener):
    result = screener.screen(EXAMPLES / "cinderella.wav", transcript=EXAMPLES / "cinderella.txt")
    assert get_top_class(result) == "control"
    assert next(iter(result.measures)) == "core_lexicon"


@pytest.mark.parametrize("name", ["audio", "gesture"])
def test_each_signal_affects_the_scores(score, name):
    forms = [
        word.form for word in split_words("and she lost the um the shoe and um prince find it")
    ]
    rng = np.random.default_rng(0)
    signals = [add_signals(forms, "control", rng).signals[name].values for _ in range(6)]
    # Compare ratios, because a score near 0 or 1 can change only by a tiny amount.
    scores = np.array([score(forms, **{name: values}) for values in signals])
    assert (scores.max(axis=0) / scores.min(axis=0)).max() > 1.1


def test_control_text_stays_control_with_simulated_patient_signals(score):
    rng = np.random.default_rng(0)
    for forms in read_held_out_controls():
        signals = add_signals(forms, "non_fluent", rng).signals
        assert (
            score(forms, **{name: signal.values for name, signal in signals.items()}).argmax() == 0
        )


def test_control_text_stays_control_with_real_pose_and_acoustics(runtime, media, score):
    for video, speech in (("gestures_dubbed", "ami_FEE083"), ("seated_silent", "ami_MEO069")):
        if (pose := extract_real_pose(runtime, media / f"video/{video}.mp4")) is None:
            pytest.skip("needs the video extra and its system libraries")
        acoustics = extract_real_acoustics(media / f"speech/{speech}.words.json")
        class_indices = [
            score(forms, gesture=pose, audio=acoustics).argmax()
            for forms in read_held_out_controls()
        ]
        assert class_indices == [0] * 4
