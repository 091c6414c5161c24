"""Transcripts: words with their speakers and timestamps."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field, computed_field, with_config

from speechdx.types.serialization import (
    JSON_CONFIG,
    NOT_STORED,
    OMITTED_IF_FALSE,
    OMITTED_IF_NONE,
    to_json_values,
)

Speaker = Literal["participant", "examiner"]
Origin = Literal["automatic", "checked", "manual"]
SpeakerMethod = Literal["labels", "segments", "channels", "voices", "unsure", "none"]

# The `asr_model` of a format 1 transcript file, which does not name its recognizer.
UNKNOWN_ASR_MODEL = "unknown"
UNINTELLIGIBLE = "[*]"
_FILLER = re.compile(r"u+[hm]+|e+r+m+|er|a+h+|e+h+|h+m+|m{2,}")
_WORD = r"[^\W_]+(?:(?:['-]|(?<=\d)[.,](?=\d))[^\W_]+)*(?:-(?!-))?"
_WORD_AND_GAP = re.compile(rf"(\[\*\]|{_WORD})((?:(?!\[\*\])[\W_])*)")
_TITLE_DOT = re.compile(r"\b(Mrs?|Ms|Dr)\.(?!\w)", re.IGNORECASE)
# Split "thirty-five" into two words, as it is written both with and without the hyphen.
_NUMBER_HYPHEN = re.compile(
    r"\b((?:twen|thir|for|fif|six|seven|eigh|nine)ty)-"
    r"(?=one|two|three|four|five|six|seven|eight|nine|first|second|third|fifth|ninth)",
    re.IGNORECASE,
)
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u02bc`\u2010\u2011", "''''--")
_MIN_UNTRANSCRIBED_SECONDS = 0.3
_LOW_CONFIDENCE_THRESHOLD = 0.5


@dataclass(frozen=True, slots=True)
class Span:
    """A time interval, in seconds from the start of the recording."""

    start: float
    end: float

    @property
    def duration(self) -> float:
        return self.end - self.start

    def compute_overlap(self, other: Span) -> float:
        """Return the overlap in seconds, or minus the gap if the spans are disjoint."""
        return min(self.end, other.end) - max(self.start, other.start)


@dataclass(frozen=True, slots=True)
class Turn:
    span: Span
    speaker: Speaker


@dataclass(frozen=True, slots=True)
class Word:
    """One spoken token."""

    text: str
    start: float | None = None
    """Seconds into the recording."""
    end: float | None = None
    speaker: Speaker = "participant"
    punctuation: str = ""
    """The one mark that follows the word, if any."""
    confidence: Annotated[float, Field(ge=0, le=1)] | None = None
    """The recognizer's own estimate. Null for a word that came from a file."""
    target: Annotated[str | None, OMITTED_IF_NONE] = None
    """The intended word, if a CHAT file marks `text` as a phonological error."""
    guessed_within: Annotated[Span | None, OMITTED_IF_NONE] = field(
        default=None, compare=False, repr=False
    )
    """Set if the times are estimates: the word is only known to lie within this span."""
    overlapped: Annotated[bool, OMITTED_IF_FALSE] = False
    """It is in overlapping speech, so the word or its speaker may be wrong."""
    filler: Annotated[bool | None, OMITTED_IF_NONE] = None
    """Whether it is a filler. Set only where that differs from the English rule."""
    corrects: Annotated[int | None, OMITTED_IF_NONE] = None
    """For a corrected word: the index of the word it replaces in the uncorrected transcript."""

    @property
    def form(self) -> str:
        """The intended word in lower case, which models and measures use."""
        return (self.target or self.text).lower()

    @property
    def span(self) -> Span | None:
        return None if self.start is None or self.end is None else Span(self.start, self.end)

    @property
    def is_filler(self) -> bool:
        return _FILLER.fullmatch(self.form) is not None if self.filler is None else self.filler

    @property
    def is_lexical(self) -> bool:
        """False for a filler, a fragment ("coo-") and unintelligible speech."""
        return not (self.is_filler or self.text.endswith("-") or self.text == UNINTELLIGIBLE)

    @property
    def has_low_confidence(self) -> bool:
        return self.confidence is not None and self.confidence < _LOW_CONFIDENCE_THRESHOLD

    @property
    def ends_utterance(self) -> bool:
        return self.punctuation in {".", "?", "!"}


