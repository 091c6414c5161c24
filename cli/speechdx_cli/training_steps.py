"""The steps of the training commands, and their terminal output.

Each step imports the training libraries itself, so that `export BUNDLE --install` works without
the `train` extra.
"""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

import typer

from speechdx.asr.registry import resolve_asr_settings
from speechdx.bundle import defaults
from speechdx.bundle.format import Bundle, open_bundle
from speechdx.errors import DeviceError, InputError, MissingExtraError
from speechdx.model_store.store import ModelStore
from speechdx.nlp.printable import to_printable
from speechdx.runtime import gpu, tensorrt_engines
from speechdx.runtime.runtime import Runtime
from speechdx_cli import training_tables as tables
from speechdx_cli.flags import RuntimeOptions, TrainingOptions
from speechdx_cli.terminal import ProgressDisplay, print_note
from speechdx_export.destination import check_destination, copy_bundle, get_default_run_directory

if TYPE_CHECKING:
    from speechdx_training.corpora.corpus import SkippedFile
    from speechdx_training.evaluate.evaluation import Evaluation
    from speechdx_training.study import Study

_TRAIN_EXTRA_PACKAGES = {
    "jiwer",
    "matplotlib",
    "scipy",
    "sklearn",
    "torch",
    "torch_geometric",
    "transformers",
}


