"""Parse typed transcripts, with or without speaker labels."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby

from speechdx import limits
from speechdx.io.transcripts.annotations import tokenize_typed_text
from speechdx.io.transcripts.dialogue import filter_false_labels, resolve_speaker_roles
from speechdx.io.transcripts.lines import Line, split_typed_lines
from speechdx.io.transcripts.preamble import (
    check_single_date,
    find_id_fields,
    split_form_fields,
    strip_title,
)
from speechdx.io.transcripts.turns import assign_line_roles, mark_notes
from speechdx.io.transcripts.words import estimate_word_times
from speechdx.nlp.languages import ENGLISH, Language
from speechdx.types.transcript import Span, Speaker, Transcript, Word

# (text, participant label, language) -> (transcript, header comments)
TextReader = Callable[[str, str | None, Language], tuple[Transcript, list[str]]]


def read_prose(text: str, speaker: str | None, language: Language) -> tuple[Transcript, list[str]]:
    return parse_text(text, speaker=speaker, language=language), extract_text_comments(text)


def extract_text_comments(text: str) -> list[str]:
    """Return the form fields, followed by the lines that start with "#"."""
    fields, speech = split_form_fields(split_typed_lines(text))
    check_single_date(fields, speech)
    return [*fields, *find_id_fields(speech), *re.findall(r"^[ \t]*#(.*)", text, re.MULTILINE)]


def parse_text(
    text: str, *, speaker: str | None = None, language: Language = ENGLISH
) -> Transcript:
    _, lines = split_form_fields(split_typed_lines(text))
    return parse_lines(mark_notes(lines), speaker, language)


def parse_lines(lines: Sequence[Line], speaker: str | None, language: Language) -> Transcript:
    labeled_lines = filter_false_labels(lines, speaker)
    if not (roles := resolve_speaker_roles(labeled_lines, speaker)):
        labeled_lines = strip_title(labeled_lines)

    turns: list[tuple[Speaker, Span | None, list[str]]] = []
    for line, role in assign_line_roles(labeled_lines, roles, speaker):
        if line.label or line.has_timestamp or not turns or role != turns[-1][0]:
            # A timestamp on its own line applies to the labeled line after it.
            inherited_span = turns[-1][1] if turns and not any(turns[-1][2]) else None
            turns.append(
                (role, line.span or (line.label and line.label.span) or inherited_span, [])
            )
        turns[-1][2].append(line.speech)

    words: list[Word] = []
    # Two speakers in one caption share its span.
    for span, span_turns in groupby(turns, key=lambda turn: turn[1]):
        span_words = [
            replace(word, speaker=role)
            for role, _, parts in span_turns
            for word in tokenize_typed_text(" ".join(parts), language)
        ]
        words += estimate_word_times(span_words, span) if span else span_words
    limits.check_word_count(len(words))
    return Transcript(tuple(words))
