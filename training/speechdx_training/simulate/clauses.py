"""Splits a source text into parsed clauses, for a simulator to alter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from speechdx.nlp.parser import Parser
from speechdx.types.transcript import Transcript, split_words

_CONJUNCTIONS = {"and", "but", "so", "because", "which", "while"}


@dataclass(frozen=True, eq=False)
class ParsedWord:
    """A word with its dependency parse.

    `clitic` is a suffix such as the "'s" of "boy's". `position` and `head` index the sentence's
    words, and `ancestors` holds the positions of all the word's ancestors in the parse tree.
    """

    position: int
    form: str
    clitic: str
    lemma: str
    tag: str
    relation: str
    head: int
    ancestors: frozenset[int]


Clause = list[ParsedWord]


def parse_clauses(parser: Parser, text: str) -> list[Clause]:
    """Split into sentences, and again at each comma that is followed by a conjunction."""
    clauses: list[Clause] = []
    for sentence in Transcript(tuple(split_words(text))).split_utterances():
        for word in _parse_sentence(parser, Transcript(sentence)):
            after_comma = sentence[word.position - 1].punctuation == ","
            if word.position == 0 or (after_comma and word.form in _CONJUNCTIONS):
                clauses.append([])
            clauses[-1].append(word)
    return clauses


def trim_clauses(
    clauses: Sequence[list[str]], min_words: float, rng: np.random.Generator
) -> list[str]:
    """Drop random clauses while at least `min_words` remain, and return the remaining words."""
    remaining = list(clauses)
    for index in rng.permutation(len(remaining)):
        if sum(map(len, remaining)) - len(remaining[index]) >= min_words:
            remaining[index] = []
    return [word for clause in remaining for word in clause]


def _parse_sentence(parser: Parser, sentence: Transcript) -> list[ParsedWord]:
    parse = parser.parse(sentence)
    words: dict[int, ParsedWord] = {}
    for token in parse:
        if token.word in words:
            continue
        ancestors, ancestor = set(), token
        while parse[ancestor.head] is not ancestor:
            ancestor = parse[ancestor.head]
            ancestors.add(ancestor.word)
        form = sentence.words[token.word].form
        words[token.word] = ParsedWord(
            position=token.word,
            form=form,
            clitic="".join(form.partition("'")[1:]),
            lemma=token.lemma,
            tag=token.tag,
            relation=token.relation,
            head=parse[token.head].word,
            ancestors=frozenset(ancestors),
        )
    return list(words.values())
