"""BERT or RoBERTa as a float ONNX graph of standard operators, which TensorRT can build too."""

import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from safetensors.numpy import load_file

from speechdx.model_store.convert.onnx_graph import Array, Graph
from speechdx.model_store.probe import Probe, write_probes

_MAX_TOKENS = 512


def convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    write_encoder(load_file(source / "model.safetensors"), config, target)
    shutil.copy(source / "tokenizer.json", target)


def write_encoder(tensors: Mapping[str, Array], config: Mapping[str, Any], target: Path) -> None:
    """Write `encoder.onnx`, from [tokens, width] embeddings to states, and `embeddings.npy`.

    The embedding lookup is outside the graph, so that a caller can modify the embeddings.
    """
    weights = {_normalize_tensor_name(name): tensor for name, tensor in tensors.items()}
    width, head_count = config["hidden_size"], config["num_attention_heads"]
    graph = Graph()

    def add_linear(rows: str, name: str, scale: float = 1.0) -> str:
        product = graph.add_op("MatMul", rows, weights[f"{name}.weight"].T * scale)
        return graph.add_op("Add", product, weights[f"{name}.bias"] * scale)

    def add_residual_norm(rows: str, residual: str, name: str) -> str:
        gain, bias = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]
        total = graph.add_op("Add", rows, residual)
        return graph.add_op(
            "LayerNormalization", total, gain, bias, epsilon=config["layer_norm_eps"]
        )

    def add_attention(rows: str, name: str) -> str:
        query = graph.split_heads(
            add_linear(rows, f"{name}.query", (width // head_count) ** -0.5), head_count
        )
        key = graph.split_heads(add_linear(rows, f"{name}.key"), head_count, (1, 2, 0))
        value = graph.split_heads(add_linear(rows, f"{name}.value"), head_count)
        attention = graph.add_op("Softmax", graph.add_op("MatMul", query, key))
        return graph.join_heads(graph.add_op("MatMul", attention, value))

    def add_gelu(rows: str) -> str:
        gate = graph.add_op(
            "Add", graph.add_op("Erf", graph.add_op("Div", rows, np.sqrt(2.0))), 1.0
        )
        return graph.add_op("Mul", graph.add_op("Mul", rows, gate), 0.5)

    # RoBERTa's position ids start at its padding id + 1.
    first_position = config["pad_token_id"] + 1 if config["model_type"] == "roberta" else 0
    positions = weights["embeddings.position_embeddings.weight"][
        first_position : first_position + _MAX_TOKENS
    ]
    positions = positions + weights["embeddings.token_type_embeddings.weight"][0]
    rows = graph.add_input("embeddings", ["pieces", width])
    input_positions = graph.slice_rows(positions, [0], graph.add_op("Shape", rows, end=1))
    rows = add_residual_norm(rows, input_positions, "embeddings")
    for index in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{index}"
        attention_output = add_linear(
            add_attention(rows, f"{layer}.attention.self"), f"{layer}.attention.output.dense"
        )
        rows = add_residual_norm(attention_output, rows, f"{layer}.attention.output")
        hidden = add_gelu(add_linear(rows, f"{layer}.intermediate.dense"))
        rows = add_residual_norm(
            add_linear(hidden, f"{layer}.output.dense"), rows, f"{layer}.output"
        )
    graph.add_output("states", rows, ["pieces", width])
    graph.save(target / "encoder.onnx")
    embedding_table = weights["embeddings.word_embeddings.weight"]
    np.save(target / "embeddings.npy", embedding_table)
    _write_probe(target, embedding_table)


def _write_probe(target: Path, embedding_table: Array) -> None:
    inputs = {
        "embeddings": embedding_table[
            np.random.default_rng(0).integers(len(embedding_table), size=16)
        ]
    }
    (states,) = onnxruntime.InferenceSession(target / "encoder.onnx").run(None, inputs)
    write_probes(target, {"encoder.onnx": Probe(inputs, {"states": states})})


def _normalize_tensor_name(name: str) -> str:
    """Strip the model's prefix, and rename LayerNorm's gamma and beta to weight and bias."""
    name = re.sub(r"^(bert|roberta)\.", "", name)
    return name.replace(".gamma", ".weight").replace(".beta", ".bias")
