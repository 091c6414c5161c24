"""Fits a regression model for a clinical score, and evaluates it on held-out people."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from sklearn.linear_model import RidgeCV

from speechdx.bundle.severity import (
    COVERAGE,
    Regression,
    SeverityModel,
    build_severity_inputs,
    standardize_inputs,
)
from speechdx.measures.gesture import GESTURE_MEASURES
from speechdx.measures.shared import EXAMINER_MEASURES
from speechdx.types.result import SCREENING_OUTCOMES
from speechdx_training.evaluate.intervals import Estimate, bootstrap, estimate_proportion
from speechdx_training.evaluate.scored import ScoredRecord

MIN_PEOPLE = 30
# With fewer people, even the largest error is too small a conformal margin to reach `COVERAGE`.
_MIN_PEOPLE_PER_MARGIN = 10
_RIDGE_ALPHAS = np.logspace(-1, 4, 11)

FloatArray = NDArray[np.float64]


class SeverityMetrics(BaseModel, frozen=True):
    """Mean absolute errors on held-out people, in the scale's points."""

    scale: str
    people: int
    error: Estimate
    baseline_error: Estimate
    """The error of predicting the training mean."""
    gain: Estimate
    """`baseline_error` minus `error`, paired by person."""
    coverage: Estimate | None
    """The fraction of true scores inside their interval, with margins from the other folds."""
    model: SeverityModel | None
    """Set only if `gain` is significantly positive on at least `MIN_PEOPLE` people."""


def fit_severity(
    people: Sequence[ScoredRecord], *, use_measures: bool = True
) -> SeverityMetrics | None:
    """Regress the corpus's most common scale on the out-of-fold scores and the measures.

    `people` has one row per person. Return None if too few of them have a clinical score.
    """
    screened_rows = [row for row in people if row.outcome in SCREENING_OUTCOMES]
    scale_counts = Counter(scale for row in screened_rows for scale in row.record.severity)
    scale = max(scale_counts, key=scale_counts.__getitem__, default="")
    rows = [row for row in screened_rows if scale in row.record.severity]
    folds = np.array([row.fold for row in rows])
    if len(rows) < _MIN_PEOPLE_PER_MARGIN or len(rows) - max(Counter(folds).values()) < 2:
        return None
    measure_names = _find_common_measures(rows) if use_measures else ()
    inputs = np.array([_build_inputs(row, measure_names) for row in rows])
    targets = np.array([row.record.severity[scale] for row in rows])
    outcomes = np.array([row.outcome for row in rows])

    errors = np.empty((len(rows), 2))
    for held_out in (folds == fold for fold in set(folds)):
        regression = _fit_ridge(inputs[~held_out], targets[~held_out])
        errors[held_out, 0] = abs(regression.predict(inputs[held_out], scale) - targets[held_out])
        errors[held_out, 1] = abs(targets[~held_out].mean() - targets[held_out])
    error, baseline_error = map(bootstrap, errors.T)
    gain = bootstrap(errors[:, 1] - errors[:, 0])

    # Keep an outcome's margin only if at least half of its people have a clinical score: controls
    # seldom have a WAB-AQ, and a regression fitted on patients does not generalize to them.
    outcome_counts = Counter[str](row.outcome for row in screened_rows)
    margins = {
        outcome: margin
        for outcome, margin in _compute_conformal_margins(errors[:, 0], outcomes).items()
        if 2 * (outcomes == outcome).sum() >= outcome_counts[outcome]
    }
    model = SeverityModel(
        scale=scale,
        measures=measure_names,
        regression=_fit_ridge(inputs, targets),
        margins=margins,
        people=len(rows),
        mean_error=error.value,
        baseline_error=baseline_error.value,
    )
    return SeverityMetrics(
        scale=scale,
        people=len(rows),
        error=error,
        baseline_error=baseline_error,
        gain=gain,
        coverage=_estimate_coverage(errors[:, 0], outcomes, folds),
        model=model if len(rows) >= MIN_PEOPLE and gain.low > 0 and margins else None,
    )


def _find_common_measures(rows: Sequence[ScoredRecord]) -> tuple[str, ...]:
    """Return the names of the participant speech measures that every row has."""
    common_names = set.intersection(*(set(row.record.facts.measures) for row in rows))
    return tuple(sorted(common_names - {*EXAMINER_MEASURES, *GESTURE_MEASURES}))


def _build_inputs(row: ScoredRecord, measure_names: tuple[str, ...]) -> FloatArray:
    assert row.calibrated_probabilities is not None
    return build_severity_inputs(
        row.calibrated_probabilities, row.record.facts.measures, measure_names
    )


def _fit_ridge(inputs: FloatArray, targets: FloatArray) -> Regression:
    means, stds = inputs.mean(axis=0), inputs.std(axis=0)
    stds[stds < 1e-9] = 1
    ridge = RidgeCV(_RIDGE_ALPHAS).fit(standardize_inputs(inputs, means, stds), targets)
    return Regression(
        means=means.tolist(),
        spreads=stds.tolist(),
        weights=ridge.coef_.tolist(),
        intercept=ridge.intercept_,
    )


def _compute_conformal_margins(errors: FloatArray, outcomes: NDArray[np.str_]) -> dict[str, float]:
    """Compute one margin per outcome, because patients' scores vary far more than controls'."""
    groups = {outcome: np.sort(errors[outcomes == outcome]) for outcome in SCREENING_OUTCOMES}
    return {
        outcome: float(group[math.ceil((len(group) + 1) * COVERAGE) - 1])
        for outcome, group in groups.items()
        if len(group) >= _MIN_PEOPLE_PER_MARGIN
    }


def _estimate_coverage(
    errors: FloatArray, outcomes: NDArray[np.str_], folds: NDArray[np.int64]
) -> Estimate | None:
    margins = {
        fold: _compute_conformal_margins(errors[folds != fold], outcomes[folds != fold])
        for fold in set(folds)
    }
    is_covered = [
        error <= margins[fold][outcome]
        for error, outcome, fold in zip(errors, outcomes, folds, strict=True)
        if outcome in margins[fold]
    ]
    return estimate_proportion(sum(is_covered), len(is_covered))
