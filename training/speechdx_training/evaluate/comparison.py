"""Models compared on the same people and folds, over several seeds, with paired intervals."""

from collections.abc import Sequence
from statistics import fmean, stdev

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from speechdx_training.evaluate.intervals import (
    RESAMPLE_COUNT,
    Estimate,
    bootstrap,
    compute_auc_interval,
)
from speechdx_training.evaluate.metrics import (
    compute_detection_metrics,
    compute_patient_scores,
    compute_type_metrics,
)
from speechdx_training.evaluate.scored import ScoredRecord, select_first_visits

# One held-out set's rows, for each seed.
RowsBySeed = Sequence[Sequence[ScoredRecord]]


class SeedSummary(BaseModel, frozen=True):
    """A metric's mean and standard deviation over seeds. `deviation` is None for one seed."""

    mean: float
    deviation: float | None

    def __str__(self) -> str:
        return f"{self.mean:.3f}" + ("" if self.deviation is None else f" ±{self.deviation:.3f}")


class PairedComparison(BaseModel, frozen=True):
    """One model's AUC, and how it differs from the model named `against`, on the same people.

    Each value is a mean over seeds. Intervals resample people, because seeds add no new data.
    """

    auc: Estimate | None
    against: str | None = None
    auc_gain: Estimate | None = None
    accuracy_gain: Estimate | None = None


def summarize_seeds(rows_by_seed: RowsBySeed, classes: Sequence[str]) -> dict[str, SeedSummary]:
    """Summarize each metric that the papers report over the seeds."""
    per_seed = [_compute_main_metrics(rows, classes) for rows in rows_by_seed]
    columns = {column: [row[column] for row in per_seed] for column in per_seed[0]}
    return {
        column: SeedSummary(
            mean=fmean(values), deviation=stdev(values) if len(values) > 1 else None
        )
        for column, values in columns.items()
    }


def compare_paired(
    rows_by_seed: RowsBySeed,
    classes: Sequence[str],
    reference_name: str | None = None,
    reference_rows: RowsBySeed = (),
) -> PairedComparison:
    """Compare with the model `reference_name`. `reference_rows` must be in the same order."""
    win_rates = _compute_win_rates(rows_by_seed)
    auc = (
        compute_auc_interval(float(win_rates.mean()), *win_rates.shape) if win_rates.size else None
    )
    if reference_name is None:
        return PairedComparison(auc=auc)
    gains = _compute_person_accuracy(rows_by_seed, classes) - _compute_person_accuracy(
        reference_rows, classes
    )
    return PairedComparison(
        auc=auc,
        against=reference_name,
        auc_gain=_bootstrap_pair_mean(win_rates - _compute_win_rates(reference_rows))
        if win_rates.size
        else None,
        accuracy_gain=bootstrap(gains),
    )


def _compute_win_rates(rows_by_seed: RowsBySeed) -> NDArray[np.float64]:
    """Return the [patients, controls] fraction of seeds in which the patient scores higher.

    A tie or a rejection counts as 0.5.
    """
    per_seed = []
    for people in map(select_first_visits, rows_by_seed):
        scores = compute_patient_scores([row.raw_probabilities for row in people])
        is_patient = np.array([row.is_patient for row in people])
        signs = np.sign(np.subtract.outer(scores[is_patient], scores[~is_patient]))
        per_seed.append((1 + np.nan_to_num(signs)) / 2)
    return np.asarray(np.mean(per_seed, axis=0))


def _bootstrap_pair_mean(values: NDArray[np.float64]) -> Estimate:
    """Average `values`, with a bootstrap that resamples patients and controls separately."""
    rng = np.random.default_rng(0)
    patient_weights, control_weights = (
        rng.multinomial(count, np.full(count, 1 / count), RESAMPLE_COUNT) / count
        for count in values.shape
    )
    low, high = np.quantile(
        ((patient_weights @ values) * control_weights).sum(axis=1), [0.025, 0.975]
    )
    return Estimate(value=values.mean(), low=low, high=high)


def _compute_person_accuracy(
    rows_by_seed: RowsBySeed, classes: Sequence[str]
) -> NDArray[np.float64]:
    """Return, per person, the fraction of seeds in which the true class scores highest."""
    is_correct = [
        [
            row.raw_probabilities is not None
            and classes[int(row.raw_probabilities.argmax())] == row.record.label
            for row in people
        ]
        for people in map(select_first_visits, rows_by_seed)
    ]
    return np.asarray(np.mean(is_correct, axis=0))


def _compute_main_metrics(rows: Sequence[ScoredRecord], classes: Sequence[str]) -> dict[str, float]:
    people = select_first_visits(rows)
    metrics = compute_detection_metrics(people)
    if len(classes) > 2:
        chunk_metrics = compute_type_metrics(rows, classes, by_chunk=True)
        person_metrics = compute_type_metrics(people, classes, by_chunk=False)
        estimates = {
            "Chunk weighted F1": chunk_metrics.weighted_f1,
            "Chunk macro F1": chunk_metrics.macro_f1,
            "Person weighted F1": person_metrics.weighted_f1,
            "Person macro F1": person_metrics.macro_f1,
            "AUC": metrics.auc,
        }
    else:
        estimates = {
            "Accuracy": metrics.accuracy,
            "F1": metrics.f1,
            "Sensitivity": metrics.sensitivity,
            "Specificity": metrics.specificity,
            "AUC": metrics.auc,
        }
    return {name: estimate.value for name, estimate in estimates.items() if estimate}
