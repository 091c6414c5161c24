"""Finds the answers in a speaker's words: lexicon entries and intrusions.

A phrase is usually one answer. It holds many if the list was typed without separators or spoken
without pauses.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from speechdx.nlp.parser import Parse
from speechdx.tasks.word_lists.lexicon import Entry, Lexicon
from speechdx.tasks.word_lists.phrases import ListToken, remove_lead_ins, tokenize_words
from speechdx.tasks.word_lists.spelling import find_homophone, find_nearest_entry, is_spelling_guess
from speechdx.types.transcript import Word, split_words

_MAX_NAME_TOKENS = 4
# A longer phrase is treated as several answers.
_MAX_SINGLE_ANSWER_TOKENS = 3
# An ambiguous name that follows one of these is an entry: "for example a date".
_EXAMPLE_MARKERS = frozenset({"example", "instance", "such"})


class EntryMatch(NamedTuple):
    entry: Entry
    is_doubtful: bool = False
    is_guess: bool = False


def match_compound(
    lexicon: Lexicon, tokens: Sequence[ListToken], is_full_phrase: bool, previous: Entry | None
) -> EntryMatch | None:
    """Match two or more tokens. `previous` is the entry of the preceding answer."""
    texts = [token.text for token in tokens]
    crosses_phrases = tokens[0].phrase_index != tokens[-1].phrase_index
    if (variant := lexicon.variants.get("".join(texts))) is None:
        if crosses_phrases:
            return None
        if all(token.variant for token in tokens):
            return _match_redundant_pair(lexicon, texts) if is_full_phrase else None
        return _match_misspelled(lexicon, tokens, is_full_phrase)
    # "Water melon" is "watermelon", but "man go" is not "mango".
    has_short_stopword = any(token.is_stopword and len(token.text) < 3 for token in tokens)
    if variant.word_count != len(tokens) and has_short_stopword:
        return None
    prefixes = ("".join(texts[:length]) for length in range(1, len(texts)))
    prefix = next(filter(None, map(lexicon.variants.get, prefixes)), None)
    if prefix is None:
        return EntryMatch(variant.entry)
    if crosses_phrases:
        return None
    if is_full_phrase or prefix.entry == variant.entry or not (suffix := tokens[-1].variant):
        return EntryMatch(variant.entry)
    # Without separators, "cherry tomato" can be one answer or two. Choose the reading that shares
    # more groups with the previous answer, or that avoids repeating it.
    groups = previous.groups if previous else frozenset()
    is_closer = len(groups & variant.entry.groups) > len(groups & prefix.entry.groups)
    is_compound = is_closer or previous == suffix.entry
    return EntryMatch(variant.entry, is_doubtful=True) if is_compound else None


def match_token(lexicon: Lexicon, token: ListToken) -> Entry | None:
    """An English word matches only by sound, not by edit distance: "beach" is not "peach"."""
    if token.variant:
        return token.variant.entry
    homophone = find_homophone(lexicon, token.text)
    return homophone or (None if token.is_english else find_nearest_entry(lexicon, token.text))


def _match_redundant_pair(lexicon: Lexicon, names: Sequence[str]) -> EntryMatch | None:
    """Match two names of which the second adds nothing, such as "cantaloupe melon"."""
    specific, general = (lexicon.variants[name].entry for name in (names[0], names[-1]))
    if len(names) != 2 or specific.name in lexicon.class_names:
        return None
    is_its_class = general.name in lexicon.class_names and specific.groups & general.groups
    is_redundant = is_its_class or general.name in lexicon.redundant_suffixes
    return EntryMatch(specific) if is_redundant else None


def _match_misspelled(
    lexicon: Lexicon, tokens: Sequence[ListToken], is_full_phrase: bool
) -> EntryMatch | None:
    """Match a typing error ("passion friut") or a recognition error ("a pricot")."""
    text = "".join(token.text for token in tokens)
    has_stopword = any(token.is_stopword for token in tokens)
    if not is_full_phrase and (len(tokens) > 2 or has_stopword):
        return None
    # A modifier with a name, or stopwords alone, are correct as written.
    is_modified_name = tokens[0].text in lexicon.modifiers and tokens[-1].variant
    if is_modified_name or all(token.is_stopword for token in tokens):
        return None
    is_all_english = all(token.is_english for token in tokens)
    may_be_misspelled = not is_all_english or (is_full_phrase and not has_stopword)
    entry = find_homophone(lexicon, text) or (
        find_nearest_entry(lexicon, text) if may_be_misspelled else None
    )
    if entry is None or any(token.variant and token.variant.entry == entry for token in tokens):
        return None
    # Within a longer phrase, tokens that each match an entry are separate answers.
    token_entries = [match_token(lexicon, token) for token in tokens]
    is_compound = is_full_phrase or not (all(token_entries) or entry in token_entries)
    has_exact_token = any(token.variant or token.text in entry.name.split() for token in tokens)
    is_guess = not has_exact_token and is_spelling_guess(lexicon, text, entry)
    return EntryMatch(entry, is_doubtful=True, is_guess=is_guess) if is_compound else None


@dataclass(frozen=True)
class Answer:
    word_indices: tuple[int, ...]
    """Indices into `Transcript.words`."""
    text: str
    entry: Entry | None
    """None for an intrusion."""
    is_doubtful: bool = False
    is_guess: bool = False
    """`entry` is only a spelling guess, so the answer is an intrusion until it is ticked."""

    @property
    def start_index(self) -> int:
        return self.word_indices[0]


def find_answers(
    lexicon: Lexicon,
    words: Sequence[Word],
    indices: Collection[int],
    parse: Parse = (),
    *,
    allow_subtypes: bool = True,
) -> list[Answer]:
    """Return the answers among the words at `indices`, in order."""
    tokens = tokenize_words(lexicon, words, indices, parse)
    phrases = {
        phrase_index: remove_lead_ins(list(phrase))
        for phrase_index, phrase in groupby(tokens, lambda token: token.phrase_index)
    }
    answers: list[Answer] = []
    unmatched: list[ListToken] = []  # The tokens since the last answer or the start of the phrase.
    index = 0
    while index < len(tokens):
        phrase = phrases[tokens[index].phrase_index]
        short_phrase = phrase if len(phrase) <= _MAX_SINGLE_ANSWER_TOKENS else []
        previous = answers[-1].entry if answers else None
        length, answer = _match_answer(lexicon, tokens, index, short_phrase, previous)
        if answer:
            qualifiers, name_tokens = remove_lead_ins(unmatched), tokens[index : index + length]
            is_full_phrase = [*qualifiers, *name_tokens] == short_phrase
            if (
                allow_subtypes
                and answer.entry
                and is_full_phrase
                and _is_subtype(lexicon, qualifiers)
            ):
                answer = _create_subtype_answer(qualifiers, answer, answer.entry)
            else:
                answers += _find_intrusions(lexicon, unmatched, short_phrase, precedes_answer=True)
            answers.append(answer)
        unmatched = [] if answer else [*unmatched, tokens[index]]
        index += length
        if index == len(tokens) or tokens[index].phrase_index != tokens[index - 1].phrase_index:
            answers += _find_intrusions(lexicon, unmatched, short_phrase, precedes_answer=False)
            unmatched = []
    sentences = {phrase_index for phrase_index, phrase in phrases.items() if _is_sentence(phrase)}
    in_sentences = {token.word_index for token in tokens if token.phrase_index in sentences}
    return [answer for answer in answers if answer.entry or answer.start_index not in in_sentences]


def find_exact_answers(lexicon: Lexicon, words: Sequence[Word]) -> list[Answer]:
    """Return every speaker's answers that name an entry without spelling correction."""
    return [
        answer
        for answer in find_answers(lexicon, words, range(len(words)))
        if answer.entry and (answer.text.split()[-1] in lexicon.variants or not answer.is_doubtful)
    ]


