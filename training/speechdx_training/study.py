"""Trains and evaluates a model from a plan. `train` is the entry point."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

from safetensors import SafetensorError

from speechdx.errors import InputError
from speechdx.files import write_text
from speechdx.runtime.runtime import Runtime
from speechdx.types.progress import Progress, ProgressCallback, ignore_progress
from speechdx_training.corpora.corpus import SkippedFile
from speechdx_training.data.records import (
    Record,
    choose_worker_count,
    keep_majority_source,
    read_entries,
)
from speechdx_training.evaluate import baselines as baseline_models
from speechdx_training.evaluate.by_sex import F1BySex, compare_sexes
from speechdx_training.evaluate.confounds import adjust_for_covariates, predict_from_confounds
from speechdx_training.evaluate.evaluation import (
    Evaluation,
    compare_model_pairs,
    compute_pose_coverage,
    compute_word_error_rates,
    get_held_out_sets,
    iter_warnings,
    summarize_experiments,
)
from speechdx_training.evaluate.evidence import (
    assess_evidence,
    format_modalities,
    group_by_modalities,
)
from speechdx_training.evaluate.experiment import Experiment, is_scorable, run_experiment
from speechdx_training.evaluate.metrics import compute_detection_metrics, compute_held_out_metrics
from speechdx_training.evaluate.predictions import write_predictions
from speechdx_training.evaluate.scored import select_first_visits
from speechdx_training.evaluate.severity import fit_severity
from speechdx_training.fit.extraction import FeatureExtractor
from speechdx_training.fit.fits import Fitter
from speechdx_training.fit.plan import Plan, validate_class_sizes
from speechdx_training.fit.recipe import NETWORK_ONLY, FittedModel, Overrides, StackedRecipe
from speechdx_training.fit.run_directory import Run, TrainingState, remove_paths

EVALUATION_FILE = "evaluation.json"
PREDICTIONS_FILE = "predictions.csv"
FULL_MODEL = "full model"


class Study:
    """A run's fitted models and their evaluation. Fits that the run has cached are reused.

    Args:
        runtime: Loads the pretrained models, and provides the device and the thread count.
        run: The open run directory.
        training: The plan and its records, as `run.load_training()` returns them.
        progress: Called as each fit advances.
    """

    def __init__(
        self,
        runtime: Runtime,
        run: Run,
        training: TrainingState,
        progress: ProgressCallback = ignore_progress,
    ) -> None:
        self.runtime = runtime
        self.run = run
        self.training = training
        self.plan = training.plan
        self.classes = self.plan.corpus.classes
        self.recipe = self.plan.build_recipe(runtime)
        self.fitter = Fitter(run, self.classes, progress)
        self.scorable_records = [
            record for record in training.records if is_scorable(record, self.plan.settings)
        ]
        self._progress = progress

    @cached_property
    def experiment(self) -> Experiment:
        """The main experiment: cross-validation, whose fold models are exported."""
        records, settings = self.training.records, self.plan.settings
        return run_experiment(self.fitter, self.recipe, records, settings, for_export=True)

    def load_models(self) -> Iterator[FittedModel]:
        """Yield the models to export. They load lazily, because each may be large."""
        for fit in self.experiment.fits:
            try:
                yield self.recipe.load(fit.model_directory)
            except OSError, ValueError, SafetensorError:
                raise InputError(
                    f"The model in {fit.model_directory} is damaged. "
                    "Delete that directory and repeat the command, which fits it again."
                ) from None

    def evaluate(
        self, *, ablations: bool = False, baselines: bool = False, seeds: int = 1
    ) -> Evaluation:
        """Compute the held-out metrics, the confound audit and the level of evidence.

        Args:
            ablations: Also retrain with each of the recipe's ablations.
            baselines: Also fit simple models on the same folds.
            seeds: The number of seeds for the full model, each ablation and each baseline.
        """
        experiment, corpus = self.experiment, self.plan.corpus
        if (ablations or baselines or seeds > 1) and not experiment.folds:
            raise InputError("This run has no folds to compare on. Train it without folds=0.")
        metrics_by_set = {
            name: compute_held_out_metrics(rows, self.classes)
            for name, rows in get_held_out_sets(experiment).items()
        }
        people = select_first_visits(experiment.folds)
        confounds = predict_from_confounds(people)
        rows_by_modalities = group_by_modalities(experiment)
        # A recording's text-only variant keeps the recording's measures, which typed text lacks.
        severity = {
            format_modalities(modalities): fit_severity(
                rows, use_measures=len(modalities) > 1 or len(rows_by_modalities) == 1
            )
            for modalities, rows in rows_by_modalities.items()
        }
        by_sex, sex_warnings = self._compare_sexes() if ablations else ({}, [])
        models, reference_names, ablation_warnings = self.fit_comparison_models(
            ablations, baselines, seeds
        )
        return Evaluation(
            task=corpus.task,
            classes=tuple(corpus.display_names.values()),
            claims=assess_evidence(
                experiment,
                self.classes,
                simulated=corpus.simulated,
                names_people=corpus.names_people,
            ),
            figures=metrics_by_set,
            by_modalities={
                format_modalities(modalities): compute_detection_metrics(rows)
                for modalities, rows in rows_by_modalities.items()
            },
            word_error_rates=compute_word_error_rates(self.training.records, self.classes),
            pose_coverage=compute_pose_coverage(self.training.records, self.classes),
            confounds=confounds,
            adjusted=adjust_for_covariates(people),
            severity={name: metrics for name, metrics in severity.items() if metrics},
            by_sex=by_sex,
            comparisons={
                name: summarize_experiments(repeats, self.classes)
                for name, repeats in models.items()
            },
            paired=compare_model_pairs(models, reference_names, self.classes),
            seeds=seeds,
            warnings=(*iter_warnings(metrics_by_set, confounds), *ablation_warnings, *sex_warnings),
            skipped=self.training.skipped,
        )

    def save(self, evaluation: Evaluation) -> None:
        """Write the evaluation and each recording's held-out scores into the run."""
        write_text(self.run.directory / EVALUATION_FILE, evaluation.model_dump_json(indent=1))
        rows = [*self.experiment.folds, *self.experiment.test]
        write_predictions(self.run.directory / PREDICTIONS_FILE, rows, evaluation.classes)

    def _compare_sexes(self) -> tuple[F1BySex, list[str]]:
        """Run the analysis by sex, which only the speech-gesture paper (Cinderella) defines."""
        settings = self.plan.settings

        def train_subset(title: str, records: Sequence[Record]) -> Experiment:
            validate_class_sizes(
                [record for record in records if is_scorable(record, settings)], settings.folds
            )
            return run_experiment(self.fitter, self.recipe, records, settings, title=f"{title}: ")

        if self.plan.corpus.task != "cinderella":
            return {}, []
        return compare_sexes(self.experiment, self.classes, train_subset)

    def fit_comparison_models(
        self, ablations: bool, baselines: bool, seeds: int
    ) -> tuple[dict[str, list[Experiment]], dict[str, str], list[str]]:
        """Fit the models that `evaluate` compares. The arguments are those of `evaluate`.

        Returns:
            Each model's experiments (one per seed), the name of each model's reference model, and
            a warning for each skipped ablation.
        """
        if not (ablations or baselines or seeds > 1):
            return {}, {}, []
        full_experiments = [self.experiment, *self._run_with_seeds(FULL_MODEL, {}, range(1, seeds))]
        experiments, reference_names, ablation_warnings = {FULL_MODEL: full_experiments}, {}, []
        member_overrides: Mapping[str, Overrides] = {}
        if isinstance(self.recipe, StackedRecipe):
            features = [
                self.fitter.load_example(record).features for record in self.scorable_records
            ]
            member_overrides = self.recipe.get_member_overrides(features)
        for name, overrides in member_overrides.items():
            if baselines or (ablations and name == NETWORK_ONLY):
                experiments[name] = self._run_with_seeds(name, overrides, range(seeds))
        # Ablate the network without the other stack members, which would mask the effect.
        network_overrides = member_overrides.get(NETWORK_ONLY, {})
        for name, overrides in self.recipe.ablations.items() if ablations else ():
            try:
                experiments[name] = self._run_with_seeds(
                    name, {**network_overrides, **overrides}, range(seeds)
                )
                reference_names[name] = NETWORK_ONLY if network_overrides else FULL_MODEL
            except InputError as error:
                ablation_warnings.append(f"The ablation '{name}' was left out. {error}")
        if baselines:
            measure_vectors = baseline_models.build_measure_vectors(self.scorable_records)
            model_factory = baseline_models.build_logistic_regression
            experiments["measures, logistic regression"] = [
                baseline_models.run_baseline(
                    experiment, measure_vectors, model_factory, self.classes
                )
                for experiment in full_experiments
            ]
        if baselines and isinstance(self.recipe, baseline_models.HasChunkVectors):
            chunk_vectors = {
                record.key: self.recipe.compute_chunk_vectors(
                    self.fitter.load_example(record).features
                )
                for record in self.scorable_records
            }
            for index, (name, factory) in enumerate(baseline_models.CLASSICAL_MODELS.items()):
                self._progress(Progress("Baselines", index, len(baseline_models.CLASSICAL_MODELS)))
                experiments[name] = [
                    baseline_models.run_baseline(experiment, chunk_vectors, factory, self.classes)
                    for experiment in full_experiments
                ]
        return (
            experiments,
            {name: FULL_MODEL for name in experiments if name != FULL_MODEL} | reference_names,
            ablation_warnings,
        )

    def _run_with_seeds(
        self, name: str, overrides: Overrides, offsets: Sequence[int]
    ) -> list[Experiment]:
        """Run the experiment with `overrides`, once per offset from the plan's seed."""
        recipe, settings = self.plan.build_recipe(self.runtime, overrides), self.plan.settings
        return [
            run_experiment(
                self.fitter,
                recipe,
                self.training.records,
                settings.model_copy(update={"seed": settings.seed + offset}),
                title=f"{name}, seed {settings.seed + offset}: ",
            )
            for offset in offsets
        ]


