"""Cross-validation grouped by person. The fold models are exported as an ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from speechdx.bundle.ensemble import pool_probabilities
from speechdx_training.data.records import Record
from speechdx_training.evaluate.operating_point import (
    UNCALIBRATED,
    OperatingPoint,
    fit_operating_point,
)
from speechdx_training.evaluate.scored import (
    ScoredRecord,
    select_first_visits,
    stack_scores_and_labels,
)
from speechdx_training.fit.fits import FitResult, Fitter
from speechdx_training.fit.folds import assign_folds
from speechdx_training.fit.plan import PipelineSettings
from speechdx_training.fit.recipe import Recipe


@dataclass(frozen=True)
class Experiment:
    """The held-out scores of one recipe with one seed."""

    folds: list[ScoredRecord]
    """Each training recording's out-of-fold score."""
    subset_rows: list[ScoredRecord]
    """The same recordings, scored again with modalities removed."""
    test: list[ScoredRecord]
    """The test split, scored by the ensemble of the fold models, as in the bundle."""
    point: OperatingPoint
    """The bundle's calibration and thresholds, fitted on all the out-of-fold scores."""
    fits: Sequence[FitResult] = ()
    """One fit per fold, or a single fit without cross-validation."""


def is_scorable(record: Record, settings: PipelineSettings) -> bool:
    """Return whether `record` is trained on and scored. Otherwise it counts as a rejection."""
    if settings.refusals and record.facts.refusals:
        return False
    return record.facts.has_words


def run_experiment(
    fitter: Fitter,
    recipe: Recipe,
    records: Sequence[Record],
    settings: PipelineSettings,
    *,
    title: str = "",
    for_export: bool = False,
) -> Experiment:
    """Cross-validate, and score the test split with the ensemble of the fold models.

    Args:
        fitter: Fits each network, or loads the cached fit.
        recipe: The model and its settings.
        records: Both splits, including the records that screening would reject.
        settings: Provides `folds`, `seed` and `refusals`.
        title: A prefix for the progress labels.
        for_export: Save the fold models, and also score the folds on modality subsets.
    """
    train_records = [record for record in records if record.split == "train"]
    scorable_records = [record for record in records if is_scorable(record, settings)]
    test_records = [record for record in records if record.split == "test"]
    fold_by_person = (
        assign_folds(train_records, settings.folds, settings.seed) if settings.folds else {}
    )
    # Without cross-validation there is a single fit, fold 0, with no held-out training records.
    folds = sorted(set(fold_by_person.values())) or [0]
    fits = {
        fold: fitter.fit(
            recipe,
            [
                record
                for record in scorable_records
                if record.split == "train" and fold_by_person.get(record.person) != fold
            ],
            [
                record
                for record in scorable_records
                if record.split == "test" or fold_by_person.get(record.person) == fold
            ],
            seed=settings.seed,
            stage=f"{title}Fold {fold} of {len(folds)}" if fold else f"{title}Training",
            for_export=for_export,
        )
        for fold in folds
    }
    out_of_fold: list[ScoredRecord] = []
    subset_rows: list[ScoredRecord] = []
    for record in train_records if fold_by_person else ():
        fold = fold_by_person[record.person]
        # The full input comes first. A rejected record has no predictions, and gets no score.
        rows = [
            ScoredRecord(record, chunks, UNCALIBRATED, modalities, fold)
            for modalities, chunks in fits[fold].predictions.get(record.key, {}).items()
        ] or [ScoredRecord(record, None, UNCALIBRATED, fold=fold)]
        out_of_fold.append(rows[0])
        subset_rows += rows[1:]
    points = cross_fit_operating_points(out_of_fold)
    point = fit_operating_point(*stack_scores_and_labels(select_first_visits(out_of_fold)))
    fold_fits = list(fits.values())
    return Experiment(
        folds=[replace(row, point=points[row.fold]) for row in out_of_fold],
        subset_rows=[replace(row, point=points[row.fold]) for row in subset_rows],
        test=[_score_with_ensemble(record, fold_fits, point) for record in test_records],
        point=point,
        fits=fold_fits,
    )


def _score_with_ensemble(
    record: Record, fits: Sequence[FitResult], point: OperatingPoint
) -> ScoredRecord:
    """Pool the fold models' scores for the record's full input. A rejected record has none."""
    predictions = [fit.predictions[record.key] for fit in fits if record.key in fit.predictions]
    if not predictions:
        return ScoredRecord(record, None, point)
    modalities = next(iter(predictions[0]))
    chunks = pool_probabilities([scores[modalities] for scores in predictions])
    return ScoredRecord(record, chunks, point, modalities)


def cross_fit_operating_points(rows: Sequence[ScoredRecord]) -> dict[int | None, OperatingPoint]:
    """Fit each fold's calibration and thresholds on the other folds' scores."""
    people = select_first_visits(rows)
    return {
        fold: fit_operating_point(
            *stack_scores_and_labels([row for row in people if row.fold != fold])
        )
        for fold in {row.fold for row in rows}
    }
