"""Reads a typed list of answers, which the reader for prose and dialogue would misparse.

Each line ends an answer, and a line without a label is the participant's.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from textwrap import shorten

from speechdx import limits
from speechdx.errors import TranscriptError
from speechdx.io.transcripts.annotations import tokenize_typed_text
from speechdx.io.transcripts.fields import is_field_name, rank_date_field, split_fields
from speechdx.io.transcripts.labels import is_capitalized
from speechdx.io.transcripts.roles import (
    assign_roles,
    is_all_speakers,
    is_alternating,
    is_examiner_label,
    is_participant_label,
    is_role,
    normalize_label,
)
from speechdx.io.transcripts.turns import is_note_name, is_written_note
from speechdx.io.transcripts.words import estimate_word_times
from speechdx.nlp.languages import ENGLISH, Language
from speechdx.tasks.word_lists.answers import count_entries, find_exact_answers
from speechdx.tasks.word_lists.cue_notes import tokenize_answers
from speechdx.tasks.word_lists.instruction import find_instruction
from speechdx.tasks.word_lists.lexicon import Entry, Lexicon
from speechdx.tasks.word_lists.rows import Row, parse_rows
from speechdx.tasks.word_lists.spec import WordListSpec
from speechdx.types.transcript import Speaker, Transcript, Word, split_words

_TITLE = re.compile(r"\b(?:fluency|naming|test|task|cerad|semantic|category|clinic)\b", re.I)
# In these two patterns, `{noun}` is the lexicon's noun.
_COLUMN_NAME_TEMPLATE = r"\b(?:{noun}|list|response|answer|word|item|entry)s?\b|\d"
_NO_ANSWER_TEMPLATE = (
    r"\b(?:no (?:response|answer|{noun})s?|silen\w+|(?:said|named) (?:none|nothing))\b"
    r"|^\W*(?:(?:total|score|count|{noun}|response|answer)\D*)?(?:0|none|nil|nothing)\W*$"
)
_TOTAL = re.compile(
    r"\W*(?:total|score|count|correct|repeat|repetition|perseveration|intrusion|error)s?\b", re.I
)
_NOT_ADMINISTERED = re.compile(
    r"\b(?:(?:not|unable to) (?:be )?(?:done|given|(?:administer|assess|attempt|complet|test)\w*)"
    r"|refus(?:ed|es|al)|declined|deferred|skipped|abandoned|discontinued)\b|^\W*n/?a\W*$",
    re.IGNORECASE,
)
_HONORIFIC = re.compile(r"(?:mrs?|ms|miss)\b", re.IGNORECASE)
# Numbers, counts such as "x2", and other delimiters between answers.
_SEPARATOR = re.compile(
    r"(?:(?<![^\W\d])[x\xd7])?\d+(?:(?:st|nd|rd|th|x| ?s| ?secs?)\b)?"
    r"|[\t/|\\&+=>\u2022\xb7\u2013\u2014]|(?<!\w)-+|-{2,}"
)
_MAX_PERSON_NAME_WORDS = 3
_MAX_HINT_ENTRIES = 2


def read_list(
    spec: WordListSpec, text: str, speaker: str | None, language: Language = ENGLISH
) -> tuple[Transcript, list[str]]:
    """Return the transcript, and the form fields and comments that may identify the visit."""
    lexicon = spec.lexicon
    rows, comments = parse_rows(spec, text)
    speech_rows, fields = _separate_form_fields(lexicon, rows)
    _validate_single_date(fields)
    words: list[Word] = []
    speakers = _assign_speakers(lexicon, speech_rows, speaker)
    _validate_examiner_rows(lexicon, speech_rows, speakers)
    for row, role in zip(speech_rows, speakers, strict=True):
        if role == "examiner":
            tokens = tokenize_typed_text(row.speech, language)
            row_words = [replace(word, speaker=role) for word in tokens]
        else:
            speech = _normalize_separators(lexicon, row.speech)
            row_words = tokenize_answers(lexicon, speech, language)
        if row_words and not row_words[-1].punctuation:
            row_words[-1] = replace(row_words[-1], punctuation=",")
        words += (replace(word, guessed_within=row.span) for word in row_words)
    no_answer = _compile_template(_NO_ANSWER_TEMPLATE, lexicon)
    if _is_not_administered(lexicon, rows, words):
        words = []
    elif not words and any(no_answer.search(row.text) for row in rows):
        # A recorded lack of response scores zero, whereas an empty form has no score.
        words = split_words("No response.", "examiner")
    limits.check_word_count(len(words))
    return Transcript(tuple(_interpolate_times(words))), [*fields, *comments]


def _compile_template(template: str, lexicon: Lexicon) -> re.Pattern[str]:
    return re.compile(template.format(noun=re.escape(lexicon.noun)), re.IGNORECASE)


def _is_not_administered(lexicon: Lexicon, rows: Sequence[Row], words: Sequence[Word]) -> bool:
    """Whether the text has a note such as "not done" or "declined", and no valid answer."""
    participant_words = [word for word in words if word.speaker == "participant"]
    has_note = any(_NOT_ADMINISTERED.search(row.speech) for row in rows)
    return has_note and not find_exact_answers(lexicon, participant_words)


def _normalize_separators(lexicon: Lexicon, speech: str) -> str:
    if re.fullmatch(r"[\[({].*,.*[\])}]", speech) and count_entries(lexicon, speech) > 1:
        speech = speech[1:-1]
    return _SEPARATOR.sub(", ", speech)


def _interpolate_times(words: Sequence[Word]) -> list[Word]:
    runs = groupby(words, lambda word: word.guessed_within)
    return [
        word for span, run in runs for word in (estimate_word_times([*run], span) if span else run)
    ]


def _separate_form_fields(lexicon: Lexicon, rows: Sequence[Row]) -> tuple[list[Row], list[str]]:
    """Return the speech rows and the form fields. Titles, notes and totals are discarded."""
    speech_rows: list[Row] = []
    fields: list[str] = []
    label_counts = Counter(row.label for row in rows)
    has_answers = is_in_note = False
    for index, row in enumerate(rows):
        is_in_note = is_in_note and not (row.label or row.starts_paragraph)
        is_in_header = not has_answers and index + 1 < len(rows) and not row.span
        if row.label and (is_note_name(row.label) or _TOTAL.match(row.label)):
            is_in_note = not row.speech
        elif row.label and _is_form_field(lexicon, row, label_counts[row.label], is_in_header):
            fields += split_fields(f"{row.label}: {row.speech}")
        elif row.label or not (is_in_note or _is_annotation(lexicon, row.text, is_in_header)):
            speech_rows.append(row)
            has_answers = has_answers or count_entries(lexicon, row.speech) > 0
    return speech_rows, fields


def _is_form_field(lexicon: Lexicon, row: Row, label_count: int, is_in_header: bool) -> bool:
    """Distinguish a field ("Patient: Mary Plum") from an answer ("Patient: Plum")."""
    if is_field_name(row.label):
        return True
    if not row.speech or label_count > 1:
        return False
    word_count, entry_count = len(row.speech.split()), count_entries(lexicon, row.speech)
    if not is_role(row.label):
        return not (
            entry_count or _has_instruction(lexicon, row.speech) or _is_heading(lexicon, row.label)
        )
    is_name = is_capitalized(row.speech) and entry_count < word_count <= _MAX_PERSON_NAME_WORDS
    return is_in_header and is_name and entry_count < 2 and row.speech[-1] not in ".?!"


def _is_annotation(lexicon: Lexicon, text: str, is_in_header: bool) -> bool:
    """Whether an unlabeled row is a title, a total or a note."""
    entry_count = count_entries(lexicon, text)
    if entry_count > 2 or _has_instruction(lexicon, text):
        return False
    if _TOTAL.match(text) or is_written_note(text):
        return True
    if entry_count:
        return (
            is_in_header
            and entry_count == 1
            and bool(_TITLE.search(text) or _HONORIFIC.match(text))
        )
    is_name = re.fullmatch(r"(?:[A-Z][a-z]*\.? ){1,2}[A-Z][a-z]+", text)
    is_column_name = _compile_template(_COLUMN_NAME_TEMPLATE, lexicon).search(text)
    return is_in_header and bool(_TITLE.search(text) or is_column_name or is_name)


def _has_instruction(lexicon: Lexicon, text: str) -> bool:
    return bool(find_instruction(lexicon, split_words(text)))


def _has_stopword(lexicon: Lexicon, text: str) -> bool:
    return not lexicon.stopwords.isdisjoint(normalize_label(text).split())


def _is_heading(lexicon: Lexicon, label: str) -> bool:
    """Whether `label` is a heading, such as "Responses", and not a speaker."""
    is_column_name = _compile_template(_COLUMN_NAME_TEMPLATE, lexicon).match(label)
    return bool(is_column_name) or _has_stopword(lexicon, label)


def _assign_speakers(lexicon: Lexicon, rows: Sequence[Row], speaker: str | None) -> list[Speaker]:
    roles = _map_labels_to_roles(lexicon, rows, speaker)
    is_dialogue = len(set(roles.values())) > 1
    speakers: list[Speaker] = []
    has_answers = False
    for index, row in enumerate(rows):
        has_entry = count_entries(lexicon, row.speech) > 0
        if row.label:
            speakers.append(roles.get(row.label, "participant"))
        else:
            # Once the list has started, an examiner's remark does not extend over later answers.
            is_answer = has_answers and has_entry and not row.speech.endswith("?")
            continues_turn = (
                index > 0
                and _has_stopword(lexicon, row.speech)
                and ((is_dialogue and not is_answer) or not rows[index - 1].speech)
            )
            speakers.append(speakers[-1] if continues_turn else "participant")
        has_answers = has_answers or (has_entry and speakers[-1] == "participant")
    return speakers


def _validate_examiner_rows(
    lexicon: Lexicon, rows: Sequence[Row], speakers: Sequence[Speaker]
) -> None:
    """Reject an examiner's row inside the list that consists mostly of new entries."""
    seen_entries: set[Entry | None] = set()
    for row, speaker in zip(rows, speakers, strict=True):
        words = split_words(row.speech)
        entries = {answer.entry for answer in find_exact_answers(lexicon, words)}
        max_entry_count = max(_MAX_HINT_ENTRIES, len(words) / 2)
        if speaker == "participant":
            seen_entries |= entries
        elif seen_entries and len(entries - seen_entries) > max_entry_count:
            raise TranscriptError(
                f"The examiner's line '{shorten(row.text, 60, placeholder='...')}' lists "
                f"{lexicon.plural_noun}. If the patient said them, move them to a line that "
                "starts with 'Patient:'. Otherwise, enclose them in brackets.",
                "unclear_speaker",
            )


