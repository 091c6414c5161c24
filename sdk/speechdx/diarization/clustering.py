"""Clusters a recording's phrases by speaker embedding. One speaker may span several clusters."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from speechdx.diarization.voiced_audio import Indices
from speechdx.types.audio import Floats

Mask = NDArray[np.bool_]
Values = NDArray[np.float64]

# A similarity is the cosine between two phrases' embeddings. The distance between two clusters is
# the mean within-cluster similarity minus the mean between-cluster similarity.

# A long recording starts with more clusters, so that a speaker with little speech still gets one.
_INITIAL_CLUSTER_COUNT = 6
_PHRASES_PER_EXTRA_CLUSTER = 150
_MAX_ITERATIONS = 4
# The prior for the similarity within one speaker, and its weight in pairs of phrases.
_PRIOR_SIMILARITY = 0.76
_PRIOR_PAIRS = 0.5
_LOG_ODDS_PER_SIMILARITY = 120.0
# Added to the distance if the segmentation model always gives two clusters different speakers.
_SEGMENTATION_DISTANCE = 0.15
# The prior for that disagreement rate, and its weight in seconds.
_PRIOR_DISAGREEMENT = 0.3
_PRIOR_SECONDS = 0.5
# Two clusters are not merged above this distance. The threshold is higher if they have few turns.
_MIN_DISTANCE = 0.07


@dataclass(frozen=True, eq=False)
class PhraseFeatures:
    """The clustering inputs, with one row per phrase."""

    embeddings: Floats
    weights: Values
    """From 0 to 1: how reliable the embedding is."""
    speaker_activity: Floats
    """[phrases, windows, 3]: the seconds of speech of each local speaker in the phrase."""
    switch_costs: Values
    """The log-odds against a speaker change just before the phrase."""


def cluster_phrases(features: PhraseFeatures) -> Indices:
    """Return each phrase's label. Over-cluster, then merge clusters that clearly match."""
    labels = _assign_phrases(features, _initialize_clusters(features))
    while labels.max() > 0:
        margins = {
            (label_a, label_b): _compute_margin(features, labels == label_a, labels == label_b)
            for label_a in range(labels.max() + 1)
            for label_b in range(label_a)
        }
        label_a, label_b = min(margins, key=margins.__getitem__)
        if margins[label_a, label_b] > 0:
            break
        labels = _assign_phrases(features, np.where(labels == label_a, label_b, labels))
    return labels


def _assign_phrases(features: PhraseFeatures, labels: Indices) -> Indices:
    """Reassign phrases by similarity, with Viterbi smoothing. Labels are renumbered from 0."""
    labels = _normalize_labels(labels)
    for _ in range(_MAX_ITERATIONS):
        cluster_similarities = [
            _compute_similarities(features, labels == label) for label in range(labels.max() + 1)
        ]
        affinities = np.column_stack(
            [
                similarities - within_similarity / 2
                for similarities, within_similarity in cluster_similarities
            ]
        )
        log_odds = _LOG_ODDS_PER_SIMILARITY * np.sqrt(features.weights)[:, None] * affinities
        previous_labels, labels = (
            labels,
            _normalize_labels(_decode_viterbi(log_odds, features.switch_costs)),
        )
        if np.array_equal(labels, previous_labels):
            break
    return labels


def compute_cluster_distance(features: PhraseFeatures, cluster_a: Mask, cluster_b: Mask) -> float:
    """Return about 0 for two samples of one speaker, and about 0.2 for a man and a woman."""
    _, within_a = _compute_similarities(features, cluster_a)
    similarities_to_b, within_b = _compute_similarities(features, cluster_b)
    between_similarity = np.average(
        similarities_to_b[cluster_a], weights=features.weights[cluster_a]
    )
    return float((within_a + within_b) / 2 - between_similarity)


def compute_turn_weights(features: PhraseFeatures, speaker_mask: Mask, other_mask: Mask) -> Values:
    """Return the weight of each run of `speaker_mask` that `other_mask` does not interrupt."""
    turns = np.cumsum(other_mask, dtype=np.intp)[speaker_mask]
    return np.bincount(_normalize_labels(turns), features.weights[speaker_mask]).astype(np.float64)


def _compute_margin(features: PhraseFeatures, cluster_a: Mask, cluster_b: Mask) -> float:
    """Return a positive value if the two clusters may be different speakers."""
    separation = compute_cluster_distance(features, cluster_a, cluster_b)
    separation += _SEGMENTATION_DISTANCE * _compute_disagreement(features, cluster_a, cluster_b)
    # The phrases of a turn are correlated in tone and acoustics, so a turn counts as one sample.
    sample_counts = (
        np.minimum(compute_turn_weights(features, *pair), 1).sum()
        for pair in ((cluster_a, cluster_b), (cluster_b, cluster_a))
    )
    standard_error = np.sqrt(sum(1 / count for count in sample_counts))
    return float(separation - _MIN_DISTANCE * max(standard_error, 1))


