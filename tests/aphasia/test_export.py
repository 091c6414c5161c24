import numpy as np
import onnx
import pytest
import torch

from aphasia_support import WORDS, fit_classifier, make_bundle, make_random_examples, make_tokens
from speechdx.errors import BundleError, InputError
from speechdx.model_store.probe import read_probe
from speechdx.nlp.encoder import SubwordVocabulary
from speechdx.tasks.discourse.cinderella import TASK
from speechdx.tasks.discourse.cinderella.model import FUSION_HEAD_FILE
from speechdx.types.speech import PoseTrack, SpeechSample
from speechdx.types.transcript import Transcript, Word
from speechdx_export.graphs import cinderella as exporter
from speechdx_training.fit.recipe import Example
from speechdx_training.models.speech_gesture.token_arrays import to_arrays
from speechdx_training.recipes.cinderella import RECIPE
from tensorrt_support import assert_engine_builds

DEEP_SETTINGS = {"graph_layers": 2, "lstm_layers": 2, "fusion_layers": 2, "epochs": 6}
# The keyword sweep is left out: these examples have 8 words, so every count gives the same model.
ABLATIONS = [name for name in RECIPE.ablations if not name.endswith(("alone", "keywords"))]


def train_and_export(runtime, settings, directory, examples=None):
    examples = examples or make_random_examples()
    fitted = fit_classifier(runtime, settings, examples)
    bundle = make_bundle(runtime, fitted, examples, directory)
    return fitted, bundle, TASK.load_model(runtime, bundle)


@pytest.fixture(scope="module")
def deep_model(runtime, tiny, tmp_path_factory):
    return train_and_export(runtime, tiny | DEEP_SETTINGS, tmp_path_factory.mktemp("bundle"))


def assert_parity(fitted, model, chunk):
    (fold,) = model.folds
    outputs = fold.score(chunk)
    probabilities, attention = fitted.score([chunk], torch.device("cpu"))
    # Logarithms, so that a probability near zero cannot hide a difference.
    assert np.abs(np.log(outputs["probabilities"]) - np.log(probabilities[0])).max() < 1e-4
    if attention is not None and chunk.signals["gesture"].present.any():
        assert np.abs(outputs["attention"] - attention[0]).max() < 1e-4


def make_video_sample(count, visible_until):
    words = tuple(Word(WORDS[index % 8], index, index + 0.9) for index in range(count))
    times = np.arange(count, dtype=np.float32) + 0.5
    landmarks = np.random.default_rng(0).standard_normal((count, 23, 3), np.float32)
    pose = PoseTrack(times, landmarks, np.ones((count, 23)), times < visible_until)
    return SpeechSample("visit", Transcript(words), pose=pose)


@pytest.mark.parametrize("words", [WORDS, ["no", "keywords", "here"], ["cinderella"]])
def test_onnx_matches_torch_for_1_to_50_tokens(deep_model, words):
    fitted, _, model = deep_model
    rng = np.random.default_rng(0)
    for count in range(1, 51):
        signal_rates = rng.choice([0, 0.5, 1, 1], 2)
        assert_parity(fitted, model, make_tokens(rng.choice(words, count), rng, *signal_rates))


@pytest.mark.parametrize("name", ABLATIONS)
def test_each_ablation_exports_too(runtime, tiny, tmp_path, name):
    fitted, bundle, model = train_and_export(runtime, tiny | RECIPE.ablations[name], tmp_path)
    for graph, shapes in bundle.manifest.graphs.items():
        # Aggregators do not change the fusion head, which is slow to build.
        if not ("aggregator" in name and graph == FUSION_HEAD_FILE):
            assert_engine_builds(tmp_path / graph, shapes)
    rng = np.random.default_rng(0)
    for signal_rates in ((1, 1), (0.5, 0), (0, 0)):
        assert_parity(fitted, model, make_tokens(rng.choice(WORDS, 20), rng, *signal_rates))


def test_a_fine_tuned_roberta_is_exported_with_its_embedding_table_unchanged(
    runtime, tiny, tmp_path
):
    fitted, bundle, model = train_and_export(runtime, tiny | {"fine_tune": True}, tmp_path)
    frozen = fit_classifier(runtime, tiny, make_random_examples())
    pairs = zip(
        fitted.roberta.model.encoder.parameters(),
        frozen.roberta.model.encoder.parameters(),
        strict=True,
    )
    assert all(not torch.equal(tuned, original) for tuned, original in pairs if tuned.ndim == 2)
    assert bundle.encoder == tmp_path / "encoder"
    np.testing.assert_array_equal(
        np.load(bundle.encoder / "embeddings.npy"), frozen.tokenizer.embedding_table
    )
    encoder = SubwordVocabulary(runtime, bundle.encoder)
    assert_engine_builds(encoder.graph_path, encoder.input_shapes)
    assert_parity(fitted, model, make_tokens(WORDS, np.random.default_rng(0)))


