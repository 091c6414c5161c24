"""Extract the spoken words from a CHAT tier.

pylangacq's `audible` is insufficient: it keeps overlap numbers, events and other speakers'
interjections as words, and does not distinguish fragments from words.
"""

import re
import unicodedata
from dataclasses import replace

from speechdx import limits
from speechdx.io.transcripts.words import (
    add_final_punctuation,
    distribute_over_span,
    estimate_word_times,
    is_sound_error,
)
from speechdx.nlp.languages import ENGLISH, Language
from speechdx.nlp.numbers import spell_numbers
from speechdx.types.transcript import UNINTELLIGIBLE, Span, Word, split_words

LITERAL_MARKER = "@z:said"
"""Suffix for a spoken word that CHAT would otherwise parse as a code, such as "www"."""
INTERRUPTION_TERMINATOR = "+/."
MIN_BULLET_MS = 1
"""CHAT forbids zero-length bullets, so a bullet of this length encodes a duration of zero."""

_TOKEN = re.compile(r"\x15[^\x15]*\x15|\[[^\]]*\]|\+<|[<>]|[^\s<>\[\x15]+")
_BULLET_TIMES = re.compile(r"(?<!\d)(\d{1,9})_(\d{1,9})-?\x15")
# "[x 3]": the preceding word or group was spoken three times.
_REPETITION_CODE = re.compile(r"\[x ?(\d{1,9})\]")
# Events, interjections and long features; omitted words; pauses; untranscribed speech (www).
_NON_SPEECH = re.compile(r"&[=*{}].*|0|0+[^\W\d].*|\([\d:.]+\)|www(?:\.\w+)?")
# Form markers, overlap points, repeated sounds, and prosody symbols classed as letters.
_IN_WORD_MARKUP = re.compile(r"@.*|[⌈⌉⌊⌋]\d?|↫[^↫]*↫|[ἩΫˈˌː]")
_SYMBOL = re.compile(r"[^\w'\u2019+.,?!;-]")


def parse_tier_words(
    tier: str, language: Language = ENGLISH, *, word_bullets: bool = False
) -> list[Word]:
    """Return the words of `tier`, with timestamps from its bullets.

    A bullet covers all the words since the previous one. With `word_bullets`, as on a %wor tier, it
    covers only the word before it.
    """
    words: list[Word] = []
    # These three hold indices into `words`.
    group_starts: list[int] = []  # The start of each open <group>.
    scope_start = 0  # The start of the last word or <group>, to which a code in [brackets] applies.
    untimed_start = 0  # The first word after the last bullet.
    target_words: list[Word] = []  # The intended word, from a "[: word]" code.
    error_codes: list[str] = []  # The "[* code]" codes that follow it.
    for token in _TOKEN.findall(tier):
        if token[0] == "\x15":
            start_index = max(scope_start, untimed_start) if word_bullets else untimed_start
            if span := _parse_bullet(token):
                if word_bullets and len(words) - start_index == 1:
                    words[start_index:] = distribute_over_span(words[start_index:], span)
                else:
                    words[start_index:] = estimate_word_times(words[start_index:], span)
                untimed_start = len(words)
        elif token == "<":
            group_starts.append(len(words))
        elif token == ">":
            scope_start = group_starts.pop() if group_starts else scope_start
        elif repetition := _REPETITION_CODE.fullmatch(token):
            limits.check_word_count(scope_start + (len(words) - scope_start) * int(repetition[1]))
            words += words[scope_start:] * (int(repetition[1]) - 1)
        elif token == "[e]":
            # The transcriber excludes the preceding word or group from analysis.
            del words[scope_start:]
            untimed_start = min(untimed_start, scope_start)
        elif token.startswith(("[:", "[*")):
            if token[1] == ":":
                target_words, error_codes = _parse_word_token(token.strip("[:] "), language), []
            elif error_code := token.strip("[*] "):
                error_codes.append(error_code)
            if len(target_words) == len(words) - scope_start == 1:
                target = target_words[0].text
                is_credited = any(
                    is_sound_error(words[-1].text, target, code) for code in error_codes or [""]
                )
                words[-1] = replace(words[-1], target=target if is_credited else None)
        elif token[0] == "[":
            continue
        elif mark := _parse_punctuation(token):
            if words:
                words[-1] = add_final_punctuation(words[-1], mark)
        else:
            scope_start = len(words)
            target_words = []
            words += _parse_word_token(token, language)
            limits.check_word_count(len(words))
    return words


def parse_bullets(tier: str) -> list[Span]:
    """Return the time spans of the bullets in `tier`."""
    return [span for token in _TOKEN.findall(tier) if (span := _parse_bullet(token))]


def _parse_bullet(token: str) -> Span | None:
    times = _BULLET_TIMES.search(token)
    if not times or int(times[1]) > int(times[2]):
        return None
    start, end = int(times[1]), int(times[2])
    return Span(start / 1000, (end if end - start > MIN_BULLET_MS else start) / 1000)


def _parse_punctuation(token: str) -> str:
    """Convert a CHAT separator or terminator to punctuation. Return "" for other tokens."""
    if token in {",", ";", "„", "‡"}:
        return ","
    if token != INTERRUPTION_TERMINATOR and re.fullmatch(r'[+/"!.?]*[.?!]', token):
        return token[-1]
    return ""


def _parse_word_token(token: str, language: Language) -> list[Word]:
    if token.endswith(LITERAL_MARKER):
        return split_words(token.removesuffix(LITERAL_MARKER))
    if _NON_SPEECH.fullmatch(token):
        return []
    if re.match(r"[$£€]?\d", token):
        token = spell_numbers(token, language).replace(" ", "+")
    spelling = _SYMBOL.sub("", _IN_WORD_MARKUP.sub("", unicodedata.normalize("NFC", token)))
    words = [
        replace(word, text=UNINTELLIGIBLE) if word.form in {"xxx", "yyy", "xx", "yy"} else word
        for word in split_words(spelling)
    ]
    # "&+fr" is a fragment. Older files write a plain "&" for both fragments ("&fr") and fillers
    # ("&uh"), so there anything but a known filler is a fragment.
    if words and re.match(r"&[^-~]", token) and words[-1].text[-1].isalnum():
        is_fragment = token[1] == "+" or not words[-1].is_filler
        if is_fragment:
            words[-1] = replace(words[-1], text=words[-1].text + "-")
    return words
