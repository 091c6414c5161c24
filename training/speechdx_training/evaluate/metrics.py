"""Metrics on held-out people. Every denominator includes the rejected recordings."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from speechdx.types.result import SCREENING_OUTCOMES
from speechdx_training.evaluate.intervals import (
    Estimate,
    bootstrap,
    estimate_auc,
    estimate_f1,
    estimate_likelihood_ratio,
    estimate_proportion,
)
from speechdx_training.evaluate.scored import ScoredRecord, select_first_visits

_AGE_BANDS = ((80, "80 and over"), (70, "70 to 79"), (60, "60 to 69"), (0, "under 60"))
_EDUCATION_BANDS = ((13, "13 years and over"), (9, "9 to 12 years"), (0, "under 9 years"))


class OutcomeRates(BaseModel, frozen=True):
    """The rate of one outcome in each group, which a result reports with that outcome."""

    in_patients: Estimate | None
    in_controls: Estimate | None
    likelihood_ratio: Estimate | None


class DetectionMetrics(BaseModel, frozen=True):
    """Binary classification metrics (patient or control), with one recording per person.

    `accuracy`, `f1`, `sensitivity` and `specificity` threshold the uncalibrated score at 0.5, as
    papers do, and count a rejection as an error. `patients_atypical`, `controls_typical`,
    `uncertain`, `not_scored` and `withheld` are the rates of the outcomes that screening reports.
    """

    controls: int
    patients: int
    accuracy: Estimate | None
    f1: Estimate | None
    sensitivity: Estimate | None
    specificity: Estimate | None
    auc: Estimate | None
    brier: Estimate
    patients_atypical: Estimate | None
    controls_typical: Estimate | None
    uncertain: Estimate | None
    not_scored: Estimate | None
    withheld: Estimate | None = None
    """Scored, but with the outcome withheld by a quality flag on the transcript or its topic."""
    rates: dict[str, OutcomeRates] = {}
    """For each screening outcome. Empty if there are no thresholds."""


class TypeMetrics(BaseModel, frozen=True):
    """Multi-class metrics for aphasia type classification.

    The confusion matrix has a row for each true class, and an extra last column for rejections.
    """

    confusion: list[list[int]]
    f1_by_class: list[float]
    weighted_f1: Estimate
    macro_f1: Estimate


class HeldOutMetrics(BaseModel, frozen=True):
    """All metrics for one held-out set."""

    overall: DetectionMetrics
    subgroups: dict[str, DetectionMetrics]
    outcomes: dict[str, dict[str, int]]
    per_person: TypeMetrics | None
    per_chunk: TypeMetrics | None


def compute_held_out_metrics(
    rows: Sequence[ScoredRecord], classes: Sequence[str]
) -> HeldOutMetrics:
    """Compute all metrics for one held-out set. Only `per_chunk` uses a person's later visits."""
    people = select_first_visits(rows)
    has_types = len(classes) > 2
    return HeldOutMetrics(
        overall=compute_detection_metrics(people),
        subgroups={
            name: compute_detection_metrics(group)
            for name, group in _split_subgroups(people).items()
        },
        outcomes={
            name: dict(Counter(row.outcome for row in people if row.record.label == name))
            for name in classes
        },
        per_person=compute_type_metrics(people, classes, by_chunk=False) if has_types else None,
        per_chunk=compute_type_metrics(rows, classes, by_chunk=True) if has_types else None,
    )


def compute_detection_metrics(people: Sequence[ScoredRecord]) -> DetectionMetrics:
    """Compute the binary classification metrics. `people` has one row per person."""
    is_patient = np.array([row.is_patient for row in people])
    raw_scores = compute_patient_scores([row.raw_probabilities for row in people])
    calibrated_scores = np.nan_to_num(
        compute_patient_scores([row.calibrated_probabilities for row in people]), nan=0.5
    )
    is_correct = np.where(is_patient, raw_scores >= 0.5, raw_scores < 0.5)
    outcomes = np.array([row.outcome for row in people])
    has_thresholds = any(row.point.thresholds for row in people)

    def estimate_rate(flags: NDArray[np.bool_]) -> Estimate | None:
        return estimate_proportion(int(flags.sum()), flags.size)

    def estimate_outcome_rates(outcome: str) -> OutcomeRates:
        patients, controls = outcomes[is_patient] == outcome, outcomes[~is_patient] == outcome
        counts = int(patients.sum()), patients.size, int(controls.sum()), controls.size
        return OutcomeRates(
            in_patients=estimate_rate(patients),
            in_controls=estimate_rate(controls),
            likelihood_ratio=estimate_likelihood_ratio(*counts),
        )

    return DetectionMetrics(
        controls=int((~is_patient).sum()),
        patients=int(is_patient.sum()),
        accuracy=estimate_rate(is_correct),
        f1=estimate_f1(int(is_correct[is_patient].sum()), int((~is_correct).sum()))
        if is_patient.any()
        else None,
        sensitivity=estimate_rate(is_correct[is_patient]),
        specificity=estimate_rate(is_correct[~is_patient]),
        auc=estimate_auc(raw_scores, is_patient),
        brier=bootstrap((calibrated_scores - is_patient) ** 2),
        patients_atypical=estimate_rate(outcomes[is_patient] == "atypical")
        if has_thresholds
        else None,
        controls_typical=estimate_rate(outcomes[~is_patient] == "typical")
        if has_thresholds
        else None,
        uncertain=estimate_rate(outcomes == "uncertain") if has_thresholds else None,
        not_scored=estimate_rate(outcomes == "not_scored"),
        withheld=estimate_rate(outcomes == "unvalidated") if has_thresholds else None,
        rates={outcome: estimate_outcome_rates(outcome) for outcome in SCREENING_OUTCOMES}
        if has_thresholds
        else {},
    )


