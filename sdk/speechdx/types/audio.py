"""Decoded audio."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from speechdx.types.transcript import Span

SAMPLE_RATE = 16_000

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Audio:
    """Mono 16 kHz samples at their recorded level, from `start` seconds into the recording.

    If `samples` is a selected channel, `other_channels` is the mix of the remaining ones.
    """

    samples: Floats
    start: float = 0.0
    other_channels: Floats | None = None

    @property
    def duration(self) -> float:
        return len(self.samples) / SAMPLE_RATE

    def slice_samples(self, span: Span) -> Floats:
        """Return a view of the samples within `span`, given in recording time."""
        start_index, end_index = (
            max(0, round((time - self.start) * SAMPLE_RATE)) for time in (span.start, span.end)
        )
        return self.samples[start_index:end_index]
