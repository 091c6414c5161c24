"""Restores utterance boundaries that a recognizer misses because pauses are cut from its input."""

from collections.abc import Sequence
from dataclasses import replace

from speechdx.types.transcript import Word

_MIN_PAUSE_SECONDS = 1.0
_MAX_SHORT_PHRASE_WORDS = 2


def terminate_isolated_phrases(words: Sequence[Word]) -> tuple[Word, ...]:
    """Replace the comma after a 1- or 2-word phrase between long pauses with a period.

    Recognizers write such utterances as a list. A filler or a repeated phrase stays joined to the
    next utterance.
    """
    phrases: list[list[Word]] = []
    for word in words:
        if not phrases or (word.start or 0) - (phrases[-1][-1].end or 0) >= _MIN_PAUSE_SECONDS:
            phrases.append([])
        phrases[-1].append(word)
    lexical_phrases = [phrase for phrase in phrases if any(word.is_lexical for word in phrase)]
    for previous, phrase, following in zip(
        [None, *lexical_phrases], lexical_phrases, lexical_phrases[1:], strict=False
    ):
        follows_punctuation = previous is None or bool(previous[-1].punctuation)
        is_repeated = phrase[0].form == following[0].form
        is_isolated = _is_short_phrase(phrase) and any(
            _is_short_phrase(neighbor) for neighbor in (previous, following) if neighbor
        )
        if (
            is_isolated
            and follows_punctuation
            and phrase[-1].punctuation == ","
            and not is_repeated
        ):
            phrase[-1] = replace(phrase[-1], punctuation=".")
    return tuple(word for phrase in phrases for word in phrase)


def _is_short_phrase(phrase: Sequence[Word]) -> bool:
    return sum(word.is_lexical for word in phrase) <= _MAX_SHORT_PHRASE_WORDS
