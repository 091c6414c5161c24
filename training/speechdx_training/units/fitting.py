"""Fits one unit tagger."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from speechdx_training.units.examples import Example
from speechdx_training.units.network import Tagger

_BATCH_SIZE = 12
_LEARNING_RATE = 4e-3
_WEIGHT_DECAY = 0.05
# Dropping a word's indicators or its embedding forces the tagger to use either one, and the
# context. That generalizes to words that are not in the passages.
_INDICATOR_DROPOUT = 0.2
_EMBEDDING_DROPOUT = 0.05


def fit_tagger(examples: Sequence[Example], seed: int, epochs: int) -> Tagger:
    torch.manual_seed(seed)
    rng, first_example = np.random.default_rng(seed), examples[0]
    tagger = Tagger(
        first_example.embeddings.shape[1],
        first_example.indicators.shape[1],
        first_example.targets.shape[1],
    )
    batches = [batch for _ in range(epochs) for batch in _build_batches(examples, rng)]
    optimizer = torch.optim.AdamW(tagger.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, _LEARNING_RATE, total_steps=len(batches), pct_start=0.1
    )
    mean_batch_words = _BATCH_SIZE * np.mean([len(example.indicators) for example in examples])
    for batch in batches:
        embeddings, indicators, targets, weights = _collate(batch, rng)
        logits = tagger(
            _drop_rows(embeddings, _EMBEDDING_DROPOUT), _drop_rows(indicators, _INDICATOR_DROPOUT)
        )
        loss = binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum")
        optimizer.zero_grad()
        torch.autograd.backward(loss / mean_batch_words)
        torch.nn.utils.clip_grad_norm_(tagger.parameters(), 1.0)
        optimizer.step()
        scheduler.step()
    return tagger.eval()


def _build_batches(examples: Sequence[Example], rng: np.random.Generator) -> list[list[Example]]:
    """Group descriptions of similar length into batches, in random order."""
    sorted_examples = sorted(
        examples, key=lambda example: len(example.indicators) + rng.uniform(0, 3)
    )
    starts = rng.permutation(range(0, len(sorted_examples), _BATCH_SIZE))
    return [sorted_examples[start : start + _BATCH_SIZE] for start in starts]


def _collate(batch: Sequence[Example], rng: np.random.Generator) -> list[Tensor]:
    """Stack each array as [words, batch, width]. Cropping is much faster than packing."""
    length = min(len(example.indicators) for example in batch)
    cropped_examples = []
    for example in batch:
        start = rng.integers(len(example.indicators) - length + 1)
        arrays = (example.embeddings, example.indicators, example.targets, example.weights)
        cropped_examples.append([array[start : start + length] for array in arrays])
    return [
        torch.from_numpy(np.stack(arrays, axis=1)) for arrays in zip(*cropped_examples, strict=True)
    ]


def _drop_rows(rows: Tensor, probability: float) -> Tensor:
    return rows * (torch.rand(*rows.shape[:2], 1) >= probability)
