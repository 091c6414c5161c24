"""In this corpus, only the pairing of gestures with keywords reveals a person's label."""

import numpy as np
import pytest
from sklearn.metrics import f1_score

from aphasia_support import fit_classifier, make_tokens
from speechdx_training.fit.recipe import Example
from speechdx_training.models.speech_gesture.token_arrays import to_arrays

KEYWORDS = ["she", "the", "and", "to"]
GESTURES = np.random.default_rng(1).normal(size=(4, 69))


def make_examples(count, seed):
    """Each person says each keyword twice and makes each gesture twice, in a random order."""
    rng = np.random.default_rng(seed)
    examples = []
    for person in range(count):
        label, keyword_indices = person % 4, rng.permutation(8) % 4
        tokens = make_tokens([KEYWORDS[index] for index in keyword_indices], rng)
        pose = tokens.signals["gesture"].values
        pose[:] = GESTURES[(keyword_indices + label) % 4] + 0.3 * pose + rng.normal(0, 0.3, 69)
        examples.append(Example(f"{seed}-{person}", label, to_arrays(tokens)))
    return examples


def compute_held_out_macro_f1(runtime, settings):
    overrides = {"epochs": 12, "hidden": 32, "fusion_width": 16}
    fitted = fit_classifier(runtime, settings | overrides, make_examples(512, seed=0))
    test_examples = make_examples(200, seed=1)
    predictions = [chunks.mean(axis=0).argmax() for chunks in fitted.predict(test_examples)]
    return f1_score([example.label for example in test_examples], predictions, average="macro")


def test_the_full_model_learns_which_gesture_comes_with_which_keyword(runtime, tiny):
    assert compute_held_out_macro_f1(runtime, tiny) >= 0.9


@pytest.mark.parametrize("modality", ["text", "gesture"])
def test_one_modality_alone_stays_near_chance(runtime, tiny, modality):
    assert compute_held_out_macro_f1(runtime, tiny | {"modalities": modality}) < 0.35
