import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from speechdx import Screener, limits
from speechdx.bundle.defaults import get_starter_directory
from speechdx.tasks.discourse.cookie_theft.model import GRAPH_FILE
from support import EXAMPLES, read_held_out_texts

pytestmark = pytest.mark.slow

TEXT = (EXAMPLES / "cookie_theft.txt").read_text()
PEAK_MEMORY_SCRIPT = """
import pathlib, re, sys, numpy
from speechdx.runtime.onnx_session import OnnxSession
words = int(sys.argv[2])
views = ("semantic", "dependency", "cooccurrence")
inputs = {view: numpy.ones((words, words), bool) for view in views}
inputs["nodes"] = numpy.ones((words, 768), "float32")
network = OnnxSession(pathlib.Path(sys.argv[1]), 1)
assert numpy.isfinite(network.run(inputs)["influence"]).sum() == words
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


@pytest.fixture(scope="module")
def screener():
    return Screener(model="starter", device="cpu", force=True)


def get_score(result):
    return result.model.scores["simulated_impaired"]


def test_it_ranks_held_out_impaired_descriptions_above_healthy_ones(screener):
    labels, texts = zip(*read_held_out_texts("cookie_theft"), strict=True)
    scores = [get_score(screener.screen_text(text)) for text in texts]
    assert roc_auc_score([label == "impaired" for label in labels], scores) >= 0.9


def test_a_text_and_its_recording_get_similar_scores(screener):
    audio_result = screener.screen(EXAMPLES / "cookie_theft.wav")
    assert get_score(audio_result) == pytest.approx(get_score(screener.screen_text(TEXT)), abs=0.15)


def test_case_and_punctuation_cannot_change_a_score(screener):
    uppercase_text = TEXT.upper().replace(",", "").replace(".", "")
    assert screener.screen_text(uppercase_text).model == screener.screen_text(TEXT).model


def test_the_explanation_indexes_the_transcript_and_matches_the_densities(screener):
    result = screener.screen_text(f"[*] {TEXT}", detail=True)
    explanation, word_count = result.detail.explanation, len(result.transcript.words) - 1
    assert list(explanation.influence) == list(range(1, word_count + 1))
    assert sum(result.model.gates.values()) == pytest.approx(1, abs=1e-3)
    assert explanation.graphs.keys() == result.model.gates.keys()
    for view, edges in explanation.graphs.items():
        assert 1 <= edges.min() < edges.max() <= word_count
        pair_count = word_count * (word_count - 1) / 2
        density = result.measures[f"{view}_density"].value
        assert density == pytest.approx(len(np.unique(edges, axis=0)) / pair_count, abs=1e-5)


def test_a_single_word_is_scored_with_force(screener):
    assert 0 < get_score(screener.screen_text("Cookie.", detail=True)) < 1


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of peak memory")
def test_peak_memory_at_the_word_limit_is_under_600_megabytes():
    graph = get_starter_directory("cookie-theft") / "fold-1" / GRAPH_FILE
    command = [sys.executable, "-c", PEAK_MEMORY_SCRIPT, graph, str(limits.MAX_WORDS)]
    assert int(subprocess.check_output(command)) < 600 * 1024


def test_the_starter_is_under_five_megabytes():
    files = get_starter_directory("cookie-theft").rglob("*")
    assert sum(file.stat().st_size for file in files) < 5_000_000
