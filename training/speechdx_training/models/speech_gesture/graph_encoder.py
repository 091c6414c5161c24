"""BiLSTMs over pose and acoustics, then GraphSAGE between them and the keywords."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch_geometric.nn import HeteroConv, SAGEConv
from torch_geometric.nn.aggr import Aggregation

from speechdx.tasks.discourse.cinderella.chunks import SIGNAL_WIDTHS
from speechdx_training.models.speech_gesture.batch import Batch
from speechdx_training.models.speech_gesture.settings import NodeAggregator, SpeechGestureSettings

KEYWORD_NODE = "keyword"
EDGE_TYPE = "with"
# Z-scores are clipped to this, so that a tracking glitch or a clipped microphone cannot dominate.
MAX_Z_SCORE = 5.0
_MIN_STD = 1e-3


class SignalEncoder(nn.Module):
    """A BiLSTM over one standardized signal, with an extra input that flags where it is present."""

    mean: Tensor
    spread: Tensor

    def __init__(self, width: int, settings: SpeechGestureSettings) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        self.lstm = nn.LSTM(
            width + 1,
            settings.hidden // 2,
            settings.lstm_layers,
            batch_first=True,
            dropout=settings.dropout if settings.lstm_layers > 1 else 0,
            bidirectional=True,
        )

    def fit_standardization(self, rows: Tensor) -> None:
        self.mean.copy_(rows.mean(dim=0))
        self.spread.copy_(rows.std(dim=0, correction=0).clamp(min=_MIN_STD))

    def forward(self, values: Tensor, present: Tensor, lengths: Tensor) -> Tensor:
        presence_flag = present[..., None].float()
        standardized = ((values - self.mean) / self.spread).clamp(-MAX_Z_SCORE, MAX_Z_SCORE)
        rows = torch.cat([standardized * presence_flag, presence_flag], dim=-1)
        packed = pack_padded_sequence(rows, lengths, batch_first=True, enforce_sorted=False)
        states, _ = self.lstm(packed)
        return pad_packed_sequence(states, batch_first=True)[0]


class SequenceAggregation(Aggregation):  # type: ignore[misc]
    """An LSTM over each node's neighbors, in the order of their edges.

    PyG's LSTM aggregation also reads the padding, so a node's result would depend on its batch.
    """

    def __init__(self, width: int, *, bidirectional: bool) -> None:
        super().__init__()
        size = width // 2 if bidirectional else width
        self.lstm = nn.LSTM(width, size, batch_first=True, bidirectional=bidirectional)

    def forward(self, x: Tensor, index: Tensor, dim_size: int, **_: Any) -> Tensor:
        result = x.new_zeros(dim_size, x.shape[1])
        if not len(index):
            return result
        index, order = index.sort(stable=True)
        targets, rank, degrees = index.unique_consecutive(return_inverse=True, return_counts=True)
        rows, _ = self.to_dense_batch(x[order], rank)
        packed = pack_padded_sequence(rows, degrees.cpu(), batch_first=True, enforce_sorted=False)
        _, (final_states, _) = self.lstm(packed)
        return result.index_copy(0, targets, torch.cat(list(final_states), dim=1))


class GraphEncoder(nn.Module):
    """GraphSAGE over a graph that links each keyword to the pose and audio of its occurrences."""

    def __init__(
        self, signals: Sequence[str], text_width: int, settings: SpeechGestureSettings
    ) -> None:
        super().__init__()
        hidden = settings.hidden
        # A model without text gets no graph layers, as keyword nodes would leak the words.
        layer_count = settings.graph_layers if "text" in settings.allowed_modalities else 0
        encoders = {name: SignalEncoder(SIGNAL_WIDTHS[name], settings) for name in signals}
        self.signals = cast(dict[str, SignalEncoder], nn.ModuleDict(encoders))
        relations = [(name, EDGE_TYPE, KEYWORD_NODE) for name in signals]
        relations += [relation[::-1] for relation in relations]
        self.keyword_input = nn.Linear(text_width, hidden)
        self.layers: Iterable[HeteroConv] = nn.ModuleList(
            HeteroConv(
                {
                    relation: _build_sage_conv(hidden, settings.node_aggregator)
                    for relation in relations
                },
                aggr=settings.relation_aggregator,
            )
            for _ in range(layer_count)
        )
        self.dropout = nn.Dropout(settings.dropout)
        self.keyword_output = None
        if settings.update_embeddings and layer_count:
            # Zero-initialized, so that training starts from RoBERTa's unmodified embeddings.
            self.keyword_output = nn.Linear(hidden, text_width, bias=False)
            nn.init.zeros_(self.keyword_output.weight)

    def forward(self, batch: Batch) -> tuple[dict[str, Tensor], Tensor | None]:
        """Return each signal's states and each token's embedding update: [chunks, tokens, ...]."""
        nodes = {KEYWORD_NODE: self.keyword_input(batch.keywords)}
        edges = {}
        for name, encoder in self.signals.items():
            states = encoder(batch.values[name], batch.present[name], batch.lengths)
            nodes[name] = states.flatten(0, 1)
            token_indices = (batch.is_keyword & batch.present[name]).flatten().nonzero()[:, 0]
            edges[name, EDGE_TYPE, KEYWORD_NODE] = torch.stack(
                [token_indices, batch.node_indices.flatten()[token_indices]]
            )
            edges[KEYWORD_NODE, EDGE_TYPE, name] = edges[name, EDGE_TYPE, KEYWORD_NODE].flip(0)
        for layer in self.layers:
            nodes = {name: self.dropout(rows.relu()) for name, rows in layer(nodes, edges).items()}
        by_signal = {
            name: nodes[name].unflatten(0, batch.node_indices.shape) for name in self.signals
        }
        if self.keyword_output is None:
            return by_signal, None
        updates = nn.functional.embedding(
            batch.node_indices, self.keyword_output(nodes[KEYWORD_NODE])
        )
        return by_signal, updates * batch.is_keyword[..., None]


def _build_sage_conv(width: int, aggregator: NodeAggregator) -> SAGEConv:
    if aggregator == "mean":
        return SAGEConv(width, width, "mean")
    if aggregator == "pool":
        return SAGEConv(width, width, "max", project=True)
    return SAGEConv(width, width, SequenceAggregation(width, bidirectional=aggregator == "bilstm"))