def _map_labels_to_roles(
    lexicon: Lexicon, rows: Sequence[Row], speaker: str | None
) -> dict[str, Speaker]:
    if is_all_speakers(speaker):
        return {}
    turns = [
        row
        for row in rows
        if row.label and (is_role(row.label) or not _is_heading(lexicon, row.label))
    ]
    labels = [row.label for row in turns]
    if speaker or any(map(is_participant_label, labels)):
        return assign_roles(labels, speaker)
    # The speaker who gives the instruction is the examiner, regardless of the label.
    examiner_labels = {
        row.label
        for row in turns
        if is_examiner_label(row.label) or _has_instruction(lexicon, row.speech)
    }
    other_labels = [label for label in labels if label not in examiner_labels]
    roles = assign_roles(other_labels, None if is_alternating(other_labels) else "all")
    return {**roles, **dict.fromkeys(examiner_labels, "examiner")}


def _validate_single_date(fields: Sequence[str]) -> None:
    dates: dict[int | None, str] = {}
    for name, _, value in (field.partition(": ") for field in fields):
        rank = rank_date_field(name)
        if rank is not None and dates.setdefault(rank, value) != value:
            raise TranscriptError(
                f"It has two dates, {dates[rank]} and {value}. "
                "Keep each visit in a file of its own."
            )
