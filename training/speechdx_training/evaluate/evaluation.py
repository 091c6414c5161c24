"""The evaluation of one trained model: its metrics, comparisons and warnings."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from pydantic import BaseModel

from speechdx_training.corpora.corpus import SkippedFile
from speechdx_training.data.records import Record
from speechdx_training.evaluate.by_sex import F1BySex
from speechdx_training.evaluate.comparison import (
    PairedComparison,
    RowsBySeed,
    SeedSummary,
    compare_paired,
    summarize_seeds,
)
from speechdx_training.evaluate.confounds import AdjustedAuc
from speechdx_training.evaluate.evidence import Claims
from speechdx_training.evaluate.experiment import Experiment
from speechdx_training.evaluate.metrics import DetectionMetrics, HeldOutMetrics
from speechdx_training.evaluate.scored import ScoredRecord
from speechdx_training.evaluate.severity import SeverityMetrics

CROSS_VALIDATION = "Cross-validation"
TEST_SPLIT = "Test split"
_CONFOUND_AUC_MARGIN = 0.1


# One model's main metrics, by held-out set and then by the metric's name.
Comparison = dict[str, dict[str, SeedSummary]]


class PoseCoverage(BaseModel, frozen=True):
    """One class's recording count, video count and mean fraction of frames with a pose."""

    recordings: int
    videos: int
    in_view: float | None


class Evaluation(BaseModel, frozen=True):
    """Everything that `speechdx evaluate` reports.

    `figures` is keyed by held-out set, such as `CROSS_VALIDATION`. `confounds` holds the
    out-of-fold metrics of predicting the label from each confound, and `adjusted` the model's
    AUC after adjustment for it. `severity` is keyed like `by_modalities`.
    """

    task: str
    classes: tuple[str, ...]
    claims: Claims
    figures: dict[str, HeldOutMetrics]
    by_modalities: dict[str, DetectionMetrics] = {}
    word_error_rates: dict[str, float] = {}
    pose_coverage: dict[str, PoseCoverage] = {}
    confounds: dict[str, DetectionMetrics] = {}
    adjusted: dict[str, AdjustedAuc] = {}
    severity: dict[str, SeverityMetrics] = {}
    by_sex: F1BySex = {}
    comparisons: dict[str, Comparison] = {}
    paired: dict[str, dict[str, PairedComparison]] = {}
    """Keyed by model and held-out set, like `comparisons`."""
    seeds: int = 1
    warnings: tuple[str, ...] = ()
    skipped: tuple[SkippedFile, ...] = ()


def get_held_out_sets(experiment: Experiment) -> dict[str, list[ScoredRecord]]:
    """Return the out-of-fold and test-split scores by title, omitting an empty set."""
    sets = {CROSS_VALIDATION: experiment.folds, TEST_SPLIT: experiment.test}
    return {name: rows for name, rows in sets.items() if rows}


def summarize_experiments(experiments: Sequence[Experiment], classes: Sequence[str]) -> Comparison:
    """Summarize the metrics that the papers report over `experiments`, one per seed."""
    return {
        name: summarize_seeds(rows, classes)
        for name, rows in _group_by_held_out_set(experiments).items()
    }


def compare_model_pairs(
    models: Mapping[str, Sequence[Experiment]],
    reference_names: Mapping[str, str],
    classes: Sequence[str],
) -> dict[str, dict[str, PairedComparison]]:
    """Compute each model's AUC and its gains over `reference_names[model]`, per held-out set."""
    sets = {model: _group_by_held_out_set(experiments) for model, experiments in models.items()}
    return {
        model: {
            name: compare_paired(
                rows,
                classes,
                reference_names.get(model),
                sets[reference_names.get(model, model)][name],
            )
            for name, rows in model_sets.items()
        }
        for model, model_sets in sets.items()
    }


def _group_by_held_out_set(experiments: Sequence[Experiment]) -> dict[str, RowsBySeed]:
    per_seed = [get_held_out_sets(experiment) for experiment in experiments]
    return {name: [sets[name] for sets in per_seed] for name in per_seed[0]}


def iter_warnings(
    metrics_by_set: Mapping[str, HeldOutMetrics], confounds: Mapping[str, DetectionMetrics]
) -> Iterator[str]:
    """Yield a warning for each predictive confound, and for a significantly lower test AUC."""
    aucs = {name: metrics.overall.auc for name, metrics in metrics_by_set.items()}
    if (model_auc := aucs.get(CROSS_VALIDATION)) is None:
        return
    for name, metrics in confounds.items():
        if (
            metrics.auc
            and metrics.auc.low > 0.5
            and metrics.auc.value >= model_auc.value - _CONFOUND_AUC_MARGIN
        ):
            yield (
                f"{name.capitalize()} alone: AUC {metrics.auc.value:.2f}, against the model's "
                f"{model_auc.value:.2f}. The model may have learnt this confound, "
                "and not the disease."
            )
    test_auc = aucs.get(TEST_SPLIT)
    if test_auc and test_auc.high < model_auc.value:
        yield (
            f"The test split's AUC, {test_auc.value:.2f}, is clearly below cross-validation's "
            f"{model_auc.value:.2f}. The bundle's stated figures come from cross-validation."
        )


def compute_word_error_rates(records: Sequence[Record], classes: Sequence[str]) -> dict[str, float]:
    error_counts, word_counts = Counter[str](), Counter[str]()
    for record in records:
        if record.facts.word_errors:
            error_counts[record.label] += record.facts.word_errors[0]
            word_counts[record.label] += record.facts.word_errors[1]
    return {name: error_counts[name] / word_counts[name] for name in classes if word_counts[name]}


def compute_pose_coverage(
    records: Sequence[Record], classes: Sequence[str]
) -> dict[str, PoseCoverage]:
    """Compute the pose coverage of each class. Return {} if no video was read."""
    coverage_by_class = {}
    for name in classes:
        fractions = [record.facts.pose_coverage for record in records if record.label == name]
        video_fractions = [fraction for fraction in fractions if fraction is not None]
        mean_fraction = fmean(video_fractions) if video_fractions else None
        coverage_by_class[name] = PoseCoverage(
            recordings=len(fractions), videos=len(video_fractions), in_view=mean_fraction
        )
    return (
        coverage_by_class if any(coverage.videos for coverage in coverage_by_class.values()) else {}
    )
