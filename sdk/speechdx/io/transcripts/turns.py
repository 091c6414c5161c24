"""Assign a speaker role to each typed line, and drop the clinician's notes.

A label applies until the next label. Text whose speaker is ambiguous raises "unclear_speaker".
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from speechdx.errors import TranscriptError
from speechdx.io.transcripts.annotations import tokenize_typed_text
from speechdx.io.transcripts.labels import is_capitalized, is_prose
from speechdx.io.transcripts.lines import Line
from speechdx.io.transcripts.preamble import is_heading, is_known_field, is_title
from speechdx.io.transcripts.roles import format_labels, is_all_speakers, normalize_label
from speechdx.types.transcript import Speaker, join_words

_NOTE_NAME = re.compile(
    r"(?!(?:the|an?|her|his) )(?:\w+ ){0,3}(?:notes?|nb|comments?|remarks|impressions?|summary"
    r"|observations?|assessment|findings|conclusions?|interpretation|scores?|scoring)(?: \w+){0,2}"
)
# Phrases typical of a clinician's notes, and not of a patient's speech.
_NOTE_CUE = re.compile(
    r"(?:^|\bthe |[.?!] )(?:patient|participant|pt)\b"
    r"|^(?:examiner|clinician|interviewer|dr|signed|reviewed by)\b"
    r"|(?<!\bi )\b(?:did not|didn't|does not|never|no|failed to) mention"
    r"|\b(?:omit|mmse|moca|transcri|https?\b)",
    re.IGNORECASE,
)
# Phrases typical of speech, and not of written notes.
_SPEECH_CUE = re.compile(
    r"^(?:and|but|so|then|well|oh|okay|yes)(?![\w-])"
    r"|\b(?:u[hm]|er|there's|i (?:can )?see|that's all)\b",
    re.IGNORECASE,
)
# Captions mark a change of speaker with ">>", and some typists with a dash before each turn.
_UNNAMED_TURN = re.compile(r">>|[-\u2013\u2014].*\?$")
_HORIZONTAL_RULE = re.compile(r"[-_=*~]{3,}")

# A line and the following lines that continue its sentence.
_Block = list[Line]


def mark_notes(lines: Sequence[Line]) -> list[Line]:
    """Mark lines such as "Comment: tired" and "Clinical impression" as notes instead of labels."""
    marked_lines = list(lines)
    for index, line in enumerate(lines):
        if _is_note_start(line, lines[index - 1] if index else None):
            marked_lines[index] = replace(line, label=None, text=line.speech, starts_note=True)
        elif _HORIZONTAL_RULE.fullmatch(line.text):
            # A horizontal rule acts as an empty note, which ends the previous label's scope.
            marked_lines[index] = replace(line, label=None, text=".", starts_note=True)
    return marked_lines


def assign_line_roles(
    lines: Sequence[Line], roles: dict[str, Speaker], speaker: str | None
) -> list[tuple[Line, Speaker]]:
    """Return (line, role) for the speech lines. `roles` is empty if the text has no labels."""
    blocks = _group_into_blocks(lines)
    last_turn_index = max(
        (index for index, block in enumerate(blocks) if block[0].label), default=len(blocks)
    )
    has_short_turns = _has_single_paragraph_turns(blocks[:last_turn_index], roles)
    has_participant = not roles or "participant" in roles.values()
    line_roles: list[tuple[Line, Speaker]] = []
    role: Speaker | None = None if roles else "participant"
    open_note: Line | None = None  # A note with empty text is a heading.
    for index, block in enumerate(blocks):
        first_line = block[0]
        if first_line.is_overlap and first_line.label:
            line_roles.append((first_line, roles[first_line.label.name]))
            continue
        if first_line.label or first_line.has_timestamp:
            open_note = None
        if first_line.label:
            role = roles[first_line.label.name]
            _check_single_column(first_line, speaker)
        elif open_note and not open_note.text and (line_roles or roles):
            continue
        elif first_line.starts_note:
            # A note before any speech is part of the preamble, and ends with its line.
            open_note = first_line if line_roles or not first_line.text else None
            continue
        elif role is None and not first_line.has_timestamp and _is_title_block(block):
            continue
        elif not is_all_speakers(speaker) and (speech := _extract_speech(block)):
            previous_line = line_roles[-1][0] if line_roles else first_line
            is_appended = (
                index > last_turn_index
                and _is_new_paragraph(first_line, previous_line)
                and not _SPEECH_CUE.search(speech)
            )
            if is_written_note(speech) and not (first_line.has_timestamp or first_line.span):
                if speaker is None:
                    raise _build_note_error(first_line, roles)
                open_note = first_line if line_roles else None
                continue
            is_unattributed = (
                role is None or not has_participant or _UNNAMED_TURN.match(first_line.text)
            )
            # A final paragraph may continue the last turn, or be another speaker's or a footer.
            is_ambiguous = is_appended and (
                has_short_turns if role == "participant" else _is_heading_block(block)
            )
            if open_note or is_unattributed or is_ambiguous:
                raise _build_missing_label_error(first_line, roles)
        line_roles += ((line, role or "participant") for line in block)
    return line_roles


def is_note_name(label: str) -> bool:
    """Match labels such as "Comments" and "Clinical impression"."""
    return bool(_NOTE_NAME.fullmatch(normalize_label(label)))


def is_written_note(text: str) -> bool:
    return bool(_NOTE_CUE.search(text))


def _extract_speech(block: _Block) -> str:
    return join_words(tokenize_typed_text(" ".join(line.text for line in block)))


def _is_new_paragraph(line: Line, previous_line: Line) -> bool:
    """False for the first paragraph after a label or a timestamp that has no speech of its own."""
    return (
        previous_line.paragraph != line.paragraph
        and bool(previous_line.speech)
        and not line.has_timestamp
    )


def _is_note_start(line: Line, previous_line: Line | None) -> bool:
    label = line.label
    if not label or label.form in {"voice", "bracket"} or is_prose(label.name):
        return False
    if line.has_timestamp or (previous_line and _is_continuation(line, previous_line)):
        return False
    if is_known_field(line):
        return is_heading(line.speech)
    return is_note_name(label.name)


def _is_continuation(line: Line, previous_line: Line) -> bool:
    return (
        previous_line.paragraph == line.paragraph
        and not (previous_line.ends_sentence or previous_line.is_overlap)
        and not line.text[:1].isupper()
    )


def _group_into_blocks(lines: Sequence[Line]) -> list[_Block]:
    blocks: list[_Block] = []
    for line in lines:
        starts_block = line.label or line.has_timestamp or line.starts_note
        if blocks and not starts_block and _is_continuation(line, blocks[-1][-1]):
            blocks[-1].append(line)
        else:
            blocks.append([line])
    return blocks


def _check_single_column(line: Line, speaker: str | None) -> None:
    """Reject a table row with several text cells, which may be codes or remarks, not speech."""
    is_row = "\t" in line.text.removesuffix(line.speech) and not is_all_speakers(speaker)
    if is_row and sum(bool(tokenize_typed_text(cell)) for cell in line.speech.split("\t")) > 1:
        raise _build_line_error(line, "has more than one column of text. Keep only the speech.")


def _is_heading_block(block: _Block) -> bool:
    """Text that precedes a label on the same line is speech, not a heading."""
    return all(is_heading(line.text) and not line.precedes_inline_label for line in block)


def _is_title_block(block: _Block) -> bool:
    """Above the first label, a capitalized word such as "Cinderella" is a title too."""
    text = block[0].text
    return _is_heading_block(block) and (is_title(text) or is_capitalized(text))


def _has_single_paragraph_turns(blocks: Sequence[_Block], roles: dict[str, Speaker]) -> bool:
    """Return whether the participant has a turn and no turn spans more than one paragraph."""
    lines = [line for block in blocks for line in block]
    first_label_index = next((index for index, line in enumerate(lines) if line.label), len(lines))
    has_participant_turn = any(
        line.label and roles[line.label.name] == "participant" for line in lines
    )
    return has_participant_turn and not any(
        _is_new_paragraph(line, previous_line) and not (line.label or line.starts_note)
        for previous_line, line in pairwise(lines[first_label_index:])
    )


def _build_note_error(line: Line, roles: dict[str, Speaker]) -> TranscriptError:
    advice = "Start it with '#' to leave it out"
    if roles:
        advice = (
            f"To leave it out, name the participant among {format_labels(roles)} with `speaker`"
        )
    return _build_line_error(line, f"looks like a note, not speech. {advice}.")


def _build_missing_label_error(line: Line, roles: dict[str, Speaker]) -> TranscriptError:
    labels = f" The labels are {format_labels(roles)}." if roles else ""
    return _build_line_error(
        line,
        f"has no speaker label, so it may be any speaker or a note.{labels} Start each turn with "
        "its speaker's label, such as 'Patient:', and each line of a note with '#'.",
    )


def _build_line_error(line: Line, problem: str) -> TranscriptError:
    return TranscriptError(
        f"{line.location} {problem} It starts {line.text[:40]!r}. "
        "If everything is the participant's speech, pass `speaker='all'`.",
        "unclear_speaker",
    )
