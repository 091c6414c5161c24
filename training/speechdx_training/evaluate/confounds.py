"""The confound audit: tests whether a variable other than the disease explains the results."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from speechdx_training.data.records import Record
from speechdx_training.evaluate.intervals import Estimate, compute_auc_interval, estimate_auc
from speechdx_training.evaluate.metrics import (
    DetectionMetrics,
    compute_detection_metrics,
    compute_patient_scores,
)
from speechdx_training.evaluate.operating_point import UNCALIBRATED
from speechdx_training.evaluate.scored import ScoredRecord
from speechdx_training.fit.folds import assign_stratified_folds

# Demographic covariates. A model must separate the groups after adjustment for them.
COVARIATES = ("site", "age", "education", "sex")
# These only cause a warning, because the disease also affects them.
RECORDING_CONFOUNDS = ("duration", "silent stretches", "examiner speech")

_MIN_EFFECTIVE_SIZE = 10
_MAX_AUC_DROP = 0.1
_AUDIT_FOLD_COUNT = 5
# Almost no regularization, so that non-overlapping groups get weights near 0.
_PROPENSITY_ALPHA = 1e-4


class AdjustedAuc(BaseModel, frozen=True):
    """The model's AUC after weighting patients and controls to balance a covariate."""

    patients: float
    controls: float
    """The effective sample sizes, which are near 0 if the groups do not overlap."""
    auc: Estimate | None
    """None if either effective sample size is below `_MIN_EFFECTIVE_SIZE`."""
    unadjusted: float
    """The unweighted AUC on the same people."""

    @property
    def is_robust(self) -> bool:
        """Whether `auc` is significantly above 0.5 and within `_MAX_AUC_DROP` of `unadjusted`."""
        auc = self.auc
        return auc is not None and auc.low > 0.5 and auc.value >= self.unadjusted - _MAX_AUC_DROP


def predict_from_confounds(people: Sequence[ScoredRecord]) -> dict[str, DetectionMetrics]:
    """Predict the label from each confound separately, by cross-validated logistic regression.

    The model's folds are not reused: if they hold out entire sites, site has no predictive power.
    """
    people = [row for row in people if row.chunks is not None]
    is_patient = np.array([row.is_patient for row in people], bool)
    if min(is_patient.sum(), (~is_patient).sum()) < 2:
        return {}
    records = [row.record for row in people]
    # Stratify on two classes only, so that every training set contains both.
    binary_records = [
        record if record.label == "control" else record.model_copy(update={"label": "patient"})
        for record in records
    ]
    fold_by_person = assign_stratified_folds(binary_records, _AUDIT_FOLD_COUNT, seed=0)
    splits = PredefinedSplit([fold_by_person[record.person] for record in records])
    results = {}
    for name in (*RECORDING_CONFOUNDS, *COVARIATES):
        if (
            matrix := _build_matrix([_extract_features(record, name) for record in records])
        ) is not None:
            scores = cross_val_predict(
                _build_classifier(), matrix, is_patient, cv=splits, method="predict_proba"
            )
            rows = zip(people, scores[:, None], strict=True)
            results[name] = compute_detection_metrics(
                [replace(row, chunks=chunks, point=UNCALIBRATED) for row, chunks in rows]
            )
    return results


def adjust_for_covariates(people: Sequence[ScoredRecord]) -> dict[str, AdjustedAuc]:
    """Compute the AUC adjusted for each known covariate, and then for all of them jointly."""
    results = {
        name: adjusted_auc
        for name in COVARIATES
        if (adjusted_auc := _compute_adjusted_auc(people, [name]))
    }
    names = list(results)
    if len(names) > 1 and (joint_auc := _compute_adjusted_auc(people, names)):
        results[f"{', '.join(names[:-1])} and {names[-1]} together"] = joint_auc
    return results


def _compute_adjusted_auc(
    people: Sequence[ScoredRecord], names: Sequence[str]
) -> AdjustedAuc | None:
    """Adjust the AUC for the covariates `names` by overlap weighting (Li et al., 2018).

    Each person's weight is the probability that someone with the same covariates is in the other
    group, so a score that reflects only the covariates has an AUC of 0.5. Return None if the
    covariates are constant, or are missing for more than half of a group.
    """
    scored_rows = [row for row in people if row.chunks is not None]
    known_rows = [
        row for row in scored_rows if all(_extract_features(row.record, name) for name in names)
    ]
    for group in (True, False):
        sizes = [sum(row.is_patient == group for row in rows) for rows in (known_rows, scored_rows)]
        if sizes[0] < max(1, sizes[1] / 2):
            return None
    matrix = _build_matrix([_merge_features(row.record, names) for row in known_rows])
    if matrix is None:
        return None
    is_patient = np.array([row.is_patient for row in known_rows])
    propensity = (
        _build_classifier(_PROPENSITY_ALPHA).fit(matrix, is_patient).predict_proba(matrix)[:, 1]
    )
    # Doubled, so that an uninformative covariate gives weights of 1.
    weights = 2 * np.where(is_patient, 1 - propensity, propensity)
    patients, controls = map(_compute_effective_size, (weights[is_patient], weights[~is_patient]))
    scores = compute_patient_scores([row.raw_probabilities for row in known_rows])
    adjusted_auc = None
    if min(patients, controls) >= _MIN_EFFECTIVE_SIZE:
        value = roc_auc_score(is_patient, scores, sample_weight=weights)
        adjusted_auc = compute_auc_interval(value, patients, controls)
    unadjusted_auc = estimate_auc(scores, is_patient)
    assert unadjusted_auc
    return AdjustedAuc(
        patients=patients, controls=controls, auc=adjusted_auc, unadjusted=unadjusted_auc.value
    )


def _compute_effective_size(weights: NDArray[np.float64]) -> float:
    """Return the minimum of Kish's effective sample size and the total weight."""
    total = float(weights.sum())
    return min(total, total**2 / float((weights**2).sum())) if total else 0.0


def _build_classifier(alpha: float = 1.0) -> Any:
    regression = LogisticRegression(alpha=alpha, max_iter=5000, class_weight="balanced")
    return make_pipeline(StandardScaler(), regression)


def _build_matrix(rows: Sequence[Mapping[str, float | str]]) -> NDArray[np.float64] | None:
    """Build a [people, features] matrix with one-hot categories. None if all rows are equal."""
    matrix = DictVectorizer(sparse=False).fit_transform([{"constant": 1, **row} for row in rows])
    return matrix if len(np.unique(matrix, axis=0)) > 1 else None


def _merge_features(record: Record, names: Sequence[str]) -> dict[str, float | str]:
    return {key: value for name in names for key, value in _extract_features(record, name).items()}


def _extract_features(record: Record, name: str) -> Mapping[str, float | str]:
    """Return the features of confound `name`, or {} if missing. A missing site is a category."""
    if name in RECORDING_CONFOUNDS:
        values = record.facts.circumstances.get(name, [])
        return (
            {"known": 1, **{str(index): item for index, item in enumerate(values)}}
            if values
            else {}
        )
    value = (record.site or "") if name == "site" else getattr(record, name)
    if isinstance(value, float):
        # The squared term detects a group that lies on both sides of the other.
        return {f"{name} known": 1, name: value, f"{name} squared": value**2}
    return {} if value is None else {name: value}
