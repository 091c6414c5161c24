"""Decide which candidate labels are speaker labels, and which speaker is the participant.

A label is certain if it is a role, or a name delimited by a colon, a tab or a timestamp. Other
candidates in a dialogue are listed in an "unclear_speaker" error, for the user to choose from.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import pairwise

from speechdx.io.transcripts.label_inference import infer_labels
from speechdx.io.transcripts.labels import Label, is_capitalized, is_prose
from speechdx.io.transcripts.lines import Line
from speechdx.io.transcripts.roles import (
    assign_roles,
    build_unclear_speaker_error,
    has_title,
    is_all_speakers,
    is_role,
)
from speechdx.types.transcript import Speaker

# These words precede a noun, so "she told the doctor: help" contains no label.
_NOUN_CONTEXT = re.compile(r"(?:^|\s)(?:the|a|an|her|his|my|very|is)$", re.IGNORECASE)
_TRAILING_YEAR = re.compile(r" (?:19|20)\d\d$")
_ARTICLE = re.compile(r"(?:the|an?) ", re.IGNORECASE)


def filter_false_labels(lines: Sequence[Line], speaker: str | None = None) -> list[Line]:
    """Clear each candidate label that is part of the speech, and add inferred labels."""
    label_counts = _count_labels(lines)
    accepted_labels = {
        index: line.label
        for index, line in enumerate(lines)
        if line.label and _is_plausible_label(line.label, lines, index, label_counts)
    }
    certain_indices = [
        index for index, label in accepted_labels.items() if _is_certain_label(label, label_counts)
    ]
    if not (certain_indices or _is_dialogue_layout(accepted_labels, lines, label_counts)):
        accepted_labels = {}
    elif certain_indices and accepted_labels[certain_indices[0]].has_strong_delimiter:
        # A heading before a dialogue can resemble a speaker name on its own line.
        accepted_labels = {
            index: label
            for index, label in accepted_labels.items()
            if index >= certain_indices[0]
            or label.has_strong_delimiter
            or label_counts[label.key] > 1
        }
    accepted_labels |= _find_interrupting_labels(accepted_labels, lines)
    # A name that is accepted once is accepted wherever it occurs in the same form.
    accepted_keys = {
        (label.key, label.form) for label in accepted_labels.values() if not is_role(label.name)
    }
    filtered_lines = [
        line
        if not line.label
        or index in accepted_labels
        or (line.label.key, line.label.form) in accepted_keys
        else replace(line, label=None)
        for index, line in enumerate(lines)
    ]
    inferred_lines = infer_labels(filtered_lines)
    has_inferred_label = any(
        line.label and line.label.form == "inferred" for line in inferred_lines
    )
    return filtered_lines if has_inferred_label and is_all_speakers(speaker) else inferred_lines


def resolve_speaker_roles(lines: Sequence[Line], speaker: str | None) -> dict[str, Speaker]:
    """Map labels to roles. Raise "unclear_speaker" if they are ambiguous and `speaker` is None."""
    labels = [line.label for line in lines if line.label]
    names = list(dict.fromkeys(label.name for label in labels))
    label_counts = _count_labels(lines)
    certain_keys = {label.key for label in labels if _is_certain_label(label, label_counts)}
    # Names that occur once may be speech: "Mother: washing. Boy: falling."
    singleton_count = sum(
        label_counts[label.key] == 1 and not (is_role(label.name) or has_title(label.name))
        for label in labels
        if label.form != "voice"
    )
    is_ambiguous = (
        singleton_count > 1
        or singleton_count == len(labels) == 1
        or certain_keys != label_counts.keys()
    )
    if speaker is None and (is_ambiguous or _has_misspelled_role(label_counts)):
        raise build_unclear_speaker_error(names)
    return assign_roles(names, speaker)


def _count_labels(lines: Sequence[Line]) -> Counter[str]:
    return Counter(line.label.key for line in lines if line.label)


def _has_misspelled_role(label_counts: Counter[str]) -> bool:
    """Detect a typo such as "Pateint:", which would otherwise count as a third speaker."""
    roles = [key for key in label_counts if is_role(key)]
    return any(
        get_close_matches(key, roles, cutoff=0.8) for key in label_counts if key not in roles
    )


def _is_certain_label(label: Label, label_counts: Counter[str]) -> bool:
    if label.form == "inferred":
        return False
    if label.form == "voice" or _is_role_label(label):
        return True
    is_name = is_capitalized(label.name) and label.form != "inline" and not label.name.isdigit()
    is_name = (is_name or label_counts[label.key] > 1) and not is_prose(label.name)
    return label.has_strong_delimiter and (is_name or has_title(label.name))


def _is_role_label(label: Label) -> bool:
    """A role of one or two letters needs a delimiter: "I - I think so" is speech."""
    return is_role(label.name) and (label.has_strong_delimiter or len(label.name) > 2)


def _is_plausible_label(
    label: Label, lines: Sequence[Line], index: int, label_counts: Counter[str]
) -> bool:
    if label.form == "voice":
        return True
    line, previous_line, is_recurring = lines[index], lines[index - 1], label_counts[label.key] > 1
    is_mid_sentence = (
        index > 0 and previous_line.paragraph == line.paragraph and not previous_line.ends_sentence
    )
    neighbors = lines[max(0, index - 2) : index + 2]
    is_between_turns = index > 1 and all(
        neighbor.label and neighbor.label.form == "colon" for neighbor in neighbors
    )
    if (line.has_timestamp or is_between_turns) and label.form != "inline":
        is_mid_sentence = False
    is_noun = is_mid_sentence and _NOUN_CONTEXT.search(previous_line.text[-9:])
    if label.form == "alone" and not _is_followed_by_speech(lines, index):
        return _is_role_label(label) and not (is_mid_sentence or line.span)
    if _is_role_label(label):
        if label.form == "inline" and is_noun:
            return label.name.istitle() or (
                label.name.isupper() and not previous_line.text.isupper()
            )
        is_wrapped = is_noun or (
            is_mid_sentence and not (label.has_strong_delimiter or is_recurring)
        )
        return not (is_wrapped and label.name.islower())
    if is_prose(label.name) and not has_title(label.name):
        # "I" is the interviewer where "P" is the participant.
        is_false_start = label.speech.startswith("I ")
        return (
            label.name == "I"
            and label.form == "dash"
            and "p" in label_counts
            and not is_false_start
        )
    if is_recurring and label.has_strong_delimiter:
        return True
    if (
        is_noun
        or _TRAILING_YEAR.search(label.name)
        or _ARTICLE.match(label.name)
        or _ARTICLE.match(line.text)
    ):
        return False
    if label.has_strong_delimiter and label.form != "inline":
        return not (is_mid_sentence and label.name[0].islower())
    if not is_capitalized(label.name) or (is_mid_sentence and not is_recurring):
        return False
    if label.form == "alone":
        next_text = lines[index + 1].text
        is_sentence = is_recurring or re.search(r"[.?!]", next_text)
        return bool(is_sentence) and not (next_text[0].islower() or next_text.isupper())
    return True


def _is_followed_by_speech(lines: Sequence[Line], index: int) -> bool:
    if index + 1 == len(lines) or lines[index + 1].has_timestamp:
        return False
    label = lines[index + 1].label
    return not (label and is_capitalized(label.name) and not is_prose(label.name))


def _find_interrupting_labels(labels: dict[int, Label], lines: Sequence[Line]) -> dict[int, Label]:
    """Find labels between consecutive turns of one speaker, such as "My colleague:"."""
    interrupting_labels = {}
    for (start, start_label), (end, end_label) in pairwise(labels.items()):
        for index in range(start + 1, end if start_label.key == end_label.key else 0):
            label = lines[index].label
            if label and label.form == "colon" and lines[index - 1].ends_sentence:
                interrupting_labels[index] = label
    return interrupting_labels


def _is_dialogue_layout(
    labels: dict[int, Label], lines: Sequence[Line], label_counts: Counter[str]
) -> bool:
    """Return whether individually uncertain labels together indicate a dialogue."""
    form_counts = Counter(label.form for label in labels.values())
    same_form_labels = {
        index: label for index, label in labels.items() if form_counts[label.form] > 1
    }
    if len({label.key for label in same_form_labels.values()}) < 2:
        return False
    precedes_speech = not any(
        line.text and line.ends_sentence for line in lines[: min(same_form_labels)]
    )
    return precedes_speech or any(
        label_counts[label.key] > 1 and label.form != "bracket"
        for label in same_form_labels.values()
    )
