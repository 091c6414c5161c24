"""The interface between speechdx and a speaker diarizer."""

from collections.abc import Sequence
from typing import Protocol

from speechdx.cancellation import NO_CANCELLATION, CancellationToken
from speechdx.errors import OptionError
from speechdx.types.audio import Audio
from speechdx.types.notice import Notice
from speechdx.types.provenance import Stage
from speechdx.types.transcript import Span, Transcript


class Diarizer(Protocol):
    """Safe to call from several threads."""

    stage: Stage

    def prepare(self, audio: Audio, voiced: Sequence[Span]) -> None:
        """Precompute what `diarize` needs from the audio alone. Called during GPU recognition."""

    def diarize(
        self,
        audio: Audio,
        transcript: Transcript,
        *,
        speaker: str | None = None,
        cancellation: CancellationToken = NO_CANCELLATION,
    ) -> tuple[Transcript, list[Notice]]:
        """Mark the examiner's words, and set `speaker_method` to "voices" or "unsure".

        `speaker` is the participant's voice: "1" or "2", in order of first appearance. If it is
        None, the diarizer infers it.
        """


def check_speaker(speaker: str | None) -> None:
    """A recording has no speaker labels, so `speaker` must be a voice number or "all"."""
    if speaker is not None and speaker.lower() not in {"1", "2", "all"}:
        raise OptionError(
            "For a recording, `speaker` must be 1 or 2 (the participant's voice, in order of first "
            f"appearance) or all, not '{speaker}'."
        )