def train(
    runtime: Runtime,
    plan: Plan,
    run: Run,
    *,
    progress: ProgressCallback = ignore_progress,
    on_skipped: Callable[[Sequence[SkippedFile]], None] = lambda _: None,
) -> Study:
    """Extract features and cross-validate, reusing what the run has cached.

    An earlier training in `run` stays usable until this one has finished.

    Args:
        runtime: Loads the pretrained models, and provides the device and the thread count.
        plan: The corpus and the settings, from `make_plan`.
        run: The run directory, from `open_run`.
        progress: Called as files are read and as each fit advances.
        on_skipped: Called once, before any fitting, with the files that could not be used.
    """
    extractor = FeatureExtractor(runtime, plan, run.features_directory)
    worker_count = choose_worker_count(runtime, plan.corpus, plan.settings.asr)
    records, skipped = read_entries(
        plan.corpus.entries, extractor.extract_record, progress, worker_count
    )
    records, other_source_skips = keep_majority_source(records)
    skipped += other_source_skips
    on_skipped(skipped)
    study = Study(
        runtime, run, TrainingState(plan=plan, records=records, skipped=skipped), progress
    )
    validate_class_sizes(study.scorable_records, plan.settings.folds)
    model_directories = {fit.model_directory for fit in study.experiment.fits}
    run.save_training(study.training)
    for file_name in (EVALUATION_FILE, PREDICTIONS_FILE):
        (run.directory / file_name).unlink(missing_ok=True)
    remove_paths(path for path in run.models_directory.iterdir() if path not in model_directories)
    return study