def test_a_graph_that_differs_from_torch_is_rejected(runtime, tiny, tmp_path, monkeypatch):
    examples = make_random_examples()
    fitted, other_fitted = (fit_classifier(runtime, tiny, examples, seed=seed) for seed in (0, 1))
    mismatched_graph = exporter.build_graph_encoder(other_fitted.network.graph)
    monkeypatch.setattr(exporter, "build_graph_encoder", lambda _: mismatched_graph)
    with pytest.raises(BundleError, match="disagree"):
        exporter.export_model(runtime, fitted, examples, tmp_path)


def test_a_model_without_text_is_not_exported(runtime, tiny, tmp_path):
    with pytest.raises(InputError, match="without text"):
        train_and_export(runtime, tiny | RECIPE.ablations["gesture alone"], tmp_path)


def test_the_graphs_are_valid_with_plain_lstms_and_probes_within_the_stated_shapes(deep_model):
    _, bundle, _ = deep_model
    assert bundle.manifest.graphs.keys() == {"graph_encoder.onnx", "fusion_head.onnx"}
    for name, shapes in bundle.manifest.graphs.items():
        graph = onnx.load(bundle.directory / name).graph
        onnx.checker.check_model(bundle.directory / name, full_check=True)
        assert all(len(node.input) == 4 for node in graph.node if node.op_type == "LSTM")
        probe = read_probe(bundle.directory / name)
        assert shapes.keys() == probe.inputs.keys() - {"summary"}
        for key, (min_shape, typical_shape, max_shape) in shapes.items():
            for shape in (typical_shape, probe.inputs[key].shape):
                assert np.array_equal(np.clip(shape, min_shape, max_shape), shape)


def test_a_bundle_excludes_words_used_by_a_single_speaker(runtime, tiny, tmp_path):
    identifying_tokens = make_tokens(["zebulon"] * 40, np.random.default_rng(0))
    examples = [*make_random_examples(), Example("z", 1, to_arrays(identifying_tokens))]
    _, bundle, _ = train_and_export(runtime, tiny, tmp_path, examples)
    assert set(bundle.manifest.features["keywords"]) == set(WORDS)
    assert not any(b"zebulon" in file.read_bytes() for file in tmp_path.rglob("*.*"))


def test_screening_gives_the_score_that_training_gives(runtime, deep_model):
    fitted, _, model = deep_model
    sample = make_video_sample(130, visible_until=70)
    example = Example("new", 0, RECIPE(runtime, {}).extract(sample, ()))
    prediction = model.predict(sample, (), {}, explain=False)
    np.testing.assert_allclose(
        prediction.probabilities, fitted.predict([example])[0].mean(axis=0), atol=1e-5
    )


def test_attention_is_given_for_the_chunks_that_have_gesture(deep_model):
    _, _, model = deep_model
    prediction = model.predict(make_video_sample(150, visible_until=70), (), {}, explain=True)
    assert prediction.modalities == ("text", "gesture")
    full_attention, partial_attention = prediction.explanation.attention
    assert full_attention.tokens[:8] == tuple(WORDS)
    np.testing.assert_allclose(full_attention.weights.sum(axis=1), np.ones(50), atol=1e-5)
    assert partial_attention.weights[:, :20].all()
    assert partial_attention.weights[:, 20:].max() < 1e-20

    no_gesture_prediction = model.predict(
        make_video_sample(150, visible_until=0), (), {}, explain=True
    )
    assert (no_gesture_prediction.modalities, no_gesture_prediction.explanation.attention) == (
        ("text",),
        (),
    )


def test_a_model_trained_on_transcripts_ignores_video_and_reports_text_only(
    runtime, tiny, tmp_path
):
    _, bundle, model = train_and_export(
        runtime, tiny, tmp_path, make_random_examples(gesture_rate=0, audio_rate=0)
    )
    assert list(bundle.manifest.graphs) == ["fusion_head.onnx"]
    assert model.predict(
        make_video_sample(20, visible_until=20), (), {}, explain=True
    ).modalities == ("text",)
