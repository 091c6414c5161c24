"""Data splits and evidence from held-out results, tested with a fake recipe."""

from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechdx_training.corpora.corpus import Entry
from speechdx_training.corpora.labels import get_class_names
from speechdx_training.data.records import Record, RecordMetadata
from speechdx_training.evaluate.by_sex import SEXES, compare_sexes
from speechdx_training.evaluate.evaluation import get_held_out_sets, iter_warnings
from speechdx_training.evaluate.evidence import assess_evidence
from speechdx_training.evaluate.experiment import cross_fit_operating_points, run_experiment
from speechdx_training.evaluate.metrics import compute_held_out_metrics
from speechdx_training.fit.cache import save_arrays
from speechdx_training.fit.fits import Fitter
from speechdx_training.fit.folds import assign_folds, select_validation_people
from speechdx_training.fit.plan import PipelineSettings
from speechdx_training.fit.run_directory import Run

CLASSES = get_class_names("cinderella")


class FakeRecipe:
    """Predicts an example's `gesture` array if it has one, and otherwise its `text` array."""

    def __init__(self):
        self.settings = {}
        self.fits = []

    def get_modalities(self, features):
        return ("text", "gesture") if "gesture" in features else ("text",)

    def select_modalities(self, features, modalities):
        return {name: features[name] for name in modalities if name in features}

    def fit(self, train, validation, *, seed, progress):
        fit_log = SimpleNamespace(scored=set())
        fit_log.train, fit_log.validation = (
            {example.person for example in part} for part in (train, validation)
        )
        self.fits.append(fit_log)

        def predict(examples):
            fit_log.scored |= {example.person for example in examples}
            return [
                example.features.get("gesture", example.features["text"]) for example in examples
            ]

        return SimpleNamespace(best_epoch=1, predict=predict, save=lambda _: None)


def make_probabilities(predicted_class, rng):
    scores = np.exp(rng.normal(size=(3, 4)) + 4 * np.eye(4)[predicted_class])
    return (scores / scores.sum(axis=1, keepdims=True)).astype(np.float32)


@pytest.fixture
def run_fake_experiment(tmp_path):
    """Run an experiment on `people`. Each is a tuple of: the true class, the class predicted from
    all modalities, the class predicted from text alone, and other fields of their `Record`.
    """

    def run_on_people(people, recipe=None):
        rng, run_directory, records = np.random.default_rng(0), Run(tmp_path), []
        for key, (label, full_class, text_class, fields) in enumerate(people):
            features = {
                "_facts": "",
                "gesture": make_probabilities(full_class, rng),
                "text": make_probabilities(text_class, rng),
            }
            save_arrays(run_directory.features_directory / f"{key}.npz", features)
            fields = {"person": f"p{key}", "facts": RecordMetadata(), **fields}
            records.append(Record(path="x", label=CLASSES[label], key=str(key), **fields))
        fitter = Fitter(run_directory, CLASSES, lambda _: None)
        return run_experiment(
            fitter, recipe or FakeRecipe(), records, PipelineSettings(), for_export=True
        )

    return run_on_people


def make_separable_people(count):
    return [(label, label, label, {}) for label in (0, 1) for _ in range(count)]


def test_train_validation_and_scored_people_are_disjoint(run_fake_experiment):
    visits = [(index % 2, 0, 0, {"person": f"v{index % 20}"}) for index in range(60)]
    test = [(index % 2, 0, 0, {"split": "test", "person": f"t{index}"}) for index in range(4)]
    recipe = FakeRecipe()
    run_fake_experiment(visits + test, recipe)
    all_people = {f"v{index}" for index in range(20)} | {"t0", "t1", "t2", "t3"}
    assert len(recipe.fits) == 5, "only the evaluated fold models are fitted"
    for fit in recipe.fits:
        assert fit.validation and len(fit.scored) == 8 and fit.scored > {"t0", "t1", "t2", "t3"}
        assert sorted([*fit.train, *fit.validation, *fit.scored]) == sorted(all_people)


def test_operating_point_is_fitted_on_the_other_folds(run_fake_experiment):
    rows = run_fake_experiment(make_separable_people(20)).folds
    modified_rows = [
        replace(row, chunks=row.chunks[:, ::-1]) if row.fold == 1 else row for row in rows
    ]
    before, after = cross_fit_operating_points(rows), cross_fit_operating_points(modified_rows)
    assert all(row.point == before[row.fold] for row in rows)
    assert after[1] == before[1] and after[2] != before[2]


@pytest.mark.parametrize(
    ("count", "simulated", "evidence"),
    [(30, False, "evaluated"), (29, False, "insufficient"), (30, True, "simulated")],
)
def test_evidence_needs_thirty_real_people_per_group(
    run_fake_experiment, count, simulated, evidence
):
    visits = [
        (*case[:3], {"person": f"p{index}"})
        for index, case in enumerate(make_separable_people(count))
    ]
    claims = assess_evidence(run_fake_experiment(visits * 2), CLASSES, simulated=simulated)
    assert claims.evidence == evidence


