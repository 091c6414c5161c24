"""Evidence levels for synthetic scores: confounds, the test split, outcome rates and severity."""

from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit

from speechdx.bundle.format import Calibration, Thresholds
from speechdx_training.corpora.corpus import Entry
from speechdx_training.data.records import Record, RecordMetadata
from speechdx_training.evaluate.confounds import predict_from_confounds
from speechdx_training.evaluate.evaluation import compute_pose_coverage
from speechdx_training.evaluate.evidence import assess_evidence
from speechdx_training.evaluate.intervals import estimate_likelihood_ratio
from speechdx_training.evaluate.operating_point import OperatingPoint
from speechdx_training.evaluate.scored import ScoredRecord
from speechdx_training.evaluate.severity import fit_severity
from speechdx_training.fit.folds import assign_folds, is_split_by_site

OPERATING_POINT = OperatingPoint(Calibration(), Thresholds(sensitive=0.5, specific=0.5))
IS_PATIENT = np.arange(160) % 2


def make_scored_rows(log_odds, is_patient=IS_PATIENT, **columns):
    rows = []
    for index, score in enumerate(expit(log_odds)):
        fields = {
            "facts": RecordMetadata(),
            **{name: values[index] for name, values in columns.items()},
        }
        label = ("control", "ad")[is_patient[index]]
        record = Record(path="x", label=label, person=str(index), key=str(index), **fields)
        rows.append(
            ScoredRecord(
                record, np.array([[1 - score, score]]), OPERATING_POINT, ("text",), 1 + index % 5
            )
        )
    return rows


def assess_rows(rows, test=(), **options):
    experiment = SimpleNamespace(folds=rows, subset_rows=[], test=test)
    return assess_evidence(experiment, ("control", "ad"), simulated=False, **options)


def simulate_covariate(name, gap, rng):
    """Return z-scores whose group means differ by `gap`, and the matching covariate column."""
    latent = gap * (IS_PATIENT - 0.5) + rng.normal(size=len(IS_PATIENT))
    if name == "site":
        return np.sign(latent), ["north" if value > 0 else "south" for value in latent]
    years = (70 + 5 * latent if name == "age" else 14 - 1.5 * latent).round().clip(0)
    return latent, years.tolist()


@pytest.mark.parametrize("name", ["site", "age", "education"])
@pytest.mark.parametrize("gap", [1.5, 2.5, 9])
def test_scores_that_reflect_only_a_covariate_are_insufficient_evidence(name, gap):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        latent, column = simulate_covariate(name, gap, rng)
        claims = assess_rows(
            make_scored_rows(latent + rng.normal(0, 0.2, len(IS_PATIENT)), **{name: column})
        )
        assert claims.evidence == "insufficient"
    assert gap < 2 or f"alike in {name}" in claims.shortcomings[0]


@pytest.mark.parametrize("gap", [0, 1])
def test_scores_that_reflect_the_disease_survive_covariate_adjustment(gap):
    rng = np.random.default_rng(0)
    columns = {name: simulate_covariate(name, gap, rng)[1] for name in ("site", "age", "education")}
    rows = make_scored_rows(2.5 * (IS_PATIENT - 0.5) + rng.normal(size=len(IS_PATIENT)), **columns)
    assert assess_rows(rows).evidence == "evaluated"
    assert (predict_from_confounds(rows)["education"].auc.low > 0.5) == bool(gap)
    assert "no 'person' column" in assess_rows(rows, names_people=False).shortcomings[0]


@pytest.mark.parametrize(
    ("gap", "shift", "cause"), [(4, 0, None), (0, 0, "AUC"), (4, -3, "sensitivity")]
)
def test_failing_test_split_makes_evidence_insufficient(gap, shift, cause):
    rng = np.random.default_rng(0)
    test = make_scored_rows(gap * (IS_PATIENT[:60] - 0.5) + shift + rng.normal(size=60))
    claims = assess_rows(
        make_scored_rows(4 * (IS_PATIENT - 0.5) + rng.normal(size=len(IS_PATIENT))), test
    )
    assert claims.evidence == ("insufficient" if cause else "evaluated")
    assert not cause or f"test split's {cause}" in claims.shortcomings[0]


@pytest.mark.parametrize(("site_count", "expects_site_split"), [(10, True), (2, False)])
def test_folds_are_split_or_stratified_by_site(site_count, expects_site_split):
    entries = [
        Entry(
            path="x",
            label=("control", "ad")[index % 2],
            person=str(index),
            site=f"s{index // 2 % site_count}",
        )
        for index in range(100)
    ]
    fold_by_person, folds_by_stratum = assign_folds(entries, 5, seed=0), defaultdict(list)
    assert is_split_by_site(entries, fold_by_person) == expects_site_split
    for entry in entries:
        folds_by_stratum[entry.site, entry.label].append(fold_by_person[entry.person])
    assert expects_site_split or all(
        np.bincount(folds)[1:].tolist() == [5] * 5 for folds in folds_by_stratum.values()
    )
    assert sorted(set(fold_by_person.values())) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(("in_patients", "in_controls"), [(0.9, 0.1), (0.1, 0.8), (0.95, 0.02)])
def test_likelihood_ratio_interval_covers_the_true_value(in_patients, in_controls):
    draws = np.random.default_rng(0).binomial(40, (in_patients, in_controls), (500, 2))
    estimates = [
        estimate_likelihood_ratio(patients, 40, controls, 40) for patients, controls in draws
    ]
    assert (
        np.mean([ratio.low <= in_patients / in_controls <= ratio.high for ratio in estimates])
        > 0.92
    )


def make_rows_with_mmse(seed, count=160, *, informative=True):
    rng, is_patient = np.random.default_rng(seed), np.arange(count) % 2
    mmse = (
        np.where(is_patient, rng.normal(18, 5, count), rng.normal(29, 1, count)).clip(0, 30).round()
    )
    facts = [RecordMetadata(measures={"units": value + rng.normal(0, 3)}) for value in mmse]
    recorded_scores = mmse if informative else rng.permutation(mmse)
    severity = [{"MMSE": value} for value in recorded_scores]
    return make_scored_rows(
        4 * (is_patient - 0.5) + rng.normal(size=count), is_patient, facts=facts, severity=severity
    )


def test_severity_model_requires_a_gain_over_the_mean_and_enough_people():
    metrics = fit_severity(make_rows_with_mmse(0))
    assert metrics.model and metrics.error.value < metrics.baseline_error.value / 2
    assert metrics.coverage.low < 0.9 < metrics.coverage.high
    assert metrics.model.margins["typical"] < metrics.model.margins["atypical"]
    assert not any(
        fit_severity(make_rows_with_mmse(seed, informative=False)).model for seed in range(5)
    )
    assert fit_severity(make_rows_with_mmse(0, count=28)).model is None
    assert fit_severity(make_scored_rows(IS_PATIENT - 0.5)) is None


def test_pose_coverage_is_reported_for_each_class():
    fractions = (1.0, 0.5, 0.8, None)
    rows = make_scored_rows(
        np.zeros(4), facts=[RecordMetadata(pose_coverage=fraction) for fraction in fractions]
    )
    coverage_by_class = compute_pose_coverage([row.record for row in rows], ("control", "ad"))
    assert [(coverage.videos, coverage.in_view) for coverage in coverage_by_class.values()] == [
        (2, 0.9),
        (1, 0.5),
    ]
    assert compute_pose_coverage([rows[-1].record], ("control", "ad")) == {}
