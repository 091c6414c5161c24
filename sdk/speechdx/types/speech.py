"""The output of transcription, and the input of scoring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from speechdx.types.audio import Audio, Floats
from speechdx.types.corrections import Corrections
from speechdx.types.inference_cache import InferenceCache
from speechdx.types.notice import Notice
from speechdx.types.provenance import Stage
from speechdx.types.transcript import Transcript

Tags = Mapping[str, Sequence[int]]
"""The words that have each tag, as indices of `Transcript.words`."""


@dataclass(frozen=True, eq=False)
class PoseTrack:
    """One person's 23 upper-body landmarks in each sampled frame."""

    times: Floats
    """Seconds into the recording."""
    landmarks: Floats
    """[frames, 23, 3] in MediaPipe's order and axes (y points down). They are centred between the
    shoulders, measured in shoulder widths, and zero where `seen` is False."""
    visibility: Floats
    """[frames, 23], from 0 to 1."""
    seen: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class TranscribedRecording:
    """A transcript with its audio and pose: everything that scoring needs from the input."""

    source: str
    transcript: Transcript
    audio: Audio | None = None
    """Unmodified: it includes any crosstalk and background speech."""
    pose: PoseTrack | None = None
    foreign_language: str | None = None
    """The code of the detected language, if it clearly differs from the expected one."""
    warnings: tuple[Notice, ...] = ()
    notes: tuple[Notice, ...] = ()
    stages: tuple[Stage, ...] = ()
    """The models that have run on it."""
    patient_id: str | None = None
    date: str | None = None
    """The date of the visit, if an option or the transcript gave it."""
    start: float | None = None
    """The start of the task in seconds, if an option or the transcript gave it."""
    content_hash: str | None = None
    location_hash: str | None = None
    seconds: Mapping[str, float] = field(default_factory=dict)
    """The duration of each completed step, as in `Provenance.seconds`."""

    def with_transcript(self, **changes: Any) -> Self:
        return replace(self, transcript=replace(self.transcript, **changes))

    def with_notices(self, notices: Sequence[Notice]) -> Self:
        return replace(
            self,
            warnings=(*self.warnings, *(notice for notice in notices if not notice.is_note)),
            notes=(*self.notes, *(notice for notice in notices if notice.is_note)),
        )


@dataclass(frozen=True, eq=False)
class SpeechSample(TranscribedRecording):
    """A recording with the state of one scoring run. Measures and models take this."""

    tags: Tags | None = None
    """The output of the task's tagger, if it has one."""
    corrections: Corrections = field(default_factory=Corrections)
    """Its word changes are already in `transcript`. The measures apply its ticks."""
    uncorrected: Transcript | None = None
    """The transcript before `corrections` were applied."""
    cache: InferenceCache = field(default_factory=InferenceCache, repr=False)

    @classmethod
    def from_recording(
        cls, recording: TranscribedRecording, cache: InferenceCache | None = None
    ) -> Self:
        values = {item.name: getattr(recording, item.name) for item in fields(TranscribedRecording)}
        return cls(**values, cache=cache or InferenceCache())
