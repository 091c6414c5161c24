"""The three graphs over a participant's words: semantic, dependency and co-occurrence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from speechdx.nlp.encoder import TextEncoder
from speechdx.nlp.parser import Parse
from speechdx.tasks.discourse.cookie_theft.pmi import Associations, Pair, iter_nearby_pairs
from speechdx.types.audio import Floats
from speechdx.types.inference_cache import InferenceCache
from speechdx.types.transcript import Transcript

VIEWS = ("semantic", "dependency", "cooccurrence")

Adjacency = NDArray[np.bool_]
"""[words, words], symmetric, with every self-loop."""


@dataclass(frozen=True, eq=False)
class Nodes:
    """One node for each intelligible word. `dependencies` is [links, 2] and indexes the nodes."""

    forms: Sequence[str]
    embeddings: Floats
    dependencies: NDArray[np.int64]


def get_node_word_indices(parse: Parse) -> NDArray[np.int64]:
    """Return each node's index in `Transcript.words`."""
    return np.unique([token.word for token in parse])


def build_nodes(
    encoder: TextEncoder,
    transcript: Transcript,
    parse: Parse,
    cache: InferenceCache | None = None,
    *,
    punctuation: bool = False,
) -> Nodes:
    """With `punctuation`, punctuation marks are part of the encoder's input, but are not nodes."""
    indices = get_node_word_indices(parse)
    words = [transcript.words[index] for index in indices]
    encoder_tokens: list[str] = []
    word_rows = []
    for word in words:
        word_rows.append(len(encoder_tokens))
        encoder_tokens += (
            [word.form, word.punctuation] if punctuation and word.punctuation else [word.form]
        )
    links = [(token.word, parse[token.head].word) for token in parse]
    embeddings = encoder.embed_words(encoder_tokens, cache)[word_rows]
    return Nodes([word.form for word in words], embeddings, np.searchsorted(indices, links))


def build_graphs(
    nodes: Nodes, associations: Associations, *, semantic_threshold: float, window: int
) -> dict[str, Adjacency]:
    cooccurrence = build_cooccurrence_graph(nodes.forms, associations, window)
    return build_text_graphs(nodes, semantic_threshold) | {"cooccurrence": cooccurrence}


def build_text_graphs(nodes: Nodes, semantic_threshold: float) -> dict[str, Adjacency]:
    """Build the two graphs that do not depend on a corpus, and so are the same for every fold."""
    unit_vectors = nodes.embeddings / np.linalg.norm(nodes.embeddings, axis=1, keepdims=True)
    # Avoid a matrix product: it starts BLAS threads, which busy-wait and compete with BERT's.
    semantic = np.vecdot(unit_vectors[:, None], unit_vectors) > semantic_threshold
    np.fill_diagonal(semantic, True)
    return {
        "semantic": semantic,
        "dependency": build_adjacency(len(nodes.forms), nodes.dependencies),
    }


def build_cooccurrence_graph(
    forms: Sequence[str], associations: Associations, window: int
) -> Adjacency:
    return build_association_graph(len(forms), iter_nearby_pairs(forms, window), associations)


def build_association_graph(
    node_count: int, pairs: Iterable[tuple[int, int, Pair]], associations: Associations
) -> Adjacency:
    """Build the co-occurrence graph from the output of `iter_nearby_pairs`."""
    links = [(source, target) for source, target, pair in pairs if pair in associations]
    return build_adjacency(node_count, np.array(links, int))


def build_adjacency(node_count: int, links: NDArray[np.int64]) -> Adjacency:
    """Build the adjacency matrix of `node_count` nodes from undirected `links`."""
    source, target = links.reshape(-1, 2).T
    adjacency = np.eye(node_count, dtype=bool)
    adjacency[source, target] = adjacency[target, source] = True
    return adjacency


def list_edges(adjacency: Adjacency) -> NDArray[np.int64]:
    """Return [edges, 2] node indices, without duplicates or self-loops."""
    return np.argwhere(np.triu(adjacency, 1))


def compute_density(adjacency: Adjacency) -> float:
    """Return the fraction of node pairs that are linked, excluding self-loops."""
    node_count = len(adjacency)
    return float(np.count_nonzero(adjacency) - node_count) / max(1, node_count * (node_count - 1))
