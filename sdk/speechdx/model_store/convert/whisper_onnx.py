"""Whisper as two int8 graphs for ONNX Runtime's CPU provider.

A decoder step is limited by memory bandwidth. So the cross-attention keys and values are int8 too,
and windows are batched to share each pass over the weights. No result depends on its batch.
"""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from speechdx.files import compute_sha256
from speechdx.model_store.convert import int8
from speechdx.model_store.convert.onnx_graph import Graph, Shape
from speechdx.model_store.convert.whisper_checkpoint import Checkpoint
from speechdx.model_store.convert.whisper_layers import PADDING_STRIDE, MatmulBuilder, WhisperLayers
from speechdx.model_store.convert.whisper_slimming import (
    Linear,
    merge_duplicate_neurons,
    prune_attention_heads,
)

_MASKED_SCORE = -1e4


def convert(source: Path, target: Path) -> None:
    weights = Checkpoint(source)
    Int8Builder(weights).build_encoder().save(target / "encoder.onnx")
    Int8Builder(weights, int8.add_blockwise_matmul).build_decoder().save(target / "decoder.onnx")
    embeddings = weights.read_tensor("decoder.embed_tokens.weight")
    np.save(target / "embeddings.npy", embeddings.astype(np.float16))
    shutil.copy(source / "tokenizer.json", target)
    # Identifies the weights, as the converted encoder may differ in its last bits between machines.
    (target / "checkpoint.sha256").write_text(compute_sha256(source / "model.safetensors"))
    # `suppress_ids` is CTranslate2's key, so that `Vocabulary` reads either engine's directory.
    config = {"suppress_ids": weights.config["suppress_tokens"], "padding_stride": PADDING_STRIDE}
    (target / "config.json").write_text(json.dumps(config))
    # A small product that the engine runs to detect whether these int8 levels overflow on a CPU.
    probe = Graph()
    sums = int8.add_per_channel_matmul(probe, probe.add_input("ones", [16, 64]), np.ones((64, 64)))
    probe.add_output("sums", sums, [16, 64])
    probe.save(target / "overflow_probe.onnx")


