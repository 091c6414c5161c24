"""A chunk's subwords, and the keyword nodes that its tokens link to."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from speechdx.nlp.encoder import SubwordVocabulary
from speechdx.types.audio import Floats

Integers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class ChunkText:
    """A chunk's text, encoded as model input.

    `subword_ids` includes the start and end markers. `subword_counts` is the number of subwords
    in each token. `node_indices` is each token's keyword node in the graph, or 0 if it is not a
    keyword: node 0 is a dummy with no edges. Keywords that are not in the chunk get no node, as
    they cannot affect the result.
    """

    subword_ids: Integers
    subword_counts: Integers
    node_indices: Integers

    @classmethod
    def from_forms(
        cls, forms: Sequence[str], keywords: Collection[str], vocabulary: SubwordVocabulary
    ) -> ChunkText:
        token_subwords = [vocabulary.tokenize_word(form) for form in forms]
        ids = [
            vocabulary.bos_id,
            *(subword_id for subwords in token_subwords for subword_id in subwords),
            vocabulary.eos_id,
        ]
        present_keywords = dict.fromkeys(form for form in forms if form in keywords)
        nodes = {form: node for node, form in enumerate(present_keywords, 1)}
        return cls(
            np.array(ids, np.int64),
            np.array([len(subwords) for subwords in token_subwords], np.int64),
            np.array([nodes.get(form, 0) for form in forms], np.int64),
        )

    @property
    def node_count(self) -> int:
        return int(self.node_indices.max()) + 1

    def pool_subwords(self, rows: Floats) -> Floats:
        """Average each token's subwords: [subwords, width] to [tokens, width]."""
        sums = np.add.reduceat(rows[1:-1], np.cumsum(self.subword_counts) - self.subword_counts)
        return np.asarray(sums / self.subword_counts[:, None], np.float32)

    def build_keyword_embeddings(self, embeddings: Floats) -> Floats:
        """Map [subwords, width] input embeddings to [nodes, width]."""
        by_node = np.empty((self.node_count, embeddings.shape[1]), np.float32)
        by_node[self.node_indices] = self.pool_subwords(embeddings)
        by_node[0] = 0
        return by_node

    def find_linked_tokens(self, present: NDArray[np.bool_]) -> list[Integers]:
        """Return each node's token indices in order, keeping only those where `present` is set."""
        linked = present & (self.node_indices > 0)
        return [
            np.flatnonzero(linked & (self.node_indices == node)) for node in range(self.node_count)
        ]
