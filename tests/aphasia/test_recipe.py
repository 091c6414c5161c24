import numpy as np
import pytest
import torch

from aphasia_support import fit_classifier, make_random_examples, make_tokens
from speechdx.errors import InputError
from speechdx_training.fit.recipe import Example
from speechdx_training.models.speech_gesture.token_arrays import to_arrays
from speechdx_training.recipes.cinderella import RECIPE, choose_keywords


def make_example(person, text):
    return Example(person, 0, to_arrays(make_tokens(text.split(), np.random.default_rng(0))))


def test_the_defaults_are_the_papers(runtime):
    paper_settings = {
        "fine_tune": True,
        "chunk_tokens": 50,
        "keywords": 150,
        "hidden": 768,
        "lstm_layers": 2,
        "node_aggregator": "bilstm",
        "relation_aggregator": "min",
        "fusion": "mult",
        "dropout": 0.1,
        "learning_rate": 1e-5,
        "batch_size": 32,
        "epochs": 50,
        "patience": 7,
    }
    default, paper = (
        RECIPE(runtime, RECIPE.presets[name]).settings for name in ("default", "paper")
    )
    assert paper_settings.items() <= default.items()
    assert paper_settings.items() <= paper.items()
    assert default["modality_dropout"] > paper["modality_dropout"] == 0
    sizes = ("graph_layers", "fusion_width", "fusion_layers", "fusion_heads")
    assert [paper[name] for name in sizes] == [1, 50, 5, 5]
    assert all(preset["pauses"] and preset["as_spoken"] for preset in RECIPE.presets.values())


@pytest.mark.parametrize("balanced", [True, False])
def test_balanced_classes_keep_a_rare_class_from_being_ignored(runtime, tiny, balanced):
    features = make_example("", "the ball").features
    examples = [Example(str(index), int(index < 4), features) for index in range(32)]
    settings = {"balance_classes": balanced, "modalities": "text", "epochs": 60}
    rare_class_probability = fit_classifier(runtime, tiny | settings, examples).predict(
        examples[:1]
    )[0][0, 1]
    assert rare_class_probability == pytest.approx(0.5 if balanced else 4 / 32, abs=0.12)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"hiden": 8}, "no setting 'hiden'"),
        ({"hidden": 7}, "hidden=7"),
        ({"chunk_tokens": 200}, "chunk_tokens=200"),
        ({"fusion_heads": 5}, "multiple of fusion_heads"),
        ({"encoder": "no-such-directory"}, "roberta-base or a directory"),
    ],
)
def test_the_error_names_an_invalid_setting(runtime, overrides, message):
    with pytest.raises(InputError, match=message):
        RECIPE(runtime, overrides)


def test_keywords_are_the_most_frequent_words_that_more_than_one_person_said():
    visits = [
        make_example("a", "mabel mabel mabel the the um"),
        make_example("a", "mabel"),
        make_example("b", "the um shoe"),
    ]
    assert choose_keywords(visits, 150) == ["the", "um"]
    assert choose_keywords(visits, 1) == ["the"]


@pytest.mark.parametrize(
    "overrides", [{"fine_tune": True}, {"warm_up_epochs": 2, "bfloat16": True}]
)
def test_a_fit_is_reproducible_from_its_seed_and_after_saving(runtime, tiny, tmp_path, overrides):
    examples, settings = make_random_examples(tokens=60), tiny | overrides
    fitted = fit_classifier(runtime, settings, examples[:4], examples[4:])
    expected = fitted.predict(examples)
    assert [chunks.shape for chunks in expected] == [(2, 4)] * 8
    fitted.save(tmp_path)
    restored = RECIPE(runtime, RECIPE(runtime, settings).settings).load(tmp_path)
    same_seed, other_seed = (
        fit_classifier(runtime, settings, examples[:4], examples[4:], seed) for seed in (0, 1)
    )
    np.testing.assert_array_equal(restored.predict(examples), expected)
    np.testing.assert_array_equal(same_seed.predict(examples), expected)
    assert not np.allclose(other_seed.predict(examples), expected)
    assert restored.best_epoch == fitted.best_epoch


def test_modality_dropout_drops_entire_signals_per_chunk(runtime, tiny):
    chunks = [make_tokens(["the"] * 3, np.random.default_rng(0)) for _ in range(400)]
    batch = fit_classifier(runtime, tiny, make_random_examples()).build_batch(
        chunks, torch.device("cpu")
    )
    torch.manual_seed(0)
    batch.drop_signals(0.3)
    has_audio, has_gesture = (
        batch.present[name].float().mean(dim=1) for name in ("audio", "gesture")
    )
    assert set(has_audio.tolist()) == set(has_gesture.tolist()) == {0, 1}
    assert float(((has_audio + has_gesture) == 0).float().mean()) == pytest.approx(0.09, abs=0.04)
    assert batch.present["text"].all()


def test_a_corpus_without_video_cannot_train_on_gesture_alone(runtime, tiny):
    with pytest.raises(InputError, match="no gesture"):
        fit_classifier(
            runtime, tiny | {"modalities": "gesture"}, make_random_examples(gesture_rate=0)
        )


def test_chunk_vectors_hold_mean_text_acoustics_and_pose(runtime, tiny):
    recipe, features = RECIPE(runtime, tiny), make_random_examples(1, tokens=100)[0].features
    vectors = recipe.compute_chunk_vectors(features)
    assert vectors.shape == (2, 32 + 25 + 69)
    np.testing.assert_allclose(vectors[1, -69:], features["gesture"][50:].mean(axis=0), atol=1e-6)
    features_without_gesture = recipe.select_modalities(features, ("text", "audio"))
    assert recipe.get_modalities(features_without_gesture) == ("text", "audio")
    assert not recipe.compute_chunk_vectors(features_without_gesture)[:, -69:].any()
