"""Rescores isolated words against the lexicon of a word-list task.

Without sentence context, Whisper confuses similar words ("Doc" for "dog"). Each implausible word is
compared with the lexicon entries by likelihood given the audio. The lexicon is never in the prompt,
so Whisper cannot echo it, and a word that is clearly not in the lexicon is unchanged.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, pairwise
from typing import Any

import numpy as np

from speechdx.asr.base import ExpectedAnswers
from speechdx.asr.streaming import map_word_times
from speechdx.asr.whisper.engine import Engine, Predict
from speechdx.asr.whisper.vocabulary import Vocabulary
from speechdx.io.transcripts.words import distribute_over_span
from speechdx.preprocessing.windows import Window
from speechdx.types.audio import Floats
from speechdx.types.transcript import Span, Word, join_words, split_words

# An answer's log-probability must be within this margin of the hypothesis's, and above the minimum.
_MAX_LOG_PROB_DEFICIT = 5.0
_MIN_LOG_PROB = -8.0
# An answer that beats the hypothesis by more than this means that Whisper skipped to another word.
_MAX_LOG_PROB_GAIN = 2.5
_MAX_SEARCH_STEPS = 16
_MAX_CONTEXT_TOKENS = 200
_MIN_PAUSE_SECONDS = 0.1
_MAX_ANSWER_WORDS = 3
# Below the threshold of `Word.has_low_confidence`, so that replaced words are flagged for review.
_MAX_CONFIDENCE = 0.49


@dataclass
class _TrieNode:
    """A node in the trie of the answers' tokens."""

    children: dict[int, _TrieNode] = field(default_factory=dict)
    answer: str | None = None


class LexiconRescorer:
    def __init__(self, vocabulary: Vocabulary, expected_answers: ExpectedAnswers) -> None:
        self._vocabulary, self._expected_answers = vocabulary, expected_answers
        self._boundary_tokens = np.array(vocabulary.list_boundary_tokens())
        self._root = _TrieNode()
        for answer in expected_answers.answers():
            for spelling in (answer, answer.capitalize()):
                node = self._root
                for token in self._vocabulary.encode(spelling):
                    node = node.children.setdefault(token, _TrieNode())
                node.answer = spelling

    def rescore_words(
        self, engine: Engine, words: Sequence[Word], window: Window, encoded: Any
    ) -> list[Word]:
        phrases = list(_split_phrases(words, window))
        if not any(map(self._needs_rescoring, phrases)):
            return list(words)
        context, rescored_words = self._vocabulary.build_prefix(""), []
        with engine.open_predictor(encoded) as predict:
            for phrase, next_phrase in pairwise([*phrases, []]):
                if len(context) < _MAX_CONTEXT_TOKENS and self._needs_rescoring(phrase):
                    next_text = " ".join(word.form for word in next_phrase)
                    phrase = self._rescore_phrase(phrase, next_text, context, predict)
                rescored_words += phrase
                context = [*context, *self._vocabulary.encode(join_words(phrase))]
        return rescored_words

    def _needs_rescoring(self, phrase: Sequence[Word]) -> bool:
        forms = [word.form for word in phrase if not word.is_filler]
        is_short = 0 < len(forms) == len(phrase) <= _MAX_ANSWER_WORDS
        # Several words without trailing punctuation start a sentence, such as "Now for".
        is_complete = is_short and (len(phrase) == 1 or bool(phrase[-1].punctuation))
        return is_complete and not self._expected_answers.is_plausible(forms)

    def _rescore_phrase(
        self, phrase: list[Word], next_text: str, context: list[int], predict: Predict
    ) -> list[Word]:
        """Return the best acceptable answer, or else `phrase`. `next_text` is the next phrase."""
        log_prob_cache: dict[tuple[int, ...], Floats] = {}

        def compute_log_probs(tokens: tuple[int, ...]) -> Floats:
            """Return the log-probability of each token that could follow `tokens`."""
            if tokens not in log_prob_cache:
                logits = predict([*context, *tokens])[: self._vocabulary.eot_token + 1]
                log_prob_cache[tokens] = logits - np.logaddexp.reduce(logits)
            return log_prob_cache[tokens]

        hypothesis_tokens = tuple(self._vocabulary.encode(join_words(phrase).rstrip(".,?!")))
        hypothesis_log_prob = sum(
            float(compute_log_probs(hypothesis_tokens[:index])[token])
            for index, token in enumerate(hypothesis_tokens)
        )
        max_cost = -max(hypothesis_log_prob - _MAX_LOG_PROB_DEFICIT, _MIN_LOG_PROB)
        # Best-first search: the first complete answer that is popped is the most likely.
        tie_breaker = count()
        paths: list[tuple[float, int, tuple[int, ...], _TrieNode | str]] = [(0, -1, (), self._root)]
        while paths and len(log_prob_cache) < len(hypothesis_tokens) + _MAX_SEARCH_STEPS:
            cost, _, tokens, node = heapq.heappop(paths)
            if isinstance(node, str):
                has_skipped = (
                    -cost > hypothesis_log_prob + _MAX_LOG_PROB_GAIN or node.lower() == next_text
                )
                return phrase if has_skipped else _replace_phrase(phrase, node, math.exp(-cost))
            scores = compute_log_probs(tokens)
            extensions: list[tuple[float, tuple[int, ...], _TrieNode | str]] = [
                (scores[token], (*tokens, token), child) for token, child in node.children.items()
            ]
            if node.answer:
                end_score = float(np.logaddexp.reduce(scores[self._boundary_tokens]))
                extensions.append((end_score, tokens, node.answer))
            for score, extended_tokens, child in extensions:
                if cost - score <= max_cost:
                    heapq.heappush(
                        paths, (cost - float(score), next(tie_breaker), extended_tokens, child)
                    )
        return phrase


def _split_phrases(words: Sequence[Word], window: Window) -> Iterator[list[Word]]:
    """Split `words` at pauses and punctuation."""
    phrase: list[Word] = []
    previous_end = 0.0
    for word, mapped_word in zip(words, map_word_times(words, window, 0) or words, strict=True):
        if phrase and (
            phrase[-1].punctuation or (mapped_word.start or 0) - previous_end >= _MIN_PAUSE_SECONDS
        ):
            yield phrase
            phrase = []
        phrase.append(word)
        previous_end = mapped_word.end or 0
    yield phrase


def _replace_phrase(phrase: Sequence[Word], answer: str, probability: float) -> list[Word]:
    confidence = round(min(probability, _MAX_CONFIDENCE), 2)
    words = split_words(answer + phrase[-1].punctuation)
    span = Span(phrase[0].start or 0, phrase[-1].end or 0)
    return distribute_over_span([replace(word, confidence=confidence) for word in words], span)
