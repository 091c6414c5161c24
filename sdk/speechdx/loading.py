"""Reads and validates an input's files. No model is needed, so invalid input fails quickly."""

import hashlib
import io
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, cast

from numpy.typing import ArrayLike

from speechdx import limits
from speechdx.asr.streaming import Recognition
from speechdx.diarization.base import check_speaker
from speechdx.diarization.turns import infer_untimed_turns
from speechdx.errors import InputError, OptionError, TranscriptError
from speechdx.io import source_validation
from speechdx.io.media.audio import convert_samples, read_audio
from speechdx.io.media.container import MediaSource, get_source_name, open_binary
from speechdx.io.transcripts.chat import read_chat_header, read_excluded_spans
from speechdx.io.transcripts.header import Header, compute_fingerprint
from speechdx.io.transcripts.reading import (
    Document,
    is_transcript,
    parse_document,
    read_document,
    reject_unsupported_document,
)
from speechdx.io.transcripts.segments import read_rttm_file_id, read_segments
from speechdx.io.transcripts.text import TextReader, read_prose
from speechdx.nlp.languages import ENGLISH, Language
from speechdx.types.audio import Audio
from speechdx.types.notice import Notice
from speechdx.types.options import MAX_AGE, Options, PathLike
from speechdx.types.provenance import Stage, hash_location
from speechdx.types.result import Result
from speechdx.types.speech import TranscribedRecording
from speechdx.types.transcript import UNKNOWN_ASR_MODEL, Transcript, Turn

Source = PathLike | BinaryIO | ArrayLike

# Allows for speech that starts or ends slightly outside the transcript's timestamps.
_TASK_MARGIN_SECONDS = 1.0
_HASHED_BYTES = 4 * 1024**2
_EDITS_UNKNOWN = Notice(
    "edits_unknown",
    "This transcript was written by speechdx 0.1.0, whose files do not show whether they were "
    "corrected, so it counts as automatic. If a person has checked it, pass `checked=True`.",
    stage="recognition",
)


@dataclass(frozen=True, eq=False)
class ScreeningInput:
    """A recording, a transcript or both, with the options and metadata for screening them."""

    name: str
    options: Options
    audio: Audio | None = None
    media: MediaSource | None = None
    """The file that the audio came from. It may hold video too."""
    transcript: Transcript | None = None
    """The words of a supplied transcript file."""
    patient_id: str | None = None
    date: str | None = None
    """`patient_id` and `date` come from the options, or else from a file's header."""
    content_hash: str | None = None
    location_hash: str | None = None
    turns: Sequence[Turn] = ()
    """Speaker turns from the `segments` option."""
    recognition: Recognition | None = None
    """The transcription that a live session has already computed."""
    warnings: Sequence[Notice] = ()

    def to_recording(
        self, transcript: Transcript, warnings: Sequence[Notice] = (), stages: Sequence[Stage] = ()
    ) -> TranscribedRecording:
        """Combine this input's metadata and unmodified audio with its `transcript`."""
        return TranscribedRecording(
            self.name,
            transcript,
            self.audio,
            warnings=(*self.warnings, *warnings),
            stages=tuple(stages),
            patient_id=self.patient_id,
            date=self.date,
            start=self.options.start,
            content_hash=self.content_hash,
            location_hash=self.location_hash,
        )


def load_input(
    source: Source,
    options: Options,
    gem: str,
    sample_rate: float | None = None,
    read_text: TextReader = read_prose,
    language: Language = ENGLISH,
) -> ScreeningInput:
    """Load `source`. `gem` selects the task's part of a CHAT file; `read_text` parses text."""
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    if path and is_transcript(path):
        standalone_document = read_document(
            path, speaker=options.speaker, gem=gem, read_text=read_text, language=language
        )
        return replace(
            _create_transcript_input(str(path), standalone_document, options),
            location_hash=hash_location(path),
        )

    if path:
        reject_unsupported_document(path)
    document, turns, headers = None, list[Turn](), dict[str, Header]()
    if options.transcript:
        # With `segments`, `speaker` refers to a label in that file, not in the transcript.
        speaker = "all" if options.segments and options.speaker else options.speaker
        document = read_document(
            Path(options.transcript),
            speaker=speaker,
            gem=gem,
            read_text=read_text,
            language=language,
        )
        headers[os.fspath(options.transcript)] = document.header
    if options.segments:
        turns, header = _read_turns(Path(options.segments), options.speaker, gem)
        headers[os.fspath(options.segments)] = header
    if not (document or turns):
        validate_speaker_option(options)
    if not document:
        reject_checked_option(options)
    user_options = options
    if _has_task_gems(options):
        options = _crop_to_turns(turns or _get_word_turns(document), options)

    screening_input = replace(_load_recording(source, options, sample_rate), turns=turns)
    audio = screening_input.audio
    assert audio
    for file, header in headers.items():
        if path:
            source_validation.check_recording_name(file, header.recording, path)
        source_validation.check_loudness_envelope(file, header, audio, screening_input.name)
        screening_input = _apply_header(screening_input, file, header)
    if options.segments:
        source_validation.check_turns(os.fspath(options.segments), turns, audio, options.end)
    if not screening_input.patient_id:
        screening_input = replace(
            screening_input,
            content_hash=_hash_selection(screening_input.content_hash, user_options),
        )
    return _attach_transcript(screening_input, document.transcript) if document else screening_input