class Int8Builder(WhisperLayers):
    def __init__(
        self, weights: Checkpoint, add_matmul: MatmulBuilder = int8.add_per_channel_matmul
    ) -> None:
        super().__init__(weights, Graph(), add_matmul)
        head_axes: Shape = ["windows", 1, self._head_count, 1]
        column_spec = (("windows", 1, self._width), np.float32)
        self._mask_shape: Shape = ["windows", 1, 1, 1, 1, self._max_steps]
        # The shape and type of what the encoder computes for each layer's cross-attention.
        self._cross_inputs: dict[str, tuple[Shape, Any]] = {
            "audio_keys": ([*head_axes, self._head_width, self._max_steps], np.int8),
            "audio_values": ([*head_axes, self._max_steps, self._head_width], np.int8),
            "key_scales": column_spec,
            "value_scales": column_spec,
            "value_means": column_spec,
        }

    def build_encoder(self) -> Graph:
        """Map a log-mel window to the cross-attention keys and values, padded to 30 s."""
        states, length = self._add_encoder()
        for index in range(self._config["decoder_layers"]):
            keys, values = (self._project_audio_states(states, index, part) for part in "kv")
            self._add_key_value_outputs(keys, values, length, index)
        self._add_mask_output(length)
        return self._graph

    def build_quantizer(self) -> Graph:
        """Map the float encoder's outputs to the int8 decoder's inputs."""
        graph = self._graph
        for index in range(self._config["decoder_layers"]):
            keys = graph.add_input(
                f"audio_keys_{index}", [self._head_count, self._head_width, "steps"]
            )
            keys = graph.join_heads(graph.add_op("Transpose", keys, perm=(0, 2, 1)))
            values = graph.add_input(
                f"audio_values_{index}", [self._head_count, "steps", self._head_width]
            )
            length = graph.add_op("Shape", keys, end=1)
            self._add_key_value_outputs(keys, graph.join_heads(values), length, index, "int8_")
        self._add_mask_output(length, "int8_")
        return graph

    def build_decoder(self) -> Graph:
        """Map new tokens to the last one's hidden state, approximate logits and cross-attention."""
        graph = self._graph
        state, alignment = self._add_decoder(graph.add_input("mask", self._mask_shape))
        embedding_table = self._weights["decoder.embed_tokens.weight"]
        logits = int8.add_blockwise_matmul(graph, state, embedding_table, bits=4)
        graph.add_output("rough_logits", logits, ["windows", self._config["vocab_size"]])
        attention = graph.add_op("Squeeze", graph.add_op("Concat", *alignment, axis=1), [2, 3])
        graph.add_output("attention", attention, ["windows", "alignment_heads", self._max_steps])
        return graph

    def _add_encoder_layer(self, rows: str, layer: str) -> str:
        return self._add_pruned_feed_forward(
            self._add_pruned_attention(rows, f"{layer}.self_attn"), layer
        )

    def _add_pruned_attention(self, rows: str, name: str) -> str:
        graph, weights = self._graph, self._weights
        groups = prune_attention_heads(weights, name, self._head_width)
        values, output = (
            Linear.from_checkpoint(weights, f"{name}.{part}_proj") for part in ("v", "out")
        )
        normalized_rows = self._add_layer_norm(rows, f"{name}_layer_norm")
        # The head groups share one quantization of their input.
        quantized_rows = graph.add_multi_output_op(3, "DynamicQuantizeLinear", normalized_rows)
        contexts = []
        for group in groups:
            projections = [
                int8.add_prequantized_matmul(graph, quantized_rows, part.weight, part.bias)
                for part in (group.queries, group.keys, values[group.value_columns])
            ]
            attributes = {"num_heads": group.head_count, "scale": self._head_width**-0.5}
            contexts.append(graph.add_op("ort.MultiHeadAttention", *projections, **attributes))
        columns = np.concatenate([group.value_columns for group in groups])
        context = graph.add_op("Concat", *contexts, axis=2)
        update = int8.add_per_channel_matmul(
            graph, context, output.weight.take(columns, 1), output.bias
        )
        return graph.add_op("Add", rows, update)

    def _add_pruned_feed_forward(self, rows: str, layer: str) -> str:
        graph = self._graph
        normalized_rows = self._add_layer_norm(rows, f"{layer}.final_layer_norm")
        (input_layer, output_layer), merged_neurons = merge_duplicate_neurons(self._weights, layer)
        hidden = graph.add_op(
            "ort.Gelu",
            int8.add_per_channel_matmul(
                graph, normalized_rows, input_layer.weight, input_layer.bias
            ),
        )
        rows = graph.add_op(
            "Add",
            rows,
            int8.add_row_scaled_matmul(graph, hidden, output_layer.weight, output_layer.bias),
        )
        if merged_neurons is None:
            return rows
        # Use float: each merged neuron replaces hundreds of outputs that int8 would round to zero.
        input_layer, output_layer = merged_neurons
        hidden = graph.add_op(
            "ort.BiasGelu",
            graph.add_op("MatMul", normalized_rows, input_layer.weight.T),
            input_layer.bias,
        )
        return graph.add_op("Add", rows, graph.add_op("MatMul", hidden, output_layer.weight.T))

    def _add_key_value_outputs(
        self, keys: str, values: str, length: str, index: int, prefix: str = ""
    ) -> None:
        """Add one decoder layer's quantized cross-attention inputs to the outputs."""
        graph = self._graph
        padding = graph.add_op(
            "Concat", [0, 0], graph.add_op("Sub", [self._max_steps], length), [0], axis=0
        )
        # The keys' mean adds a constant to every score, which the softmax ignores.
        keys, key_scales, _ = int8.quantize_columns(graph, keys)
        values, *statistics = int8.quantize_columns(graph, values)
        head_tensors = (
            graph.split_heads(graph.add_op("Pad", levels, padding), self._head_count, order)
            for levels, order in ((keys, (1, 2, 0)), (values, (1, 0, 2)))
        )
        for part, value in zip(
            self._cross_inputs, [*head_tensors, key_scales, *statistics], strict=True
        ):
            shape, dtype = self._cross_inputs[part]
            value = graph.add_op("Reshape", value, [1, *shape[1:]])
            graph.add_output(f"{prefix}{part}_{index}", value, shape, dtype)

    def _add_mask_output(self, length: str, prefix: str = "") -> None:
        graph = self._graph
        is_audio = graph.add_op(
            "Less", np.arange(self._max_steps).reshape(1, 1, 1, 1, 1, -1), length
        )
        mask = graph.add_op("Where", is_audio, 0.0, _MASKED_SCORE)
        graph.add_output(f"{prefix}mask", mask, self._mask_shape)

    def _attend_to_self(self, projections: Sequence[str], past: Sequence[str]) -> list[str]:
        return self._graph.add_multi_output_op(
            1 + len(past),
            "ort.MultiHeadAttention",
            *[*projections, "", "", "", *past],
            num_heads=self._head_count,
            unidirectional=1,
        )

    def _attend_to_audio(self, query: str, mask: str, index: int) -> tuple[str, str]:
        """The keys and values stay in int8: their scales are applied to the query and result."""
        graph = self._graph
        keys, values, key_scales, value_scales, value_means = (
            graph.add_input(f"{part}_{index}", *spec) for part, spec in self._cross_inputs.items()
        )
        query = graph.add_op("Mul", query, key_scales)
        query = graph.add_op("Reshape", query, [0, 0, self._head_count, 1, 1, self._head_width])
        scores = int8.add_signed_vector_matmul(graph, query, keys)
        attention = graph.add_op("Softmax", graph.add_op("Add", scores, mask))
        context = int8.add_probability_matmul(graph, attention, values)
        context = graph.add_op(
            "Mul", graph.add_op("Reshape", context, [0, 0, self._width]), value_scales
        )
        return graph.add_op("Add", context, value_means), attention
