"""Calibration and thresholds, fitted on held-out scores."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from speechdx.bundle.format import Calibration, Thresholds

# The target sensitivity of one threshold, and the target specificity of the other.
TARGET_RATE = 0.9
# The slope stays positive, so calibration cannot reverse a worse-than-chance model's ranking.
_SLOPE_BOUNDS = (0.01, 100.0)


@dataclass(frozen=True)
class OperatingPoint:
    """Maps a raw score to an outcome. With no thresholds, the outcome is `unvalidated`."""

    calibration: Calibration
    thresholds: Thresholds | None


UNCALIBRATED = OperatingPoint(Calibration(), None)


def fit_operating_point(
    probabilities: NDArray[np.float64], is_patient: NDArray[np.bool_]
) -> OperatingPoint:
    """Fit Platt scaling and the two thresholds to [people, classes] probabilities.

    Neither is fitted unless there are both patients and controls.
    """
    if is_patient.all() or not is_patient.any():
        return UNCALIBRATED
    calibration = _fit_platt_scaling(probabilities, is_patient)
    scores = 1 - calibration.apply(probabilities)[:, 0]
    # Negate the scores to find the threshold that `TARGET_RATE` of the patients exceed.
    sensitive = -_find_quantile_threshold(-scores[is_patient], -scores)
    specific = _find_quantile_threshold(scores[~is_patient], scores)
    if sensitive > specific:
        # Any threshold between the two meets both targets, so no uncertain band is needed.
        sensitive = specific = _find_youden_threshold(scores, is_patient, specific, sensitive)
    return OperatingPoint(calibration, Thresholds(sensitive=sensitive, specific=specific))


def _find_youden_threshold(
    scores: NDArray[np.float64], is_patient: NDArray[np.bool_], low: float, high: float
) -> float:
    """Return the threshold in [low, high] that maximizes Youden's index (the median of ties)."""
    unique_scores = np.unique(scores)
    midpoints = (unique_scores[:-1] + unique_scores[1:]) / 2
    thresholds = np.array([low, *midpoints[(low < midpoints) & (midpoints < high)], high])
    is_positive = scores > thresholds[:, None]
    youden = is_positive[:, is_patient].mean(axis=1) - is_positive[:, ~is_patient].mean(axis=1)
    best_thresholds = thresholds[np.isclose(youden, youden.max())]
    return float(best_thresholds[len(best_thresholds) // 2])


def _fit_platt_scaling(
    probabilities: NDArray[np.float64], is_patient: NDArray[np.bool_]
) -> Calibration:
    """Fit Platt scaling. Its smoothed targets keep the slope finite on separable data."""
    patient_count, control_count = is_patient.sum(), (~is_patient).sum()
    targets = np.where(
        is_patient, (patient_count + 1) / (patient_count + 2), 1 / (control_count + 2)
    )
    clipped_probabilities = np.maximum(probabilities, 1e-9)
    log_odds = np.log(clipped_probabilities[:, 1:].sum(axis=1) / clipped_probabilities[:, 0])

    def compute_loss(parameters: NDArray[np.float64]) -> float:
        slope, intercept = parameters
        logits = slope * log_odds + intercept
        return float(np.sum(np.logaddexp(0, logits) - targets * logits))

    slope, intercept = minimize(compute_loss, [1.0, 0.0], bounds=[_SLOPE_BOUNDS, (None, None)]).x
    return Calibration(slope=slope, intercept=intercept)


def _find_quantile_threshold(
    group_scores: NDArray[np.float64], all_scores: NDArray[np.float64]
) -> float:
    """Return a threshold with at least `TARGET_RATE` of `group_scores` at or below it.

    It lies halfway between that quantile and the next higher value in `all_scores`, so that all
    scores tied at the quantile fall below it.
    """
    quantile = np.quantile(group_scores, TARGET_RATE, method="inverted_cdf")
    higher_scores = all_scores[all_scores > quantile]
    return float((quantile + higher_scores.min()) / 2 if higher_scores.size else quantile)
