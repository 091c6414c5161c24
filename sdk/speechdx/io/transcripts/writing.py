"""Write a transcript as CHAT, TextGrid or text, for correction in CLAN, Praat or an editor."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath

from speechdx.errors import TranscriptError
from speechdx.files import write_text
from speechdx.io.transcripts.chat_writing import format_chat, sanitize_chat_word
from speechdx.io.transcripts.header import format_header
from speechdx.io.transcripts.textgrid import ALIGNER_TOKEN, NOTES_TIER
from speechdx.io.transcripts.words import distribute_over_span
from speechdx.nlp.numbers import spell_numbers
from speechdx.nlp.printable import to_printable
from speechdx.types.media_suffixes import VIDEO_SUFFIXES
from speechdx.types.transcript import (
    UNINTELLIGIBLE,
    Span,
    Transcript,
    Word,
    join_words,
    split_words,
)

# Praat rejects empty intervals. Both values round to 0 ms. The minimum end time is the larger
# because praatio cannot parse "1e-06".
_MIN_INTERVAL_SECONDS, _MIN_END_SECONDS = 1e-6, 1e-4


def write_transcript(
    transcript: Transcript,
    path: Path,
    *,
    source: str,
    patient_id: str | None,
    date: datetime.date | str,
    loudness_envelope: str | None = None,
) -> None:
    """Select the format by `path.suffix`. See `format_transcript` for the other parameters."""
    if path.suffix.lower() not in {".cha", ".textgrid", ".txt"}:
        raise TranscriptError(
            f"Cannot write {path.name}: a transcript's name must end in .cha, .TextGrid or .txt."
        )
    recording = PurePath(to_printable(source))
    text = format_transcript(
        transcript, path.stem, recording, patient_id, str(date), loudness_envelope, path.suffix
    )
    write_text(path, text)


def format_transcript(
    transcript: Transcript,
    stem: str,
    recording: PurePath,
    patient_id: str | None,
    date: str,
    loudness_envelope: str | None = None,
    suffix: str = ".cha",
) -> str:
    """Return the content, header included, of a transcript file named `stem` + `suffix`.

    `loudness_envelope` identifies the recording; see `encode_loudness_envelope`.
    """
    suffix = suffix.lower()
    words = (part for word in transcript.words for part in _normalize_word(word))
    # The header's fingerprint must match the words as they are written.
    transcript = replace(
        transcript, words=tuple(map(sanitize_chat_word, words) if suffix == ".cha" else words)
    )
    header = format_header(transcript, patient_id, date, recording.name, loudness_envelope)
    if suffix == ".txt":
        return _format_text(transcript, header)
    if suffix == ".textgrid":
        return _format_textgrid(transcript.words, header)
    return format_chat(
        transcript,
        stem=to_printable(stem),
        is_video=recording.suffix.lower() in VIDEO_SUFFIXES,
        date=datetime.datetime.fromisoformat(date).date(),
        header=header,
    )


def _normalize_word(word: Word) -> list[Word]:
    """Spell out numbers, and remove symbols that a format could interpret as markup."""
    texts = [part.text for part in split_words(spell_numbers(word.text))]
    parts = [replace(word, text=text, punctuation="") for text in texts]
    if parts:
        parts[-1] = replace(parts[-1], punctuation=word.punctuation)
    return distribute_over_span(parts, word.span) if word.span else parts


def _compute_enclosing_span(words: Sequence[Word]) -> Span | None:
    spans = [word.span for word in words if word.span]
    if not spans:
        return None
    return Span(min(span.start for span in spans), max(span.end for span in spans))


def _format_text(transcript: Transcript, header: list[str]) -> str:
    lines = [*(f"# {line}" for line in header), ""]
    for words in transcript.split_utterances():
        span = _compute_enclosing_span(words)
        timestamp = (
            f"[{_format_timestamp(span.start)} - {_format_timestamp(span.end)}] " if span else ""
        )
        speech = join_words(words).replace(UNINTELLIGIBLE, "[unintelligible]")
        lines.append(f"{timestamp}{words[0].speaker.title()}: {speech}")
    return "\n".join(lines) + "\n"


def _format_timestamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes:02}:{milliseconds / 1000:06.3f}"


def _format_textgrid(words: Sequence[Word], header: list[str]) -> str:
    from praatio.utilities.textgrid_io import getTextgridAsStr

    intervals: dict[str, list[tuple[float, float, str]]] = {"participant": [], "examiner": []}
    end = 0.0
    for word in words:
        if (span := word.span) is None:
            raise TranscriptError(
                "A TextGrid needs a time for every word. Write .cha or .txt instead."
            )
        tier = intervals[word.speaker]
        # A word may overlap the other speaker's. If they only abut, start after the previous
        # interval, which may have been lengthened.
        min_start = end if round(end, 3) <= span.start else 0.0
        start = max(span.start, min_start, tier[-1][1] if tier else 0.0)
        end = max(span.end, round(start + _MIN_INTERVAL_SECONDS, 6), _MIN_END_SECONDS)
        label = word.text + word.punctuation
        tier.append((start, end, f"'{label}'" if ALIGNER_TOKEN.fullmatch(label) else label))

    duration = max((tier[-1][1] for tier in intervals.values() if tier), default=1.0)
    # praatio's reader searches for "item [" and "intervals [", even inside labels.
    header_label = re.sub(r"(item|intervals) ?\[", r"\1_[", "; ".join(header))
    entries_by_tier = {f"{speaker} - words": tier for speaker, tier in intervals.items()}
    entries_by_tier[NOTES_TIER] = [(0, duration, header_label)]
    bounds = {"xmin": 0, "xmax": duration}
    tiers = [
        {"class": "IntervalTier", "name": name, "entries": entries, **bounds}
        for name, entries in entries_by_tier.items()
    ]
    grid = {"tiers": tiers, **bounds}
    return str(getTextgridAsStr(grid, "long_textgrid", True, minimumIntervalLength=None))
