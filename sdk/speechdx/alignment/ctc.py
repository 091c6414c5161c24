"""Viterbi forced alignment over CTC emissions.

The path may skip speech that has no words, and words that are not in the audio.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from speechdx.types.audio import Floats

# The letters of a word, as token IDs.
Spelling = tuple[int, ...]

BLANK = 0
SEPARATOR = 4

# A cost is a log-probability below that of the frame's best token. Letter costs are capped, because
# the model is often confidently wrong on unclear speech.
_MAX_LETTER_COST = 10.0
_MAX_GAP_FRAME_COST = 3.0
# Words that are absent from the audio come in runs, so opening a skip has an extra cost.
_SKIP_OPEN_COST = 60.0
_SKIPPED_LETTER_COST = 6.0
# The trellis takes one byte per frame and state. A larger one is split in two.
_MAX_TRELLIS_CELLS = 40_000_000


@dataclass(frozen=True)
class Match:
    """The frames of a word's first and last letters."""

    first: int
    last: int
    score: float
    """From 0 to 1: the fraction of its letters that match. Other letters emitted since the previous
    word lower it, because a search over enough speech finds any short word by chance."""


def align_spellings(scores: Floats, words: Sequence[Spelling]) -> list[Match | None]:
    """Align `words` with [frames, tokens] log-probabilities. A skipped word gives None."""
    if not (len(scores) and words):
        return [None] * len(words)
    state_count = 2 * sum(len(word) + 1 for word in words)
    if len(scores) * state_count <= _MAX_TRELLIS_CELLS or len(words) == 1:
        return _search_trellis(scores, words)
    word_index, frame = _find_split_point(scores, words)
    second_half_matches = (
        match and replace(match, first=match.first + frame, last=match.last + frame)
        for match in align_spellings(scores[frame:], words[word_index:])
    )
    return [*align_spellings(scores[:frame], words[:word_index]), *second_half_matches]


def _search_trellis(scores: Floats, words: Sequence[Spelling]) -> list[Match | None]:
    # As usual in CTC, a blank state precedes each token. The blank before a word is its gap state.
    tokens = np.array([token for word in words for token in (*word, SEPARATOR)])
    gaps = 2 * np.cumsum([0, *(len(word) + 1 for word in words)])
    relative_scores = np.maximum(scores - scores.max(axis=1, keepdims=True), -_MAX_LETTER_COST)
    gap_scores = np.maximum(
        relative_scores[:, [BLANK, SEPARATOR]].max(axis=1), -_MAX_GAP_FRAME_COST
    )
    columns = np.full(2 * len(tokens) + 1, BLANK)
    columns[1::2], columns[gaps] = tokens, relative_scores.shape[1]
    path = _find_best_path(np.column_stack([relative_scores, gap_scores]), columns, gaps)

    state_probabilities = np.zeros(len(columns))
    letter_frames = np.flatnonzero(path % 2)
    np.maximum.at(
        state_probabilities,
        path[letter_frames],
        np.exp(relative_scores[letter_frames, columns[path[letter_frames]]]),
    )
    is_onset = find_letter_onsets(scores)
    matches: list[Match | None] = []
    previous_stop = None
    for gap, word in zip(gaps, words, strict=False):
        letter_states = slice(gap + 1, gap + 2 * len(word), 2)
        start, stop = np.searchsorted(path, [letter_states.start, letter_states.stop]).tolist()
        if start == stop:
            matches.append(None)
            continue
        letter_count = max(len(word), is_onset[previous_stop or start : stop].sum())
        matches.append(
            Match(start, stop - 1, float(state_probabilities[letter_states].sum() / letter_count))
        )
        previous_stop = stop
    return matches


def find_letter_onsets(scores: Floats) -> NDArray[np.bool_]:
    """Return a mask of the frames in which greedy decoding starts a letter."""
    best_tokens = scores.argmax(axis=1)
    is_token_change: NDArray[np.bool_] = np.diff(best_tokens, prepend=BLANK) != 0
    return is_token_change & ~np.isin(best_tokens, [BLANK, SEPARATOR])


