"""Compares the pruned int8 encoder with NumPy, on small layers with known unused parts."""

import numpy as np
import pytest
from scipy.special import erf, softmax

from speechdx.model_store.convert import int8
from speechdx.model_store.convert.onnx_graph import Graph
from speechdx.model_store.convert.whisper_onnx import Int8Builder
from speechdx.model_store.convert.whisper_slimming import (
    merge_duplicate_neurons,
    prune_attention_heads,
)
from speechdx.runtime.onnx_session import OnnxSession

WIDTH, NEURONS, DUPLICATES = 192, 400, 160


class FakeCheckpoint(dict):
    def __init__(self, rng):
        """The heads have ranks 20, 64 and 5, and the first neurons are inactive duplicates."""
        self.config = {"d_model": WIDTH, "max_source_positions": 1500, "decoder_attention_heads": 3}
        shapes = {f"self_attn.{part}_proj": (WIDTH, WIDTH) for part in ("q", "k", "v", "out")}
        for name, shape in (shapes | {"fc1": (NEURONS, WIDTH), "fc2": (WIDTH, NEURONS)}).items():
            self[f"a.{name}.weight"] = rng.normal(0, shape[1] ** -0.5, shape)
            self[f"a.{name}.bias"] = rng.normal(0, 0.3, shape[0])
        for name in ("self_attn_layer_norm", "final_layer_norm"):
            self[f"a.{name}.weight"] = rng.uniform(0.5, 1.5, WIDTH)
            self[f"a.{name}.bias"] = rng.normal(0, 0.1, WIDTH)
        keys = self["a.self_attn.k_proj.weight"].reshape(3, 64, WIDTH)
        for head, rank in ((0, 20), (2, 5)):
            keys[head] = rng.normal(0, rank**-0.5, (64, rank)) @ keys[head, :rank]
        fc1_weight = self["a.fc1.weight"]
        fc1_weight[:DUPLICATES] = 0.2 * fc1_weight[0] + 0.005 * fc1_weight[:DUPLICATES]
        self["a.fc1.bias"][:DUPLICATES] = -2.5
        # Each duplicate's output is tiny, but their sum is not.
        self["a.fc2.weight"][:, :DUPLICATES] = 4 * self["a.fc2.weight"][:, :1]

    def apply_linear(self, rows, name):
        return rows @ self[f"a.{name}.weight"].T + self[f"a.{name}.bias"]

    def apply_layer_norm(self, rows, name):
        standardized_rows = (rows - rows.mean(1, keepdims=True)) / rows.std(1, keepdims=True)
        return standardized_rows * self[f"a.{name}.weight"] + self[f"a.{name}.bias"]

    def apply_layer(self, rows):
        normalized_rows = self.apply_layer_norm(rows, "self_attn_layer_norm")
        queries, keys, values = (
            self.apply_linear(normalized_rows, f"self_attn.{part}_proj")
            .reshape(-1, 3, 64)
            .swapaxes(0, 1)
            for part in "qkv"
        )
        context = softmax(queries @ keys.swapaxes(1, 2) / 8, axis=2) @ values
        rows = rows + self.apply_linear(
            context.swapaxes(0, 1).reshape(-1, WIDTH), "self_attn.out_proj"
        )
        hidden = self.apply_linear(self.apply_layer_norm(rows, "final_layer_norm"), "fc1")
        return rows + self.apply_linear(hidden * (1 + erf(hidden / 2**0.5)) / 2, "fc2")


def run_graph(graph, output, rows, directory):
    graph.add_output("out", output, [1, "steps", "width"])
    graph.save(directory / "graph.onnx")
    session = OnnxSession(directory / "graph.onnx", threads=1)
    return session.run({"rows": rows[None].astype(np.float32)})["out"][0]


@pytest.mark.parametrize("seed", range(3))
def test_pruning_removes_only_unused_weights(seed, tmp_path):
    rng = np.random.default_rng(seed)
    weights, rows = FakeCheckpoint(rng), rng.normal(size=(12, WIDTH))
    groups = prune_attention_heads(weights, "a.self_attn", 64)
    assert [len(group.keys.bias) for group in groups] == [24, 64, 8]
    assert len(merge_duplicate_neurons(weights, "a")[0][0].bias) == NEURONS - DUPLICATES

    builder = Int8Builder(weights)
    layer = builder._add_encoder_layer(builder._graph.add_input("rows", [1, "steps", WIDTH]), "a")
    expected = weights.apply_layer(rows)
    error = run_graph(builder._graph, layer, rows, tmp_path) - expected
    assert np.linalg.norm(error) < 0.04 * np.linalg.norm(expected - rows)


@pytest.mark.parametrize("seed", range(3))
def test_adjacent_products_do_not_overflow_16_bits(seed):
    rng = np.random.default_rng(seed)
    weight = np.concatenate([rng.normal(size=(50, 64)), rng.choice([-1, 0.5, 1], (50, 64))])
    graph = Graph()
    int8.add_per_channel_matmul(graph, "rows", weight)
    levels = graph._graph.initializer[0]
    pairs = np.frombuffer(levels.raw_data, np.int8).reshape(32, 2, 100).astype(int)
    assert 255 * max(pairs.clip(0).sum(1).max(), -pairs.clip(None, 0).sum(1).min()) < 2**15
