"""Token times, by dynamic time warping (DTW) over the decoder's cross-attention."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speechdx.types.audio import Floats

_MEDIAN_FILTER_STEPS = 7


def compute_token_steps(attention: Floats) -> list[int]:
    """Return the first encoder step of each token. `attention` is [heads, tokens, steps]."""
    # Standardize across tokens, average the heads, and median-filter along time.
    attention = attention / (attention.sum(axis=2, keepdims=True) + 1e-12)
    centered = attention - attention.mean(axis=1, keepdims=True)
    standardized = (centered / (centered.std(axis=1, keepdims=True) + 1e-12)).mean(axis=0)
    padded = np.pad(standardized, ((0, 0), (_MEDIAN_FILTER_STEPS // 2,) * 2), mode="edge")
    scores = np.sort(sliding_window_view(padded, _MEDIAN_FILTER_STEPS, axis=1))[
        ..., _MEDIAN_FILTER_STEPS // 2
    ]

    # DTW, vectorized per row (token). `path_scores[step]` is the score of the best path to that
    # step of the row. A path enters the row from above or diagonally and then moves along it, so
    # the score is a cumulative maximum over entry steps, plus the row's cumulative sum.
    totals = np.cumsum(scores, axis=1, dtype=np.float64)
    path_scores = totals[0]
    entries = []
    for row_scores, row_totals in zip(scores[1:], totals[1:], strict=True):
        diagonal_scores = np.concatenate([[-np.inf], path_scores[:-1]])
        entry_scores = np.maximum(path_scores, diagonal_scores) - (row_totals - row_scores)
        entries.append((entry_scores, diagonal_scores > path_scores))
        path_scores = np.maximum.accumulate(entry_scores) + row_totals

    # Backtrack from the last step: a token starts where the path entered its row.
    starts = []
    last_step = scores.shape[1] - 1
    for entry_scores, is_diagonal in reversed(entries):
        start = int(entry_scores[: last_step + 1].argmax())
        starts.append(start)
        last_step = start - 1 if is_diagonal[start] else start
    return [0, *reversed(starts)]
