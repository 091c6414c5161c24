"""Derives a bundle's evidence level and permitted outputs from held-out results."""

from collections.abc import Sequence

from pydantic import BaseModel

from speechdx.types.result import Evidence
from speechdx_training.evaluate.confounds import adjust_for_covariates
from speechdx_training.evaluate.experiment import Experiment
from speechdx_training.evaluate.intervals import estimate_proportion
from speechdx_training.evaluate.metrics import DetectionMetrics, compute_detection_metrics
from speechdx_training.evaluate.scored import ScoredRecord, select_first_visits

MIN_PEOPLE_PER_GROUP = 30
MIN_AUC_LOWER_BOUND = 0.65
# An aphasia type must be predicted this often before its precision is trusted.
_MIN_TYPE_PREDICTIONS = 10
# How far a set of modalities may fall below the bundle's stated sensitivity and specificity.
_MAX_RATE_DROP = 0.05


class Claims(BaseModel, frozen=True):
    """A bundle's level of evidence, and what it may report."""

    evidence: Evidence
    shortcomings: tuple[str, ...] = ()
    """Why the evidence is not `evaluated`."""
    modalities: tuple[tuple[str, ...], ...] = ()
    """The sets of modalities that get a screening outcome."""
    nameable_types: tuple[str, ...] = ()
    """The aphasia types that a result may report for the largest of those modality sets."""
    types_by_modalities: dict[str, tuple[str, ...]] = {}
    """The reportable types for each modality set, keyed by `format_modalities`."""


def assess_evidence(
    experiment: Experiment, classes: Sequence[str], *, simulated: bool, names_people: bool = True
) -> Claims:
    """Derive the claims from the out-of-fold results. The test split can only revoke them."""
    if simulated:
        return Claims(evidence="simulated", shortcomings=("The corpus is simulated.",))
    if not experiment.folds:
        return Claims(evidence="insufficient", shortcomings=("It was not cross-validated.",))
    people = select_first_visits(experiment.folds)
    overall_metrics = compute_detection_metrics(people)
    shortcomings = [
        *_find_shortcomings(people),
        *_check_test_split(select_first_visits(experiment.test), overall_metrics),
    ]
    if not names_people:
        shortcomings.append(
            "The corpus has no 'person' column, so it may have been tested on people whom it was "
            "trained on."
        )
    if shortcomings:
        return Claims(evidence="insufficient", shortcomings=tuple(shortcomings))
    types_by_modalities = {
        modalities: find_reportable_types(rows, classes)
        for modalities, rows in group_by_modalities(experiment).items()
        if not _find_shortcomings(rows)
        and _is_within_tolerance(compute_detection_metrics(rows), overall_metrics)
    }
    if not types_by_modalities:
        reason = "No single set of modalities (text, audio, gesture) meets the criteria by itself."
        return Claims(evidence="insufficient", shortcomings=(reason,))
    return Claims(
        evidence="evaluated",
        modalities=tuple(types_by_modalities),
        nameable_types=next(iter(types_by_modalities.values())),
        types_by_modalities={
            format_modalities(modalities): names
            for modalities, names in types_by_modalities.items()
        },
    )


def group_by_modalities(experiment: Experiment) -> dict[tuple[str, ...], list[ScoredRecord]]:
    """Return each person's out-of-fold score per modality set, largest set first.

    A rejection counts as an error in every set.
    """
    rows = [*experiment.folds, *experiment.subset_rows]
    modality_sets = sorted(
        {row.modalities for row in rows} - {()},
        key=lambda modalities: (-len(modalities), modalities),
    )
    # A rejected recording's modalities are ().
    return {
        modalities: select_first_visits(row for row in rows if row.modalities in {modalities, ()})
        for modalities in modality_sets
    }


def format_modalities(modalities: Sequence[str]) -> str:
    return " + ".join(modalities)


