import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn import metrics

from speechdx.scoring.outcome import determine_outcome
from speechdx.types.audio import SAMPLE_RATE, Audio
from speechdx.types.speech import SpeechSample
from speechdx.types.transcript import Span, Transcript
from speechdx_training.data.confounds import compute_confound_features
from speechdx_training.evaluate.intervals import estimate_auc, estimate_f1, estimate_proportion
from speechdx_training.evaluate.operating_point import fit_operating_point


def fit_and_classify(scores, is_patient):
    probabilities = np.c_[1 - scores, scores]
    point = fit_operating_point(probabilities, is_patient)
    calibrated = point.calibration.apply(probabilities)[:, 1]
    return point, np.array([determine_outcome(score, point.thresholds) for score in calibrated])


def test_proportion_interval_for_the_papers_63_of_70():
    estimate = estimate_proportion(63, 70)
    assert (estimate.value, round(estimate.low, 2), round(estimate.high, 2)) == (0.9, 0.8, 0.96)


def test_f1_and_auc_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    is_patient = rng.random(200) < 0.4
    scores = (rng.normal(size=200) + is_patient).round(1)
    is_positive = scores > 0.5
    assert estimate_auc(scores, is_patient).value == pytest.approx(
        metrics.roc_auc_score(is_patient, scores)
    )
    estimate = estimate_f1((is_positive & is_patient).sum(), (is_positive != is_patient).sum())
    assert estimate.value == pytest.approx(metrics.f1_score(is_patient, is_positive))


@pytest.mark.parametrize("gap", [0.0, 0.55, 2.5])
def test_auc_interval_covers_the_true_value(gap):
    rng, is_patient, true_auc = np.random.default_rng(0), np.arange(60) < 30, norm.cdf(gap / 2**0.5)
    estimates = [
        estimate_auc(rng.normal(size=60) + gap * is_patient, is_patient) for _ in range(300)
    ]
    assert np.mean([estimate.low <= true_auc <= estimate.high for estimate in estimates]) > 0.92


def test_perfect_auc_on_a_small_sample_has_a_wide_interval():
    assert estimate_auc(np.arange(6.0), np.arange(6) >= 3).low < 0.65


@pytest.mark.parametrize(("gap", "thresholds_cross"), [(1, False), (5, True)])
def test_thresholds_meet_their_targets_and_calibration_corrects_overconfidence(
    gap, thresholds_cross
):
    is_patient = np.arange(4000) < 2000
    log_odds = gap * (np.random.default_rng(0).normal(size=4000) + gap * (is_patient - 0.5))
    point, outcomes = fit_and_classify(
        expit((1 if thresholds_cross else 3) * log_odds / gap), is_patient
    )
    assert (point.thresholds.sensitive == point.thresholds.specific) == thresholds_cross
    if thresholds_cross:
        assert np.mean(outcomes == np.where(is_patient, "atypical", "typical")) > 0.99
    else:
        assert (
            np.mean(outcomes[is_patient] == "typical")
            == np.mean(outcomes[~is_patient] == "atypical")
            == 0.1
        )
        assert point.calibration.slope == pytest.approx(1 / 3, rel=0.1)


@pytest.mark.parametrize("seed", range(10))
def test_separable_scores_are_all_classified_correctly(seed):
    rng = np.random.default_rng(seed)
    is_patient = np.arange(rng.integers(60, 200)) < rng.integers(3, 57)
    scores = np.where(
        is_patient, rng.uniform(0.31, 0.99, is_patient.size), rng.uniform(0.2, 0.3, is_patient.size)
    )
    assert (
        fit_and_classify(scores, is_patient)[1].tolist()
        == np.where(is_patient, "atypical", "typical").tolist()
    )


def test_saturated_scores_still_give_outcomes():
    is_patient = np.arange(40) < 20
    assert (
        fit_and_classify(is_patient * 1.0, is_patient)[1].tolist()
        == ["atypical"] * 20 + ["typical"] * 20
    )


def test_calibration_slope_stays_positive():
    is_patient = np.arange(40) < 20
    assert fit_and_classify(0.7 - 0.4 * is_patient, is_patient)[0].calibration.slope > 0


def test_silence_features_depend_on_background_noise_and_not_on_speech():
    def compute_silence_features(hum_amplitude, voice_amplitude):
        time = np.arange(3 * SAMPLE_RATE) / SAMPLE_RATE
        samples = hum_amplitude * np.sin(2 * np.pi * 150 * time) + voice_amplitude * (
            (time > 1) & (time < 2)
        )
        sample = SpeechSample("x", Transcript((), (Span(6, 7),)), Audio(samples, start=5))
        return np.array(compute_confound_features(sample)["silent stretches"])

    assert compute_silence_features(0.01, 0.5) == pytest.approx(compute_silence_features(0.01, 0.1))
    assert compute_silence_features(0.1, 0.5)[1] - compute_silence_features(0.01, 0.5)[
        1
    ] == pytest.approx(np.log(100))
