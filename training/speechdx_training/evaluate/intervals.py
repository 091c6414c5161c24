"""Estimates with 95% confidence intervals that stay valid for small samples and perfect scores."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.stats import binomtest, mannwhitneyu

_Z_95 = 1.959964
RESAMPLE_COUNT = 2000


class Estimate(BaseModel, frozen=True):
    """A value with its 95% confidence interval."""

    value: float
    low: float
    high: float


def estimate_proportion(positives: int, total: int) -> Estimate | None:
    """Return `positives / total` with its Clopper-Pearson interval, or None if `total` is 0."""
    if not total:
        return None
    low, high = binomtest(int(positives), int(total)).proportion_ci()
    return Estimate(value=positives / total, low=low, high=high)


def estimate_likelihood_ratio(
    patient_positives: int, patient_count: int, control_positives: int, control_count: int
) -> Estimate | None:
    """Divide an outcome's rate in patients by its rate in controls, with Katz's log interval.

    If either rate is 0 or 1, add 0.5 to each cell of the table, so that the ratio and its interval
    are finite. Return None if there are no positives, or a group is empty.
    """
    if not (patient_count and control_count and patient_positives + control_positives):
        return None
    positives, totals = (
        np.array([patient_positives, control_positives], float),
        np.array([patient_count, control_count]),
    )
    if ((positives == 0) | (positives == totals)).any():
        positives, totals = positives + 0.5, totals + 1
    ratio = positives[0] / totals[0] / (positives[1] / totals[1])
    factor = np.exp(_Z_95 * np.sqrt((1 / positives - 1 / totals).sum()))
    return Estimate(value=ratio, low=ratio / factor, high=ratio * factor)


def estimate_f1(true_positives: int, error_count: int) -> Estimate | None:
    """Estimate F1. `error_count` is the number of false positives plus false negatives.

    F1 is 2J / (1 + J), where the Jaccard index J = TP / (TP + FP + FN) is a proportion, so the
    same formula maps J's interval to F1's.
    """
    jaccard = estimate_proportion(true_positives, true_positives + error_count)
    if jaccard is None:
        return None
    value, low, high = (2 * j / (1 + j) for j in (jaccard.value, jaccard.low, jaccard.high))
    return Estimate(value=value, low=low, high=high)


def estimate_auc(scores: NDArray[np.float64], is_patient: NDArray[np.bool_]) -> Estimate | None:
    """Estimate the ROC AUC with Newcombe's score interval. A NaN score ties with every score."""
    patient_scores, control_scores = scores[is_patient], scores[~is_patient]
    pair_count = patient_scores.size * control_scores.size
    if not pair_count:
        return None
    patient_scores, control_scores = (
        patient_scores[~np.isnan(patient_scores)],
        control_scores[~np.isnan(control_scores)],
    )
    scored_pair_count = patient_scores.size * control_scores.size
    wins = (
        mannwhitneyu(patient_scores, control_scores, method="asymptotic").statistic
        if scored_pair_count
        else 0
    )
    value = float(wins + (pair_count - scored_pair_count) / 2) / pair_count
    return compute_auc_interval(value, int(is_patient.sum()), int((~is_patient).sum()))


def compute_auc_interval(value: float, patient_count: float, control_count: float) -> Estimate:
    """Compute Newcombe's interval for the AUC `value`, given the two sample sizes."""
    person_count, pair_count = patient_count + control_count, patient_count * control_count
    # The interval contains every true AUC that is within `_Z_95` standard errors of `value`.
    true_auc = np.linspace(0, 1, 10_001)
    variance_term = (1 - true_auc) / (2 - true_auc) + true_auc / (1 + true_auc)
    variance = true_auc * (1 - true_auc) * (1 + (person_count / 2 - 1) * variance_term) / pair_count
    plausible_aucs = true_auc[np.abs(true_auc - value) <= _Z_95 * np.sqrt(variance)]
    return Estimate(value=value, low=plausible_aucs.min(), high=plausible_aucs.max())


def bootstrap(
    per_person: NDArray[Any],
    statistic: Callable[[NDArray[Any]], NDArray[Any]] = lambda means: means,
) -> Estimate:
    """Estimate `statistic` (by default the mean) with a percentile bootstrap over people.

    `per_person` is [people, ...]. `statistic` takes each resample's mean over people, as
    [resamples, ...], and returns one value per resample.
    """
    person_count = len(per_person)
    draws = np.random.default_rng(0).multinomial(
        person_count, np.full(person_count, 1 / person_count), RESAMPLE_COUNT
    )
    resampled_values = statistic(np.tensordot(draws / person_count, per_person, axes=1))
    low, high = np.quantile(resampled_values, [0.025, 0.975])
    return Estimate(value=statistic(per_person.mean(axis=0)[None])[0], low=low, high=high)