def reload_recording(recording: Source, result: Result, options: Options) -> ScreeningInput:
    """Load the recording that `result` was made from. Raise `InputError` for any other."""
    screening_input = _load_recording(recording, options, None)
    assert screening_input.audio
    provenance, voiced = result.provenance, result.transcript.voiced
    # `load_input` hashes the user's selection. If that has no range, `_crop_to_turns` may add one.
    hashes = {screening_input.content_hash} | {
        _hash_selection(screening_input.content_hash, selection)
        for selection in (options, replace(options, start=None, end=None))
    }
    # A result made from samples has no file hash, so only the duration can be checked.
    is_another_file = provenance.location_hash and provenance.content_hash not in hashes
    end = screening_input.audio.start + screening_input.audio.duration + _TASK_MARGIN_SECONDS
    if is_another_file or (voiced and voiced[-1].end > end):
        message = f"{screening_input.name} is not the recording that this result was made from."
        raise InputError(message, "wrong_recording")
    return screening_input


def load_text(
    text: str,
    options: Options,
    gem: str,
    read_text: TextReader = read_prose,
    language: Language = ENGLISH,
) -> ScreeningInput:
    document = parse_document(
        text, speaker=options.speaker, gem=gem, read_text=read_text, language=language
    )
    return _create_transcript_input("text", document, options)


def create_audio_input(
    name: str, audio: Audio, options: Options, warnings: Sequence[Notice]
) -> ScreeningInput:
    content_hash = hashlib.sha256(audio.samples.tobytes()).hexdigest()
    return replace(
        _create_input(name, options), audio=audio, warnings=warnings, content_hash=content_hash
    )


def validate_speaker_option(options: Options) -> None:
    """Validate `speaker` for audio that has no file with speaker labels."""
    check_speaker(options.speaker)
    if options.speaker and options.channel:
        raise OptionError(
            f"`channel={options.channel}` and `speaker={options.speaker}` are mutually exclusive: "
            "each selects the patient."
        )


def reject_checked_option(options: Options) -> None:
    """Reject `checked` for audio that has no transcript file yet."""
    if options.checked:
        raise OptionError(
            "`checked` says that a person has checked a transcript file, and there is none. "
            "Transcribe the recording, check the file, and pass it as `transcript`."
        )


def _create_transcript_input(name: str, document: Document, options: Options) -> ScreeningInput:
    for option in ("transcript", "segments", "channel"):
        if getattr(options, option) is not None:
            raise OptionError(f"`{option}` goes with a recording, and {name} is a transcript.")
    has_times = any(word.span for word in document.transcript.words)
    if (options.start or options.end) and not has_times:
        raise OptionError(f"{name} has no times, so `start` and `end` cannot apply.")
    # Editing a written transcript keeps its header fingerprint, so it stays the same visit.
    content_hash = document.header.fingerprint or compute_fingerprint(document.transcript)
    screening_input = replace(_create_input(name, options), content_hash=content_hash)
    return _attach_transcript(
        _apply_header(screening_input, name, document.header), document.transcript
    )


def _load_recording(source: Source, options: Options, sample_rate: float | None) -> ScreeningInput:
    media = Path(source) if isinstance(source, str | os.PathLike) else _to_seekable_file(source)
    if media is None:
        if sample_rate is None:
            raise OptionError("Samples need their `sample_rate`.")
        audio, warnings = convert_samples(cast(ArrayLike, source), sample_rate, options)
        return create_audio_input("samples", audio, options, warnings)
    audio, warnings = read_audio(media, options)
    return replace(
        _create_input(str(media) if isinstance(media, Path) else get_source_name(media), options),
        audio=audio,
        media=media,
        warnings=warnings,
        content_hash=_hash_head_and_tail(media),
        location_hash=hash_location(media) if isinstance(media, Path) else None,
    )


def _create_input(name: str, options: Options) -> ScreeningInput:
    date = str(options.date) if options.date else None
    return ScreeningInput(name, options, patient_id=options.patient_id, date=date)


def _hash_head_and_tail(media: MediaSource) -> str:
    """Hash the file's size, head and tail. A video can be too large to read twice."""
    with open_binary(media) as file:
        head, size = file.read(_HASHED_BYTES), file.seek(0, io.SEEK_END)
        file.seek(max(0, size - _HASHED_BYTES))
        return hashlib.sha256(b"%d" % size + head + file.read()).hexdigest()


