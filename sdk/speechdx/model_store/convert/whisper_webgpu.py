"""Whisper as float graphs, for WebGPU.

Not every GPU supports float16, so each graph has a float32 variant that shares its weights file.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto

from speechdx.model_store.convert.onnx_graph import Array, Graph
from speechdx.model_store.convert.whisper_checkpoint import Checkpoint
from speechdx.model_store.convert.whisper_layers import PADDING_STRIDE, WhisperLayers
from speechdx.model_store.convert.whisper_onnx import Int8Builder
from speechdx.model_store.probe import Probe, write_probes

_CAUSAL_MASK = "causal_mask"
_PROBE_FRAMES = 100


def convert(source: Path, target: Path) -> None:
    weights = Checkpoint(source)
    _FloatBuilder(weights).build_encoder().save(target / "encoder.onnx")
    _FloatBuilder(weights).build_decoder().save(target / "decoder.onnx")
    # One layer does not amplify rounding as the full encoder does, so its probe can be strict.
    single_layer_weights = Checkpoint(source)
    single_layer_weights.config |= {"encoder_layers": 1, "decoder_layers": 1}
    _FloatBuilder(single_layer_weights).build_encoder().save(target / "first_layer.onnx")
    for name in ("encoder", "decoder", "first_layer"):
        _write_float32_graph(target / f"{name}.onnx", target / f"{name}_float32.onnx")
    Int8Builder(weights).build_quantizer().save(target / "quantiser.onnx")
    (target / "config.json").write_text(json.dumps({"padding_stride": PADDING_STRIDE}))
    write_probes(target, _build_probes(weights, target))


def _add_float_matmul(graph: Graph, rows: str, weight: Array, bias: Array) -> str:
    return graph.add_op("Add", graph.add_op("MatMul", rows, weight.T), bias)


class _FloatBuilder(WhisperLayers):
    def __init__(self, weights: Checkpoint) -> None:
        super().__init__(weights, Graph(np.float16), _add_float_matmul)
        self._keys_shape = (self._head_count, self._head_width, "steps")
        self._values_shape = (self._head_count, "steps", self._head_width)

    def build_encoder(self) -> Graph:
        """Map a log-mel window to each decoder layer's cross-attention keys and values."""
        graph = self._graph
        states, _ = self._add_encoder()
        for index in range(self._config["decoder_layers"]):
            keys = graph.split_heads(
                self._project_audio_states(states, index, "k"), self._head_count, (1, 2, 0)
            )
            values = graph.split_heads(
                self._project_audio_states(states, index, "v"), self._head_count
            )
            graph.add_output(f"audio_keys_{index}", keys, self._keys_shape)
            graph.add_output(f"audio_values_{index}", values, self._values_shape)
        return graph

    def build_decoder(self) -> Graph:
        """The graph has the same outputs as the int8 decoder."""
        graph = self._graph
        graph.add_input(_CAUSAL_MASK, ["tokens", "seen"])
        state, alignment = self._add_decoder(graph.add_input("mask", ["windows", 1, 1, "steps"]))
        logits = graph.add_op("MatMul", state, self._weights["decoder.embed_tokens.weight"].T)
        graph.add_output("rough_logits", logits, ["windows", self._config["vocab_size"]])
        attention = graph.add_op("Concat", *alignment, axis=1)
        graph.add_output("attention", attention, ["windows", "alignment_heads", "steps"])
        return graph

    def _attend_to_self(self, projections: Sequence[str], past: Sequence[str]) -> list[str]:
        # WebGPU's MultiHeadAttention has a 4% error on some adapters, even in float32.
        graph = self._graph
        query, *keys_and_values = map(self._split_heads, projections)
        if past:
            keys_and_values = [
                graph.add_op("Concat", *pair, axis=2)
                for pair in zip(past, keys_and_values, strict=True)
            ]
        query = graph.add_op("Mul", query, self._head_width**-0.5)
        keys = graph.add_op("Transpose", keys_and_values[0], perm=(0, 1, 3, 2))
        context, _ = self._attend(query, keys, keys_and_values[1], _CAUSAL_MASK if past else None)
        return [context, *keys_and_values] if past else [context]

    def _attend_to_audio(self, query: str, mask: str, index: int) -> tuple[str, str]:
        keys = self._graph.add_input(f"audio_keys_{index}", ["windows", *self._keys_shape])
        values = self._graph.add_input(f"audio_values_{index}", ["windows", *self._values_shape])
        context, attention = self._attend(self._split_heads(query), keys, values, mask)
        return context, self._swap_tokens_and_heads(attention)

    def _attend(self, query: str, keys: str, values: str, mask: str | None) -> tuple[str, str]:
        """Return the context rows and the per-head weights. `keys` must be transposed."""
        graph = self._graph
        scores = graph.add_op("MatMul", query, keys)
        attention = graph.add_op("Softmax", graph.add_op("Add", scores, mask) if mask else scores)
        context = self._swap_tokens_and_heads(graph.add_op("MatMul", attention, values))
        return graph.add_op("Reshape", context, [0, 0, -1]), attention

    def _split_heads(self, rows: str) -> str:
        return self._swap_tokens_and_heads(
            self._graph.add_op("Reshape", rows, [0, 0, self._head_count, -1])
        )

    def _swap_tokens_and_heads(self, values: str) -> str:
        return self._graph.add_op("Transpose", values, perm=(0, 2, 1, 3))


