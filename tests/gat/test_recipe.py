import numpy as np
import onnx
import pytest
import torch
from sklearn.metrics import roc_auc_score

from gat_support import make_synthetic_corpus, make_synthetic_example
from speechdx.errors import BundleError, InputError
from speechdx.runtime.onnx_session import OnnxSession
from speechdx.runtime.runtime import Runtime
from speechdx.tasks.discourse.cookie_theft.model import GRAPH_FILE, build_gat_inputs
from speechdx.types.progress import ignore_progress
from speechdx_export.graphs import cookie_theft as exporter
from speechdx_training.models.gated_gat import Graphs
from speechdx_training.recipes.cookie_theft import RECIPE
from tensorrt_support import assert_engine_builds

CORPUS = make_synthetic_corpus(48, shift=1.0)
TRAIN, VALIDATION, TEST = CORPUS[:24], CORPUS[24:32], CORPUS[32:]


def fit_model(runtime, seed=0, **overrides):
    recipe = RECIPE(runtime, {"epochs": 3, **overrides})
    return recipe.fit(TRAIN, VALIDATION, seed=seed, progress=ignore_progress)


@pytest.fixture(scope="module")
def fitted(runtime):
    return fit_model(runtime)


def predict_scores(fitted):
    return [chunks[0, 1] for chunks in fitted.predict(TEST)]


def test_the_model_separates_the_synthetic_classes(fitted):
    assert roc_auc_score([example.label for example in TEST], predict_scores(fitted)) > 0.9


@pytest.mark.parametrize("overrides", [{}, RECIPE.ablations["w/o graph structure"]], ids=str)
def test_a_network_trained_on_principal_components_accepts_full_embeddings(runtime, overrides):
    projected_model = fit_model(runtime, components=4, **overrides)
    assert roc_auc_score([example.label for example in TEST], predict_scores(projected_model)) > 0.9


def test_the_seed_determines_the_scores(runtime, fitted):
    assert (
        predict_scores(fit_model(runtime))
        == predict_scores(fitted)
        != predict_scores(fit_model(runtime, seed=1))
    )


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_training_is_reproducible_and_exports(runtime, tmp_path):
    torch.cuda.reset_peak_memory_stats()
    first, second = fit_model(Runtime(device="auto")), fit_model(Runtime(device="auto"))
    assert torch.cuda.max_memory_allocated() > 0
    assert predict_scores(first) == predict_scores(second)
    assert exporter.export_model(runtime, first, TEST, tmp_path).parity <= 1e-4


def test_with_no_validation_split_every_epoch_runs(runtime):
    reports = []
    fitted = RECIPE(runtime, {"epochs": 2}).fit(TRAIN, [], seed=0, progress=reports.append)
    assert fitted.best_epoch == len(reports) == 2


def test_a_saved_model_gives_the_same_scores(runtime, fitted, tmp_path):
    fitted.save(tmp_path)
    restored = RECIPE(runtime, RECIPE(runtime, {"epochs": 3}).settings).load(tmp_path)
    assert (predict_scores(restored), restored.best_epoch) == (
        predict_scores(fitted),
        fitted.best_epoch,
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"dropuot": 0.1}, "no setting 'dropuot'.*dropout, epochs"),
        ({"dropout": 1.5}, "dropout=1.5 is not valid"),
        ({"pmi_threshold": "nan"}, "pmi_threshold=nan is not valid"),
    ],
)
def test_the_error_names_an_invalid_setting(runtime, overrides, message):
    with pytest.raises(InputError, match=message):
        RECIPE(runtime, overrides)


@pytest.mark.parametrize("overrides", [{}, *RECIPE.ablations.values()], ids=str)
def test_the_model_and_each_ablation_export_for_any_length(runtime, overrides, tmp_path):
    rng = np.random.default_rng(1)
    examples = [make_synthetic_example(rng, "new", 0, word_count) for word_count in (1, 2, 37, 300)]
    exported = exporter.export_model(runtime, fit_model(runtime, **overrides), examples, tmp_path)
    assert exported.parity < 1e-5
    is_gated = "gate" not in overrides and bool(exported.features["views"])
    assert ("gates" in exported.probes[GRAPH_FILE].outputs) == is_gated
    assert not overrides.keys() & exported.probes[GRAPH_FILE].inputs.keys()
    onnx.checker.check_model(tmp_path / GRAPH_FILE, full_check=True)
    for graph, shapes in exported.graphs.items():
        assert_engine_builds(tmp_path / graph, shapes)


def test_export_fails_when_onnx_and_pyg_disagree(runtime, fitted, tmp_path, monkeypatch):
    monkeypatch.setattr(exporter, "_NO_EDGE_PENALTY", 0.0)
    with pytest.raises(BundleError, match="disagree"):
        exporter.export_model(runtime, fitted, TEST, tmp_path)


@torch.no_grad()
def test_gates_and_influence_are_those_of_the_trained_network(fitted, tmp_path):
    model, features = fitted.network, TEST[0].features
    exporter.build_graph(model).save(tmp_path / GRAPH_FILE)
    graphs = fitted.settings.build_view_graphs(features, fitted.associations)
    inputs = build_gat_inputs(features["embeddings"], graphs, fitted.settings.views)
    outputs = OnnxSession(tmp_path / GRAPH_FILE, 1).run(inputs)

    torch_graphs = Graphs.from_arrays(features["embeddings"], graphs, torch.device("cpu"))
    updated = [
        conv(torch_graphs.nodes, torch_graphs.views[view])
        for view, conv in model.convolutions.items()
    ]
    node_states = torch.nn.functional.elu(torch.stack(updated, dim=1))
    fused, gates = model.fuse(torch.stack([node_states.mean(0), node_states[1:].mean(0)]))
    full_score, score_without_first_word = model.classify(fused).sigmoid().tolist()
    assert outputs["gates"] == pytest.approx(gates[0].numpy(), abs=1e-5)
    assert outputs["influence"][0] == pytest.approx(full_score - score_without_first_word, abs=1e-6)
