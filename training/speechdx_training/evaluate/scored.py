"""A record with its score from a model that was not trained on its speaker."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from speechdx.scoring.outcome import determine_outcome
from speechdx.types.audio import Floats
from speechdx.types.result import Outcome
from speechdx_training.data.records import Record
from speechdx_training.evaluate.operating_point import OperatingPoint


@dataclass(frozen=True, eq=False)
class ScoredRecord:
    """One recording's held-out score.

    `chunks` is [chunks, classes] uncalibrated probabilities, or None if it was rejected. `fold` is
    None outside cross-validation.
    """

    record: Record
    chunks: Floats | None
    point: OperatingPoint
    modalities: tuple[str, ...] = ()
    fold: int | None = None

    @property
    def is_patient(self) -> bool:
        return self.record.label != "control"

    @property
    def raw_probabilities(self) -> NDArray[np.float64] | None:
        """The uncalibrated class probabilities: the mean over the chunks."""
        return None if self.chunks is None else self.chunks.astype(np.float64).mean(axis=0)

    @property
    def calibrated_probabilities(self) -> NDArray[np.float64] | None:
        return (
            None
            if self.raw_probabilities is None
            else self.point.calibration.apply(self.raw_probabilities)
        )

    @property
    def outcome(self) -> Outcome:
        """The outcome that screening would give. Rejections apply even with `refusals=false`."""
        score = (
            None if self.calibrated_probabilities is None else 1 - self.calibrated_probabilities[0]
        )
        metadata = self.record.facts
        return determine_outcome(
            score,
            self.point.thresholds,
            is_rejected=bool(metadata.refusals),
            quality_flags=metadata.doubts,
        )


def select_first_visits(rows: Iterable[ScoredRecord]) -> list[ScoredRecord]:
    """Return each person's first row, so that each person counts once.

    A simulated "person" is a source text that appears in every class, so it counts once per class.
    """
    row_by_person: dict[tuple[str, str], ScoredRecord] = {}
    for row in rows:
        record = row.record
        row_by_person.setdefault((record.person, record.label if record.simulated else ""), row)
    return list(row_by_person.values())


def stack_scores_and_labels(
    rows: Sequence[ScoredRecord],
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Return uncalibrated [people, classes] probabilities and `is_patient`, without rejections."""
    scored_rows = [row for row in rows if row.chunks is not None]
    return np.array([row.raw_probabilities for row in scored_rows]), np.array(
        [row.is_patient for row in scored_rows], bool
    )