def _write_float32_graph(float16_path: Path, target: Path) -> None:
    """Write the same graph in float32. ONNX Runtime casts the weights once, as it loads them."""
    model = onnx.load(float16_path, load_external_data=False)
    graph = model.graph
    casts = []
    for tensor in graph.initializer:
        if tensor.data_type == TensorProto.FLOAT16:
            name, tensor.name = tensor.name, f"{tensor.name}_half"
            casts.append(onnx.helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT))
    nodes = [*casts, *graph.node]
    graph.ClearField("node")
    graph.node.extend(nodes)
    for value in (*graph.input, *graph.output):
        if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    onnx.save(model, target)


def _build_probes(weights: Checkpoint, directory: Path) -> dict[str, Probe]:
    """Probe the encoder with 1 s of noise, and the decoder with 3 tokens after 2 cached ones."""
    rng = np.random.default_rng(0)
    mel = rng.uniform(-1, 1, (1, weights.config["num_mel_bins"], _PROBE_FRAMES)).astype(np.float32)
    encoder_outputs = _run_graph(directory / "encoder_float32.onnx", {"mel": mel})
    inputs = {name: array[None] for name, array in encoder_outputs.items()}
    _, heads, steps, head_width = inputs["audio_values_0"].shape
    for name in encoder_outputs:
        past = rng.standard_normal((1, heads, 2, head_width), np.float32)
        inputs[name.removeprefix("audio_")] = past
    inputs["mask"] = np.zeros((1, 1, 1, steps), np.float32)
    inputs[_CAUSAL_MASK] = np.zeros((3, 5), np.float32)
    inputs["positions"] = np.arange(2, 5, dtype=np.int64)
    inputs["embeddings"] = weights["decoder.embed_tokens.weight"][None, 1000:1003]
    first_layer = _run_graph(directory / "first_layer_float32.onnx", {"mel": mel})
    return {
        "first_layer.onnx": Probe({"mel": mel}, first_layer),
        "encoder.onnx": Probe({"mel": mel}, encoder_outputs),
        "decoder.onnx": Probe(inputs, _run_graph(directory / "decoder_float32.onnx", inputs)),
    }


def _run_graph(graph_path: Path, inputs: dict[str, Array]) -> dict[str, Array]:
    options = onnxruntime.SessionOptions()
    # Optimization would hold every weight in float32 at once.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(graph_path, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))
