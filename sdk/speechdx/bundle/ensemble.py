"""Splits an ensemble bundle into fold models and pools their scores, as training does."""

from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np

from speechdx.bundle.format import Bundle
from speechdx.types.audio import Floats

_MIN_PROBABILITY = 1e-9


def split_into_folds(bundle: Bundle) -> list[Bundle]:
    """Return each fold's directory as a bundle, or `[bundle]` if it is a single model."""
    manifest, folds = bundle.manifest, []
    for directory, fold_features in manifest.folds.items():
        changes = {
            "folds": {},
            "features": manifest.features | fold_features,
            "encoder": PurePosixPath(manifest.encoder).name,
            "graphs": {
                graph.removeprefix(f"{directory}/"): shapes
                for graph, shapes in manifest.graphs.items()
                if graph.startswith(f"{directory}/")
            },
        }
        folds.append(Bundle(bundle.directory / directory, manifest.model_copy(update=changes)))
    return folds or [bundle]


def pool_probabilities(probabilities: Sequence[Floats]) -> Floats:
    """Return the normalized geometric mean of several models' [..., classes] probabilities.

    This averages log-odds, so thresholds fitted on the individual models' scores remain valid.
    """
    if len(probabilities) == 1:
        return probabilities[0]
    log_probabilities = np.log(np.maximum(np.asarray(probabilities, np.float64), _MIN_PROBABILITY))
    mean = np.exp(log_probabilities.mean(axis=0))
    return np.asarray(mean / mean.sum(axis=-1, keepdims=True), np.float32)