def count_entries(lexicon: Lexicon, text: str) -> int:
    return len(find_exact_answers(lexicon, split_words(text)))


def _is_sentence(phrase: Sequence[ListToken]) -> bool:
    """Whether stopwords outnumber names, as in "I had an apple at lunch"."""
    return sum(token.is_stopword for token in phrase) > sum(bool(token.variant) for token in phrase)


def _match_answer(
    lexicon: Lexicon,
    tokens: Sequence[ListToken],
    index: int,
    short_phrase: Sequence[ListToken],
    previous: Entry | None,
) -> tuple[int, Answer | None]:
    """Return the number of tokens consumed at `index`, and the answer that they form, if any."""
    token = tokens[index]
    for length in range(min(_MAX_NAME_TOKENS, len(tokens) - index), 1, -1):
        parts = tokens[index : index + length]
        texts = tuple(part.text for part in parts)
        if texts in lexicon.non_entries and parts[-1].phrase_index == token.phrase_index:
            return length, _create_answer(parts, None)
        # A misrecognized name can start with a lead-in, as "a pricot" does.
        is_full_phrase = remove_lead_ins(parts) == short_phrase and parts[-1:] == short_phrase[-1:]
        if match := match_compound(lexicon, parts, is_full_phrase, previous):
            return length, _create_answer(parts, *match)
    is_in_sentence = any(
        neighbor.is_stopword and neighbor.phrase_index == token.phrase_index
        for neighbor in remove_lead_ins(tokens[max(0, index - 2) : index + 2])
    )
    if token.variant:
        context = tokens[max(0, index - 3) : index]
        is_example = any(neighbor.text in _EXAMPLE_MARKERS for neighbor in context)
        is_other_sense = token.variant.is_ambiguous and is_in_sentence and not is_example
        return 1, None if is_other_sense else _create_answer([token], token.variant.entry)
    if token.is_stopword or (token.is_english and is_in_sentence):
        return 1, None
    entry = match_token(lexicon, token)
    is_guess = entry is not None and is_spelling_guess(lexicon, token.text, entry)
    return 1, _create_answer([token], entry, is_doubtful=True, is_guess=is_guess) if entry else None


