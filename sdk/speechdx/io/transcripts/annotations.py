"""Tokenize typed speech, removing the transcriber's annotations, such as "[laughs]"."""

import re
from dataclasses import replace

from speechdx.io.transcripts.words import is_sound_error
from speechdx.nlp.languages import ENGLISH, Language
from speechdx.nlp.numbers import spell_numbers
from speechdx.types.transcript import UNINTELLIGIBLE, Word, split_words

_ANNOTATION = re.compile(
    r"""
      \[ [^\[\]]{0,300} \] | \{ [^{}]{0,300} \} | \(\( [^()]{0,300} \)\) | \( [^()]{0,300} \)
    | </ [\w ]{1,40} > | < (?:examiner|interviewer|patient|points?)\ [^<>]{0,300} >
    | < (?:unk|eps|sil|p:|noise|pause|silence|laugh|cough|sigh|breath|inaud|unint|unclear) \w* >
    | \* (?:laugh|chuckl|cough|sigh|pause|long\ pause|point|inaud|unint) [\w ]{0,40} \*
    | &= \S+ | \x15 [\d_]* \x15 | \b \d+_\d+ \b | \b x{3,} \b
    | \b (?: \d\d?:\d\d | 0\d? ) :\d\d (?:[.,]\d+)? \b
    """,
    re.VERBOSE | re.IGNORECASE,
)
_UNINTELLIGIBLE_ANNOTATION = re.compile(
    r"inaud|unintell|unclear|indistinct|indiscern|incomprehens|mumbl|xxx|<unk>|^.(?:\?+|\*).$",
    re.IGNORECASE,
)
# Elided letters in parentheses, as in "(be)cause" and "goin(g)".
_ELISION = re.compile(r"(?<=\w)\(([a-z']{1,3})\)|\(([a-z]{1,3})\)(?=\w)", re.IGNORECASE)
# CHAT's notation for an intended word, with an optional error code: "doy [: boy] [* p:n]".
_TARGET = re.compile(
    r"(?P<spoken>\b[^\W\d_][\w']{0,40}) ?\[: ?(?P<target>[^\W\d_]{1,40}(?:'[a-z]{1,2})?) ?\]"
    r"(?: ?\[\* ?(?P<code>[a-z][^\[\]]{0,40})\])?"
)
# Joins a spoken word to its target while the other annotations are removed.
_TARGET_SEPARATOR = "\0"


def tokenize_typed_text(text: str, language: Language = ENGLISH) -> list[Word]:
    """Split `text` into words, expanding numbers and elisions. "[inaudible]" becomes `[*]`."""
    expanded_text = _ELISION.sub(lambda match: match[1] or match[2], text)
    expanded_text = _TARGET.sub(_replace_target, expanded_text.replace(_TARGET_SEPARATOR, " "))
    # Substitute twice, because annotations can be nested.
    speech = _ANNOTATION.sub(
        _replace_annotation, _ANNOTATION.sub(_replace_annotation, expanded_text)
    )
    first_segment, *segments = spell_numbers(speech, language).split(_TARGET_SEPARATOR)
    words = split_words(first_segment)
    for target, *following_words in map(split_words, segments):
        words[-1] = replace(words[-1], target=target.text, punctuation=target.punctuation)
        words += following_words
    return words


def _replace_target(match: re.Match[str]) -> str:
    spoken, target, error_code = match.groups("")
    if is_sound_error(spoken, target, error_code):
        return f"{spoken}{_TARGET_SEPARATOR}{target} "
    return f"{spoken} "


def _replace_annotation(annotation: re.Match[str]) -> str:
    return f" {UNINTELLIGIBLE} " if _UNINTELLIGIBLE_ANNOTATION.search(annotation[0]) else " "
