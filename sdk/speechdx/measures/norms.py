"""A measure's distribution in a reference group, and the percentile rank of a value."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from speechdx.types.result import Number

# A finding is `low` at or below the first percentile, and `borderline` at or below the second.
LOW_PERCENTILE, BORDERLINE_PERCENTILE = 5, 16
ADULT_AGE_RANGE = (18, math.inf)


@dataclass(frozen=True)
class Norm:
    group: str
    """The reference group, such as "133 AphasiaBank controls"."""
    values: Mapping[int, float]
    """The value at each known percentile, in ascending order. It includes the 5th and 95th."""
    approximate: bool = False
    """The group's task or method differed from ours, so it gives a range but no percentile."""
    language: str = "en"

    def compute_percentile(self, value: float) -> float:
        """Return the mid-rank: a value that several percentiles share gets the middle one.

        A value outside the known percentiles gets the midpoint of that tail.
        """
        percentiles, values = list(self.values), list(self.values.values())
        if value < values[0]:
            return percentiles[0] / 2
        if value > values[-1]:
            return (percentiles[-1] + 100) / 2
        if tied_percentiles := [
            percentile for percentile in percentiles if self.values[percentile] == value
        ]:
            rank = fmean((tied_percentiles[0], tied_percentiles[-1]))
        else:
            rank = float(np.interp(value, values, percentiles))
        # Rounding down to a cutoff would change the finding.
        is_just_above_cutoff = math.floor(rank) in {LOW_PERCENTILE, BORDERLINE_PERCENTILE}
        return math.ceil(rank) if is_just_above_cutoff else round(rank)


@dataclass(frozen=True)
class Standard:
    """The reference against which a task's main measure is ranked to produce a finding."""

    measure: str
    """The measure's key. A lower value is worse."""
    get_norm: Callable[[Number | None, Number | None], Norm]
    """Returns the norm for an age within `age_range` and years of education. Either is None only
    if it was not given and is not required."""
    describe_score: Callable[[Number], str]
    """Completes the sentence "The patient", as in "used 40 of the task's 94 core words"."""
    describe_prevalence: Callable[[Number], str] = lambda _: ""
    """Returns a clause on how often patients and controls score that low, or "" if unknown."""
    show_prevalence_if_expected: bool = True
    """False if that clause refers to a fixed cutoff, which could contradict an `expected` level."""
    age_range: tuple[float, float] = ADULT_AGE_RANGE
    """The minimum and maximum age for which the norm is valid, in completed years."""
    needs_age: bool = False
    min_words: int | None = None
    """Speech with this many words is ranked, even if it is too short for the task's model."""
    language: str = "en"