def find_reportable_types(
    people: Sequence[ScoredRecord], classes: Sequence[str]
) -> tuple[str, ...]:
    """Return the aphasia types that are predicted reliably enough to report.

    Among people with the outcome `atypical`, the lower 95% bound of the type's precision must
    exceed both 0.5 and the type's prevalence.
    """
    label_pairs = [
        (row.record.label, classes[1 + int(row.raw_probabilities[1:].argmax())])
        for row in people
        if row.outcome == "atypical" and row.raw_probabilities is not None
    ]

    def is_supported(name: str) -> bool:
        true_labels = [
            true_label for true_label, predicted_label in label_pairs if predicted_label == name
        ]
        precision = estimate_proportion(true_labels.count(name), len(true_labels))
        if precision is None or len(true_labels) < _MIN_TYPE_PREDICTIONS:
            return False
        prevalence = sum(true_label == name for true_label, _ in label_pairs) / len(label_pairs)
        return precision.low > max(0.5, prevalence)

    return tuple(filter(is_supported, classes[1:]))


def _find_shortcomings(people: Sequence[ScoredRecord]) -> tuple[str, ...]:
    metrics, shortcomings = compute_detection_metrics(people), []
    if min(metrics.controls, metrics.patients) < MIN_PEOPLE_PER_GROUP:
        shortcomings.append(
            f"It was cross-validated on {metrics.controls} controls and {metrics.patients} "
            f"patients; {MIN_PEOPLE_PER_GROUP} of each are needed."
        )
    lower_bound = metrics.auc.low if metrics.auc else 0
    if lower_bound < MIN_AUC_LOWER_BOUND:
        shortcomings.append(
            f"The AUC's 95% lower bound is {lower_bound:.3f}; {MIN_AUC_LOWER_BOUND} is needed."
        )
    elif confound := _describe_confounding(people):
        shortcomings.append(confound)
    return tuple(shortcomings)


def _describe_confounding(people: Sequence[ScoredRecord]) -> str | None:
    """Describe the first covariate that could explain the results, if there is one."""
    for name, adjusted_auc in adjust_for_covariates(people).items():
        if adjusted_auc.auc is None:
            return (
                f"Too few of its patients and controls are alike in {name} to tell the effect of "
                "that from the disease's."
            )
        if not adjusted_auc.is_robust:
            auc = adjusted_auc.auc
            return (
                f"Among people alike in {name}, its AUC is {auc.value:.2f} ({auc.low:.2f} to "
                f"{auc.high:.2f}) and not {adjusted_auc.unadjusted:.2f}, so it may have learnt "
                "that and not the disease."
            )
    return None


def _check_test_split(people: Sequence[ScoredRecord], reference: DetectionMetrics) -> list[str]:
    """Return shortcomings if the AUC is low, or a metric is significantly below `reference`."""
    if not people:
        return []
    test_metrics = compute_detection_metrics(people)
    if (auc := test_metrics.auc) and auc.value < MIN_AUC_LOWER_BOUND:
        return [f"The test split's AUC is {auc.value:.2f}; {MIN_AUC_LOWER_BOUND} is needed."]
    pairs = {
        "AUC": (test_metrics.auc, reference.auc),
        "sensitivity": (test_metrics.patients_atypical, reference.patients_atypical),
        "specificity": (test_metrics.controls_typical, reference.controls_typical),
    }
    return [
        f"The test split's {name}, {actual.value:.2f}, is clearly below cross-validation's "
        f"{expected.value:.2f}."
        for name, (actual, expected) in pairs.items()
        if actual and expected and actual.high < expected.low
    ]


def _is_within_tolerance(metrics: DetectionMetrics, reference: DetectionMetrics) -> bool:
    """Return whether sensitivity and specificity are at most `_MAX_RATE_DROP` below `reference`."""
    pairs = (
        (metrics.patients_atypical, reference.patients_atypical),
        (metrics.controls_typical, reference.controls_typical),
    )
    return all(
        actual and expected and actual.value >= expected.value - _MAX_RATE_DROP
        for actual, expected in pairs
    )
