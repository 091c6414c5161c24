"""Split typed text into lines, each with its timestamp and candidate label."""

import re
from dataclasses import dataclass
from itertools import batched, pairwise

from speechdx import limits
from speechdx.errors import LimitError
from speechdx.io.transcripts.labels import Label, split_labels, split_timestamp
from speechdx.io.transcripts.roles import has_dialogue_roles, is_alternating
from speechdx.types.transcript import Span

# Overlapping speech, as noScribe writes it within another speaker's turn: "//Examiner: Mhm.//".
_OVERLAP = re.compile(r"(?<!:)// ?(\w[^:/]{0,60}): ([^/]*(?:/[^/]+)*)//")
# A speaker's number and a timestamp, as in "2  0:05".
_NUMBERED_SPEAKER = re.compile(r"(\d\d?)\s(?=\d+(?::\d\d){1,2}(?:$|\s[^\W\d][^:]*$))")
# Comments, CHAT tiers and headers, and the boilerplate of transcription programs.
_IGNORED_LINE = re.compile(
    r"#|//|%\w{3,4}:|@[A-Z]|(?i:\W*(?:transcribed (?:by|with|using) |page \d+(?: of \d+)?\W*$"
    r"|(?:end|start) of (?:the )?(?:transcript|recording|interview|audio)\w*\W*$"
    r"|.{1,60} (?:started|stopped) transcription$))"
)
_LINE_NUMBER = re.compile(r"(?P<number>\d{1,4})(?:(?P<mark>[.)]\s|\t|$| (?=[^:]{1,60}:))| )\s*")
# A timestamp in a format that `labels.py` does not parse, or any other sequence of numbers.
_NUMERIC_PREFIX = re.compile(r"(?:(?!\d:\s)[^\w\s]*\d[\d\Whms]*?(?:\s+[AP]M\W*)?(?:\s+|$))+")
_F4_TIMESTAMP = re.compile(r"#\d\d:\d\d:\d\d-\d#")
_MARKDOWN_HEADING = re.compile(r"^#+ (\w[\w.]*(?: \w+){0,2})[ \t\r]*$", re.MULTILINE)
# Labels, timestamps and annotations are not words, so the limit before parsing is much higher.
_MAX_RAW_TOKENS = 20 * limits.MAX_WORDS
_MAX_CHARACTERS = 20 * _MAX_RAW_TOKENS
_MAX_WORD_LENGTH = 200
_OVERLONG_WORD = re.compile(rf"(?<![^\W_])[^\W_]{{{_MAX_WORD_LENGTH + 1}}}")


@dataclass(frozen=True)
class Line:
    location: str
    """The position to show in error messages, such as "Line 3"."""
    paragraph: int
    text: str
    """Includes the label, but not a leading timestamp."""
    label: Label | None = None
    has_timestamp: bool = False
    span: Span | None = None
    precedes_inline_label: bool = False
    starts_note: bool = False
    is_overlap: bool = False
    """If True, `label` applies to this line only, and the interrupted turn then resumes."""

    @property
    def speech(self) -> str:
        return self.label.speech if self.label else self.text

    @property
    def ends_sentence(self) -> bool:
        return not re.search(r"[\w,'-]", self.text[-1:])


def check_text_length(text: str) -> None:
    """Raise LimitError for oversized text, before the slow parsing starts."""
    check_character_counts(text)
    if (token_count := re.subn(r"[^\W\d_]+|\d{1,4}", "", text)[1]) > _MAX_RAW_TOKENS:
        limits.check_word_count(token_count)
    if re.subn(r"(?m)^[^\S\n]*\S", "", text)[1] > _MAX_RAW_TOKENS:
        raise LimitError(f"There are more than {_MAX_RAW_TOKENS} lines. Keep only the task.")


def check_character_counts(text: str) -> None:
    """Raise LimitError if `text`, or a word in it, has too many characters."""
    if len(text) > _MAX_CHARACTERS:
        raise LimitError(
            f"There are {len(text)} characters; the limit is {_MAX_CHARACTERS}. Keep only the task."
        )
    if match := _OVERLONG_WORD.search(text):
        raise LimitError(
            f"The word that starts {match[0][:20]!r} has more than {_MAX_WORD_LENGTH} characters."
        )


