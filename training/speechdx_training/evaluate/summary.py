"""Formats an evaluation as text tables, for both the terminal and the model card."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from speechdx.bundle.severity import COVERAGE
from speechdx.types.evidence import format_ratio
from speechdx_training.corpora.corpus import Entry, SkipKind, SkippedFile
from speechdx_training.evaluate.by_sex import BOTH_SEXES, F1BySex
from speechdx_training.evaluate.comparison import PairedComparison
from speechdx_training.evaluate.confounds import AdjustedAuc
from speechdx_training.evaluate.evaluation import Comparison, Evaluation, PoseCoverage
from speechdx_training.evaluate.evidence import format_modalities
from speechdx_training.evaluate.intervals import Estimate
from speechdx_training.evaluate.metrics import DetectionMetrics, HeldOutMetrics, TypeMetrics
from speechdx_training.evaluate.severity import MIN_PEOPLE, SeverityMetrics

_OUTCOMES = ("typical", "uncertain", "atypical", "unvalidated", "not_scored")
_SKIP_DESCRIPTIONS: dict[SkipKind, str] = {
    "other_diagnosis": "A diagnosis that is not one of the classes",
    "no_label": "No label, or labels that disagree",
    "other_task": "Another task",
    "missing": "The file is missing",
    "other_transcript": "Another kind of transcript",
    "duplicate": "A copy of another file",
    "no_speech": "The participant says nothing",
    "unreadable": "It, or a file that goes with it, cannot be read or used",
    "not_recorded": "The reason was not recorded",
}


@dataclass(frozen=True)
class TextTable:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def build_people_table(entries: Sequence[Entry], display_names: Mapping[str, str]) -> TextTable:
    """Tabulate the people in each split and class. `display_names` is keyed by label."""
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.split, entry.label].append(entry)
    rows = [
        [split, name, *_format_demographics(groups[split, label])]
        for split in ("train", "test")
        for label, name in display_names.items()
        if groups[split, label]
    ]
    header = ["Split", "Class", "People", "Files", "Female", "Mean age", "Mean schooling"]
    return TextTable("People", header, rows)


def iter_evaluation_tables(evaluation: Evaluation, *, confounds: bool) -> Iterator[TextTable]:
    """Yield every table of `evaluation`, including the confound audit if `confounds` is set."""
    classes = evaluation.classes
    if evaluation.figures:
        yield _build_main_table(evaluation.figures, simulated=classes[0].startswith("simulated"))
    for name, set_metrics in evaluation.figures.items():
        if set_metrics.overall.rates:
            yield _build_rates_table(f"{name}: what each outcome means", set_metrics.overall)
        yield _build_outcome_table(name, set_metrics, classes)
        for unit, type_metrics in (
            ("person", set_metrics.per_person),
            ("chunk", set_metrics.per_chunk),
        ):
            if type_metrics:
                yield _build_confusion_table(f"{name}: types, per {unit}", type_metrics, classes)
        if set_metrics.subgroups:
            yield _build_subgroup_table(f"{name}: by subgroup", set_metrics.subgroups)
    if len(evaluation.by_modalities) > 1:
        yield _build_subgroup_table("Cross-validation: by kind of input", evaluation.by_modalities)
        for modalities in map(format_modalities, evaluation.claims.modalities):
            yield _build_rates_table(
                f"What each outcome means with {modalities}", evaluation.by_modalities[modalities]
            )
    if evaluation.pose_coverage:
        yield _build_pose_table(evaluation.pose_coverage)
    if rates := evaluation.word_error_rates:
        rows = [[name, f"{rate:.1%}"] for name, rate in rates.items()]
        note = "Against the manual transcripts; the participant's words, without fillers."
        yield TextTable("Speech recognition", ["Class", "Word error rate"], rows, note)
    yield from _iter_comparison_tables(evaluation.comparisons, evaluation.seeds)
    yield from iter_paired_tables(evaluation.paired)
    if evaluation.by_sex:
        yield _build_by_sex_table(evaluation.by_sex)
    if evaluation.severity:
        yield _build_severity_table(evaluation.severity)
    if confounds and evaluation.confounds:
        yield _build_confound_table(evaluation.confounds, evaluation.adjusted)


def build_exclusions_table(skipped: Sequence[SkippedFile]) -> TextTable:
    """Tabulate the number of skipped files per reason, without file names."""
    counts = Counter[SkipKind]()
    for skipped_file in skipped:
        counts[skipped_file.kind] += skipped_file.files
    rows = [[_SKIP_DESCRIPTIONS[kind], str(count)] for kind, count in counts.most_common()]
    return TextTable("Files left out", ["Reason", "Files"], rows)


def _format_demographics(entries: Sequence[Entry]) -> list[str]:
    # Reversed, so that each person's first visit is the one that is kept.
    people = list({entry.person: entry for entry in reversed(entries)}.values())
    ages = [entry.age for entry in people if entry.age is not None]
    education_years = [entry.education for entry in people if entry.education is not None]
    sexes = [entry.sex for entry in people if entry.sex in {"female", "male"}]
    return [
        str(len(people)),
        str(len(entries)),
        f"{sexes.count('female') / len(sexes):.0%}" if sexes else "-",
        *(f"{sum(years) / len(years):.0f}" if years else "-" for years in (ages, education_years)),
    ]


def _build_main_table(sets: Mapping[str, HeldOutMetrics], *, simulated: bool) -> TextTable:
    def format_column(metrics: DetectionMetrics) -> dict[str, str]:
        return {
            "Controls, patients": f"{metrics.controls}, {metrics.patients}",
            "AUC": _format_decimal(metrics.auc),
            "Sensitivity (patients atypical)": _format_percent(metrics.patients_atypical),
            "Specificity (controls typical)": _format_percent(metrics.controls_typical),
            "Uncertain": _format_percent(metrics.uncertain),
            "Outcome withheld": _format_percent(metrics.withheld),
            "Not scored": _format_percent(metrics.not_scored),
            "Brier score": _format_decimal(metrics.brier),
            "Cut at 0.5: accuracy": _format_percent(metrics.accuracy),
            "Cut at 0.5: F1": _format_percent(metrics.f1),
            "Cut at 0.5: patients right": _format_percent(metrics.sensitivity),
            "Cut at 0.5: controls right": _format_percent(metrics.specificity),
        }

    columns = [format_column(set_metrics.overall) for set_metrics in sets.values()]
    return TextTable(
        "Simulated speech, not clinical accuracy" if simulated else "Controls against patients",
        ["95% intervals in brackets", *sets],
        [[name, *(cells[name] for cells in columns)] for name in columns[0]],
        "Each person counts once. Sensitivity and specificity are those of the screening outcomes, "
        "so anyone who is uncertain or gets none counts against them. The last four rows are for "
        "comparison with papers: they cut the uncalibrated score at 0.5, as screening never does.",
    )


def _build_rates_table(title: str, metrics: DetectionMetrics) -> TextTable:
    rows = [
        [
            name,
            _format_percent(rates.in_patients),
            _format_percent(rates.in_controls),
            _format_ratio_estimate(rates.likelihood_ratio),
        ]
        for name, rates in metrics.rates.items()
    ]
    groups = [f"Of {metrics.patients} patients", f"Of {metrics.controls} controls"]
    return TextTable(title, ["Outcome", *groups, "Likelihood ratio"], rows)


def _build_pose_table(coverage_by_class: Mapping[str, PoseCoverage]) -> TextTable:
    rows = [
        [
            name,
            str(coverage.recordings),
            str(coverage.videos),
            "-" if coverage.in_view is None else f"{coverage.in_view:.0%}",
        ]
        for name, coverage in coverage_by_class.items()
    ]
    return TextTable("Pose coverage", ["Class", "Recordings", "Videos", "Frames with a pose"], rows)


def _build_by_sex_table(table: F1BySex) -> TextTable:
    rows = [
        [train_sex, *map(_format_decimal, f1_by_test_sex.values())]
        for train_sex, f1_by_test_sex in table.items()
    ]
    header = ["Trained on", *(f"Tested on {sex}" for sex in table[BOTH_SEXES])]
    return TextTable(
        "Training on one sex", header, rows, "Weighted F1 per chunk, on held-out people."
    )


def _build_severity_table(metrics_by_input: Mapping[str, SeverityMetrics]) -> TextTable:
    rows = [
        [
            f"{metrics.scale} from {name}",
            str(metrics.people),
            f"{metrics.error.value:.1f}",
            f"{metrics.baseline_error.value:.1f}",
            f"{metrics.gain.value:.1f} ({metrics.gain.low:.1f} to {metrics.gain.high:.1f})",
            _format_percent(metrics.coverage),
            "yes" if metrics.model else "no",
        ]
        for name, metrics in metrics_by_input.items()
    ]
    header = [
        "Estimate",
        "n",
        "Error",
        "Error of the mean",
        "Gain",
        f"In {COVERAGE:.0%} interval",
        "Earned",
    ]
    note = (
        "Mean absolute errors on held-out people. An estimate is earned if the gain's interval is "
        f"above 0, on {MIN_PEOPLE} people or more. It is shown only beside a screening outcome."
    )
    return TextTable("Severity", header, rows, note)


def _build_confound_table(
    confound_metrics: Mapping[str, DetectionMetrics], adjusted_aucs: Mapping[str, AdjustedAuc]
) -> TextTable:
    rows = []
    for name in dict.fromkeys([*confound_metrics, *adjusted_aucs]):
        row = [
            name,
            _format_decimal(confound_metrics[name].auc if name in confound_metrics else None),
            "-",
            "-",
        ]
        if adjusted_auc := adjusted_aucs.get(name):
            row[2:] = (
                f"{adjusted_auc.controls:.0f}, {adjusted_auc.patients:.0f}",
                _format_decimal(adjusted_auc.auc),
            )
        rows.append(row)
    header = ["Confound", "Its AUC alone", "Controls, patients alike in it", "Model's AUC on them"]
    note = (
        "An AUC of 0.5 or less is no better than chance. The last two columns weight patients and "
        "controls so that they have the same background."
    )
    return TextTable("Confounds", header, rows, note)


def _build_outcome_table(
    name: str, set_metrics: HeldOutMetrics, classes: Sequence[str]
) -> TextTable:
    counts = list(set_metrics.outcomes.values())
    outcomes = [
        outcome
        for outcome in _OUTCOMES
        if outcome == "not_scored" or any(outcome in row for row in counts)
    ]
    rows = [
        [label, *(str(row.get(outcome, 0)) for outcome in outcomes)]
        for label, row in zip(classes, counts, strict=True)
    ]
    return TextTable(f"{name}: outcomes", ["Class", *outcomes], rows)


def _build_confusion_table(
    title: str, type_metrics: TypeMetrics, classes: Sequence[str]
) -> TextTable:
    short_names = [name.removeprefix("simulated_") for name in classes]
    rows = [
        [f"{number} {name}", *map(str, counts), f"{f1:.3f}" if sum(counts) else "-"]
        for number, (name, counts, f1) in enumerate(
            zip(short_names, type_metrics.confusion, type_metrics.f1_by_class, strict=True), 1
        )
    ]
    header = [
        "True class",
        *(f"as {index + 1}" for index in range(len(short_names))),
        "Refused",
        "F1",
    ]
    note = (
        f"Weighted F1 {_format_decimal(type_metrics.weighted_f1)}, "
        f"macro F1 {_format_decimal(type_metrics.macro_f1)}."
    )
    return TextTable(title, header, rows, note)


def _build_subgroup_table(title: str, groups: Mapping[str, DetectionMetrics]) -> TextTable:
    rows = [
        [
            name,
            str(metrics.controls + metrics.patients),
            _format_percent(metrics.patients_atypical),
            _format_percent(metrics.controls_typical),
            _format_decimal(metrics.auc),
            f"{metrics.uncertain.value:.0%}" if metrics.uncertain else "-",
        ]
        for name, metrics in groups.items()
    ]
    return TextTable(title, ["Group", "n", "Sensitivity", "Specificity", "AUC", "Uncertain"], rows)


def _iter_comparison_tables(models: Mapping[str, Comparison], seeds: int) -> Iterator[TextTable]:
    note = "Scores are cut at 0.5, as in the papers, so these are not the rates of the outcomes."
    note += f" Mean and standard deviation over {seeds} seeds." if seeds > 1 else ""
    # Every model has the same held-out sets and metrics, so the first gives the headings.
    first_model = next(iter(models.values()), {})
    for name, columns in first_model.items():
        rows = [[model, *map(str, sets[name].values())] for model, sets in models.items()]
        yield TextTable(f"{name}: models compared", ["Model", *columns], rows, note)


def iter_paired_tables(models: Mapping[str, Mapping[str, PairedComparison]]) -> Iterator[TextTable]:
    """Each model's AUC and gains, in a table for each held-out set."""
    note = (
        "Means over the seeds, with 95% intervals over people. A gain is measured on the same "
        "people and folds; if its interval holds 0, the two models may be equally good."
    )
    for name in next(iter(models.values()), {}):
        rows = []
        for model, sets in models.items():
            comparison = sets[name]
            gains = map(_format_gain, (comparison.auc_gain, comparison.accuracy_gain))
            rows.append([model, _format_decimal(comparison.auc), comparison.against or "-", *gains])
        header = ["Model", "AUC", "Against", "Gain in AUC", "Gain in accuracy"]
        yield TextTable(f"{name}: paired differences", header, rows, note)


def _format_gain(estimate: Estimate | None) -> str:
    if estimate is None:
        return "-"
    return f"{estimate.value:+z.2f} ({estimate.low:+z.2f} to {estimate.high:+z.2f})"


def _format_percent(estimate: Estimate | None) -> str:
    if estimate is None:
        return "-"
    return f"{estimate.value:.1%} ({100 * estimate.low:.0f}-{100 * estimate.high:.0f})"


def _format_ratio_estimate(estimate: Estimate | None) -> str:
    if estimate is None:
        return "-"
    value, low, high = map(format_ratio, (estimate.value, estimate.low, estimate.high))
    return f"{value} ({low}-{high})"


def _format_decimal(estimate: Estimate | None) -> str:
    return f"{estimate.value:.2f} ({estimate.low:.2f}-{estimate.high:.2f})" if estimate else "-"
