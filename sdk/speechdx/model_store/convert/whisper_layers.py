"""Whisper's layers in ONNX, shared by the int8 and the float graphs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from speechdx.model_store.convert.onnx_graph import Graph, Shape
from speechdx.model_store.convert.whisper_checkpoint import Checkpoint

# Adds `rows @ weight.T + bias` to a graph.
MatmulBuilder = Callable[..., str]

# In a short window, the trailing silent steps take every eighth position, up to 30 s.
PADDING_STRIDE = 8


class WhisperLayers(ABC):
    """Builds one graph. Rows are [windows, tokens, width]; the encoder takes one window."""

    def __init__(self, weights: Checkpoint, graph: Graph, add_matmul: MatmulBuilder) -> None:
        self._weights = weights
        self._config = config = weights.config
        self._add_matmul = add_matmul
        self._graph = graph
        self._width: int = config["d_model"]
        self._max_steps: int = config["max_source_positions"]
        self._head_count: int = config["decoder_attention_heads"]
        self._head_width = self._width // self._head_count

    @abstractmethod
    def _attend_to_self(self, projections: Sequence[str], past: Sequence[str]) -> list[str]:
        """Return the context for the query, key and value, then the extended KV cache if any."""

    @abstractmethod
    def _attend_to_audio(self, query: str, mask: str, index: int) -> tuple[str, str]:
        """Return the context and the attention weights of decoder layer `index`'s cross-attention.

        The weights' first three axes are windows, tokens and heads.
        """

    def _add_encoder(self) -> tuple[str, str]:
        """Add the input `mel` and the encoder. Return [steps, width] states and the step count."""
        graph, weights = self._graph, self._weights
        rows = graph.add_input("mel", [1, self._config["num_mel_bins"], "frames"])
        for name, stride in (("encoder.conv1", 1), ("encoder.conv2", 2)):
            kernel, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
            rows = graph.add_op("Conv", rows, kernel, bias, pads=[1, 1], strides=[stride])
            rows = graph.add_op("ort.Gelu", rows)
        length = graph.add_op("Shape", rows, start=2)
        position_ids = self._compute_position_ids(length)
        positions = graph.add_op("Gather", weights["encoder.embed_positions.weight"], position_ids)
        rows = graph.add_op("Add", graph.add_op("Transpose", rows, perm=(0, 2, 1)), positions)
        for index in range(self._config["encoder_layers"]):
            rows = self._add_encoder_layer(rows, f"encoder.layers.{index}")
        return graph.add_op(
            "Squeeze", self._add_layer_norm(rows, "encoder.layer_norm"), [0]
        ), length

    def _add_encoder_layer(self, rows: str, layer: str) -> str:
        return self._add_feed_forward(self._add_self_attention(rows, layer)[0], layer)

    def _compute_position_ids(self, length: str) -> str:
        """Return 0, 1, 2, ... for the speech, then strided ids that end at the last position."""
        graph = self._graph
        consecutive_ids = graph.add_op("Slice", np.arange(self._max_steps), [0], length)
        strided_ids = self._max_steps - 1 - PADDING_STRIDE * np.arange(self._max_steps)[::-1]
        trailing_ids = graph.add_op(
            "Slice", strided_ids, graph.add_op("Neg", length), [self._max_steps]
        )
        return graph.add_op("Max", consecutive_ids, trailing_ids)

    def _project_audio_states(self, states: str, index: int, part: str) -> str:
        """Return a decoder layer's cross-attention keys (`part` "k") or values ("v")."""
        return self._add_linear(states, f"decoder.layers.{index}.encoder_attn.{part}_proj")

    def _add_decoder(self, mask: str) -> tuple[str, list[str]]:
        """Add the decoder's layers, with their inputs and their KV cache.

        Return the last token's hidden state, and its attention weights in the alignment heads.
        """
        graph, weights = self._graph, self._weights
        position_ids = graph.add_input("positions", ["tokens"], np.int64)
        positions = graph.add_op("Gather", weights["decoder.embed_positions.weight"], position_ids)
        rows = graph.add_input("embeddings", ["windows", "tokens", self._width])
        rows = graph.add_op("Add", rows, positions)
        alignment = []
        for index in range(self._config["decoder_layers"]):
            layer = f"decoder.layers.{index}"
            names = (f"keys_{index}", f"values_{index}")
            past = [graph.add_input(name, self._get_cache_shape("past")) for name in names]
            rows, *present = self._add_self_attention(rows, layer, *past)
            for name, value in zip(names, present, strict=True):
                graph.add_output(f"next_{name}", value, self._get_cache_shape("seen"))
            rows, attention = self._add_cross_attention(rows, mask, index)
            rows = self._add_feed_forward(rows, layer)
            heads = [
                head
                for layer_index, head in self._config["alignment_heads"]
                if layer_index == index
            ]
            if heads:
                last_token_attention = graph.add_op("Gather", attention, -1, axis=1)
                alignment.append(graph.add_op("Gather", last_token_attention, heads, axis=1))
        state = self._add_layer_norm(graph.add_op("Gather", rows, -1, axis=1), "decoder.layer_norm")
        graph.add_output("state", state, ["windows", self._width])
        return state, alignment

    def _get_cache_shape(self, length: str) -> Shape:
        return ["windows", self._head_count, length, self._head_width]

    def _add_cross_attention(self, rows: str, mask: str, index: int) -> tuple[str, str]:
        """Return the updated rows and the attention weights."""
        name = f"decoder.layers.{index}.encoder_attn"
        normalized_rows = self._add_layer_norm(rows, f"{name}_layer_norm")
        query = self._add_linear(normalized_rows, f"{name}.q_proj", self._head_width**-0.5)
        context, attention = self._attend_to_audio(query, mask, index)
        return self._graph.add_op(
            "Add", rows, self._add_linear(context, f"{name}.out_proj")
        ), attention

    def _add_self_attention(self, rows: str, layer: str, *past: str) -> list[str]:
        """Return the updated rows. With a KV cache `past`, be causal and return the new cache."""
        graph, name = self._graph, f"{layer}.self_attn"
        normalized_rows = self._add_layer_norm(rows, f"{name}_layer_norm")
        projections = [self._add_linear(normalized_rows, f"{name}.{part}_proj") for part in "qkv"]
        context, *present = self._attend_to_self(projections, past)
        return [graph.add_op("Add", rows, self._add_linear(context, f"{name}.out_proj")), *present]

    def _add_feed_forward(self, rows: str, layer: str) -> str:
        graph = self._graph
        hidden = self._add_linear(
            self._add_layer_norm(rows, f"{layer}.final_layer_norm"), f"{layer}.fc1"
        )
        return graph.add_op(
            "Add", rows, self._add_linear(graph.add_op("ort.Gelu", hidden), f"{layer}.fc2")
        )

    def _add_layer_norm(self, rows: str, name: str) -> str:
        gain, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return self._graph.add_op("LayerNormalization", rows, gain, bias)

    def _add_linear(self, rows: str, name: str, scale: float = 1.0) -> str:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return self._add_matmul(self._graph, rows, weight * scale, bias * scale)
