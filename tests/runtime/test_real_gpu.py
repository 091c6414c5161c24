"""A real GPU gives the same results as the CPU. Install its extra, then run `pytest -m gpu`."""

import numpy as np
import pytest

from speechdx import Screener
from speechdx.bundle.defaults import get_starter_directory
from speechdx.bundle.format import open_bundle
from speechdx.model_store.probe import read_probe
from speechdx.nlp.encoder import TextEncoder
from speechdx.runtime import gpu, webgpu
from speechdx.runtime.runtime import Runtime
from support import EXAMPLE, EXAMPLES, TASKS_WITH_MODELS, get_forms

pytestmark = [pytest.mark.slow, pytest.mark.gpu]


@pytest.fixture(params=gpu.GPU_DEVICES)
def device(request):
    if requirement := gpu.find_missing_requirement(request.param):
        pytest.skip(requirement)
    if request.param == "webgpu" and not webgpu.list_gpu_names():
        pytest.skip("needs a real GPU")
    return request.param


@pytest.mark.parametrize("task", TASKS_WITH_MODELS)
def test_each_graph_matches_its_probe(device, task):
    bundle, runtime = open_bundle(get_starter_directory(task)), Runtime(device=device)
    for graph in bundle.manifest.graphs:
        probe = read_probe(bundle.directory / graph)
        session = bundle.load_graph(runtime, graph)
        assert session.device == device or (device == "cuda" and not gpu.has_cuda_provider())
        assert probe.compute_absolute_error(session.run(probe.inputs)) < 1e-4


def test_no_semantic_edge_flips(device, runtime):
    words = (EXAMPLES / "cookie_theft.txt").read_text().lower().split()
    edges = []
    for device_runtime in (runtime, Runtime(device=device)):
        nodes = device_runtime.load(TextEncoder, "bert-base-uncased").embed_words(words)
        nodes /= np.linalg.norm(nodes, axis=1, keepdims=True)
        edges.append(nodes @ nodes.T > 0.8)
    assert np.array_equal(*edges)


@pytest.mark.parametrize("task", TASKS_WITH_MODELS)
def test_a_transcript_scores_as_on_the_cpu(device, task):
    transcript_path = EXAMPLES / f"{task.replace('-', '_')}.txt"
    cpu_result, gpu_result = (
        Screener(task, model="starter", device=d).screen(transcript_path) for d in ("cpu", device)
    )
    assert gpu_result.model.scores == pytest.approx(cpu_result.model.scores, abs=1e-3)


def test_a_float16_transcript_matches_the_cpu(device):
    cpu_result, gpu_result = (
        Screener(model="starter", device=d).screen(EXAMPLE) for d in ("cpu", device)
    )
    if device != "tensorrt":
        assert gpu_result.provenance.devices["transcription"] == device
    assert len(set(get_forms(cpu_result.transcript)) ^ set(get_forms(gpu_result.transcript))) < 10
