"""Seeded sampling, and the phrase lists to sample from."""

from collections.abc import Sequence

import numpy as np


class Sampler:
    """Draws booleans and choices from one seeded generator."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def draw_bool(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def choose[Choice](self, choices: Sequence[Choice]) -> Choice:
        return choices[int(self.rng.integers(len(choices)))]


def split_phrases(text: str) -> tuple[str, ...]:
    """Split a comma-separated list of phrases, which may run over several lines."""
    return tuple(" ".join(phrase.split()) for phrase in text.split(","))
