"""The unit tagger in PyTorch, and its ONNX graph."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from speechdx.model_store.convert.onnx_graph import Array, Graph
from speechdx.tasks.discourse.cookie_theft.tagger import TAGS

_WIDTH = 128
_LAYER_COUNT = 2
_DROPOUT = 0.25
# torch orders the gates input, forget, cell, output; ONNX input, output, forget, cell.
_GATE_ORDER = [0, 3, 1, 2]


class Tagger(nn.Module):
    """A linear projection of each word's features, then residual bidirectional LSTM layers."""

    def __init__(self, embedding_width: int, indicator_count: int, output_count: int) -> None:
        super().__init__()
        self.embeddings = nn.Linear(embedding_width, _WIDTH)
        self.clues = nn.Linear(indicator_count, _WIDTH)
        nn.init.normal_(self.clues.weight, std=0.3)
        self.layers = nn.ModuleList(
            nn.LSTM(_WIDTH, _WIDTH // 2, bidirectional=True) for _ in range(_LAYER_COUNT)
        )
        self.tags = nn.Linear(_WIDTH, output_count)
        # Most words have no tag.
        nn.init.constant_(self.tags.bias, -3)
        self.dropout = nn.Dropout(_DROPOUT)

    def forward(self, embeddings: Tensor, indicators: Tensor) -> Tensor:
        """Return [words, batch, outputs] logits."""
        states = torch.relu(self.embeddings(embeddings) + self.clues(indicators))
        for layer in self.layers:
            states = states + layer(self.dropout(states))[0]
        logits: Tensor = self.tags(self.dropout(states))
        return logits


def save_graph(taggers: Sequence[Tagger], path: Path) -> None:
    """Save one ONNX graph that averages the taggers' logits for a single description."""
    graph, first_tagger = Graph(), taggers[0]
    embeddings = graph.add_input("embeddings", ["words", first_tagger.embeddings.in_features])
    indicators = graph.add_input("clues", ["words", first_tagger.clues.in_features])
    logits = graph.add_op(
        "Mean", *(_add_tagger(graph, tagger, embeddings, indicators) for tagger in taggers)
    )
    graph.add_output("probabilities", graph.add_op("Sigmoid", logits), ["words", len(TAGS)])
    path.with_suffix(".weights").unlink(missing_ok=True)
    graph.save(path)


def _add_tagger(graph: Graph, tagger: Tagger, embeddings: str, indicators: str) -> str:
    weights = {name: tensor.numpy() for name, tensor in tagger.state_dict().items()}

    def add_linear(rows: str, name: str, output_count: int | None = None) -> str:
        weight, bias = (
            weights[f"{name}.weight"][:output_count],
            weights[f"{name}.bias"][:output_count],
        )
        return graph.add_op("Gemm", rows, weight.T, bias)

    def convert_gate_order(layer: int, name: str) -> Array:
        stacked = np.stack(
            [weights[f"layers.{layer}.{name}_l0{suffix}"] for suffix in ("", "_reverse")]
        )
        return stacked.reshape(2, 4, -1)[:, _GATE_ORDER].reshape(stacked.shape)

    summed = graph.add_op(
        "Add", add_linear(embeddings, "embeddings"), add_linear(indicators, "clues")
    )
    states = graph.add_op("Relu", summed)
    for layer in range(_LAYER_COUNT):
        lstm_output = graph.add_op(
            "LSTM",
            graph.add_op("Unsqueeze", states, [1]),
            convert_gate_order(layer, "weight_ih"),
            convert_gate_order(layer, "weight_hh"),
            np.concatenate(
                [convert_gate_order(layer, "bias_ih"), convert_gate_order(layer, "bias_hh")], axis=1
            ),
            hidden_size=_WIDTH // 2,
            direction="bidirectional",
        )
        states = graph.add_op("Add", states, graph.add_op("Reshape", lstm_output, [0, _WIDTH]))
    return add_linear(states, "tags", len(TAGS))