def _find_best_path(
    relative_scores: Floats, columns: NDArray[np.int64], gaps: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Return each frame's state. `columns` maps each state to a column of `relative_scores`."""
    # A path may skip the blank between two tokens, unless they are equal.
    jump_cost = np.full(len(columns), np.inf)
    jump_cost[3::2][columns[3::2] != columns[1:-2:2]] = 0
    skip_costs = _SKIPPED_LETTER_COST * gaps / 2
    word_indices = np.arange(len(gaps))
    moves = np.empty((len(relative_scores), len(columns)), np.uint8)
    skipped_from = np.empty((len(relative_scores), len(gaps)), np.uint16)

    padded = np.full(len(columns) + 2, -np.inf)
    path_scores = padded[2:]
    path_scores[gaps] = -skip_costs - _SKIP_OPEN_COST
    path_scores[0] = 0
    for frame, row in enumerate(relative_scores):
        step, jump = padded[1:-1], padded[:-2] - jump_cost
        advance_scores = np.maximum(step, jump)
        moves[frame] = (advance_scores > path_scores) * (1 + (jump > step))
        path_scores[:] = np.maximum(path_scores, advance_scores) + row[columns]
        # Within a frame, a path may skip from any gap to any later one.
        gap_path_scores = path_scores[gaps] + skip_costs
        running_max = np.maximum.accumulate(gap_path_scores)
        sources = np.maximum.accumulate(word_indices * (gap_path_scores == running_max))
        skipped_from[frame] = np.where(
            running_max - _SKIP_OPEN_COST > gap_path_scores, sources, word_indices
        )
        path_scores[gaps] = np.maximum(running_max - _SKIP_OPEN_COST, gap_path_scores) - skip_costs

    gap_to_word_index = dict(zip(gaps.tolist(), word_indices.tolist(), strict=True))
    path = np.empty(len(relative_scores), np.int64)
    state = len(columns) - 1 - int(path_scores[-2] > path_scores[-1])
    for frame in reversed(range(len(relative_scores))):
        if state in gap_to_word_index:
            state = int(gaps[skipped_from[frame, gap_to_word_index[state]]])
        path[frame] = state
        state -= int(moves[frame, state])
    return path


def _find_split_point(scores: Floats, words: Sequence[Spelling]) -> tuple[int, int]:
    """Return the index and first frame of the most central word that greedy decoding confirms."""
    # Imported lazily: only a long recording needs it.
    from rapidfuzz.distance import LCSseq

    frames, greedy_words = _decode_greedy(scores)
    # Not `difflib`: its matching is greedy, so a repeated passage misleads it.
    opcodes = LCSseq.opcodes(_list_trigrams(words), _list_trigrams(greedy_words))
    anchors = [
        (block.a + offset + 1, frames[block.b + offset + 1])
        for block in opcodes.as_matching_blocks()
        for offset in range(block.size)
    ]
    middle = (len(words) // 2, len(scores) // 2)
    return min(anchors, key=lambda anchor: abs(anchor[0] - middle[0]), default=middle)


def _list_trigrams(words: Sequence[Spelling]) -> list[tuple[Spelling, ...]]:
    return list(zip(words, words[1:], words[2:], strict=False))


def _decode_greedy(scores: Floats) -> tuple[list[int], list[Spelling]]:
    """Return the first frame and the spelling of each greedily decoded word."""
    best_tokens = scores.argmax(axis=1)
    onsets = np.flatnonzero((best_tokens != BLANK) & (np.diff(best_tokens, prepend=BLANK) != 0))
    words = [
        list(frames)
        for is_separator, frames in groupby(
            onsets.tolist(), lambda frame: best_tokens[frame] == SEPARATOR
        )
        if not is_separator
    ]
    return [word[0] for word in words], [tuple(best_tokens[word].tolist()) for word in words]
