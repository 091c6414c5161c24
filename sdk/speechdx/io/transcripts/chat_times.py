"""Copy word timestamps from %wor tiers, which may be stale after a main tier is edited."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import groupby

from speechdx.io.transcripts.words import estimate_word_times
from speechdx.types.transcript import Span, Word


def apply_word_times(lines: Sequence[list[Word]], tiers: Sequence[list[Word]]) -> list[list[Word]]:
    """Copy timestamps to the words of each of `lines` from the corresponding %wor tier."""
    alignments = [_align_to_tier(line, tier) for line, tier in zip(lines, tiers, strict=True)]
    timed_lines = []
    for index, (words, _) in enumerate(alignments):
        if not any(word.span for word in words):
            # If the line was split from an adjacent one, that line's tier has its timestamps.
            neighbors = alignments[max(0, index - 1) : index + 2]
            words, _ = _align_to_tier(
                words, [word for _, unmatched_words in neighbors for word in unmatched_words]
            )
        timed_lines.append(_clamp_estimated_times(words))
    return timed_lines


def _align_to_tier(line: list[Word], tier: list[Word]) -> tuple[list[Word], list[Word]]:
    """Return the words of `line` with aligned timestamps, and the unmatched words of `tier`."""
    words, unmatched_words = list(line), []
    matcher = SequenceMatcher(None, _compute_match_keys(line), _compute_match_keys(tier))
    for _, start, end, tier_start, tier_end in matcher.get_opcodes():
        # Words in a one-for-one substitution inherit the timestamps of those they replace.
        if end - start == tier_end - tier_start:
            words[start:end] = map(
                _copy_times, line[start:end], tier[tier_start:tier_end], strict=True
            )
        else:
            unmatched_words += tier[tier_start:tier_end]
    return words, unmatched_words


def _compute_match_keys(words: list[Word]) -> list[str]:
    return [word.text.lower().rstrip("-") for word in words]


def _copy_times(word: Word, timed_word: Word) -> Word:
    if timed_word.span is None:
        return word
    return replace(
        word, start=timed_word.start, end=timed_word.end, guessed_within=timed_word.guessed_within
    )


def _clamp_estimated_times(words: list[Word]) -> list[Word]:
    """Confine estimated timestamps to the gap between the adjacent words with exact ones."""
    runs = [(bounds, list(run)) for bounds, run in groupby(words, lambda word: word.guessed_within)]
    refined_words: list[Word] = []
    for index, (bounds, run) in enumerate(runs):
        if bounds:
            previous_span = refined_words[-1].span if refined_words else None
            next_span = runs[index + 1][1][0].span if index + 1 < len(runs) else None
            end = min(bounds.end, next_span.start) if next_span else bounds.end
            start = (
                max(bounds.start, previous_span.end) if previous_span else min(bounds.start, end)
            )
            run = estimate_word_times(run, Span(start, max(start, end)))
        refined_words += run
    return refined_words
