"""Parts of speech, lemmas and dependencies of the participant's words."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass

from speechdx.nlp.languages import ENGLISH, Language
from speechdx.runtime.runtime import Runtime
from speechdx.types.provenance import Stage
from speechdx.types.transcript import UNINTELLIGIBLE, Transcript


@dataclass(frozen=True, slots=True)
class Token:
    """A word or a clitic. "she's" is two tokens with the same `word`.

    `word` indexes `Transcript.words`. `head` indexes the parse; a root is its own head.
    """

    word: int
    text: str
    lemma: str
    pos: str
    tag: str
    relation: str
    head: int
    starts_sentence: bool
    is_function_word: bool
    is_in_dictionary: bool = True
    """False for a misspelling or a neologism. Always True if the parser has no dictionary."""


Parse = tuple[Token, ...]


class Parser:
    """Parses lowercase words without punctuation, so that neither can affect a score."""

    def __init__(self, runtime: Runtime, language: Language = ENGLISH) -> None:
        import spacy

        self._nlp = spacy.load(
            runtime.store.get_directory(language.parser), exclude=["ner", "senter"]
        )
        self.stage = Stage("parsing", f"{language.parser} {self._nlp.meta['version']}", "spacy")
        self._lock = threading.Lock()
        # The English lemmatizer's index lists WordNet's words by part of speech.
        lookups = getattr(dict(self._nlp.pipeline).get("lemmatizer"), "lookups", None)
        tables = lookups.get_table("lemma_index", {}).values() if lookups else ()
        self._dictionary = frozenset[str]().union(*tables)

    def parse(self, transcript: Transcript, *, punctuation: bool = False) -> Parse:
        """With `punctuation`, spaCy also receives case and punctuation, which gets no `Token`."""
        from spacy.tokens import Doc

        # A memory zone stops spaCy's vocabulary from growing, but is not thread-safe.
        with self._lock, self._nlp.memory_zone():
            source_tokens = list(self._iter_tokens(transcript, punctuation))
            document = self._nlp(Doc(self._nlp.vocab, [text for _, text in source_tokens]))
            word_tokens = [
                (token, word_index)
                for token, (word_index, _) in zip(document, source_tokens, strict=True)
                if word_index is not None
            ]
            parse_indices = {token.i: index for index, (token, _) in enumerate(word_tokens)}
            return tuple(
                Token(
                    word=word_index,
                    text=token.lower_,
                    lemma=token.lemma_.lower(),
                    pos=token.pos_,
                    tag=token.tag_,
                    relation=token.dep_,
                    head=parse_indices.get(token.head.i, parse_indices[token.i]),
                    starts_sentence=bool(token.is_sent_start),
                    is_function_word=token.is_stop,
                    is_in_dictionary=token.is_stop
                    or self._is_in_dictionary(token.lower_, token.lemma_),
                )
                for token, word_index in word_tokens
            )

    def _is_in_dictionary(self, text: str, lemma: str) -> bool:
        forms = (text, text.removesuffix("s"), lemma.lower())
        return not self._dictionary or not self._dictionary.isdisjoint(forms)

    def _iter_tokens(
        self, transcript: Transcript, punctuation: bool
    ) -> Iterator[tuple[int | None, str]]:
        """Yield (word index, token text). The index is None for punctuation."""
        for index, word in enumerate(transcript.words):
            if word.speaker != "participant" or word.text == UNINTELLIGIBLE:
                continue
            spelling = (word.target or word.text) if punctuation else word.form
            yield from (
                (index, token.text) for token in self._nlp.tokenizer(spelling) if token.text != "-"
            )
            if punctuation and word.punctuation:
                yield None, word.punctuation


def load_parser(runtime: Runtime, language: Language = ENGLISH) -> Parser:
    """Return the runtime's cached parser for `language`."""
    return runtime.load(Parser) if language == ENGLISH else runtime.load(Parser, language)
