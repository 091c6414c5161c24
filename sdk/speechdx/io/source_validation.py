"""Reject a transcript or segments file that belongs to another patient or recording."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from speechdx.errors import InputError
from speechdx.io.transcripts.header import Header
from speechdx.io.transcripts.reading import is_transcript
from speechdx.io.transcripts.roles import normalize_label
from speechdx.types.audio import SAMPLE_RATE, Audio, Floats
from speechdx.types.media_suffixes import MEDIA_SUFFIXES
from speechdx.types.transcript import Span, Turn

_FRAME_SECONDS = 0.5
_ENVELOPE_FRAMES = 64
_MIN_OVERLAP_FRAMES = 10
# A re-encoded copy has a correlation above 0.95, and an unrelated recording about 0.
_MIN_CORRELATION = 0.7
_ENCODED_ENVELOPE = re.compile(r"(\d{1,6})/([0-9a-f]+)")
# File IDs that diarization tools write when their input is an array and has no filename.
_PLACEHOLDER_NAMES = {"", "na", "audio", "file", "rec", "recording", "stream", "waveform"}
_END_TOLERANCE_SECONDS = 0.5


def check_patient(filename: str, header: Header, patient_id: str | None) -> None:
    if patient_id and header.patient_id and patient_id.casefold() != header.patient_id.casefold():
        raise _build_mismatch_error(
            filename, f"is patient {header.patient_id}'s, not {patient_id}'s"
        )


def check_recording_name(filename: str, declared_name: str | None, recording: Path) -> None:
    """Compare stems only, because the recording may have been converted to another format."""
    # A transcript converted from another transcript declares that file instead of a recording.
    if (
        declared_name is None
        or normalize_label(declared_name) in _PLACEHOLDER_NAMES
        or is_transcript(Path(declared_name))
    ):
        return
    has_media_suffix = Path(declared_name).suffix.lower() in MEDIA_SUFFIXES
    declared_stem = Path(declared_name).stem if has_media_suffix else declared_name
    if normalize_label(declared_stem) != normalize_label(recording.stem):
        raise _build_mismatch_error(
            filename, f"was made for the recording {declared_name}, not for {recording.name}"
        )


def check_loudness_envelope(filename: str, header: Header, audio: Audio, recording: str) -> None:
    """Compare `audio` with the header's envelope: filenames such as visit.wav are not unique."""
    if not (match := _ENCODED_ENVELOPE.fullmatch(header.loudness_envelope or "")):
        return
    start_frame = int(match[1])
    expected = np.array([int(digit, 16) for digit in match[2]], np.float32)
    actual = _compute_frame_rms(audio, range(start_frame, start_frame + len(expected)))
    is_covered = ~np.isnan(actual)
    if is_covered.sum() < _MIN_OVERLAP_FRAMES or not expected[is_covered].std():
        return
    expected, actual = expected[is_covered], actual[is_covered]
    if not actual.std() or np.corrcoef(expected, actual)[0, 1] < _MIN_CORRELATION:
        raise _build_mismatch_error(
            filename, f"was made from a recording that sounds different from {recording}"
        )


def encode_loudness_envelope(audio: Audio, start: float) -> str:
    """Encode the RMS from `start` as "<first frame>/<one hex digit per 0.5 s frame>".

    The envelope is too coarse to reveal any speech.
    """
    start_frame = math.ceil(start / _FRAME_SECONDS)
    levels = _compute_frame_rms(audio, range(start_frame, start_frame + _ENVELOPE_FRAMES))
    levels = levels[~np.isnan(levels)]
    digits = np.rint(15 * levels / (levels.max(initial=0) or 1)).astype(int)
    return f"{start_frame}/" + "".join(f"{digit:x}" for digit in digits)


def check_turns(
    filename: str, turns: Sequence[Turn], audio: Audio, requested_end: float | None
) -> None:
    audio_span = Span(audio.start, audio.start + audio.duration)
    # If the audio was trimmed at `requested_end`, turns after it are valid.
    is_trimmed = (
        requested_end is not None and audio_span.end > requested_end - _END_TOLERANCE_SECONDS
    )
    last_turn_start = max(turn.span.start for turn in turns)
    if last_turn_start > audio_span.end + _END_TOLERANCE_SECONDS and not is_trimmed:
        raise _build_mismatch_error(
            filename,
            f"has a turn at {last_turn_start:.0f} s, "
            f"but the recording ends at {audio_span.end:.0f} s",
        )
    if not any(turn.span.compute_overlap(audio_span) > 0 for turn in turns):
        raise _build_mismatch_error(
            filename, f"has no turn from {audio_span.start:.0f} to {audio_span.end:.0f} s"
        )


def _compute_frame_rms(audio: Audio, frames: range) -> Floats:
    """Return each frame's RMS over all channels, or NaN where `audio` does not cover the frame."""
    frame_size = round(_FRAME_SECONDS * SAMPLE_RATE)
    channels = [samples for samples in (audio.samples, audio.other_channels) if samples is not None]
    levels = np.full(len(frames), np.nan, np.float32)
    for index, frame in enumerate(frames):
        offset = frame * frame_size - round(audio.start * SAMPLE_RATE)
        if offset >= 0 and offset + frame_size <= len(audio.samples):
            levels[index] = math.sqrt(
                sum(samples[offset : offset + frame_size].var() for samples in channels)
            )
    return levels


def _build_mismatch_error(filename: str, cause: str) -> InputError:
    advice = "Choose the right file, or correct this one if you are sure that it belongs."
    return InputError(f"{filename} {cause}. {advice}", "wrong_recording")
