"""Assign timestamps and final punctuation to the words of a transcript file."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from speechdx.types.transcript import Span, Word

# Core lexicon scoring credits a sound error with about half of its target's phonemes.
_MIN_TARGET_SIMILARITY = 0.5


def is_sound_error(spoken: str, target: str, error_code: str) -> bool:
    """Return whether `spoken [: target] [* error_code]` is scored as `target`.

    If `error_code` is empty, the edit distance between the two spellings decides.
    """
    if error_code:
        return error_code.startswith("p")
    from rapidfuzz.distance import Levenshtein

    similarity = Levenshtein.normalized_similarity(spoken.lower(), target.lower())
    return similarity >= _MIN_TARGET_SIMILARITY


def compute_relative_spans(words: Sequence[Word]) -> list[Span]:
    """Partition [0, 1] among `words`, in proportion to `len(word.text) + 2`."""
    edges = [0, *accumulate(len(word.text) + 2 for word in words)]
    return [Span(start / edges[-1], end / edges[-1]) for start, end in pairwise(edges)]


def distribute_over_span(words: Sequence[Word], span: Span) -> list[Word]:
    """Assign `words` contiguous timestamps that fill `span`."""
    return [
        replace(
            word,
            start=round(span.start + relative_span.start * span.duration, 3),
            end=round(span.start + relative_span.end * span.duration, 3),
        )
        for word, relative_span in zip(words, compute_relative_spans(words), strict=True)
    ]


def estimate_word_times(words: Sequence[Word], span: Span) -> list[Word]:
    """Distribute `words` over `span`, and mark their timestamps as estimates."""
    return distribute_over_span([replace(word, guessed_within=span) for word in words], span)


def add_final_punctuation(word: Word, punctuation: str = ".") -> Word:
    """Set the word's punctuation, unless it already ends an utterance."""
    return word if word.ends_utterance else replace(word, punctuation=punctuation)
