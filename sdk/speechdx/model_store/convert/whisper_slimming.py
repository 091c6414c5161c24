"""Prunes the unused parts of Whisper's encoder, which it finds from the weights alone.

Most of turbo's attention heads have a query-key rank far below their 64 dimensions, and its lower
layers have thousands of duplicates of one inactive neuron. Pruning these changes a layer's output
by less than rounding to int8 does, and needs no calibration data.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from speechdx.model_store.convert.onnx_graph import Array
from speechdx.model_store.convert.whisper_checkpoint import Checkpoint

# The fraction of the norm of a head's query-key matrix that truncation may discard.
_MAX_RELATIVE_ERROR = 0.01
_WIDTH_STEP = 8
# A neuron is inactive if its bias is below zero by this multiple of its weights' norm.
_INACTIVE_BIAS_RATIO = 6
# It is a duplicate if its weights are within this fraction of their norm of the inactive median.
_MAX_DUPLICATE_DISTANCE = 0.35
_MIN_DUPLICATES = 64
_MEDIAN_SAMPLE_SIZE = 256
# Even, as the int8 product takes the remaining neurons in pairs.
_MERGED_NEURON_COUNT = 8


@dataclass(frozen=True, eq=False)
class Linear:
    """`rows @ weight.T + bias`."""

    weight: Array
    bias: Array

    @classmethod
    def from_checkpoint(cls, weights: Checkpoint, name: str) -> Self:
        return cls(weights[f"{name}.weight"], weights[f"{name}.bias"])

    @classmethod
    def concatenate(cls, parts: Iterable[Linear]) -> Self:
        """Combine `parts` into one layer with all their outputs."""
        weights, biases = zip(*((part.weight, part.bias) for part in parts), strict=True)
        return cls(np.concatenate(weights), np.concatenate(biases))

    def __getitem__(self, outputs: Array) -> Linear:
        return Linear(self.weight[outputs], self.bias[outputs])

    def project_outputs(self, matrix: Array) -> Linear:
        return Linear(matrix @ self.weight, matrix @ self.bias)

    def fold_layer_norm(self, norm: Linear) -> Linear:
        """Fold in the gain and bias of `norm`, so that the result takes unit-variance inputs."""
        weight = self.weight * norm.weight
        centered_weight = weight - weight.mean(axis=1, keepdims=True)
        return Linear(centered_weight, self.bias + self.weight @ norm.bias)


# The layers before and after the GELU.
FeedForward = tuple[Linear, Linear]


@dataclass(frozen=True, eq=False)
class HeadGroup:
    """Attention heads whose queries and keys have the same width."""

    head_count: int
    queries: Linear
    keys: Linear
    value_columns: Array
    """The columns of the value projection that these heads use."""


def prune_attention_heads(weights: Checkpoint, name: str, head_width: int) -> list[HeadGroup]:
    """Truncate each head of the self-attention `name` to its rank, and group the heads by width."""
    norm = Linear.from_checkpoint(weights, f"{name}_layer_norm")
    queries, keys = (Linear.from_checkpoint(weights, f"{name}.{part}_proj") for part in "qk")
    heads_by_width: defaultdict[int, list[tuple[Linear, Linear, Array]]] = defaultdict(list)
    for columns in np.arange(len(queries.bias)).reshape(-1, head_width):
        query, key = _truncate_head(queries[columns], keys[columns], norm)
        heads_by_width[len(query.bias)].append((query, key, columns))
    groups = []
    for heads in heads_by_width.values():
        narrow_queries, narrow_keys, all_columns = zip(*heads, strict=True)
        projections = Linear.concatenate(narrow_queries), Linear.concatenate(narrow_keys)
        groups.append(HeadGroup(len(heads), *projections, np.concatenate(all_columns)))
    return groups


def _truncate_head(query: Linear, key: Linear, norm: Linear) -> tuple[Linear, Linear]:
    """Apply a truncated singular value decomposition to one head's `query.T @ key`."""
    folded_query = query.fold_layer_norm(norm)
    # The key's bias adds a constant to all of a query's scores, which the softmax ignores.
    query_root, key_root = (
        np.asarray(np.linalg.qr(weight.T.astype(float), mode="r"))
        for weight in (
            np.column_stack([folded_query.weight, folded_query.bias]),
            key.fold_layer_norm(norm).weight,
        )
    )
    left, singular_values, right = np.linalg.svd(query_root @ key_root.T)
    residual_norms = np.sqrt(np.cumsum(np.square(singular_values)[::-1])[::-1])
    width = _WIDTH_STEP * max(
        1, int((residual_norms[::_WIDTH_STEP] > _MAX_RELATIVE_ERROR * residual_norms[0]).sum())
    )
    if width == len(singular_values):
        return query, key
    scales = np.maximum(singular_values[:width, None], 1e-12) ** -0.5
    return (
        query.project_outputs((scales * right[:width] @ key_root).astype(np.float32)),
        key.project_outputs((scales * left.T[:width] @ query_root).astype(np.float32)),
    )


def merge_duplicate_neurons(
    weights: Checkpoint, layer: str
) -> tuple[FeedForward, FeedForward | None]:
    """Return the feed-forward block without its duplicates, and the neurons that replace them."""
    input_layer, output_layer = (
        Linear.from_checkpoint(weights, f"{layer}.{name}") for name in ("fc1", "fc2")
    )
    duplicates = _find_duplicate_neurons(
        input_layer.fold_layer_norm(Linear.from_checkpoint(weights, f"{layer}.final_layer_norm"))
    )
    duplicates = duplicates[: len(duplicates) - len(duplicates) % _MERGED_NEURON_COUNT]
    if len(duplicates) < _MIN_DUPLICATES:
        return (input_layer, output_layer), None
    retained_indices = np.delete(np.arange(len(input_layer.bias)), duplicates)
    groups = duplicates[np.argsort(input_layer.bias[duplicates], kind="stable")].reshape(
        _MERGED_NEURON_COUNT, -1
    )
    means = Linear(input_layer.weight[groups].mean(axis=1), input_layer.bias[groups].mean(axis=1))
    sums = Linear(
        output_layer.weight.take(groups, axis=1).sum(axis=2), np.zeros_like(output_layer.bias)
    )
    return (
        input_layer[retained_indices],
        Linear(output_layer.weight.take(retained_indices, axis=1), output_layer.bias),
    ), (means, sums)


def _find_duplicate_neurons(neurons: Linear) -> Array:
    """Return the indices of the neurons that are duplicates of one inactive neuron."""
    norms = np.linalg.norm(neurons.weight, axis=1)
    inactive_indices = np.flatnonzero(neurons.bias < -_INACTIVE_BIAS_RATIO * norms)
    if not len(inactive_indices):
        return inactive_indices
    weight = neurons.weight[inactive_indices]
    median_weight = np.median(weight[:: 1 + len(weight) // _MEDIAN_SAMPLE_SIZE], axis=0)
    distances = np.linalg.norm(weight - median_weight, axis=1)
    duplicates: Array = inactive_indices[
        distances < _MAX_DUPLICATE_DISTANCE * norms[inactive_indices]
    ]
    return duplicates
