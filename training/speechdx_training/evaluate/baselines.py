"""Baseline scikit-learn models, evaluated on the same folds as the network."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from speechdx.types.audio import Floats
from speechdx_training.data.records import Record
from speechdx_training.evaluate.experiment import Experiment
from speechdx_training.evaluate.operating_point import UNCALIBRATED
from speechdx_training.evaluate.scored import ScoredRecord
from speechdx_training.fit.recipe import Features

# A [chunks, features] matrix per record key. NaN marks a missing value.
Vectors = Mapping[str, NDArray[Any]]


@runtime_checkable
class HasChunkVectors(Protocol):
    def compute_chunk_vectors(self, features: Features) -> Floats: ...


def build_logistic_regression() -> Any:
    return LogisticRegression(max_iter=1000, class_weight="balanced")


# The hyperparameters are from the appendix of the speech-gesture paper.
CLASSICAL_MODELS: dict[str, Callable[[], Any]] = {
    "SVM": lambda: SVC(kernel="poly", C=0.01),
    "random forest": lambda: RandomForestClassifier(random_state=0),
    "decision tree": lambda: DecisionTreeClassifier(random_state=0),
    "logistic regression": lambda: LogisticRegression(alpha=100, max_iter=1000),
    "AdaBoost": lambda: AdaBoostClassifier(n_estimators=50, random_state=0),
}


def build_measure_vectors(records: Sequence[Record]) -> Vectors:
    """Build one feature vector per record from its speech measures."""
    names = sorted({name for record in records for name in record.facts.measures})
    return {
        record.key: np.array([[record.facts.measures.get(name, np.nan) for name in names]])
        for record in records
    }


def run_baseline(
    experiment: Experiment,
    vectors: Vectors,
    model_factory: Callable[[], Any],
    classes: Sequence[str],
) -> Experiment:
    """Repeat `experiment` with a scikit-learn model, on the same people, folds and rejections.

    `model_factory` returns a new estimator, which is fitted on `vectors`.
    """

    def fit_and_predict(
        train: Sequence[ScoredRecord], held_out: Sequence[ScoredRecord]
    ) -> dict[str, ScoredRecord]:
        records = [row.record for row in train if row.chunks is not None]
        labels = [classes.index(record.label) for record in records for _ in vectors[record.key]]
        estimator = make_pipeline(
            SimpleImputer(keep_empty_features=True), StandardScaler(), model_factory()
        )
        estimator.fit(np.concatenate([vectors[record.key] for record in records]), labels)
        keys = [row.record.key for row in held_out if row.chunks is not None]
        chunks = _predict_probabilities(
            estimator, {key: vectors[key] for key in keys}, len(classes)
        )
        return {
            row.record.key: replace(row, chunks=chunks.get(row.record.key), point=UNCALIBRATED)
            for row in held_out
        }

    rows = fit_and_predict(experiment.folds, experiment.test) if experiment.test else {}
    for fold in {row.fold for row in experiment.folds}:
        rows |= fit_and_predict(
            [row for row in experiment.folds if row.fold != fold],
            [row for row in experiment.folds if row.fold == fold],
        )
    return Experiment(
        folds=[rows[row.record.key] for row in experiment.folds],
        subset_rows=[],
        test=[rows[row.record.key] for row in experiment.test],
        point=UNCALIBRATED,
    )


def _predict_probabilities(estimator: Any, vectors: Vectors, class_count: int) -> dict[str, Floats]:
    """Return [chunks, classes] probabilities per key. A class absent from training gets 0."""
    if not vectors:
        return {}
    matrix = np.concatenate(list(vectors.values()))
    if hasattr(estimator, "predict_proba"):
        trained_class_probabilities = estimator.predict_proba(matrix)
    else:
        margins = estimator.decision_function(matrix)
        trained_class_probabilities = softmax(
            margins if margins.ndim == 2 else np.c_[-margins, margins], axis=1
        )
    probabilities = np.zeros((len(matrix), class_count), np.float32)
    probabilities[:, estimator.classes_] = trained_class_probabilities
    end_indices = np.cumsum([len(chunks) for chunks in vectors.values()])
    return dict(zip(vectors, np.split(probabilities, end_indices[:-1]), strict=True))