def _compute_disagreement(features: PhraseFeatures, cluster_a: Mask, cluster_b: Mask) -> float:
    """Return how much two clusters' local speakers differ in shared windows, from 0 to 1."""
    activity = np.stack(
        [
            features.speaker_activity[cluster_a].sum(axis=0),
            features.speaker_activity[cluster_b].sum(axis=0),
        ]
    )
    seconds = activity.sum(axis=2)
    fractions = activity / (seconds[:, :, None] + 1e-9)
    differences = np.abs(fractions[0] - fractions[1]).sum(axis=1) / 2
    weights = seconds.min(axis=0)
    total = (weights * differences).sum() + _PRIOR_SECONDS * _PRIOR_DISAGREEMENT
    return float(total / (weights.sum() + _PRIOR_SECONDS))


def _compute_similarities(features: PhraseFeatures, group: Mask) -> tuple[Values, float]:
    """Return each phrase's mean similarity to the rest of `group`, and the within-group mean."""
    weights = features.weights * group
    # Use einsum: a matrix product would start BLAS threads outside the thread budget.
    group_sum = np.einsum("p,pd->d", weights, features.embeddings)
    # Subtracting `weights` excludes each phrase's self-similarity, which is 1.
    sums = np.einsum("pd,d->p", features.embeddings, group_sum) - weights
    other_weights = weights.sum() - weights
    within_similarity = ((weights * sums).sum() + _PRIOR_PAIRS * _PRIOR_SIMILARITY) / (
        (weights * other_weights).sum() + _PRIOR_PAIRS
    )
    return (sums + 1e-3 * _PRIOR_SIMILARITY) / (other_weights + 1e-3), float(within_similarity)


def _initialize_clusters(features: PhraseFeatures) -> Indices:
    """Apply Ward's method: repeatedly merge the two clusters that add the least variance."""
    points, sizes = _add_local_speaker_means(features), features.weights.copy()
    products = np.einsum("pd,qd->pq", points, points)
    squared_distances = products.diagonal() + products.diagonal()[:, None] - 2 * products
    costs = squared_distances * np.outer(sizes, sizes) / np.add.outer(sizes, sizes)
    np.fill_diagonal(costs, np.inf)
    labels = np.arange(len(sizes))
    for _ in range(len(sizes) - _INITIAL_CLUSTER_COUNT - len(sizes) // _PHRASES_PER_EXTRA_CLUSTER):
        target, source = np.unravel_index(costs.argmin(), costs.shape)
        # The Lance-Williams formula for the costs of the union.
        merged_costs = (sizes + sizes[target]) * costs[target] + (sizes + sizes[source]) * costs[
            source
        ]
        merged_costs = (merged_costs - sizes * costs[target, source]) / (
            sizes + sizes[target] + sizes[source]
        )
        costs[target] = costs[:, target] = merged_costs
        costs[source] = costs[:, source] = np.inf
        sizes[target] += sizes[source]
        labels[labels == source] = target
    return labels


def _add_local_speaker_means(features: PhraseFeatures) -> Floats:
    """Add to each embedding its local speaker's mean, which depends less on phonetic content."""
    activity, embeddings = features.speaker_activity, features.embeddings
    speaker_means = np.einsum("pws,pd->wsd", activity, embeddings) / (
        activity.sum(axis=0)[..., None] + 1e-9
    )
    local_means = np.einsum("pws,wsd->pd", activity, speaker_means)
    points: Floats = embeddings + local_means / (
        np.linalg.norm(local_means, axis=1, keepdims=True) + 1e-9
    )
    return points


def _decode_viterbi(log_odds: Values, switch_costs: Values) -> Indices:
    """Return the most likely sequence of cluster labels."""
    scores = log_odds.copy()
    for index in range(1, len(scores)):
        scores[index] += np.maximum(
            scores[index - 1], scores[index - 1].max() - switch_costs[index]
        )
    path: Indices = scores.argmax(axis=1)
    for index in range(len(scores) - 1, 0, -1):
        if scores[index - 1, path[index]] >= scores[index - 1].max() - switch_costs[index]:
            path[index - 1] = path[index]
    return path


def _normalize_labels(labels: Indices) -> Indices:
    return np.unique(labels, return_inverse=True)[1]
