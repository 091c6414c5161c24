"""Splits words into phrases at punctuation and pauses, and each word into list tokens."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from speechdx.nlp.parser import Parse
from speechdx.tasks.word_lists.lexicon import Lexicon, Variant, normalize_name
from speechdx.tasks.word_lists.spelling import find_homophone, split_concatenated
from speechdx.tasks.word_lists.stopwords import LEAD_INS
from speechdx.types.transcript import Word

_MIN_PAUSE_SECONDS = 0.3
_NORMALIZED_LEAD_INS = frozenset(map(normalize_name, LEAD_INS))


@dataclass(frozen=True)
class ListToken:
    """A word, or one part of a hyphenated or concatenated word."""

    word_index: int
    """An index into `Transcript.words`."""
    phrase_index: int
    text: str
    variant: Variant | None
    """The lexicon name that `text` matches exactly."""
    is_english: bool
    is_stopword: bool
    """It is a function word, a lead-in or a stopword of the lexicon, and has no `variant`."""


def split_phrases(words: Sequence[Word]) -> Iterator[range]:
    start = 0
    for index in range(1, len(words) + 1):
        if index == len(words) or _is_phrase_boundary(words[index - 1], words[index]):
            yield range(start, index)
            start = index


def tokenize_words(
    lexicon: Lexicon, words: Sequence[Word], indices: Collection[int], parse: Parse
) -> list[ListToken]:
    """Tokenize the words at `indices`. A word that is not in `parse` is assumed to be English."""
    unknown_indices = {token.word for token in parse if not token.is_in_dictionary}
    function_word_indices = {token.word for token in parse if token.is_function_word}
    idiom_indices = {
        index
        for second_index in range(1, len(words))
        if _is_idiom(lexicon, words[second_index - 1], words[second_index])
        for index in (second_index - 1, second_index)
    }
    return [
        ListToken(index, phrase_index, *fields)
        for phrase_index, phrase in enumerate(split_phrases(words))
        for index in phrase
        if index in indices and words[index].is_lexical and index not in idiom_indices
        for fields in _split_word(
            lexicon, words[index].form, index not in unknown_indices, index in function_word_indices
        )
    ]


def remove_lead_ins(tokens: Sequence[ListToken]) -> list[ListToken]:
    return [token for token in tokens if token.text not in _NORMALIZED_LEAD_INS]


def compute_gap_seconds(previous: Word, word: Word) -> float:
    return 0 if word.start is None or previous.end is None else word.start - previous.end


def _is_phrase_boundary(previous: Word, word: Word) -> bool:
    has_separator = bool(previous.punctuation) or not (previous.is_lexical and word.is_lexical)
    has_pause = compute_gap_seconds(previous, word) >= _MIN_PAUSE_SECONDS
    return has_separator or has_pause or previous.speaker != word.speaker


def _is_idiom(lexicon: Lexicon, previous: Word, word: Word) -> bool:
    if previous.form != "oh":
        is_listed = (previous.form, word.form) in lexicon.idioms
        return is_listed and not _is_phrase_boundary(previous, word)
    # In a list, a recognizer may write the "dear" of "oh, dear" as a homophone from the lexicon.
    homophone = find_homophone(lexicon, "dear")
    is_contiguous = (
        word.start is not None and compute_gap_seconds(previous, word) < _MIN_PAUSE_SECONDS
    )
    return word.form == "dear" or bool(homophone and word.form == homophone.name and is_contiguous)


def _split_word(
    lexicon: Lexicon, form: str, is_english: bool, is_function_word: bool
) -> Iterator[tuple[str, Variant | None, bool, bool]]:
    """Yield `text`, `variant`, `is_english` and `is_stopword` for each token of a word."""
    is_listed = form in lexicon.stopwords or form in LEAD_INS
    is_stopword = is_listed or (is_function_word and "-" not in form)
    for part in map(normalize_name, [form] if is_listed else form.split("-")):
        texts = [part] if is_english or is_stopword else split_concatenated(lexicon, part)
        # The text between concatenated names can be any word, so it is not spell-corrected.
        is_known = is_english or is_stopword or len(texts) > 1
        for text in texts:
            variant = lexicon.variants.get(text)
            yield text, variant, is_known, not variant and (is_stopword or len(text) < 2)
