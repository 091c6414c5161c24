"""SVG geometry for the figures that explain a model's prediction."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from speechdx.types.detail import Attention
from speechdx.types.transcript import UNINTELLIGIBLE, Transcript

RADIUS = 100
SHADES = 6

_MAX_EDGES = 1500
# The number of labels that fit around the ring.
_MAX_LABELS = 28
_MAX_LABEL_LENGTH = 12
_MIN_CURVE_DEPTH = 0.12
_MAX_INFLUENTIAL_WORDS = 8


@dataclass(frozen=True)
class Ring:
    """Words around a circle, clockwise from the top, with a graph's edges as the SVG `path`.

    Each label is an angle in degrees and a word. Of the graph's `edges`, only `drawn` are shown.
    """

    path: str
    labels: list[tuple[float, str]]
    edges: int
    drawn: int


def build_graph_ring(edges: NDArray[np.int64], transcript: Transcript) -> Ring:
    nodes = [
        index
        for index, word in enumerate(transcript.words)
        if word.speaker == "participant" and word.text != UNINTELLIGIBLE
    ]
    node_indices = np.zeros(len(transcript.words), np.int32)
    node_indices[nodes] = np.arange(len(nodes))
    # A word and its clitic are two nodes of the model but one here, so edges can coincide.
    adjacency = np.zeros((len(nodes), len(nodes)), bool)
    adjacency[node_indices[edges[:, 0]], node_indices[edges[:, 1]]] = True
    adjacency |= adjacency.T
    np.fill_diagonal(adjacency, False)
    pairs = np.flatnonzero(np.triu(adjacency))
    drawn_pairs = pairs
    if len(pairs) > _MAX_EDGES:
        drawn_pairs = np.random.default_rng(0).choice(pairs, _MAX_EDGES, replace=False)
    angles = np.arange(len(nodes)) * math.tau / max(1, len(nodes))
    ends = (divmod(pair, len(nodes)) for pair in drawn_pairs.tolist())
    path = "".join(_build_curve(angles[first], angles[second]) for first, second in ends)
    labels = [
        (round(math.degrees(angles[index]), 1), truncate_label(transcript.words[nodes[index]].form))
        for index in _select_labelled_nodes(adjacency.sum(axis=1))
    ]
    return Ring(path, labels, len(pairs), len(drawn_pairs))


def find_influential_words(influence: Mapping[int, float]) -> list[list[tuple[int, float]]]:
    """Return the words that moved the score most towards the patients, and towards the controls.

    Each is a word index and its effect, from -1 to 1, relative to the largest effect.
    """
    max_influence = max(map(abs, influence.values()), default=0)
    ranked = sorted(influence, key=lambda index: -abs(influence[index]))
    shares = [(index, influence[index] / max_influence) for index in ranked if influence[index]]
    return [
        [(index, share) for index, share in shares if share > 0][:_MAX_INFLUENTIAL_WORDS],
        [(index, share) for index, share in shares if share < 0][:_MAX_INFLUENTIAL_WORDS],
    ]


def build_attention_paths(attention: Attention) -> list[str]:
    """SVG path data for the cells of each shade, lightest first, on a grid of unit squares."""
    weights = attention.weights
    shades = np.minimum(weights / (weights.max() or 1) * SHADES, SHADES - 1).astype(int)
    return [
        "".join(f"M{column} {row}h1v1h-1z" for row, column in np.argwhere(shades == shade).tolist())
        for shade in range(SHADES)
    ]


def truncate_label(word: str) -> str:
    return word if len(word) <= _MAX_LABEL_LENGTH else word[: _MAX_LABEL_LENGTH - 1] + "…"


def _select_labelled_nodes(degrees: NDArray[np.int64]) -> list[int]:
    """Select nodes by descending degree, skipping any whose label would overlap another."""
    node_count = len(degrees)
    selected: list[int] = []
    for index in np.argsort(-degrees, kind="stable").tolist():
        gaps = (min(abs(index - other), node_count - abs(index - other)) for other in selected)
        if degrees[index] and all(gap * _MAX_LABELS >= node_count for gap in gaps):
            selected.append(index)
    return selected


def _build_curve(first: float, second: float) -> str:
    """Build an SVG curve between two angles. Distant angles curve closer to the centre."""
    ends = [RADIUS * complex(math.sin(angle), -math.cos(angle)) for angle in (first, second)]
    depth = min(1.0, _MIN_CURVE_DEPTH + abs(ends[0] - ends[1]) / (2 * RADIUS))
    start, control_point, end = (
        f"{point.real:.1f} {point.imag:.1f}"
        for point in (ends[0], sum(ends) / 2 * (1 - depth), ends[1])
    )
    return f"M{start}Q{control_point} {end}"
