"""`speechdx train`, `evaluate`, `export` and `simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from speechdx.errors import InputError
from speechdx.tasks.registry import DEFAULT_TASK
from speechdx_cli import flags

_CORPUS_HELP = "An ADReSSo, ADReSS, Pitt or AphasiaBank directory, or a CSV manifest."


def train_model(
    corpus: Annotated[Path, typer.Argument(help=_CORPUS_HELP)],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="RUN",
            help="The run directory. An unfinished run in it is resumed.",
        ),
    ],
    options: flags.TrainingOptions,
    runtime_options: flags.RuntimeOptions,
) -> None:
    """Train and cross-validate a model on a labeled corpus."""
    from speechdx_cli.training_steps import TrainingSteps

    with TrainingSteps(runtime_options) as steps:
        steps.train_model(corpus, output, options)
    typer.echo(f"Next: speechdx export {steps.quote_path(output)} -o my-model --install")


def evaluate_model(
    source: Annotated[
        Path, typer.Argument(metavar="RUN|BUNDLE", help="The run or bundle directory to evaluate.")
    ],
    corpus: Annotated[
        Path | None, typer.Argument(help=f"The corpus to validate a bundle on. {_CORPUS_HELP}")
    ] = None,
    ablations: Annotated[
        bool, typer.Option("--ablations", help="For a run: retrain without each model component.")
    ] = False,
    baselines: Annotated[
        bool, typer.Option("--baselines", help="For a run: add baselines and the confound audit.")
    ] = False,
    seeds: Annotated[
        int, typer.Option(min=1, max=100, metavar="N", help="For a run: train with N random seeds.")
    ] = 1,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For a bundle: write each score as CSV.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the evaluation as JSON.")] = False,
    checked: flags.CheckedOption = False,
    asr_model: flags.AsrModelOption = None,
    *,
    runtime_options: flags.RuntimeOptions,
) -> None:
    """Show a run's held-out results, or validate a bundle on another corpus."""
    from speechdx_cli.training_steps import TrainingSteps
    from speechdx_export.destination import is_bundle

    with TrainingSteps(runtime_options, as_json=as_json) as steps:
        if is_bundle(source):
            if corpus is None:
                raise InputError("Name a corpus to score, or read the bundle's MODEL_CARD.md.")
            if ablations or baselines or seeds > 1:
                raise InputError(
                    "--ablations, --baselines and --seeds retrain the model, so they need a run."
                )
            steps.evaluate_bundle(source, corpus, asr_model, predictions, checked=checked)
        elif corpus or predictions or asr_model or checked:
            raise InputError(
                f"{source} is not a bundle, and CORPUS, --predictions, --checked and "
                "--asr-model need one. "
                "`speechdx export RUN -o BUNDLE` makes one."
            )
        else:
            steps.evaluate_run(source, ablations=ablations, baselines=baselines, seeds=seeds)


def export_model(
    source: Annotated[
        Path | None,
        typer.Argument(metavar="[RUN|BUNDLE]", help="The run or bundle directory to export."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="BUNDLE", help="The bundle directory to write."),
    ] = None,
    corpus: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help=f"Train on this corpus first. {_CORPUS_HELP}"),
    ] = None,
    run: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="With --corpus: the run directory. Default: BUNDLE.run"),
    ] = None,
    *,
    options: flags.TrainingOptions,
    install: Annotated[
        bool, typer.Option("--install", help="Make the bundle this machine's default for its task.")
    ] = False,
    tensorrt: Annotated[
        bool, typer.Option("--tensorrt", help="Build TensorRT engines. With -o, no GPU is needed.")
    ] = False,
    runtime_options: flags.RuntimeOptions,
) -> None:
    """Export a screening bundle from a run, or train on a corpus and export in one step."""
    from speechdx_cli.training_steps import TrainingSteps
    from speechdx_export.destination import is_bundle

    if source and (corpus or run or options.task or options.preset or options.assignments):
        raise InputError(
            "--corpus, --run, --task, --language, --patients, --controls, --preset and --set "
            f"train a new model, so they cannot be used with {source}."
        )
    with TrainingSteps(runtime_options) as steps:
        if tensorrt:
            steps.check_tensorrt(for_this_machine=output is None)
        if source and is_bundle(source):
            if not (output or install or tensorrt):
                raise InputError(f"{source} is already a bundle. Add --install, --tensorrt or -o.")
            bundle = steps.open_bundle(source, copy_to=output)
        elif source:
            bundle = steps.export_run(source, output)
        elif corpus and output:
            bundle = steps.export_corpus(corpus, output, run, options)
        else:
            raise InputError("Use `export --corpus CORPUS -o BUNDLE` or `export RUN -o BUNDLE`.")
        if tensorrt:
            bundle = steps.build_engines(bundle, into_bundle=output is not None)
        if install:
            steps.install_bundle(bundle)


def simulate_corpus(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="CORPUS", help="The directory to write.")
    ],
    task: Annotated[
        str, typer.Option(metavar="NAME", help="The task: cookie-theft or cinderella.")
    ] = DEFAULT_TASK,
    speakers: Annotated[
        int | None, typer.Option(metavar="N", help="The number of speakers to simulate.")
    ] = None,
    seed: Annotated[
        int, typer.Option(metavar="N", help="The random seed, which determines the corpus.")
    ] = 0,
    threads: flags.ThreadsOption = None,
    offline: flags.OfflineOption = False,
) -> None:
    """Write the simulated corpus that a starter model is trained on."""
    from speechdx_cli.training_steps import TrainingSteps

    with TrainingSteps(flags.RuntimeOptions("cpu", threads, offline)) as steps:
        steps.simulate_corpus(task, output, speakers, seed)
