"""Build word sets that include regular inflections.

The sets match surface forms, so they work on the examiner's words, which are not parsed, and on
disfluent speech, where a lemmatizer is unreliable. Irregular forms must be listed explicitly.
"""


def make_word_set(words: str) -> frozenset[str]:
    """Return the space-separated `words`, uninflected."""
    return frozenset(words.split())


def expand_nouns(words: str) -> frozenset[str]:
    """Return the space-separated `words` and their plurals."""
    return frozenset(form for word in words.split() for form in (word, _add_s_suffix(word)))


def expand_verbs(words: str) -> frozenset[str]:
    """Return the space-separated `words` and their -s, -ed and -ing forms."""
    return expand_nouns(words) | {
        stem + suffix for word in words.split() for stem, suffix in _list_stem_suffix_pairs(word)
    }


def _split_clitic(form: str) -> list[str]:
    """Split "she's" into "she" and "'s", and "isn't" into "is" and "n't"."""
    if form.endswith("n't"):
        return [form[:-3], "n't"]
    stem, _, clitic = form.rpartition("'")
    return [stem, f"'{clitic}"] if clitic in {"s", "re", "ve", "ll", "d", "m"} and stem else [form]


def split_word_parts(form: str) -> list[str]:
    """Split `form` at hyphens and before clitics."""
    return [segment for part in form.split("-") for segment in _split_clitic(part) if segment]


def _add_s_suffix(word: str) -> str:
    if _has_consonant_y_ending(word):
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("s", "sh", "ch", "x", "go", "do")) else "s")


def _list_stem_suffix_pairs(word: str) -> list[tuple[str, str]]:
    if _has_consonant_y_ending(word):
        return [(word[:-1], "ied"), (word, "ing")]
    if word.endswith("ee"):
        return [(word, "ing")]
    # Consonant doubling depends on stress, so list both stems. The misspelled one is harmless.
    stems = [word[:-1]] if word.endswith("e") else [word, word + word[-1]]
    return [(stem, suffix) for stem in stems for suffix in ("ed", "ing")]


def _has_consonant_y_ending(word: str) -> bool:
    return word.endswith("y") and word[-2] not in "aeiou"
