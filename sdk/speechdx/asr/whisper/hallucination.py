"""Detects Whisper's failures: echoing the prompt, repetition loops, and skipped speech."""

from collections.abc import Sequence

import numpy as np

from speechdx.dsp.levels import find_runs
from speechdx.preprocessing.vad import FRAME_SECONDS
from speechdx.preprocessing.windows import Window
from speechdx.types.transcript import Word, split_words

# An echo is this many consecutive prompt words, or a loop with this fraction of prompt words.
_MIN_ECHO_WORDS = 6
_MIN_ECHO_FRACTION = 0.8
_MAX_WORD_SECONDS = 1.2
# The minimum duration of speech without words that counts as skipped.
_MIN_SKIPPED_FLUENT_SECONDS = 1.5
_MIN_SKIPPED_HALTING_SECONDS = 0.25
# Speech is halting if its VAD spans are shorter than this on average.
_HALTING_SPAN_SECONDS = 1.0


def is_prompt_echo(prompt: str, words: Sequence[Word], *, is_truncated: bool) -> bool:
    """Return whether `words` quote `prompt`, or loop on its words up to the token limit."""
    prompt_forms = [word.form for word in split_words(prompt)]
    prompt_word_count = sum(word.form in prompt_forms for word in words)
    if is_truncated and prompt_word_count > _MIN_ECHO_FRACTION * len(words):
        return True
    hypothesis = " ".join(word.form for word in words)
    starts = range(len(prompt_forms) - _MIN_ECHO_WORDS + 1)
    return any(
        " ".join(prompt_forms[start : start + _MIN_ECHO_WORDS]) in hypothesis for start in starts
    )


def count_max_repetitions(words: Sequence[Word]) -> int:
    """Return the most consecutive occurrences of any phrase of 1 to 8 words."""
    forms = np.array([word.form for word in words])
    counts = (
        1 + (stop - start) // period
        for period in range(1, 9)
        for start, stop in find_runs(forms[period:] == forms[:-period])
    )
    return max(counts, default=1)


def find_skipped_ranges(window: Window, words: Sequence[Word]) -> list[tuple[int, int]]:
    """Return the frame ranges that have speech but no word.

    In fluent speech a short range is a breath or a cough, and is ignored. In halting speech it is
    probably a word.
    """
    is_uncovered = np.ones(len(window), bool)
    for span in filter(None, (word.span for word in words)):
        # Cap the duration: DTW extends a word back to the previous one, hiding skipped speech.
        start = max(span.start, span.end - _MAX_WORD_SECONDS)
        is_uncovered[int(start / FRAME_SECONDS) : int(span.end / FRAME_SECONDS) + 1] = False
    is_halting = window.voiced_seconds < _HALTING_SPAN_SECONDS * len(find_runs(window.voiced))
    if is_halting:
        # A span this short counts as covered if any word overlaps it.
        for start, stop in find_runs(window.voiced):
            is_uncovered[start:stop] = is_uncovered[start:stop].all()
    min_seconds = _MIN_SKIPPED_HALTING_SECONDS if is_halting else _MIN_SKIPPED_FLUENT_SECONDS
    return [
        (start, stop)
        for start, stop in find_runs(is_uncovered)
        if window[start:stop].voiced_seconds >= min_seconds
    ]
