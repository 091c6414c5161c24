"""The animal fluency norm for older adults, from NHANES 2011-2014 (CDC/NCHS, public domain).

The square root of the count is modeled as normal. Its mean is linear in age, with one intercept
per education band. `benchmarks/animals.py norms` refits the model with the survey weights, and
checks its calibration.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

from speechdx.measures.norms import Norm, Standard
from speechdx.types.result import Number

_MIN_AGE = 60
# The survey records every greater age as this value.
_TOP_CODED_AGE = 80
REFERENCE_AGE = 70
_CANNING_CUTOFF = 15


@dataclass(frozen=True)
class _Regression:
    """A linear model of the square root of the count."""

    intercept: float
    """The mean at `REFERENCE_AGE`."""
    slope_per_year: float
    residual_sd: float


_OVERALL_REGRESSION = _Regression(4.225, -0.0299, 0.6349)
# Keyed by the minimum years of education in each band.
_REGRESSIONS_BY_EDUCATION = {
    years: (label, _Regression(mean, -0.0244, 0.5933))
    for years, label, mean in (
        (0, "under 12", 3.8225),
        (12, "12", 4.0288),
        (13, "13 to 15", 4.2777),
        (16, "16 or more", 4.4851),
    )
}


def _compute_norm(age: Number | None, education: Number | None) -> Norm:
    assert age is not None
    capped_age = min(int(age), _TOP_CODED_AGE)
    group = f"US adults aged {capped_age}{' and over' if capped_age == _TOP_CODED_AGE else ''}"
    if education is None:
        group, regression = f"{group} with any schooling", _OVERALL_REGRESSION
    else:
        band = max(years for years in _REGRESSIONS_BY_EDUCATION if years <= education)
        label, regression = _REGRESSIONS_BY_EDUCATION[band]
        group = f"{group} with {label} years of schooling"
    mean = regression.intercept + regression.slope_per_year * (capped_age - REFERENCE_AGE)
    sqrt_distribution = NormalDist(mean, regression.residual_sd)
    return Norm(
        group, {rank: round(sqrt_distribution.inv_cdf(rank / 100) ** 2) for rank in range(1, 100)}
    )


def _describe_score(count: Number) -> str:
    return f"named {count or 'no'} animal{'' if count == 1 else 's'} in a minute"


def _describe_prevalence(count: Number) -> str:
    """From Canning and others, 2004: 98 patients and 46 controls."""
    if count >= _CANNING_CUTOFF:
        return ""
    return (
        f"in one memory clinic, 88% of people with Alzheimer's disease and 4% of controls named "
        f"under {_CANNING_CUTOFF}"
    )


STANDARD = Standard(
    "animals",
    _compute_norm,
    _describe_score,
    _describe_prevalence,
    show_prevalence_if_expected=False,
    age_range=(_MIN_AGE, math.inf),
    needs_age=True,
)
