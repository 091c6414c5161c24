"""The transcript header: the patient, the date, the recording and the origin of the words.

It is stored as "Name: value" lines in each format's comment syntax.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import PureWindowsPath
from typing import get_args

from speechdx.errors import TranscriptError
from speechdx.io.dates import parse_dates
from speechdx.io.transcripts.annotations import tokenize_typed_text
from speechdx.io.transcripts.fields import parse_field, rank_date_field, rank_id_field
from speechdx.nlp.printable import to_printable
from speechdx.types.result import DISCLAIMER
from speechdx.types.transcript import UNKNOWN_ASR_MODEL, Origin, Speaker, SpeakerMethod, Transcript

FORMAT_VERSION = 2

_MANUAL_METADATA = Transcript((), origin="manual")
_SIGNATURE = "Written by speechdx."
_FIELD_NAMES = (
    "Patient ID|Date|Transcribed|Recording|Media|Sound|Format|Origin|Recogniser"
    "|Verbatim|Speakers|Misses speech|Fingerprint"
)
# A TextGrid stores all header lines in one label, separated by semicolons.
_FIELD_SEPARATOR = re.compile(rf"; (?=(?:{_FIELD_NAMES}):|{_SIGNATURE})")
_ORIGINS: dict[str, Origin] = {origin: origin for origin in get_args(Origin)}
_SPEAKER_METHODS: dict[str, SpeakerMethod] = {method: method for method in get_args(SpeakerMethod)}


@dataclass(frozen=True)
class Header:
    """The defaults describe a file that speechdx did not write."""

    patient_id: str | None = None
    date: str | None = None
    """The visit date, or the transcription timestamp if no visit date was specified."""
    unclear_date: str | None = None
    """The raw date text, if it is invalid or ambiguous."""
    recording: str | None = None
    loudness_envelope: str | None = None
    """Identifies the recording; see `encode_loudness_envelope` in `source_validation.py`."""
    metadata: Transcript = _MANUAL_METADATA
    """A transcript without words that has the origin and recognizer fields of the header."""
    fingerprint: str | None = None
    """Hash of the words and speakers at the time of writing. None in format 1."""
    age: int | None = None
    education: float | None = None
    """`age` (completed years) and `education` (years) come from the participant's @ID in CHAT."""


def format_header(
    transcript: Transcript,
    patient_id: str | None,
    date: str,
    recording: str,
    loudness_envelope: str | None,
) -> list[str]:
    fields = {
        "Patient ID": patient_id,
        "Date": date[:10],
        "Transcribed": date if "T" in date else None,
        "Recording": recording,
        "Sound": loudness_envelope,
        "Format": str(FORMAT_VERSION),
        "Origin": transcript.origin,
    }
    if transcript.origin == "automatic":
        fields |= {
            "Recogniser": transcript.asr_model,
            "Verbatim": None if transcript.verbatim else "no",
            "Speakers": transcript.speaker_method,
            "Misses speech": "yes" if transcript.misses_speech else None,
            "Fingerprint": compute_fingerprint(transcript),
        }
    lines = [f"{name}: {to_printable(value)}" for name, value in fields.items() if value]
    return [*lines, f"{_SIGNATURE} {DISCLAIMER}"]


def parse_header(comments: Iterable[str]) -> Header:
    """Parse a file's comment lines, which must be stripped of their comment markers."""
    lines = [
        line for comment in comments for line in _FIELD_SEPARATOR.split(" ".join(comment.split()))
    ]
    # Skip blank form fields, such as "Date: ____".
    pairs = [
        (name.lower(), value) for name, value in map(parse_field, lines) if value.strip(" _.-")
    ]
    fields = dict(pairs)
    is_generated = "fingerprint" in fields or any(line.startswith(_SIGNATURE) for line in lines)
    dates_by_rank = {
        rank: value for name, value in pairs if (rank := rank_date_field(name)) is not None
    }
    raw_date = dates_by_rank[min(dates_by_rank)] if dates_by_rank else ""
    (date,) = parse_dates([raw_date])
    timestamp = fields.get("transcribed", "")
    header = Header(
        patient_id=(is_generated and fields.get("patient id")) or _find_patient_id(pairs),
        date=timestamp if date and _is_timestamp_on_date(timestamp, date) else date,
        unclear_date=None if date else raw_date or None,
        recording=_parse_recording_name(fields),
        loudness_envelope=fields.get("sound"),
    )
    if not is_generated:
        return header
    # Unlike `int`, `float` accepts any number of digits.
    if (version := fields.get("format", "")).isdecimal() and float(version) > FORMAT_VERSION:
        raise TranscriptError("It was written by a newer speechdx. Upgrade this one.")
    # Format 1 has no Origin or Recogniser field: it is read as automatic, by an unknown model.
    origin = _ORIGINS.get(fields.get("origin", ""), "automatic")
    if origin != "automatic":
        return replace(header, metadata=Transcript((), origin=origin))
    metadata = Transcript(
        (),
        origin="automatic",
        speaker_method=_SPEAKER_METHODS.get(fields.get("speakers", "")),
        asr_model=fields.get("recogniser") or UNKNOWN_ASR_MODEL,
        verbatim=fields.get("verbatim") != "no",
        misses_speech=fields.get("misses speech") == "yes",
    )
    return replace(header, metadata=metadata, fingerprint=fields.get("fingerprint") or None)


def _find_patient_id(fields: Sequence[tuple[str, str]]) -> str | None:
    ranked_ids = [
        (rank, value) for name, value in fields if (rank := rank_id_field(name, value)) is not None
    ]
    best_rank, patient_id = min(ranked_ids, key=lambda pair: pair[0], default=(0, None))
    for rank, other_id in ranked_ids:
        if patient_id and rank == best_rank and other_id.casefold() != patient_id.casefold():
            raise TranscriptError(
                f"It names two patients, {patient_id} and {other_id}. "
                "Keep each visit in a file of its own."
            )
    return patient_id


def _is_timestamp_on_date(timestamp: str, date: str) -> bool:
    try:
        return datetime.fromisoformat(timestamp).date().isoformat() == date
    except ValueError:
        return False


def _parse_recording_name(fields: Mapping[str, str]) -> str | None:
    """Prefer the Recording field to CHAT's @Media, which only repeats the transcript's stem."""
    # A typed form may contain "Recording: iPhone", which is not a filename.
    filename = fields.get("recording", "")
    if "recording" in fields and not re.search(r"\.\w+$", filename):
        return None
    return PureWindowsPath(filename or fields.get("media", "").strip('"')).name or None


def compute_fingerprint(transcript: Transcript) -> str:
    """Hash each speaker's words, ignoring case, punctuation and timestamps."""
    forms_by_speaker: dict[Speaker, list[str]] = {speaker: [] for speaker in get_args(Speaker)}
    for word in transcript.words:
        # Tokenize as the text reader does, so that "xxx" hashes as an unintelligible word.
        forms_by_speaker[word.speaker] += (part.form for part in tokenize_typed_text(word.form))
    return hashlib.sha256(repr(forms_by_speaker).encode()).hexdigest()[:16]