@pytest.mark.parametrize("text_is_enough", [True, False])
def test_each_modality_set_is_evaluated_separately(run_fake_experiment, text_is_enough):
    people = [
        (label, full_class, label * text_is_enough, {})
        for label, full_class, *_ in make_separable_people(150)
    ]
    claims = assess_evidence(run_fake_experiment(people), CLASSES, simulated=False)
    assert claims.modalities == (("text", "gesture"), ("text",))[: 1 + text_is_enough]


@pytest.mark.parametrize(
    ("predicted_by_label", "expected_types"),
    [({1: 1, 2: 1, 3: 3}, ("fluent", "non_fluent")), ({1: 1, 2: 1, 3: 1}, ())],
)
def test_type_is_reportable_only_if_precision_exceeds_prevalence(
    run_fake_experiment, predicted_by_label, expected_types
):
    sizes = {0: 40, 1: 120, 2: 12, 3: 40}
    people = [
        (label, predicted_by_label.get(label, 0), 0, {})
        for label, size in sizes.items()
        for _ in range(size)
    ]
    assert (
        assess_evidence(run_fake_experiment(people), CLASSES, simulated=False).nameable_types
        == expected_types
    )


def test_reportable_types_depend_on_the_modality_set(run_fake_experiment):
    people = [(label, label, min(label, 1), {}) for label in (0, 1, 3) for _ in range(60)]
    claims = assess_evidence(run_fake_experiment(people), CLASSES, simulated=False)
    assert claims.types_by_modalities == {"text + gesture": ("fluent", "non_fluent"), "text": ()}


def test_single_sex_model_trains_on_one_sex_and_scores_both(run_fake_experiment, tmp_path):
    people = [
        (index % 2, index % 2 * (index < 20), 0, {"sex": SEXES[index // 20]}) for index in range(40)
    ]
    recipe, fitter = FakeRecipe(), Fitter(Run(tmp_path), CLASSES, lambda _: None)

    def train_subset(_, records):
        return run_experiment(fitter, recipe, records, PipelineSettings(folds=2))

    table, warnings = compare_sexes(run_fake_experiment(people), CLASSES, train_subset)
    assert (list(table), warnings) == (["both", *SEXES], [])
    assert all(row["female"].value > 0.9 > 0.4 > row["male"].value for row in table.values())
    train_sexes = [{int(person[1:]) // 20 for person in fit.train} for fit in recipe.fits]
    assert train_sexes == [{0}, {0}, {1}, {1}]


def test_rejections_count_as_errors(run_fake_experiment):
    rejected_people = [(3, 3, 3, {"facts": RecordMetadata(refusals=("too_few_words",))})] * 10
    recipe = FakeRecipe()
    metrics = compute_held_out_metrics(
        run_fake_experiment(make_separable_people(30) + rejected_people, recipe).folds, CLASSES
    )
    assert len({person for fit in recipe.fits for person in fit.train | fit.validation}) == 60
    assert metrics.outcomes["non_fluent"] == {"not_scored": 10}
    assert metrics.overall.sensitivity.value == 30 / 40
    assert metrics.overall.auc.value == (30 + 10 / 2) / 40
    assert metrics.per_person.confusion[3] == [0, 0, 0, 0, 10]
    assert metrics.per_person.macro_f1.value == pytest.approx(2 / 3)
    assert metrics.per_person.weighted_f1.value == pytest.approx(6 / 7)


@pytest.mark.parametrize("is_accurate", [True, False])
def test_low_test_split_auc_gives_a_warning(run_fake_experiment, is_accurate):
    test = [(index % 2, index % 2 * is_accurate, 0, {"split": "test"}) for index in range(30)]
    sets = get_held_out_sets(run_fake_experiment(make_separable_people(30) + test))
    metrics = {name: compute_held_out_metrics(rows, CLASSES) for name, rows in sets.items()}
    assert len(list(iter_warnings(metrics, {}))) == (not is_accurate)


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.lists(st.integers(0, 3), min_size=4, max_size=60), st.integers(2, 10), st.integers(0, 9))
def test_folds_are_even_and_stratified(labels, folds, seed):
    entries = [
        Entry(path="x", label=str(item), person=str(index)) for index, item in enumerate(labels)
    ]
    fold_by_person = assign_folds(entries, folds, seed)
    assert fold_by_person == assign_folds(entries[::-1], folds, seed)
    for group in [
        entries,
        *([item for item in entries if item.label == str(label)] for label in range(4)),
    ]:
        sizes = Counter(fold_by_person[entry.person] for entry in group)
        assert np.ptp([sizes[fold] for fold in range(1, folds + 1)]) <= 1
    assert 0 < len(select_validation_people(entries, seed)) < len(entries)