def split_typed_lines(text: str) -> list[Line]:
    check_text_length(text)
    rows: list[tuple[int, int, str]] = []
    paragraph = 0
    for line_number, row in enumerate(_normalize_hash_prefixes(text).splitlines(), start=1):
        if not (row := row.strip()):
            paragraph += 1
        elif _OVERLAP.match(row := _normalize_whitespace(row)) or not _IGNORED_LINE.match(row):
            rows.append((line_number, paragraph, row))

    texts = _strip_line_numbers(_label_numbered_speakers([row for *_, row in rows]))
    has_timestamps = sum(bool(split_timestamp(row)[0]) for row in texts) > 1
    lines: list[Line] = []
    for (line_number, paragraph, _), row in zip(rows, texts, strict=True):
        if not row:
            continue
        timestamp, span, remainder = split_timestamp(row)
        is_clock_time = re.fullmatch(r"[1-9]\d?:\d\d\W*", timestamp) and ":" not in remainder
        if is_clock_time and lines and not has_timestamps:
            timestamp, remainder = "", row
        parts = _split_overlaps(remainder)
        lines += (
            Line(
                f"Line {line_number}",
                paragraph,
                part,
                label,
                bool(timestamp),
                span,
                index < len(parts),
                is_overlap=is_overlap,
            )
            for index, (part, label, is_overlap) in enumerate(parts, start=1)
        )
    return lines


def _split_overlaps(row: str) -> list[tuple[str, Label | None, bool]]:
    """Split `row` at overlaps and candidate labels into (text, label, is_overlap) parts."""
    parts: list[tuple[str, Label | None, bool]] = []
    for name, speech, text in batched(["", "", *_OVERLAP.split(row)], 3, strict=True):
        if name:
            parts.append((f"{name}: {speech}".strip(), Label(name, "voice", speech), True))
        if text.strip() or not row:
            parts += ((part, label, False) for part, label in split_labels(text.strip()))
    return parts


def _label_numbered_speakers(rows: list[str]) -> list[str]:
    """Rewrite "2 0:05" as "Speaker 2 0:05", unless the numbers count three or more lines."""
    numbers = [match[1] for row in rows if (match := _NUMBERED_SPEAKER.match(row))]
    if len(numbers) < 2 or len(set(numbers)) == len(numbers) > 2:
        return rows
    return [f"Speaker {row}" if _NUMBERED_SPEAKER.match(row) else row for row in rows]


def _normalize_hash_prefixes(text: str) -> str:
    """Rewrite the "#" prefixes that are not comments: f4 timestamps, Markdown speaker headings."""
    text = _F4_TIMESTAMP.sub(" ", text)
    headings = _MARKDOWN_HEADING.findall(text)
    are_speakers = has_dialogue_roles(headings) or is_alternating(headings)
    return _MARKDOWN_HEADING.sub(r"\1:", text) if are_speakers else text


def _strip_line_numbers(rows: list[str]) -> list[str]:
    """Strip numeric prefixes if several rows have one. A single "2." or "4.5" is wrapped speech."""
    matches = [match for row in rows if (match := _LINE_NUMBER.match(row))]
    numbers = [int(match["number"]) for match in matches]
    # "93, 86, 79" and "2 children" are speech.
    is_increasing = 2 * sum(a < b for a, b in pairwise(numbers)) >= len(numbers) > 1
    is_common = sum(match["mark"] == "" for match in matches) > 1 or len(matches) > len(rows) / 2
    is_numbered = sum(bool(match["mark"]) for match in matches) > 1 or (is_increasing and is_common)
    # Alternating numbers are speaker labels, not line numbers.
    unlabeled_numbers = [match["number"] for match in matches if ":" not in match.string]
    if is_numbered and not is_alternating(unlabeled_numbers):
        rows = [
            _LINE_NUMBER.sub("", row, count=1) if _LINE_NUMBER.match(row) else row for row in rows
        ]
    numeric_prefixes = {
        index: prefix[0]
        for index, row in enumerate(rows)
        if (prefix := _NUMERIC_PREFIX.match(row))
        and not (split_timestamp(row)[0] or re.fullmatch(r"\d\d?\s*", prefix[0]))
    }
    if len(numeric_prefixes) < max(2, len(rows) / 3) or is_alternating(
        list(numeric_prefixes.values())
    ):
        return rows
    return [row.removeprefix(numeric_prefixes.get(index, "")) for index, row in enumerate(rows)]


def split_timed_lines(text: str, span: Span, location: str = "") -> list[Line]:
    """Split the text of one caption or TextGrid interval into lines that share `span`."""
    rows = filter(None, (_normalize_whitespace(row.strip()) for row in text.splitlines()))
    parts = [part for row in rows for part in split_labels(row)]
    return [
        Line(location, 0, part, label, index == 0, span)
        for index, (part, label) in enumerate(parts)
    ]


def _normalize_whitespace(row: str) -> str:
    """Replace whitespace with a tab if it has a tab or 3+ characters, else with one space."""
    return re.sub(r"\s+", lambda gap: "\t" if "\t" in gap[0] or len(gap[0]) > 2 else " ", row)
