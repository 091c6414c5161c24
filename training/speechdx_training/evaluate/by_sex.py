"""The speech-gesture paper's Table 5: training on one sex, and testing on each."""

from collections.abc import Callable, Sequence

from speechdx.errors import InputError
from speechdx_training.data.records import Record
from speechdx_training.evaluate.experiment import Experiment
from speechdx_training.evaluate.intervals import Estimate
from speechdx_training.evaluate.metrics import compute_type_metrics
from speechdx_training.evaluate.scored import ScoredRecord

SEXES = ("female", "male")
BOTH_SEXES = "both"

# Per-chunk weighted F1, keyed by training sex and then by test sex.
F1BySex = dict[str, dict[str, Estimate]]


def compare_sexes(
    experiment: Experiment,
    classes: Sequence[str],
    train_subset: Callable[[str, Sequence[Record]], Experiment],
) -> tuple[F1BySex, list[str]]:
    """Return the F1 table, and a warning for each sex for which training failed.

    Args:
        experiment: The experiment that trained on both sexes.
        classes: The task's classes.
        train_subset: Runs an experiment, given a title and the records.
    """
    records = [row.record for row in experiment.folds]
    # If a person's visits disagree on sex, use the first visit's value.
    sex_by_person = {record.person: record.sex for record in reversed(records)}

    def compute_f1_by_sex(rows: Sequence[ScoredRecord]) -> dict[str, Estimate]:
        groups = {
            sex: [row for row in rows if sex_by_person[row.record.person] == sex] for sex in SEXES
        }
        return {
            name: compute_type_metrics(group, classes, by_chunk=True).weighted_f1
            for name, group in {BOTH_SEXES: rows, **groups}.items()
        }

    if not set(SEXES) <= set(sex_by_person.values()):
        return {}, ["The analysis by sex was left out, as the corpus does not record both sexes."]
    table, warnings = {BOTH_SEXES: compute_f1_by_sex(experiment.folds)}, []
    for sex in SEXES:
        # Cross-validate on one sex, and use all other records as the test split.
        split_records = [
            record
            if sex_by_person[record.person] == sex
            else record.model_copy(update={"split": "test"})
            for record in records
        ]
        try:
            subset_experiment = train_subset(f"{sex} only", split_records)
        except InputError as error:
            warnings.append(f"Training on {sex} speakers alone was left out. {error}")
        else:
            table[sex] = compute_f1_by_sex([*subset_experiment.folds, *subset_experiment.test])
    return table, warnings
