"""Separate the title and form fields from the typed speech below, so that they are not scored."""

import re
from dataclasses import replace
from itertools import pairwise

from speechdx.errors import TranscriptError
from speechdx.io.transcripts.fields import (
    is_field_name,
    parse_field,
    rank_date_field,
    rank_id_field,
    split_fields,
)
from speechdx.io.transcripts.labels import Label, is_capitalized, is_prose
from speechdx.io.transcripts.lines import Line
from speechdx.io.transcripts.roles import is_role

_TASK_NAME = re.compile(
    r"(?=[A-Z])(?i:cinderella|sandwich|broken window|cat rescue|refused umbrella)"
)
# A document term, a numbered visit or room, a code such as "P017", or a date.
_TITLE_MARKER = re.compile(
    r"\b(?:transcript|description|retell|narrative|interview|task\b|cookie theft|cinderella story"
    r"|speech sample|assessment|memory clinic|baseline|follow-?up|bdae"
    r"|(?:visit|session|room) \d)|[a-z][-_]?\d|\d[-/.]\d+[-/.]\d|\d,? (?:\w+ )?\d{4}",
    re.IGNORECASE,
)
_SENTENCE_CUE = re.compile(
    r"\b(?:i|he|she|it|this|that|there|is|was|so|uh|um)\b|[.?!,]$", re.IGNORECASE
)
_INITIALS = re.compile(r"(?!OK|NO)[A-Z]{2}")
_MAX_HEADING_LINES = 20
_MAX_HEADING_WORDS = 10


def is_heading(text: str) -> bool:
    """Return whether `text` lacks both common function words and final punctuation."""
    return not _SENTENCE_CUE.search(text)


def is_title(text: str) -> bool:
    """Require a title marker or Title Case. Brevity is no evidence: telegraphic speech is brief."""
    has_evidence = bool(_TITLE_MARKER.search(text)) or _is_title_case(text)
    return has_evidence and _is_short(text) and is_heading(text)


def is_known_field(line: Line) -> bool:
    label = line.label
    return bool(label and label.form != "alone" and is_field_name(label.name))


def split_form_fields(lines: list[Line]) -> tuple[list[str], list[Line]]:
    """Return the leading form fields as "Name: value" strings, and the lines after them."""
    lines = _convert_table_to_fields(lines)
    preamble = _find_preamble(lines)
    form_paragraphs = {line.paragraph for line in preamble if is_known_field(line)}
    field_indices = [
        index
        for index, line in enumerate(preamble)
        if _is_field(line, line.paragraph in form_paragraphs)
    ]
    if (
        len(field_indices) == 1
        and not form_paragraphs
        and _is_speaker_turn(lines[field_indices[0] : field_indices[0] + 2])
    ):
        return [], lines
    field_lines = [_format_field(preamble[index]) for index in field_indices]
    remaining_lines = lines[field_indices[-1] + 1 :] if field_indices else lines
    # If no speech follows the fields, the lines above them are the speech.
    remaining_lines = remaining_lines or [
        line for index, line in enumerate(lines) if index not in field_indices
    ]
    return [field for line in field_lines for field in split_fields(line)], remaining_lines


def find_id_fields(lines: list[Line]) -> list[str]:
    """Return the patient ID fields among speech `lines`, which may indicate a second visit."""
    fields = (field for line in lines if line.label for field in split_fields(_format_field(line)))
    return [field for field in fields if rank_id_field(*parse_field(field)) is not None]


def check_single_date(form_fields: list[str], lines: list[Line]) -> None:
    """Reject a different date that is followed by more speech: it indicates a second visit."""
    last_speech_index = max(
        (index for index, line in enumerate(lines) if not is_heading(line.speech)), default=0
    )
    later_fields = [
        _format_field(line) for line in lines[:last_speech_index] if is_known_field(line)
    ]
    form_values = dict(map(parse_field, form_fields))
    for name, value in map(parse_field, later_fields):
        if rank_date_field(name) is not None and form_values.get(name, value) != value:
            raise TranscriptError(
                f"It has two dates, {form_values[name]} and {value}. "
                "Keep each visit in a file of its own."
            )


