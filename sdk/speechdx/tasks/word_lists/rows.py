"""Splits a typed list into rows, parsing their times and labels and removing list markers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from speechdx import limits
from speechdx.io.transcripts.labels import (
    Label,
    parse_timestamp_start,
    split_labels,
    split_timestamp,
)
from speechdx.io.transcripts.lines import check_text_length
from speechdx.io.transcripts.roles import is_role
from speechdx.tasks.word_lists.answers import count_entries
from speechdx.tasks.word_lists.lexicon import Lexicon
from speechdx.tasks.word_lists.response_window import BIN_SECONDS
from speechdx.tasks.word_lists.spec import WordListSpec
from speechdx.types.transcript import Span, split_words

TRAILING_TIMESTAMP = re.compile(r"(?<=[\s,])[\[(]?\d\d?:\d\d(?:\.\d+)?[\])]?$")

_UNIT = r"(?: ?(?:seconds|secs?|s)\b|\")"
# A score sheet has a heading for each time bin, such as "16-30 s".
_BIN_HEADING = re.compile(
    rf"\W*(0?[01]|15|16|30|31|45|46|60|61|75|76|90|91){_UNIT}? ?(?:-|\u2013|to) ?"
    rf"(15|30|45|60|75|90|120)(?!\d|[:.]\d){_UNIT}?[^\w\[(]*",
    re.IGNORECASE,
)
_NUMBER = r"(?<![\w:.])(\d{1,3}(?:\.\d+)?)"
# Numbers with a unit are tried first, because the lines may also be numbered.
_SECONDS_PATTERNS = (re.compile(_NUMBER + _UNIT), re.compile(_NUMBER + r"(?![\w:]|\.\d)"))
_MIN_TIMESTAMP_COUNT = 3
# Excludes line numbers, which increase by 1.
_MIN_MEAN_STEP_SECONDS = 1.5

_COMMENT = re.compile(r"#+(?!\d)(.*)|//.*")
_BULLET = re.compile(
    r"[-*+>\u2022\u25e6\u25aa\u2013\u2014]+\s*|[#(]?\d{1,3}(?:[.)](?!\d)|:\s|\t)\s*"
)
_LETTER_MARKER = re.compile(r"\(?([a-z]|[ivx]{2,5})[.)]\s+", re.IGNORECASE)
# Labels, numbers and times do not count toward the word limit, so the check before parsing is lax.
_MAX_RAW_WORDS = 3 * limits.MAX_WORDS
_MIN_DISTINCT_LETTER_MARKERS = 3


def split_bin_heading(line: str) -> tuple[Span | None, str] | None:
    """If `line` starts with a bin heading, return the bin's span and the remaining text."""
    if not (match := _BIN_HEADING.match(line)):
        return None
    start, end, remainder = int(match[1]), int(match[2]), line[match.end() :]
    # Several headings on one line label columns, so the answers below have no known time.
    has_span = start < end and not _BIN_HEADING.match(remainder)
    return Span(start - start % BIN_SECONDS, end) if has_span else None, remainder


def strip_time_up_marker(line: str, limit_seconds: int | None) -> str | None:
    """If `line` starts by marking the end of the response window, return the remaining text.

    The marker is a whole line ("STOP", "-- 90 s --") or a heading of late answers ("After 90 s:").
    """
    limit = limit_seconds or "(?!)"  # This pattern never matches.
    minute_wording = r"|(?:1|one|the) ?min(?:ute)?\b" if limit_seconds == 60 else ""
    duration = f"(?:{limit}{_UNIT}{minute_wording})"
    pattern = (
        rf"\W*(?:stop|time(?:['\u2019]?s| is)? up|{duration}(?: up)?)\W*$"
        rf"|\W*?(?:(?:after |over |> ?)(?:time|{duration})|{limit}\+{_UNIT}?|late)(?:\W*$|\W*?: *)"
    )
    return line[match.end() :] if (match := re.match(pattern, line, re.IGNORECASE)) else None


def convert_seconds_to_timestamps(lexicon: Lexicon, lines: Sequence[str]) -> list[str]:
    """Read increasing numbers among the answers as seconds: "plum 63" becomes "plum 1:03"."""
    answer_indices = [
        index
        for index, line in enumerate(lines)
        if re.search(r"\d", line) and count_entries(lexicon, line)
    ]
    if not answer_indices or any(map(_BIN_HEADING.match, lines)):
        return list(lines)
    start, end = answer_indices[0], answer_indices[-1] + 1
    text = "\n".join(lines[start:end])
    for pattern in _SECONDS_PATTERNS:
        times = list(map(float, pattern.findall(text)))
        is_increasing = len(times) >= _MIN_TIMESTAMP_COUNT and times == sorted(times)
        if is_increasing and times[-1] - times[0] >= _MIN_MEAN_STEP_SECONDS * len(times):
            return [*lines[:start], *pattern.sub(_format_timestamp, text).split("\n"), *lines[end:]]
    return list(lines)


