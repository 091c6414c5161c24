"""Estimates a clinical score from speech: a ridge regression, stored in a bundle's manifest."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

MMSE, WAB_AQ = "MMSE", "WAB-AQ"
# The maximum score of each scale. The minimum is 0.
SCALES = {MMSE: 30.0, WAB_AQ: 100.0}
# The nominal coverage of a prediction interval.
COVERAGE = 0.9

# Standardized inputs are clipped to this range, to limit linear extrapolation.
_MAX_Z_SCORE = 3.0


class Regression(BaseModel, frozen=True):
    """A linear model over standardized inputs."""

    means: tuple[float, ...]
    spreads: tuple[float, ...]
    weights: tuple[float, ...]
    intercept: float

    def predict(self, inputs: NDArray[np.float64], scale: str) -> NDArray[np.float64]:
        """Map [..., inputs] to [...] scores, clipped to the range of `scale`."""
        z_scores = standardize_inputs(inputs, np.array(self.means), np.array(self.spreads))
        scores: NDArray[np.float64] = z_scores @ np.array(self.weights) + self.intercept
        return scores.clip(0, SCALES[scale])


class SeverityModel(BaseModel, frozen=True):
    scale: str
    measures: tuple[str, ...]
    """The measures used as inputs, in addition to the classifier's scores."""
    regression: Regression
    margins: dict[str, float]
    """Half the width of the prediction interval, for each outcome that gets an estimate."""
    people: int
    mean_error: float
    baseline_error: float
    """Held-out mean absolute errors: of this model, and of predicting the mean."""

    def estimate(
        self, scores: NDArray[np.float64], measures: Mapping[str, float], outcome: str
    ) -> tuple[int, int, int]:
        """Return the estimate and the bounds of its prediction interval, as integers."""
        inputs = build_severity_inputs(scores, measures, self.measures)
        prediction, margin = (
            float(self.regression.predict(inputs, self.scale)),
            self.margins[outcome],
        )
        low, high = max(0, prediction - margin), min(SCALES[self.scale], prediction + margin)
        return round(prediction), math.floor(low), math.ceil(high)


def build_severity_inputs(
    scores: NDArray[np.float64], measures: Mapping[str, float], names: tuple[str, ...]
) -> NDArray[np.float64]:
    """The patient classes' calibrated `scores`, their log-odds, and the named measures."""
    log_odds = np.log(max(scores[1:].sum(), 1e-6) / max(scores[0], 1e-6))
    return np.array([*scores[1:], log_odds, *(measures[name] for name in names)])


def standardize_inputs(
    inputs: NDArray[np.float64], means: NDArray[np.float64], spreads: NDArray[np.float64]
) -> NDArray[np.float64]:
    return ((inputs - means) / spreads).clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)