def _is_subtype(lexicon: Lexicon, qualifiers: Sequence[ListToken]) -> bool:
    """Whether the tokens before a name make a new entry: "Seville orange", but not "big orange"."""
    return not (
        lexicon.is_closed
        or all(token.text in lexicon.modifiers for token in qualifiers)
        or any(token.is_stopword for token in qualifiers)
    )


def _create_subtype_answer(qualifiers: Sequence[ListToken], answer: Answer, entry: Entry) -> Answer:
    prefix = _create_answer(qualifiers, None)
    return Answer(
        tuple(dict.fromkeys((*prefix.word_indices, *answer.word_indices))),
        f"{prefix.text} {answer.text}",
        Entry(f"{prefix.text} {entry.name}", entry.groups),
        is_doubtful=True,
        is_guess=answer.is_guess,
    )


def _find_intrusions(
    lexicon: Lexicon,
    unmatched: Sequence[ListToken],
    short_phrase: Sequence[ListToken],
    *,
    precedes_answer: bool,
) -> list[Answer]:
    """Return the intrusions in a run of unmatched tokens. A run with a stopword is a remark."""
    tokens = remove_lead_ins(unmatched)
    if not tokens or any(token.is_stopword for token in tokens):
        return []
    if short_phrase:
        # Tokens that share a short phrase with a name, as in "big apple", belong to that answer.
        intrusions = [tokens] if tokens == short_phrase else []
    else:
        modifiers = lexicon.modifiers if precedes_answer else frozenset()
        intrusions = [[token] for token in tokens if token.text not in modifiers]
    return [_create_answer(parts, None, _is_near_miss(lexicon, parts)) for parts in intrusions]


def _is_near_miss(lexicon: Lexicon, tokens: Sequence[ListToken]) -> bool:
    """Whether an intrusion could be an unlisted or misspelled entry."""
    return any(
        not token.is_english or find_nearest_entry(lexicon, token.text, 1) for token in tokens
    )


def _create_answer(
    tokens: Sequence[ListToken],
    entry: Entry | None,
    is_doubtful: bool = False,
    is_guess: bool = False,
) -> Answer:
    word_indices = tuple(dict.fromkeys(token.word_index for token in tokens))
    text = " ".join(token.text for token in tokens)
    return Answer(word_indices, text, entry, is_doubtful, is_guess)