def strip_title(lines: list[Line]) -> list[Line]:
    """Remove leading title lines from unlabeled text, where they would count as speech."""
    for index, (line, next_line) in enumerate(pairwise(lines)):
        is_wrapped = next_line.paragraph == line.paragraph and next_line.text[:1].islower()
        # Title Case distinguishes a title only if the speech is not typed that way too.
        has_speech_case = _is_title_case(lines[-1].text) and not _TITLE_MARKER.search(line.text)
        # Any other one-word paragraph may be telegraphic speech.
        if next_line.paragraph != line.paragraph and _TASK_NAME.fullmatch(line.text):
            continue
        if line.has_timestamp or is_wrapped or has_speech_case or not is_title(line.text):
            return lines[index:]
    return lines[-1:]


def _convert_table_to_fields(lines: list[Line]) -> list[Line]:
    """Convert a row of field names followed by a row of values to one line per field."""
    for index, (name_row, value_row) in enumerate(pairwise(lines[:_MAX_HEADING_LINES])):
        names, values = name_row.text.replace(":", "").split("\t"), value_row.text.split("\t")
        is_name_row = is_field_name(names[0]) and not re.search(r"\d", name_row.text)
        if is_name_row and len(names) == len(values) > 1 and not _is_field_start(value_row):
            fields = [
                replace(name_row, text=f"{name}: {value}", label=Label(name, "colon", value))
                for name, value in zip(names, values, strict=True)
            ]
            return [*lines[:index], *fields, *lines[index + 2 :]]
    return lines


def _is_field_start(line: Line) -> bool:
    return is_known_field(line) or bool(
        line.label and is_role(line.label.name) and not line.label.name[-1].isdigit()
    )


def _find_preamble(lines: list[Line]) -> list[Line]:
    form_paragraphs: set[int] = set()
    for index, line in enumerate(lines):
        has_name_label = bool(
            line.label and line.label.form == "colon" and not is_role(line.label.name)
        )
        has_name_label = has_name_label or bool(line.label and _INITIALS.fullmatch(line.speech))
        is_in_form = line.paragraph in form_paragraphs and has_name_label and _is_short(line.speech)
        # In a separate form paragraph, "Location: Clinic, room 4." is a field despite the period.
        if not (
            _is_preamble_line(line) or (is_in_form and lines[-1].paragraph not in form_paragraphs)
        ):
            return lines[:index]
        if is_known_field(line):
            form_paragraphs.add(line.paragraph)
    return lines


def _is_preamble_line(line: Line) -> bool:
    if line.has_timestamp:
        return False
    if line.label and is_role(line.label.name):
        return _is_name_or_number(line.speech)
    return is_known_field(line) or (_is_short(line.speech) and is_heading(line.speech))


def _is_field(line: Line, is_in_form: bool) -> bool:
    """`is_in_form` is true if the line's paragraph contains a known field."""
    if is_known_field(line):
        return True
    if not (line.label and line.label.form in {"colon", "tab", "inline"} and line.speech):
        return False
    # "Patient: Mary Smith" is a field, but "Patient: Cookie" alone is speech.
    has_non_letters = not line.speech.isalpha()
    return is_in_form or (_is_name_or_number(line.speech) and has_non_letters)


def _is_speaker_turn(lines: list[Line]) -> bool:
    """Return whether `lines[0]`, such as "Patient: Cookie Jar", has a reply in `lines[1]`."""
    first_line, last_line = lines[0], lines[-1]
    is_labeled = bool(first_line.label and is_role(first_line.label.name) and last_line.label)
    return is_labeled and first_line.paragraph == last_line.paragraph


def _format_field(line: Line) -> str:
    if line.label and line.label.form != "time" and ":" not in line.text:
        return f"{line.label.name}: {line.speech}"
    return line.text.replace("*", "").lstrip("-•> ")


def _is_name_or_number(value: str) -> bool:
    is_all_caps = value.isupper() and not re.search(r"\d", value)
    is_name = is_capitalized(value) and not (is_all_caps or is_prose(value))
    return is_name and is_heading(value) and _is_short(value) and value[0].isalnum()


def _is_title_case(text: str) -> bool:
    return is_capitalized(text) and bool(re.search(r"[A-Z][a-z]+[ _][A-Z][a-z]", text))


def _is_short(text: str) -> bool:
    return len(text.split()) <= _MAX_HEADING_WORDS
