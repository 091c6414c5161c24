"""The stack, on synthetic people who differ in one known way."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from gat_support import make_synthetic_example
from speechdx.bundle.ensemble import pool_probabilities
from speechdx.tasks.discourse.cookie_theft.model import to_log_odds, to_probabilities
from speechdx.tasks.discourse.cookie_theft.stack import MEMBERS, STACK_FILE, WORD_USE, Linear, Stack
from speechdx.types.progress import ignore_progress
from speechdx_training.fit.stacking import fit_member_weights, make_inner_splits
from speechdx_training.recipes.cookie_theft import RECIPE

SETTINGS = {**RECIPE.presets["default"], "hidden": 8, "epochs": 4, "batch_size": 16}


def make_examples(count, informative_member, seed=0):
    rng, examples = np.random.default_rng(seed), []
    for index in range(count):
        label = index % 2
        effects = {member: label * (member == informative_member) for member in MEMBERS}
        example = make_synthetic_example(
            rng, f"p{index}", label, word_count=20, shift=effects["gat"]
        )
        lemmas = [*example.features["forms"], *["thing"] * 3 * effects["word_use"]]
        measures = {
            **{"words": 20, "fillers": 1, "repetitions": 0, "pauses": 5, "long_pauses": 1},
            "mattr": rng.normal(0.8, 0.02) - 0.1 * effects["measures"],
            "pause_rate": rng.normal(10, 1) + 5 * effects["prosody"],
        }
        example.features.update(
            lemmas=np.array([*lemmas, f"surname{index}", f"surname{index}"]),
            measure_names=np.array(list(measures)),
            measure_values=np.array(list(measures.values())),
        )
        examples.append(example)
    return examples


def fit_model(runtime, examples):
    return RECIPE(runtime, SETTINGS).fit(
        examples[8:], examples[:8], seed=0, progress=ignore_progress
    )


@pytest.mark.parametrize("member", MEMBERS)
def test_only_the_informative_member_gets_weight(runtime, member):
    fitted, test_examples = (
        fit_model(runtime, make_examples(48, member)),
        make_examples(40, member, seed=1),
    )
    assert fitted.stack.weights == {name: float(name == member) for name in MEMBERS}
    scores = [chunks[0, 1] for chunks in fitted.predict(test_examples)]
    assert roc_auc_score([example.label for example in test_examples], scores) > 0.9


def test_informative_members_share_the_weight():
    examples, rng = make_examples(200, None), np.random.default_rng(0)
    labels = np.array([example.label for example in examples]) - 0.5
    effect_sizes = {"gat": 1.5, "word_use": 1.5, "measures": 0, "prosody": -1.5}
    held_out_scores = {
        name: rng.normal(size=200) + effect_size * labels
        for name, effect_size in effect_sizes.items()
    }
    held_out_scores["gat"] *= 100
    weights = fit_member_weights(held_out_scores, examples).weights
    assert list(weights.values()) == pytest.approx([0.5, 0.5, 0, 0], abs=0.15)
    assert weights["measures"] == weights["prosody"] == 0


def test_a_saved_stack_gives_the_same_scores_and_omits_single_speaker_words(runtime, tmp_path):
    examples = make_examples(24, WORD_USE)
    # A second visit by the same person does not count as a second speaker.
    fitted = fit_model(runtime, examples + examples[8:12])
    fitted.save(tmp_path)
    stack_json = (tmp_path / STACK_FILE).read_text()
    assert '"thing"' in stack_json and "surname" not in stack_json
    restored = RECIPE(runtime, SETTINGS).load(tmp_path)
    assert np.array_equal(restored.predict(examples), fitted.predict(examples))


def test_inner_folds_keep_a_persons_visits_together():
    examples = make_examples(15, None) * 2
    splits = make_inner_splits(examples, 4, seed=0)
    assert sorted(index for _, test in splits for index in test) == list(range(30))
    for train, test in splits:
        assert {examples[index].person for index in train}.isdisjoint(
            examples[index].person for index in test
        )


def test_pooling_averages_the_log_odds():
    pooled = pool_probabilities([to_probabilities(value) for value in (-6.0, 1.0, 2.0)])
    assert to_log_odds(pooled[1]) == pytest.approx(-1, abs=1e-5)


@pytest.mark.parametrize("length", [0, 1, 2, 5, 60])
def test_lemma_influence_equals_rescoring_without_the_lemma(length):
    rng, vocabulary = np.random.default_rng(length), list("abcdefgh")
    weights, idf = (dict(zip(vocabulary, rng.uniform(low, 3, 8), strict=True)) for low in (-3, 1))
    linear = Linear(weights=weights, intercept=0.3, rarity=idf)
    stack = Stack(weights={WORD_USE: 0.5}, spreads={WORD_USE: 2}, linear={WORD_USE: linear})
    lemmas = [*rng.choice(vocabulary, length).tolist(), "unknown"]
    full_log_odds = stack.compute_linear_log_odds(lemmas, {})
    expected = {
        lemma: full_log_odds
        - stack.compute_linear_log_odds(lemmas[:index] + lemmas[index + 1 :], {})
        for index, lemma in enumerate(lemmas[:-1])
    }
    assert stack.compute_lemma_influence(lemmas) == pytest.approx(expected, abs=1e-12)