@with_config(JSON_CONFIG)
@dataclass(frozen=True)
class Transcript:
    """All speakers' words in order, and how they were obtained."""

    words: tuple[Word, ...]
    voiced: tuple[Span, ...] = ()
    """The spans that contain speech, from any speaker. Empty without a recording."""
    origin: Origin = "manual"
    """automatic: recognized and unchecked. checked: recognized, then edited or confirmed by a
    person. manual: typed, or made by another program."""
    speaker_method: SpeakerMethod | None = "labels"
    """The source of the speaker labels: a file's labels, segments, channels, or diarization
    (voices). unsure: diarization was inconclusive. none: every word is assigned to the participant.
    Null if it was not recorded."""
    asr_model: str | None = None
    """The recognizer of an automatic transcript. Null for a checked or manual one."""
    verbatim: bool = True
    """False if the recognizer was not asked to keep fillers and repeats."""
    misses_speech: bool = False
    """Much of the recording's speech is not in the transcript."""
    mismatches_audio: Annotated[bool, NOT_STORED] = field(default=False, repr=False)
    """The words came from a file, and most of them are not in the recording's clear speech."""
    gem: Annotated[str | None, OMITTED_IF_NONE] = field(default=None, compare=False)
    """Set when a CHAT file marks these words as the task's."""
    language: Annotated[str, Field(exclude_if=lambda language: language == "en")] = "en"
    """The language of the words. Omitted for English."""

    @property
    def participant_words(self) -> tuple[Word, ...]:
        return tuple(word for word in self.words if word.speaker == "participant")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def text(self) -> str:
        """All the words, as running text."""
        return join_words(self.words)

    def split_utterances(self) -> list[tuple[Word, ...]]:
        """Split the words at sentence-final punctuation and at each change of speaker."""
        runs: list[list[Word]] = []
        for word in self.words:
            if not runs or runs[-1][-1].ends_utterance or runs[-1][-1].speaker != word.speaker:
                runs.append([])
            runs[-1].append(word)
        return [tuple(run) for run in runs]

    def find_untranscribed_spans(self) -> list[Span]:
        """Return the voiced spans that overlap no word. Empty if the words have no times."""
        word_spans = merge_spans(word.span for word in self.words if word.span)
        if self.words and not word_spans:
            return []
        ends = [span.end for span in word_spans]

        def has_word(span: Span) -> bool:
            next_index = bisect_right(ends, span.start)
            return next_index < len(word_spans) and word_spans[next_index].start < span.end

        return [
            span
            for span in self.voiced
            if span.duration >= _MIN_UNTRANSCRIBED_SECONDS and not has_word(span)
        ]

    def to_dict(self) -> dict[str, Any]:
        return to_json_values(self)


def split_words(text: str, speaker: Speaker = "participant") -> list[Word]:
    """Split text into words. This function is the only definition of a word."""
    normalized = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    normalized = _NUMBER_HYPHEN.sub(r"\1 ", _TITLE_DOT.sub(r"\1", normalized))
    matches = _WORD_AND_GAP.findall(normalized)
    # "ER" is the emergency room and not the filler "er", unless all of `text` is upper case.
    is_upper_case = len(matches) > 1 and normalized.isupper()
    return [
        Word(
            word,
            speaker=speaker,
            punctuation=_extract_punctuation(gap),
            filler=False if word == "ER" and not is_upper_case else None,
        )
        for word, gap in matches
    ]


def join_words(words: Iterable[Word]) -> str:
    return " ".join(word.text + word.punctuation for word in words)


def merge_spans(spans: Iterable[Span], max_gap: float = 0.0) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        if merged and span.start - merged[-1].end <= max_gap:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        else:
            merged.append(span)
    return merged


def _extract_punctuation(gap: str) -> str:
    # An ellipsis marks a hesitation, not the end of a sentence.
    gap = re.sub(r"\.{2,}|[;:]", ",", gap)
    return next((mark for mark in "?!.," if mark in gap), "")
