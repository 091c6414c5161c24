"""The bundle's model card and its figure, in the order of the TRIPOD+AI checklist."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from speechdx.bundle.format import Manifest
from speechdx.nlp.languages import ENGLISH, LANGUAGES
from speechdx.tasks.discourse.cookie_theft.stack import STACK_FILE, Stack
from speechdx.tasks.registry import get_task
from speechdx.types.result import DISCLAIMER
from speechdx_training.evaluate.evaluation import Evaluation, get_held_out_sets
from speechdx_training.evaluate.metrics import compute_patient_scores
from speechdx_training.evaluate.scored import ScoredRecord, select_first_visits
from speechdx_training.evaluate.summary import (
    TextTable,
    build_exclusions_table,
    build_people_table,
    iter_evaluation_tables,
)
from speechdx_training.fit.folds import is_split_by_site
from speechdx_training.study import Study

CARD_FILE = "MODEL_CARD.md"
PLOT_FILE = "performance.png"

_PEOPLE_PER_BIN = 10
_MAX_BINS = 10
_COLORS = ("#0b5cad", "#c2570c")


def write_model_card(
    directory: Path, manifest: Manifest, study: Study, evaluation: Evaluation, parity: float
) -> None:
    plan, corpus = study.plan, study.plan.corpus
    if evaluation_sets := get_held_out_sets(study.experiment):
        title = "Simulated speech, not clinical accuracy" if corpus.simulated else "Held-out people"
        plot_performance(directory / PLOT_FILE, evaluation_sets, title)
    class_names, task = corpus.display_names, get_task(manifest.task)
    skipped, rows = (*corpus.skipped, *study.training.skipped), study.experiment.folds
    fold_by_person = {row.record.person: row.fold or 0 for row in rows}
    environment = Environment(
        loader=PackageLoader("speechdx_export", "."),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    card = environment.get_template("model_card.md.jinja").render(
        manifest=manifest,
        language=LANGUAGES[manifest.language].name,
        task=task.title,
        checks_topic=task.validation_rules.topic and manifest.language == ENGLISH.code,
        plan=plan,
        evaluation=evaluation,
        people=_format_markdown(build_people_table(study.training.records, class_names)),
        tables=map(_format_markdown, iter_evaluation_tables(evaluation, confounds=True)),
        plot=PLOT_FILE if evaluation_sets else None,
        left_out=_format_markdown(build_exclusions_table(skipped))
        if skipped
        else "No file was left out.",
        whole_sites=is_split_by_site([row.record for row in rows], fold_by_person),
        refused=len(study.training.records) - len(study.scorable_records),
        epochs=[fit.best_epoch for fit in study.experiment.fits],
        weights=_read_member_weights(directory),
        # A setting may be a path on the training machine, so show only its final component.
        settings={
            name: Path(value).name if isinstance(value, str) else value
            for name, value in plan.recipe_settings.items()
        },
        parity=parity,
        version=version("speechdx"),
        disclaimer=DISCLAIMER,
    )
    (directory / CARD_FILE).write_text(card, encoding="utf-8")


def _read_member_weights(directory: Path) -> dict[str, list[float]]:
    """Return each stack member's weight in each fold. Empty if the model has no stack."""
    weights = defaultdict(list)
    for file in sorted(directory.rglob(STACK_FILE)):
        for member, weight in Stack.model_validate_json(file.read_bytes()).weights.items():
            weights[member].append(round(weight, 2))
    return weights


def _format_markdown(table: TextTable) -> str:
    lines = [table.header, ["---"] * len(table.header), *table.rows]
    grid = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    return "\n\n".join(filter(None, (f"### {table.title}", grid, table.note)))


def plot_performance(
    path: Path, evaluation_sets: Mapping[str, Sequence[ScoredRecord]], title: str
) -> None:
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    figure.suptitle(title)
    roc_axes, calibration_axes = figure.subplots(1, 2)
    _configure_axes(roc_axes, "ROC", "1 - specificity", "Sensitivity")
    _configure_axes(
        calibration_axes, "Calibration", "Mean calibrated score", "Share who are patients"
    )
    for (name, rows), color in zip(evaluation_sets.items(), _COLORS, strict=False):
        people = [row for row in select_first_visits(rows) if row.chunks is not None]
        is_patient = np.array([row.is_patient for row in people], bool)
        if is_patient.all() or not is_patient.any():
            continue
        fpr, tpr, _ = roc_curve(
            is_patient, compute_patient_scores([row.raw_probabilities for row in people])
        )
        roc_axes.plot(fpr, tpr, color=color, label=f"{name}, {len(people)} scored")
        scores = compute_patient_scores([row.calibrated_probabilities for row in people])
        bin_count = int(np.clip(len(people) // _PEOPLE_PER_BIN, 2, _MAX_BINS))
        bins = np.array_split(np.argsort(scores), bin_count)
        means = [
            (scores[bin_indices].mean(), is_patient[bin_indices].mean()) for bin_indices in bins
        ]
        calibration_axes.plot(*zip(*means, strict=True), "o-", color=color)
    roc_axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=80, metadata={"Software": None})


def _configure_axes(axes: Axes, title: str, x_label: str, y_label: str) -> None:
    axes.plot([0, 1], [0, 1], ":", color="grey", label="Chance")
    axes.set(title=title, xlabel=x_label, ylabel=y_label, xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    axes.spines[["top", "right"]].set_visible(False)
