"""The held-out performance and the severity estimate that a result reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Interval:
    """A value with its 95% confidence interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Rates:
    """How often held-out people got one outcome."""

    in_patients: Interval
    in_controls: Interval
    likelihood_ratio: Interval | None
    """The first rate over the second: the factor by which this outcome changes the odds of
    disease. Null if nobody got it."""


@dataclass(frozen=True)
class Severity:
    """A clinical score, estimated from the speech. It does not replace the test itself."""

    scale: str
    """MMSE or WAB-AQ."""
    estimate: int
    low: int
    high: int
    """The prediction interval, from low to high."""
    coverage: float
    """The nominal coverage of the prediction interval."""
    text: str
    """The estimate and its held-out error, as a sentence."""


def format_ratio(ratio: float) -> str:
    """Format with two significant digits and no exponent."""
    return f"{float(f'{ratio:.2g}'):g}"
