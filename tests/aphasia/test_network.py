import numpy as np
import pytest
import torch

from aphasia_support import WORDS, fit_classifier, make_random_examples, make_tokens
from speechdx_training.models.speech_gesture.classifier import Classifier
from speechdx_training.models.speech_gesture.graph_encoder import SequenceAggregation
from speechdx_training.recipes.cinderella import RECIPE

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def fitted(runtime, tiny):
    return fit_classifier(
        runtime, tiny | {"graph_layers": 2, "lstm_layers": 2, "epochs": 10}, make_random_examples()
    )


def compute_keyword_updates(fitted: Classifier, chunks):
    with torch.no_grad():
        return fitted.network.graph(fitted.build_batch(chunks, CPU))[1].numpy()


def test_one_gesture_changes_the_keyword_embeddings_of_its_own_chunk_and_no_other(fitted):
    rng = np.random.default_rng(0)
    chunks = [make_tokens(["she", "lost", "the", "slipper", "she"], rng) for _ in range(3)]
    before = compute_keyword_updates(fitted, chunks)
    chunks[1].signals["gesture"].values[0] += 2
    after = compute_keyword_updates(fitted, chunks)
    assert np.abs(after[1, 0] - before[1, 0]).max() > 1e-5
    np.testing.assert_array_equal(after[[0, 2]], before[[0, 2]])
    np.testing.assert_array_equal(after[1, 0], after[1, 4])
    assert not after[:, 1].any(), '"lost" is no keyword'


@pytest.mark.parametrize("ablation", [None, *RECIPE.ablations])
def test_a_chunk_scores_the_same_alone_and_in_any_batch(runtime, tiny, ablation):
    fitted = fit_classifier(
        runtime, tiny | RECIPE.ablations.get(ablation, {}), make_random_examples()
    )
    rng = np.random.default_rng(0)
    shapes = [(1, 1, 1), (30, 1, 1), (9, 0, 1), (17, 0.5, 0), (4, 0, 0)]
    chunks = [
        make_tokens(rng.choice(WORDS, count), rng, *signal_rates) for count, *signal_rates in shapes
    ]
    chunks += [make_tokens(["um"] * 25, rng), make_tokens(["nothing", "known"], rng)]
    expected = np.concatenate([fitted.score([chunk], CPU)[0] for chunk in chunks])
    assert np.ptp(expected, axis=0).max() > 1e-3
    for order in (np.arange(7), np.array([5, 0, 3]), np.array([6, 4, 4])):
        actual, _ = fitted.score([chunks[index] for index in order], CPU)
        np.testing.assert_allclose(actual, expected[order], atol=1e-6)


def test_values_where_a_signal_is_absent_do_not_matter(fitted):
    chunk = make_tokens(WORDS, np.random.default_rng(0), gesture_rate=0.5, audio_rate=0)
    before, _ = fitted.score([chunk], CPU)
    for signal in chunk.signals.values():
        signal.values[~signal.present] = 99
    np.testing.assert_array_equal(fitted.score([chunk], CPU)[0], before)


def test_the_aggregator_is_bidirectional_per_node_and_ignores_padding():
    aggregate = SequenceAggregation(4, bidirectional=True)
    rows, targets = torch.arange(20.0).reshape(5, 4).sin(), torch.tensor([2, 0, 2, 2, 0])
    result = aggregate(rows, targets, dim_size=3)
    for node in (0, 2):
        _, (final_states, _) = aggregate.lstm(rows[targets == node])
        torch.testing.assert_close(result[node], final_states.flatten())
    assert not result[1].any()
