"""Infer speaker labels from their recurrence, for layouts that `labels.py` has no pattern for.

In a dialogue, a few names alternate at the start of the lines, with the same symbols around each.
Disfluent speech can look the same, so an inferred name that is not a role requires `speaker`.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from speechdx.errors import TranscriptError
from speechdx.io.transcripts.labels import Label, LabelForm, is_capitalized, is_prose
from speechdx.io.transcripts.lines import Line
from speechdx.io.transcripts.roles import (
    format_labels,
    has_dialogue_roles,
    is_alternating,
    is_examiner_label,
    is_role,
    normalize_label,
)

_WORD = r"[^\W\d_][^\W_]*(?:['\u2019][^\W_]{2,})?"
# Leading symbols and digits, then the first word and any number after it.
_FIRST_WORD = re.compile(rf"[\W\d_]*({_WORD}(?:[ _]\d+(?![:\d]))?)")
_SPEAKER_NUMBER = re.compile(r"\W*(\d)(?![\d:]|[.,]\d)")
_NEXT_WORD = re.compile(rf" ({_WORD})")
# The symbols after a name, up to an opening bracket, which starts an annotation in the speech.
_TRAILING_SYMBOLS = re.compile(r"(?:[^\w\[({]|_)*")
_TRAILING_NAME = re.compile(r"[.?!\"\u201d] ?[-\u2013\u2014(] ?(\w+(?: \w+)?)\)?$")
_ARTICLES = frozenset({"the", "a", "an"})
# These also follow the first word of ordinary speech, so they need more turns as evidence.
_SPEECH_PUNCTUATION = frozenset({"", ".", ",", "-", "?", "!", "\u2026"})
_MIN_UNDELIMITED_TURNS = 4


class _Candidate(NamedTuple):
    line_index: int
    name: str
    prefix: str
    delimiter: str
    """The first symbol after the name, or ""."""
    speech: str

    @property
    def has_delimiter(self) -> bool:
        return bool(self.prefix) or self.delimiter not in _SPEECH_PUNCTUATION


def infer_labels(lines: Sequence[Line]) -> list[Line]:
    """Add a label to each unlabeled line that starts like a speaker turn."""
    candidates = _find_candidates(lines)
    if known_keys := {line.label.key for line in lines if line.label}:
        missing_colons = [
            candidate
            for candidate in candidates
            if normalize_label(candidate.name) in known_keys and _is_missing_colon(candidate, lines)
        ]
        return _apply_labels(lines, missing_colons, "colon")

    candidates_by_symbols: dict[tuple[str, str], list[_Candidate]] = defaultdict(list)
    for candidate in candidates:
        candidates_by_symbols[candidate.prefix, candidate.delimiter].append(candidate)
    sentence_indices = (
        index for index, line in enumerate(lines) if line.text.endswith((".", "?", "!"))
    )
    first_sentence_index = next(sentence_indices, len(lines))
    for group in candidates_by_symbols.values():
        role_candidates = [candidate for candidate in group if is_role(candidate.name)]
        if (
            has_dialogue_roles([candidate.name for candidate in role_candidates])
            and role_candidates[0].line_index <= first_sentence_index
        ):
            return _apply_labels(lines, role_candidates, "colon")
        name_candidates = [candidate for candidate in group if _is_plausible_name(candidate, lines)]
        if _is_dialogue(name_candidates) and name_candidates[0].line_index <= first_sentence_index:
            return _apply_labels(lines, name_candidates, "inferred")
    _reject_trailing_names(lines)
    return list(lines)


def _apply_labels(
    lines: Sequence[Line], candidates: Sequence[_Candidate], form: LabelForm
) -> list[Line]:
    labels = {
        candidate.line_index: Label(candidate.name, form, candidate.speech)
        for candidate in candidates
    }
    return [replace(line, label=labels.get(index, line.label)) for index, line in enumerate(lines)]


def _find_candidates(lines: Sequence[Line]) -> list[_Candidate]:
    matches_by_word: dict[str, dict[int, re.Match[str]]] = defaultdict(dict)
    numbers = [_SPEAKER_NUMBER.match(line.text) for line in lines]
    has_numbered_speakers = is_alternating([number[1] for number in numbers if number])
    for index, line in enumerate(lines):
        match = (numbers[index] if has_numbered_speakers else None) or _FIRST_WORD.match(line.text)
        if match and not line.label:
            matches_by_word[match[1]][index] = match

    candidates = []
    for word, matches in matches_by_word.items():
        name = word + _find_name_suffix(
            word, [match.string[match.end() :] for match in matches.values()]
        )
        for index, match in matches.items():
            start = match.end() - len(word)
            prefix, remainder = match.string[:start], match.string[start + len(name) :]
            speech = _TRAILING_SYMBOLS.sub("", remainder, count=1)
            delimiter = remainder.removesuffix(speech).strip()[:1]
            if not _is_sentence_start(name, delimiter, speech):
                candidates.append(
                    _Candidate(index, name, re.sub(r"[\d\s]", "", prefix), delimiter, speech)
                )
    return sorted(candidates)


def _find_name_suffix(first_word: str, remainders: Sequence[str]) -> str:
    """Return the second word of a name such as "Sarah Jones" if all `remainders` start with it."""
    second_words = {
        match[1] if (match := _NEXT_WORD.match(remainder)) else "" for remainder in remainders
    }
    if is_role(first_word) or len(second_words) > 1 or not (second_word := second_words.pop()):
        return ""
    is_name = (
        second_word.istitle() and not is_prose(second_word) and second_word.lower() not in _ARTICLES
    )
    return f" {second_word}" if is_name else ""


def _is_sentence_start(name: str, delimiter: str, speech: str) -> bool:
    """Return whether `name` clearly starts a sentence, as in "I'm", "S-stool" or "I think"."""
    is_stutter = delimiter in _SPEECH_PUNCTUATION and re.match(
        rf"{re.escape(name)}(?!\w)", speech, re.I
    )
    is_fragment = delimiter == "-" and speech.startswith(name.lower())
    is_word = not delimiter and speech[:1].islower() and len(name) == 1
    return bool(is_stutter or is_fragment or is_word or delimiter in {"'", "\u2019"})


def _is_missing_colon(candidate: _Candidate, lines: Sequence[Line]) -> bool:
    """Detect a known label typed without its colon. "Patient did not ..." is a note instead."""
    name, speech = candidate.name, candidate.speech
    is_new_sentence = speech[:1].isupper() or (name.isupper() and len(name) > 1)
    follows_sentence_end = (
        candidate.line_index > 0 and lines[candidate.line_index - 1].ends_sentence
    )
    return (
        is_new_sentence
        and follows_sentence_end
        and not candidate.delimiter
        and name not in {"I", "A"}
    )


def _is_plausible_name(candidate: _Candidate, lines: Sequence[Line]) -> bool:
    name, speech = candidate.name, candidate.speech
    if not (is_role(name) or name.isdigit()) and (is_prose(name) or name.lower() in _ARTICLES):
        return False
    if not speech:
        precedes_speech = (
            candidate.line_index + 1 < len(lines) and lines[candidate.line_index + 1].ends_sentence
        )
        return precedes_speech and (candidate.has_delimiter or not candidate.delimiter)
    return candidate.has_delimiter or (speech[0].isupper() and speech.split()[0] != "I")


def _is_dialogue(candidates: Sequence[_Candidate]) -> bool:
    names = [candidate.name for candidate in candidates]
    if candidates and candidates[0].has_delimiter:
        return is_alternating(names) or (len(names) > 1 and all(map(is_examiner_label, names)))
    # "Boy. Cookie." followed by "Girl. Laugh." is telegraphic speech.
    has_phrases = any(
        not candidate.speech or re.search(r"\w \w+ \w", candidate.speech)
        for candidate in candidates
    )
    return is_alternating(names) and len(names) >= _MIN_UNDELIMITED_TURNS and has_phrases


def _reject_trailing_names(lines: Sequence[Line]) -> None:
    trailing_names = (match[1] for line in lines if (match := _TRAILING_NAME.search(line.text)))
    names = [
        name
        for name in trailing_names
        if is_role(name) or (is_capitalized(name) and not is_prose(name))
    ]
    if has_dialogue_roles(names) or (
        is_alternating(names) and len(names) >= _MIN_UNDELIMITED_TURNS
    ):
        raise TranscriptError(
            f"The speakers' names ({format_labels(dict.fromkeys(names))}) come after their speech. "
            "Start each turn with its speaker's label, such as 'Patient:'.",
            "unclear_speaker",
        )
