"""A screening runs no model more often than necessary."""

import pytest

from speechdx import Corrections, Screener, WordChange
from speechdx.runtime.onnx_session import OnnxSession
from speechdx.tasks.discourse.cookie_theft.stack import GAT, Stack
from support import EXAMPLES

pytestmark = pytest.mark.slow

PICTURE_TEXT = "Um, the boy's taking a coo- cookie, and the sink is overflowing."


@pytest.fixture
def graph_runs(monkeypatch):
    """The names of the graphs that ran."""
    names, run = [], OnnxSession.run

    def run_and_record(session, inputs):
        names.append(session._name)
        return run(session, inputs)

    monkeypatch.setattr(OnnxSession, "run", run_and_record)
    return names


def test_the_tagger_and_the_graphs_share_one_pass_of_the_encoder_and_none_is_kept(graph_runs):
    screener = Screener(device="cpu")
    for screening_count in (1, 2):
        result = screener.screen_text(PICTURE_TEXT)
        assert result.model and result.measures["information_units"].value == 5
        assert graph_runs.count("encoder.onnx") == screening_count


def test_a_gat_with_no_weight_is_not_run(graph_runs, monkeypatch):
    factor = Stack.get_coefficient
    monkeypatch.setattr(
        Stack, "get_coefficient", lambda stack, name: (name != GAT) * factor(stack, name)
    )
    result = Screener(model="starter", device="cpu").screen_text(PICTURE_TEXT, detail=True)
    assert "gated_gat.onnx" not in graph_runs and result.model.gates is None
    assert sum(result.model.scores.values()) == pytest.approx(1, abs=1e-3)


def test_a_correction_encodes_only_the_chunk_that_changed(graph_runs):
    screener = Screener("cinderella", device="cpu")
    words = (EXAMPLES / "cinderella.txt").read_text().split()[:100]
    original = screener.screen_text(" ".join(words), detail=True)
    assert graph_runs.count("encoder.onnx") == len(original.detail.cache_entries) == 2
    last_word_change = WordChange(len(original.transcript.words) - 1, "pumpkin")
    result = screener.correct(original, Corrections((last_word_change,)))
    assert (graph_runs.count("encoder.onnx"), len(result.detail.cache_entries)) == (3, 2)
    assert result.model == screener.screen_text(result.transcript.text).model
