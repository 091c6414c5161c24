"""Spell out numbers, so that "1955" counts as the words that were spoken."""

import re
import unicodedata
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING

from speechdx import limits
from speechdx.nlp.languages import ENGLISH, Language

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

_ENGLISH_NUMBER = re.compile(
    r"""
    (?P<currency>[$£€])? (?P<integer> \d{1,3} (?:,\d{3}){1,3} (?!\d) | \d+ )
    (?: \.(?P<decimals>\d+) | :(?P<minutes>[0-5]\d)(?!\d) | (?P<ordinal>st|nd|rd|th)\b
      | (?P<plural>['\u2019]?s)\b )?
    (?P<percent>\ ?%)?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_CURRENCIES = {"$": "dollar", "£": "pound", "€": "euro"}
_YEARS = range(1100, 2100)
_MAX_DIGITS = 12
_INTEGER = re.compile(r"\d{1,3}(?:\.\d{3}){1,3}(?!\d)|\d+")


def spell_numbers(text: str, language: Language = ENGLISH) -> str:
    """Replace each number in `text` with its most common spoken form."""
    normalized_text = unicodedata.normalize("NFKC", text)
    if language == ENGLISH:
        return _ENGLISH_NUMBER.sub(_spell_english_number, normalized_text)
    return _INTEGER.sub(partial(_spell_cardinal, language.code), normalized_text)


def _spell_cardinal(language_code: str, match: re.Match[str]) -> str:
    """Outside English, years, amounts and times are all spelled as cardinals."""
    digits = match[0].replace(".", "")
    parts = [digits] if len(digits) <= _MAX_DIGITS else list(digits)
    limits.check_word_count(len(parts))
    return f" {' '.join(_spell_integer(int(part), 'numbering', language_code) for part in parts)} "


def _spell_english_number(match: re.Match[str]) -> str:
    integer, decimals, minutes = match["integer"], match["decimals"], match["minutes"]
    unit = _CURRENCIES.get(match["currency"], "")
    if unit and (integer != "1" or len(decimals or "00") != 2):
        unit += "s"
    if match["ordinal"]:
        words = [_spell_digit_string(integer, "ordinal")]
    elif match["plural"]:
        words = [re.sub("y$", "ie", _spell_digit_string(integer)) + "s"]
    elif minutes:
        words = [
            _spell_integer(int(integer[-2:])),
            _spell_digit_string(minutes) if int(minutes) else "o'clock",
        ]
    elif unit and len(decimals or "00") == 2:
        cents = int(decimals or 0)
        words = [
            _spell_digit_string(integer, "cardinal"),
            unit,
            _spell_integer(cents) if cents else "",
        ]
    elif decimals:
        words = [
            _spell_digit_string(integer, "cardinal"),
            "point",
            _spell_each_digit(decimals),
            unit,
        ]
    else:
        words = [_spell_digit_string(integer)]
    spelling = " ".join(filter(None, [*words, "percent" if match["percent"] else ""]))
    # Separate the words from an adjacent letter, as in "B12" and "3pm".
    pad_left = match.string[match.start() - 1 : match.start()].isalnum()
    pad_right = match.string[match.end() : match.end() + 1].isalnum()
    return " " * pad_left + spelling + " " * pad_right


def _spell_digit_string(digits: str, rule: str | None = None) -> str:
    bare_digits = digits.replace(",", "")
    if len(bare_digits) > _MAX_DIGITS or int(bare_digits[0]) == 0:
        return _spell_each_digit(bare_digits)
    is_year = len(digits) == 4 and int(bare_digits) in _YEARS
    return _spell_integer(int(bare_digits), rule or ("numbering-year" if is_year else "cardinal"))


def _spell_each_digit(digits: str) -> str:
    limits.check_word_count(len(digits))
    return " ".join(_spell_integer(int(digit)) for digit in digits)


@lru_cache
def _spell_integer(number: int, rule: str = "cardinal", language: str = ENGLISH.code) -> str:
    spelling = _load_rbnf_engine(language).format_number(number, ruleset_names=[f"spellout-{rule}"])
    return spelling.text.replace("-", " ")


@cache
def _load_rbnf_engine(language: str) -> RbnfEngine:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(language)
