"""Report data that is not in the JSON: the audio, the pose and the model's explanation."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from speechdx.types.audio import Audio, Floats
from speechdx.types.inference_cache import CacheEntries
from speechdx.types.speech import PoseTrack


@dataclass(frozen=True, eq=False)
class Attention:
    """One chunk's gesture-to-language attention: rows are `tokens`, columns their gestures."""

    tokens: tuple[str, ...]
    weights: Floats


@dataclass(frozen=True, eq=False)
class Explanation:
    """A model's inputs and attributions. Words are indices into `Transcript.words`."""

    graphs: Mapping[str, NDArray[np.int64]] = field(default_factory=dict)
    """Each graph's edges, as [edges, 2] words."""
    influence: Mapping[int, float] = field(default_factory=dict)
    """How far each word moved the score towards the patient group."""
    attention: tuple[Attention, ...] = ()


@dataclass(frozen=True, eq=False)
class Detail:
    """Kept on a result only with `detail=True`."""

    audio: Audio | None
    pose: PoseTrack | None
    explanation: Explanation
    cache_entries: CacheEntries = field(default_factory=dict, repr=False)
    """Model outputs that a correction can reuse."""