def _hash_selection(content_hash: str | None, options: Options) -> str | None:
    """Include the selected range, channel and person: one recording may hold two patients."""
    # Hash the values as a result stores them: a NumPy scalar has a different repr.
    selection = tuple(map(options.to_provenance().get, ("start", "end", "channel", "person")))
    return (
        hashlib.sha256(f"{content_hash} {selection}".encode()).hexdigest()
        if any(selection)
        else content_hash
    )


def _apply_header(screening_input: ScreeningInput, file: str, header: Header) -> ScreeningInput:
    source_validation.check_patient(file, header, screening_input.patient_id)
    warnings = list(screening_input.warnings)
    if header.unclear_date and not screening_input.date:
        message = (
            f"The transcript's date, '{header.unclear_date}', is incomplete or could be read in "
            "two ways, so this result has today's. Give the visit's as `date`."
        )
        warnings.append(Notice("date_unclear", message, stage="date"))
    if (
        screening_input.date
        and header.date
        and "T" not in header.date
        and header.date != screening_input.date
    ):
        message = f"This result is dated {screening_input.date}, but {file} is dated {header.date}."
        warnings.append(Notice("date_differs", message, stage="date"))
    return replace(
        screening_input,
        options=_apply_demographics(screening_input.options, file, header),
        patient_id=screening_input.patient_id or header.patient_id,
        date=screening_input.date or header.date,
        warnings=warnings,
    )


def _apply_demographics(options: Options, file: str, header: Header) -> Options:
    """Set `age` and `education` from `header`, unless `options` has them."""
    age = header.age if options.age is None else options.age
    if age is not None and age > MAX_AGE:
        raise TranscriptError(
            f"The age in the @ID line of {file} is {age}; the maximum is {MAX_AGE}. "
            "Correct it, or pass `age`."
        )
    education = header.education if options.education is None else options.education
    return replace(options, age=age, education=education)


def _attach_transcript(
    screening_input: ScreeningInput, full_transcript: Transcript
) -> ScreeningInput:
    transcript = _crop_transcript(full_transcript, screening_input.options)
    limits.check_word_count(len(transcript.words))
    if transcript.origin == "automatic" and screening_input.options.checked:
        transcript = Transcript(transcript.words, origin="checked")
    warnings = list(screening_input.warnings)
    if transcript.asr_model == UNKNOWN_ASR_MODEL:
        warnings.append(_EDITS_UNKNOWN)
    return replace(screening_input, transcript=transcript, warnings=warnings)


def _read_turns(path: Path, speaker: str | None, gem: str) -> tuple[list[Turn], Header]:
    if not is_transcript(path):
        return read_segments(path, speaker=speaker), Header(recording=read_rttm_file_id(path))
    document = read_document(path, speaker=speaker, gem=gem)
    if not (turns := _get_word_turns(document)):
        raise TranscriptError(f"{path.name} has no times, so it cannot say who spoke when.")
    turns += infer_untimed_turns(document.transcript.words)
    if path.suffix.lower() == ".cha":
        turns += (Turn(span, "examiner") for span in read_excluded_spans(path, gem))
    return turns, document.header


def _has_task_gems(options: Options) -> bool:
    """Whether a supplied CHAT file divides a longer interview into tasks with gems."""
    paths = [Path(path) for path in (options.segments, options.transcript) if path]
    return any(path.suffix.lower() == ".cha" and read_chat_header(path).gems for path in paths)


def _crop_transcript(transcript: Transcript, options: Options) -> Transcript:
    """Keep the words between `start` and `end`, and all words without timestamps."""
    start, end = options.start or 0, options.end or math.inf
    words = (
        word
        for word in transcript.words
        if word.span is None or (start <= word.span.end and word.span.start < end)
    )
    return replace(transcript, words=tuple(words))


def _get_word_turns(document: Document | None) -> list[Turn]:
    words = document.transcript.words if document else ()
    return [Turn(word.span, word.speaker) for word in words if word.span]


def _crop_to_turns(turns: Sequence[Turn], options: Options) -> Options:
    """Set `start` and `end` to the extent of `turns`, unless either is already set."""
    if not turns or options.start is not None or options.end is not None:
        return options
    start = max(0, min(turn.span.start for turn in turns) - _TASK_MARGIN_SECONDS)
    end = max(turn.span.end for turn in turns) + _TASK_MARGIN_SECONDS
    return replace(options, start=start, end=end)


def _to_seekable_file(source: Source) -> BinaryIO | None:
    """Wrap bytes or a file object as a seekable file for FFmpeg. Return None for samples."""
    if isinstance(source, bytes):
        return io.BytesIO(source)
    if not hasattr(source, "read"):
        return None
    if isinstance(source, io.TextIOBase):
        raise InputError("Open a recording in binary mode; for text, use screen_text().")
    file = cast(BinaryIO, source)
    return file if hasattr(file, "seekable") and file.seekable() else io.BytesIO(file.read())