def split_by_timestamps(lexicon: Lexicon, line: str) -> list[str]:
    """Split "0:02 apple, 0:05 pear" into one line per timestamp."""
    if line.count(":") < 2 or count_entries(lexicon, line) < 2:
        return [line]
    if split_timestamp(line)[0]:
        return re.split(r"(?i)(?<=[a-z,;.?!])\s+(?=[\[(]?\d\d?:\d\d)", line)
    if TRAILING_TIMESTAMP.search(line):
        return re.sub(r"(?i)(\d:\d\d(?:\.\d+)?[\])]?)[,;]?\s+(?=[a-z])", "\\1\n", line).split("\n")
    return [line]


def _format_timestamp(match: re.Match[str]) -> str:
    minutes, seconds = divmod(float(match[1]), 60)
    return f"{minutes:.0f}:{seconds:06.3f}"


@dataclass(frozen=True)
class Row:
    text: str
    label: str
    """Empty if the row has no label."""
    speech: str
    """`text` without the label."""
    starts_paragraph: bool
    span: Span | None = None
    start: float | None = None
    """The start in seconds, if the row has a timestamp but no end time."""


def parse_rows(spec: WordListSpec, text: str) -> tuple[list[Row], list[str]]:
    """Return the rows and the text of the comment lines."""
    check_text_length(text)
    if (word_count := len(split_words(text))) > _MAX_RAW_WORDS:
        limits.check_word_count(word_count)
    lexicon, limit = spec.lexicon, spec.seconds
    lines = [re.sub(r"[^\S\t]+", " ", line).strip() for line in text.splitlines()]
    lines = convert_seconds_to_timestamps(lexicon, lines)
    lines = [part for line in lines for part in split_by_timestamps(lexicon, line)]
    markers = {match[1] for line in lines if (match := _LETTER_MARKER.match(line))}
    rows: list[Row] = []
    comments: list[str] = []
    bin_span, has_answers = None, False
    for previous_line, line in pairwise(["", *lines]):
        if comment := _COMMENT.fullmatch(line):
            comments.append(comment[1] or "")
            continue
        if heading := split_bin_heading(line):
            bin_span, line = heading
        elif has_answers and (remainder := strip_time_up_marker(line, limit)) is not None:
            bin_span = Span(limit, limit + BIN_SECONDS) if bin_span and limit else None
            line = remainder
            rows.append(Row("Stop.", "Examiner", "Stop.", starts_paragraph=False, span=bin_span))
        has_answers = has_answers or count_entries(lexicon, line) > 0
        if len(markers) >= _MIN_DISTINCT_LETTER_MARKERS and (marker := _LETTER_MARKER.match(line)):
            line = line[marker.end() :]
        rows += _parse_line(lexicon, line, bin_span, starts_paragraph=not previous_line)
    return _infer_spans(rows), comments


def _parse_line(
    lexicon: Lexicon, line: str, bin_span: Span | None, *, starts_paragraph: bool
) -> list[Row]:
    if bullet := _BULLET.match(line):
        line = line[bullet.end() :]
    timestamp, span, line = split_timestamp(line)
    has_other_colon = ":" in TRAILING_TIMESTAMP.sub("", line)
    if not (timestamp or has_other_colon) and (match := TRAILING_TIMESTAMP.search(line)):
        timestamp, prefix = match[0], line[: match.start()]
        line = line if is_role(prefix) else prefix
    start = parse_timestamp_start(timestamp) if timestamp and not span else None
    rows: list[Row] = []
    for text, label in split_labels(line) if line else ():
        name, speech = (
            (label.name, label.speech) if label and _is_label(lexicon, label) else ("", text)
        )
        row_span = span or (label and label.span) or bin_span
        rows.append(Row(text, name, speech, starts_paragraph and not rows, row_span, start))
    return rows


def _is_label(lexicon: Lexicon, label: Label) -> bool:
    """Distinguish a speaker or a heading ("Berries:") from an answer ("apple: pear")."""
    if is_role(label.name) and (
        label.has_strong_delimiter or len(label.name) > 2 or label.form == "dash"
    ):
        return True
    is_plural = label.name.lower().endswith("s")
    is_answer = count_entries(lexicon, label.name) == len(label.name.split()) and not is_plural
    return label.form == "colon" and not is_answer


def _infer_spans(rows: list[Row]) -> list[Row]:
    """Extend each row's `start` to the next one. A single timestamp is a time of day."""
    starts = [row.start for row in rows if row.start is not None]
    if len(starts) < 2:
        return rows
    end_by_start = dict(pairwise([*dict.fromkeys(starts), max(starts) + 1]))
    timed_rows, span = [], None
    for row in rows:
        if row.start is not None:
            span = Span(row.start, max(row.start, end_by_start[row.start]))
        timed_rows.append(replace(row, span=row.span or span))
    return timed_rows
