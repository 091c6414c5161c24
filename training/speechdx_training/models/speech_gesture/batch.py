"""Batches chunks: pads their tensors, and joins their graphs into one disconnected graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from speechdx.tasks.discourse.cinderella.chunks import Tokens
from speechdx.tasks.discourse.cinderella.keywords import ChunkText
from speechdx.types.audio import Floats


@dataclass(frozen=True, eq=False)
class Chunk:
    """One chunk of tokens, with its subwords and its label.

    `states` caches RoBERTa's output for the unmodified embeddings, so that warm-up can skip it.
    """

    tokens: Tokens
    text: ChunkText
    label: int = 0
    states: Floats | None = None


class Batch:
    """Padded tensors for several chunks. A token is a word, made of one or more RoBERTa subwords.

    Tensors are [chunks, tokens or subwords, ...], except `keywords`, which is [nodes, width].
    `node_indices` is each token's row of `keywords`. `pooling` is [chunks, tokens, subwords], and
    averages each token's subwords.
    """

    def __init__(
        self, chunks: Sequence[Chunk], embedding_table: Floats, device: torch.device
    ) -> None:
        def pad_arrays(arrays: Sequence[NDArray[Any]]) -> Tensor:
            tensors = [torch.tensor(array) for array in arrays]
            return pad_sequence(tensors, batch_first=True).to(device)

        texts = [chunk.text for chunk in chunks]
        embeddings = [embedding_table[text.subword_ids] for text in texts]
        self.embeddings = pad_arrays(embeddings)
        self.attention_mask = pad_arrays([np.ones(len(text.subword_ids), bool) for text in texts])
        cached_states = [chunk.states for chunk in chunks if chunk.states is not None]
        self.states = pad_arrays(cached_states) if cached_states else None

        subword_counts = pad_arrays([text.subword_counts for text in texts])[..., None]
        # Subtract 1 for the start marker, which belongs to no token.
        positions = torch.arange(self.embeddings.shape[1], device=device) - 1
        ends = subword_counts.cumsum(dim=1)
        self.pooling = (
            (ends - subword_counts <= positions) & (positions < ends)
        ) / subword_counts.clamp(min=1)

        keywords = list(map(ChunkText.build_keyword_embeddings, texts, embeddings, strict=True))
        self.keywords = torch.from_numpy(np.concatenate(keywords)).to(device)
        offsets = np.cumsum([0, *map(len, keywords)])
        self.node_indices = pad_arrays(
            [text.node_indices + offsets[row] for row, text in enumerate(texts)]
        )
        self.is_keyword = pad_arrays([text.node_indices > 0 for text in texts])

        self.lengths = torch.tensor([len(chunk.tokens) for chunk in chunks])
        self.labels = torch.tensor([chunk.label for chunk in chunks], device=device)
        self.values = {}
        self.present = {"text": subword_counts[..., 0] > 0}
        for name in chunks[0].tokens.signals:
            self.values[name] = pad_arrays([chunk.tokens.signals[name].values for chunk in chunks])
            self.present[name] = pad_arrays(
                [chunk.tokens.signals[name].present for chunk in chunks]
            )

    def drop_signals(self, probability: float) -> None:
        """Apply modality dropout: drop each signal of each chunk with `probability`."""
        for name, values in self.values.items():
            self.present[name] &= torch.rand(len(values), 1, device=values.device) >= probability
