"""Matches misspelled, misrecognized and concatenated words to lexicon entries."""

import re
from functools import cache, lru_cache

from rapidfuzz import process
from rapidfuzz.distance import OSA

from speechdx.tasks.word_lists.lexicon import Entry, Lexicon, normalize_name

# Applied in order, these substitutions map most spellings of a sound to the same letters.
_PHONETIC_RULES = {
    "ph|ffe$": "f",
    "wh": "w",
    "dge$": "ch",
    "o(?=nk)": "u",
    "(?<=....)(?:ous|oise|os)$": "us",
    "c(?=[eiy])|z": "s",
    "ck|c(?!h)|qu(?=[iy]t)": "k",
    "x": "ks",
    "g(?=[iy]r)": "j",
    "ee|ea|ie|ey$|y": "i",
    "(?<=...)(?:[aeo]r|ah)$": "a",
    r"([^o])\1": r"\1",
}
# The allowed edit distance is one per this many letters of the word.
_LETTERS_PER_EDIT = 3.5
_MAX_EDITS = 3
_MIN_MISSPELLING_LETTERS = 3
_MIN_LONG_NAME_LETTERS = 7
_MAX_NAME_LETTERS = 30
_MIN_MATCHED_FRACTION = 0.7
_MAX_CONCATENATED_LETTERS = 2000
_CACHE_SIZE = 1024


@lru_cache(_CACHE_SIZE)
def find_homophone(lexicon: Lexicon, word: str) -> Entry | None:
    """Return the entry that is pronounced like `word`: "pear" for "peer"."""
    if name := lexicon.homophones.get(word) or lexicon.homophones.get(word.removesuffix("s")):
        return lexicon.variants[normalize_name(name)].entry
    return _index_by_sound(lexicon).get(_to_phonetic(word))


@lru_cache(_CACHE_SIZE)
def find_nearest_entry(lexicon: Lexicon, word: str, max_edits: int = _MAX_EDITS) -> Entry | None:
    """Return the entry at the smallest written or phonetic edit distance, if one is close."""
    if not _MIN_MISSPELLING_LETTERS <= len(word) <= _MAX_NAME_LETTERS:
        return None
    if entry := _match_typing_error(lexicon, word):
        return entry
    cutoff = min(max(1, int(len(word) / _LETTERS_PER_EDIT)), max_edits)
    queries = (word, _index_by_spelling(lexicon)), (_to_phonetic(word), _index_by_sound(lexicon))
    candidates = [
        (match[1], index[match[0]])
        for key, index in queries
        if (
            match := process.extractOne(key, index.keys(), scorer=OSA.distance, score_cutoff=cutoff)
        )
    ]
    return min(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def is_spelling_guess(lexicon: Lexicon, word: str, entry: Entry) -> bool:
    """Whether `word` is neither a homophone of `entry` nor a typing error for it."""
    return entry not in (find_homophone(lexicon, word), _match_typing_error(lexicon, word))


def _match_typing_error(lexicon: Lexicon, word: str) -> Entry | None:
    """Return the entry that is one insertion, deletion or transposition away from `word`.

    A substitution turns many nonwords into a name, so it counts only between vowels of a long one.
    """
    index = _index_by_spelling(lexicon)
    matches = process.extract(word, index.keys(), scorer=OSA.distance, score_cutoff=1, limit=None)
    names = (
        name
        for name, *_ in matches
        if len(name) != len(word) or sorted(name) == sorted(word) or _differs_in_vowels(name, word)
    )
    return next((index[name] for name in names), None)


def _differs_in_vowels(name: str, word: str) -> bool:
    return len(name) >= _MIN_LONG_NAME_LETTERS and all(
        left == right or {left, right} <= set("aeiou")
        for left, right in zip(name, word, strict=True)
    )


def split_concatenated(lexicon: Lexicon, word: str) -> list[str]:
    """Split "applepear" into its names, if it consists mostly of two or more names.

    If `word` could be one misspelled name, the names must cover all of its letters.
    """
    if (
        word in lexicon.variants
        or len(word) > _MAX_CONCATENATED_LETTERS
        or find_homophone(lexicon, word)
    ):
        return [word]
    # The best split of each prefix: (unmatched letters, names, start index of its last part).
    splits = [(0, 0, 0)]
    for end in range(1, len(word) + 1):
        candidates = [
            (splits[start][0], splits[start][1] + 1, start)
            for start in range(max(0, end - _MAX_NAME_LETTERS), end)
            if word[start:end] in lexicon.variants
        ]
        splits.append(min([(splits[-1][0] + 1, splits[-1][1], end - 1), *candidates]))
    unmatched_count, name_count, _ = splits[-1]
    max_unmatched_fraction = 0 if find_nearest_entry(lexicon, word) else 1 - _MIN_MATCHED_FRACTION
    if name_count < 2 or unmatched_count > max_unmatched_fraction * len(word):
        return [word]
    parts, end = [], len(word)
    while end:
        part, end = word[splits[end][2] : end], splits[end][2]
        parts.append(f" {part} " if len(part) > 1 else part)
    return "".join(reversed(parts)).split()


def _to_phonetic(text: str) -> str:
    for pattern, replacement in _PHONETIC_RULES.items():
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    return text


@cache
def _index_by_spelling(lexicon: Lexicon) -> dict[str, Entry]:
    """The order breaks ties: main names first, then entries in more groups, which are commoner."""
    index = {
        key: variant.entry for key, variant in lexicon.variants.items() if not variant.is_ambiguous
    }
    keys = sorted(
        index,
        key=lambda key: (key != normalize_name(index[key].name), -len(index[key].groups), key),
    )
    return {key: index[key] for key in keys}


@cache
def _index_by_sound(lexicon: Lexicon) -> dict[str, Entry]:
    by_spelling = _index_by_spelling(lexicon)
    index: dict[str, Entry] = {}
    # Substituting in one joined string is many times faster than substituting in each name.
    keys = _to_phonetic("\n".join(by_spelling)).split("\n")
    for key, entry in zip(keys, by_spelling.values(), strict=True):
        index.setdefault(key, entry)
    return index
