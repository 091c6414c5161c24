"""Format a transcript as CHAT that passes CLAN's CHECK program."""

import datetime
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from speechdx.io.transcripts.chat import MONTHS
from speechdx.io.transcripts.chat_words import (
    INTERRUPTION_TERMINATOR,
    LITERAL_MARKER,
    MIN_BULLET_MS,
    parse_tier_words,
)
from speechdx.nlp.languages import LANGUAGES
from speechdx.types.transcript import UNINTELLIGIBLE, Speaker, Transcript, Word

_SPEAKER_CODES = {"participant": "PAR", "examiner": "INV"}
# CHECK reports these as misspellings of its codes for untranscribed speech (xxx, yyy, www).
_RESERVED_WORD = re.compile(r"x{2,}|y{2,}|w{2,}", re.IGNORECASE)

_MillisecondSpan = tuple[int, int]


def sanitize_chat_word(word: Word) -> Word:
    """Replace a word that CHAT cannot represent with the unintelligible marker."""
    if word.text.lower() == "www":
        return replace(word, text="www")
    if _RESERVED_WORD.fullmatch(word.text.rstrip("-")) or not parse_tier_words(word.text):
        return replace(word, text=UNINTELLIGIBLE)
    return word


def format_chat(
    transcript: Transcript, *, stem: str, is_video: bool, date: datetime.date, header: list[str]
) -> str:
    """`stem` is the transcript's filename without its suffix, which CHECK requires in @Media."""
    if re.search(r'[,"]|^\s|\s$', stem):
        stem = '"' + stem.replace('"', "").strip() + '"'
    media_line = f"@Media:\t{stem}, {'video' if is_video else 'audio'}"
    language = LANGUAGES[transcript.language].chat_code
    lines = [
        "@UTF8",
        "@Begin",
        f"@Languages:\t{language}",
        "@Participants:\tPAR Participant, INV Investigator",
        f"@ID:\t{language}|speechdx|PAR|||||Participant|||",
        f"@ID:\t{language}|speechdx|INV|||||Investigator|||",
        *([media_line] if any(word.span for word in transcript.words) else []),
        f"@Date:\t{date.day:02}-{MONTHS[date.month - 1]}-{date.year}",
        *(f"@Comment:\t{line.strip()}" for line in header),
    ]
    utterances = transcript.split_utterances()
    for words, times in zip(utterances, _iter_utterance_times(utterances), strict=True):
        main_tier = _format_tier(
            words, [_format_word(word) + _format_target(word) for word in words]
        )
        lines.append(f"*{_SPEAKER_CODES[words[0].speaker]}:\t{main_tier}{_format_bullet(times)}")
        if times:
            timed_spellings = [
                _format_word(word) + _format_bullet(_compute_word_times(word)) for word in words
            ]
            lines.append(f"%wor:\t{_format_tier(words, timed_spellings)}")
    return "\n".join([*lines, "@End", ""])


def _format_tier(words: Sequence[Word], spellings: list[str]) -> str:
    """Drop commas before the first lexical word, as after an initial "um": CHECK rejects them."""
    parts, has_lexical_word = [], False
    for word, spelling in zip(words, spellings, strict=True):
        has_lexical_word |= word.is_lexical and word.text != "www"
        parts += [spelling, ","] if has_lexical_word and word.punctuation == "," else [spelling]
    return " ".join(
        [*parts, words[-1].punctuation if words[-1].ends_utterance else INTERRUPTION_TERMINATOR]
    )


def _format_word(word: Word) -> str:
    if word.text == UNINTELLIGIBLE:
        return "xxx"
    if [parsed_word.text for parsed_word in parse_tier_words(word.text)] != [word.text]:
        return word.text + LITERAL_MARKER
    if word.text.endswith("-"):
        return f"&+{word.text[:-1]}"
    return f"&-{word.text}" if word.is_filler else word.text


def _format_target(word: Word) -> str:
    is_allowed = word.is_lexical and word.target != UNINTELLIGIBLE
    return f" [: {word.target}] [* p]" if word.target and is_allowed else ""


def _iter_utterance_times(
    utterances: Sequence[Sequence[Word]],
) -> Iterator[_MillisecondSpan | None]:
    """Yield each utterance's (start, end) in milliseconds, or None if it has no timestamps.

    CHECK requires non-decreasing starts and no overlap within a speaker. Delaying a start to
    satisfy this loses nothing, because the %wor tier stores the word timestamps.
    """
    start = 0
    end_by_speaker: dict[Speaker, int] = {}
    for words in utterances:
        if not (times := [time for word in words for time in _compute_word_times(word) or ()]):
            yield None
            continue
        speaker = words[0].speaker
        start = max(min(times), start, end_by_speaker.get(speaker, 0))
        end_by_speaker[speaker] = max(*times, start + MIN_BULLET_MS)
        yield start, end_by_speaker[speaker]


def _compute_word_times(word: Word) -> _MillisecondSpan | None:
    if (span := word.span) is None:
        return None
    start = round(span.start * 1000)
    return start, max(round(span.end * 1000), start + MIN_BULLET_MS)


def _format_bullet(times: _MillisecondSpan | None) -> str:
    return f" \x15{times[0]}_{times[1]}\x15" if times else ""