class TrainingSteps:
    """Runs the steps of one command.

    As a context manager, it reports a missing `train` extra and how to resume an interrupted run.
    """

    def __init__(self, options: RuntimeOptions, *, as_json: bool = False) -> None:
        self._progress = ProgressDisplay()
        store = ModelStore(offline=options.offline, progress=self._progress)
        self._runtime = Runtime(store, device=options.device, threads=options.threads)
        self._as_json = as_json
        self._resumable_run_directory: Path | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._progress.clear()
        if (
            isinstance(error, ModuleNotFoundError)
            and (error.name or "").partition(".")[0] in _TRAIN_EXTRA_PACKAGES
        ):
            raise MissingExtraError.from_extra("train", "This command") from None
        if self._resumable_run_directory and isinstance(error, KeyboardInterrupt | OSError):
            print_note(
                f"Stopped. The work so far is in {self._resumable_run_directory}: "
                "repeat the command to resume."
            )

    @staticmethod
    def quote_path(path: Path) -> str:
        """Quote `path` for a shell command."""
        return to_printable(shlex.quote(str(path)))

    def train_model(
        self,
        corpus: Path,
        run_directory: Path,
        options: TrainingOptions,
        *,
        bundle_directory: Path | None = None,
    ) -> None:
        """Train and evaluate in `run_directory`, then export to `bundle_directory` if it is set."""
        from speechdx_training.fit.plan import make_plan, validate_class_sizes
        from speechdx_training.fit.run_directory import open_run
        from speechdx_training.study import train

        plan = make_plan(
            self._runtime,
            corpus,
            task=options.task,
            preset=options.preset or "default",
            assignments=options.assignments,
        )
        tables.print_corpus(plan.corpus, plan.settings.asr_model)
        validate_class_sizes(plan.corpus.entries, plan.settings.folds)
        with open_run(run_directory, create=True) as run:
            self._resumable_run_directory = run_directory
            print_note(f"The run is kept in {run_directory}. It holds patient data.")
            study = train(
                self._runtime,
                plan,
                run,
                progress=self._progress,
                on_skipped=lambda skipped: self._print_skipped(skipped, plan.corpus.root),
            )
            evaluation = self._evaluate_study(study)
            if bundle_directory:
                self._export_bundle(study, evaluation, bundle_directory)

    def evaluate_run(
        self, run_directory: Path, *, ablations: bool, baselines: bool, seeds: int
    ) -> None:
        from speechdx_training.fit.run_directory import open_run
        from speechdx_training.study import Study

        with open_run(run_directory) as run:
            study = Study(self._runtime, run, run.load_training(), self._progress)
            self._resumable_run_directory = run_directory
            self._evaluate_study(study, ablations=ablations, baselines=baselines, seeds=seeds)

    def evaluate_bundle(
        self,
        bundle_directory: Path,
        corpus_path: Path,
        asr_model: str | None,
        predictions: Path | None,
        *,
        checked: bool,
    ) -> None:
        from speechdx_training.evaluate import external
        from speechdx_training.evaluate.predictions import check_predictions_path, write_predictions

        bundle = open_bundle(bundle_directory)
        if predictions:
            check_predictions_path(predictions)
        corpus = external.read_validation_corpus(bundle, corpus_path)
        asr = resolve_asr_settings(asr_model, bundle=bundle)
        tables.print_corpus(corpus, asr.model)
        evaluation, rows = external.evaluate_bundle(
            self._runtime, bundle, corpus, asr, self._progress, checked=checked
        )
        self._print_skipped(evaluation.skipped, corpus.root)
        self._print_evaluation(evaluation, confounds=False)
        if predictions:
            write_predictions(predictions, rows, bundle.manifest.classes)

    def export_corpus(
        self,
        corpus: Path,
        bundle_directory: Path,
        run_directory: Path | None,
        options: TrainingOptions,
    ) -> Bundle:
        """Train on `corpus` and export to `bundle_directory`, which is validated first."""
        run_directory = run_directory or get_default_run_directory(bundle_directory)
        check_destination(bundle_directory, corpus, run_directory)
        self.train_model(corpus, run_directory, options, bundle_directory=bundle_directory)
        return open_bundle(bundle_directory)

    def export_run(self, run_directory: Path, bundle_directory: Path | None) -> Bundle:
        from speechdx_training.fit.run_directory import open_run
        from speechdx_training.study import Study

        with open_run(run_directory) as run:
            if bundle_directory is None:
                raise InputError("Name the bundle directory with -o.")
            check_destination(bundle_directory, run_directory)
            study = Study(self._runtime, run, run.load_training(), self._progress)
            self._resumable_run_directory = run_directory
            evaluation = study.evaluate()
            self._progress.clear()
            tables.print_verdict(evaluation)
            return self._export_bundle(study, evaluation, bundle_directory)

    def open_bundle(self, bundle_directory: Path, copy_to: Path | None) -> Bundle:
        bundle = open_bundle(bundle_directory)
        if copy_to:
            bundle = copy_bundle(bundle, copy_to)
            typer.echo(f"Copied the bundle to {self.quote_path(copy_to)}.")
        return bundle

    def check_tensorrt(self, *, for_this_machine: bool) -> None:
        """Raise before training starts if no engine could be built."""
        if not tensorrt_engines.import_tensorrt():
            raise MissingExtraError.from_extra("tensorrt", "Building TensorRT engines")
        if for_this_machine and (missing_requirement := gpu.find_missing_requirement("tensorrt")):
            raise DeviceError(
                f"Cannot build engines for this machine: {missing_requirement} "
                "Add -o to write a bundle with engines for another machine."
            )

    def build_engines(self, bundle: Bundle, *, into_bundle: bool) -> Bundle:
        from speechdx_export.tensorrt import add_engines, prepare_local_engines

        lines = []
        if into_bundle:
            bundle = add_engines(self._runtime, bundle, self._progress)
            engine_paths = sorted(bundle.directory.rglob("*.engine"))
            names = ", ".join(
                file.relative_to(bundle.directory).as_posix() for file in engine_paths
            )
            lines.append(f"Built {to_printable(names)} with {tensorrt_engines.get_library_name()}.")
        if gpu.find_missing_requirement("tensorrt"):
            lines.append("They were not run here. A GPU checks each against its probe on loading.")
        else:
            prepare_local_engines(self._runtime, bundle, self._progress)
            lines.append(f"Every engine passed its probe on the {gpu.describe_device('tensorrt')}.")
        self._progress.clear()
        typer.echo("\n".join(lines))
        return bundle

    def install_bundle(self, bundle: Bundle) -> None:
        defaults.install_bundle(self._runtime.store.home, bundle)
        task, evidence = bundle.manifest.task, bundle.manifest.evidence
        typer.echo(
            f"Installed {to_printable(bundle.manifest.name)} ({evidence}) as the default "
            f"for {task}. "
            "A program that names its own bundle is not affected.\n"
            f"To go back: speechdx setup --use-starter {task}"
        )

    def simulate_corpus(
        self, task: str, output_directory: Path, speakers: int | None, seed: int
    ) -> None:
        from speechdx_training.simulate.corpus import simulate_corpus

        simulate_corpus(
            task,
            output_directory,
            seed=seed,
            speakers=speakers,
            runtime=self._runtime,
            progress=self._progress,
        )
        self._progress.clear()
        typer.echo(
            "Wrote a simulated corpus. "
            f"Next: speechdx export --corpus {self.quote_path(output_directory)} -o my-model"
        )

    def _evaluate_study(
        self, study: Study, *, ablations: bool = False, baselines: bool = False, seeds: int = 1
    ) -> Evaluation:
        from speechdx_training.study import EVALUATION_FILE, PREDICTIONS_FILE

        evaluation = study.evaluate(ablations=ablations, baselines=baselines, seeds=seeds)
        study.save(evaluation)
        self._print_evaluation(evaluation, confounds=baselines)
        print_note(f"Wrote {PREDICTIONS_FILE} and {EVALUATION_FILE} in {study.run.directory}.")
        return evaluation

    def _export_bundle(
        self, study: Study, evaluation: Evaluation, bundle_directory: Path
    ) -> Bundle:
        from speechdx_export.bundling import export_bundle

        bundle = export_bundle(study, evaluation, bundle_directory, self._progress)
        self._progress.clear()
        typer.echo(
            f"Wrote the bundle; read its MODEL_CARD.md. To use it: speechdx screen INPUT "
            f"--task {evaluation.task} --model {self.quote_path(bundle_directory)}"
        )
        return bundle

    def _print_evaluation(self, evaluation: Evaluation, *, confounds: bool) -> None:
        self._progress.clear()
        if self._as_json:
            typer.echo(evaluation.model_dump_json())
        else:
            tables.print_evaluation(evaluation, confounds=confounds)

    def _print_skipped(self, skipped: Sequence[SkippedFile], root: Path) -> None:
        self._progress.clear()
        tables.print_skipped(skipped, root)
