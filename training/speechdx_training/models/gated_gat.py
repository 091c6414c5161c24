"""The multi-view gated graph attention network, and its input type."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import GATConv, global_mean_pool

from speechdx.tasks.discourse.cookie_theft.graphs import Adjacency
from speechdx.types.audio import Floats


@dataclass(frozen=True, eq=False)
class Graphs:
    """One person's graphs. Each view is a PyG edge index, [2, edges], sorted by target node."""

    nodes: Tensor
    views: Mapping[str, Tensor]

    @classmethod
    def from_arrays(
        cls, embeddings: Floats, graphs: Mapping[str, Adjacency], device: torch.device
    ) -> Self:
        views = {view: np.stack(np.nonzero(graph)[::-1]) for view, graph in graphs.items()}
        return cls(
            torch.as_tensor(embeddings, device=device),
            {view: torch.as_tensor(edges, device=device) for view, edges in views.items()},
        )


class SortedGATConv(GATConv):  # type: ignore[misc]
    """GATConv for edges that are sorted by target and already hold every self-loop.

    PyG gathers a vector for each edge, scales it and scatters it. `embedding_bag` does all three
    in one pass, and keeps no [edges, width] tensor for the backward pass.
    """

    def __init__(self, width: int, hidden: int, heads: int) -> None:
        super().__init__(width, hidden, heads, add_self_loops=False)

    def propagate(
        self, edge_index: Tensor, x: tuple[Tensor, Tensor], alpha: Tensor, size: Any = None
    ) -> Tensor:
        sources, targets = edge_index
        node_count, heads, hidden = x[0].shape
        head_indices = torch.arange(heads, device=sources.device)[:, None]
        starts = torch.searchsorted(targets, torch.arange(node_count, device=targets.device))
        sums = functional.embedding_bag(
            (sources * heads + head_indices).flatten(),
            x[0].reshape(-1, hidden),
            (starts + head_indices * len(sources)).flatten(),
            mode="sum",
            per_sample_weights=alpha.T.flatten(),
        )
        return sums.view(heads, node_count, hidden).transpose(0, 1).contiguous()


class GatedGat(nn.Module):
    """One GAT layer for each view (graph), a softmax gate that mixes the views, and an MLP.

    With no views it classifies the mean word embedding. With no gate it averages the views.
    """

    def __init__(
        self,
        width: int,
        views: Sequence[str],
        *,
        gate: bool,
        heads: int,
        hidden: int,
        mlp_hidden: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.width = width
        self.convolutions = nn.ModuleDict(
            {view: SortedGATConv(width, hidden, heads) for view in views}
        )
        self.gate = nn.Linear(len(views) * heads * hidden, len(views)) if gate and views else None
        self.dropout = nn.Dropout(dropout)
        self.hidden = nn.Linear((len(views) + 1) * heads * hidden if views else width, mlp_hidden)
        self.output = nn.Linear(mlp_hidden, 1)

    def forward(self, batch: Sequence[Graphs]) -> Tensor:
        """Return each example's log-odds of being a patient."""
        if not self.convolutions:
            return self.classify(torch.stack([graphs.nodes.mean(0) for graphs in batch]))
        return self.classify(self.fuse(self.pool(batch))[0])

    def pool(self, batch: Sequence[Graphs]) -> Tensor:
        """Average each view's updated nodes into [batch, views, heads * hidden]."""
        node_counts = [len(graphs.nodes) for graphs in batch]
        nodes = torch.cat([graphs.nodes for graphs in batch])
        batch_indices = torch.repeat_interleave(torch.tensor(node_counts)).to(nodes.device)
        with_offsets = list(zip(batch, accumulate(node_counts, initial=0), strict=False))
        pooled = []
        for view, convolution in self.convolutions.items():
            offset_edges = [graphs.views[view] + offset for graphs, offset in with_offsets]
            edges = torch.cat(offset_edges, dim=1)
            updated = functional.elu(convolution(nodes, edges), inplace=True)
            pooled.append(global_mean_pool(updated, batch_indices, len(batch)))
        return torch.stack(pooled, dim=1)

    def fuse(self, pooled: Tensor) -> tuple[Tensor, Tensor]:
        """Return the gated mixture concatenated with the views, and the [batch, views] gates."""
        concatenated = pooled.flatten(1)
        logits = self.gate(concatenated) if self.gate else pooled.new_zeros(pooled.shape[:2])
        weights = logits.softmax(1)
        return torch.cat([(weights[..., None] * pooled).sum(1), concatenated], dim=1), weights

    def classify(self, features: Tensor) -> Tensor:
        hidden = self.dropout(self.hidden(self.dropout(features)).relu())
        log_odds: Tensor = self.output(hidden)[:, 0]
        return log_odds
