"""wav2vec 2.0 with its CTC head, as an int8 graph from samples to character log-probabilities."""

import json
import shutil
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from speechdx.model_store.convert import int8
from speechdx.model_store.convert.onnx_graph import Graph


def convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    tensors = load_file(source / "model.safetensors")
    weights = {name.removeprefix("wav2vec2."): tensor for name, tensor in tensors.items()}
    graph = Graph()

    def add_linear(rows: str, name: str) -> str:
        # Blockwise scales change the top character in 1% of frames; a single scale does in 5%.
        weight, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        return int8.add_blockwise_matmul(graph, rows, weight, bias)

    def add_layer_norm(rows: str, name: str) -> str:
        gain, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        return graph.add_op(
            "LayerNormalization", rows, gain, bias, epsilon=config["layer_norm_eps"]
        )

    def add_transpose(rows: str) -> str:
        return graph.add_op("Transpose", rows, perm=(0, 2, 1))

    # Convolutions turn the samples into a vector for each 20 ms. They stay in float, as int8
    # loses quiet speech and is no faster.
    signal = graph.add_input("samples", [1, 1, "samples"])
    for index, stride in enumerate(config["conv_stride"]):
        name = f"feature_extractor.conv_layers.{index}"
        signal = graph.add_op("Conv", signal, weights[f"{name}.conv.weight"], strides=[stride])
        if index == 0:
            gain, bias = weights[f"{name}.layer_norm.weight"], weights[f"{name}.layer_norm.bias"]
            signal = graph.add_op("InstanceNormalization", signal, gain, bias)
        signal = graph.add_op("ort.Gelu", signal)
    rows = add_layer_norm(add_transpose(signal), "feature_projection.layer_norm")
    rows = add_linear(rows, "feature_projection.projection")

    # One wide convolution encodes position. Its kernel is stored with weight normalization.
    name = "encoder.pos_conv_embed.conv"
    kernel = weights[f"{name}.weight_v"]
    kernel = kernel * weights[f"{name}.weight_g"] / np.sqrt(np.square(kernel).sum(axis=(0, 1)))
    padding, groups = kernel.shape[2] // 2, config["num_conv_pos_embedding_groups"]
    bias = weights[f"{name}.bias"]
    positions = graph.add_op(
        "Conv", add_transpose(rows), kernel, bias, pads=[padding, padding - 1], group=groups
    )
    rows = graph.add_op("Add", rows, add_transpose(graph.add_op("ort.Gelu", positions)))
    rows = add_layer_norm(rows, "encoder.layer_norm")

    for index in range(config["num_hidden_layers"]):
        layer = f"encoder.layers.{index}"
        projections = [add_linear(rows, f"{layer}.attention.{part}_proj") for part in "qkv"]
        context = graph.add_op(
            "ort.MultiHeadAttention", *projections, num_heads=config["num_attention_heads"]
        )
        update = add_linear(context, f"{layer}.attention.out_proj")
        rows = add_layer_norm(graph.add_op("Add", rows, update), f"{layer}.layer_norm")
        hidden = graph.add_op(
            "ort.Gelu", add_linear(rows, f"{layer}.feed_forward.intermediate_dense")
        )
        update = add_linear(hidden, f"{layer}.feed_forward.output_dense")
        rows = add_layer_norm(graph.add_op("Add", rows, update), f"{layer}.final_layer_norm")

    scores = graph.add_op("LogSoftmax", add_linear(rows, "lm_head"))
    graph.add_output("scores", scores, [1, "frames", config["vocab_size"]])
    graph.save(target / "model.onnx")
    shutil.copy(source / "vocab.json", target)