def compute_patient_scores(
    probabilities: Sequence[NDArray[np.float64] | None],
) -> NDArray[np.float64]:
    """Return each row's probability of being a patient, or NaN for a rejection.

    The patient classes are summed, as 1 - P(control) would round small scores to 0.
    """
    return np.array([np.nan if row is None else row[1:].sum() / row.sum() for row in probabilities])


def compute_type_metrics(
    rows: Sequence[ScoredRecord], classes: Sequence[str], *, by_chunk: bool
) -> TypeMetrics:
    """Compute the confusion matrix and F1 scores, counting either chunks or recordings.

    A rejected recording counts as one error, even when counting chunks.
    """
    matrices: dict[str, NDArray[np.int64]] = defaultdict(
        lambda: np.zeros((len(classes), len(classes) + 1), np.int64)
    )
    for row in rows:
        scores = row.chunks if by_chunk else row.raw_probabilities
        predicted_classes = len(classes) if scores is None else scores.argmax(axis=-1)
        np.add.at(
            matrices[row.record.person][classes.index(row.record.label)], predicted_classes, 1
        )
    confusion_by_person = np.array(list(matrices.values()))
    confusion = confusion_by_person.sum(axis=0)
    return TypeMetrics(
        confusion=confusion.tolist(),
        f1_by_class=_compute_f1_by_class(confusion).tolist(),
        weighted_f1=bootstrap(
            confusion_by_person, _make_mean_f1_statistic(lambda support: support)
        ),
        # np.sign gives equal weight to every class that occurs.
        macro_f1=bootstrap(confusion_by_person, _make_mean_f1_statistic(np.sign)),
    )


def _compute_f1_by_class(confusion: NDArray[np.int64 | np.float64]) -> NDArray[np.float64]:
    """Compute each class's F1, for one confusion matrix or an array of them."""
    true_positives = np.diagonal(confusion, axis1=-2, axis2=-1)
    # 2TP + FN + FP is the class's row total plus its column total.
    denominator = confusion.sum(axis=-1) + confusion.sum(axis=-2)[..., :-1]
    return np.asarray(2 * true_positives / np.where(denominator, denominator, 1))


def _make_mean_f1_statistic(
    weight_function: Callable[[NDArray[np.float64]], NDArray[np.float64]],
) -> Callable[[NDArray[np.float64]], NDArray[np.float64]]:
    """Return a bootstrap statistic: the mean class F1, weighted by `weight_function(support)`."""
    return lambda matrices: np.average(
        _compute_f1_by_class(matrices), -1, weight_function(matrices.sum(axis=-1))
    )


def _split_subgroups(people: Sequence[ScoredRecord]) -> dict[str, list[ScoredRecord]]:
    sexes = sorted({row.record.sex for row in people if row.record.sex})
    groups = {sex: [row for row in people if row.record.sex == sex] for sex in sexes}
    # If several diagnoses were merged into one class, also compare each with the controls.
    diagnoses = sorted({row.record.diagnosis or "" for row in people if row.is_patient})
    for name in diagnoses if len(diagnoses) > 1 else ():
        members = [row for row in people if not row.is_patient or row.record.diagnosis == name]
        groups[f"{name} and controls"] = members
    for _, band in reversed(_AGE_BANDS):
        groups[f"age {band}"] = [
            row for row in people if _find_band(row.record.age, _AGE_BANDS) == band
        ]
    for _, band in reversed(_EDUCATION_BANDS):
        groups[f"schooling {band}"] = [
            row for row in people if _find_band(row.record.education, _EDUCATION_BANDS) == band
        ]
    return {name: group for name, group in groups.items() if group}


def _find_band(years: float | None, bands: Sequence[tuple[int, str]]) -> str | None:
    return (
        None if years is None else next(band for lower_bound, band in bands if years >= lower_bound)
    )
