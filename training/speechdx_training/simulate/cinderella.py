"""Simulates Cinderella retellings for the four groups, each with pose and acoustics."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from speechdx.nlp.parser import Parser
from speechdx.runtime.runtime import Runtime
from speechdx_training.simulate.cinderella_file import write_simulated
from speechdx_training.simulate.cinderella_signals import PROFILES, add_signals
from speechdx_training.simulate.cinderella_speech import RetellingSimulator
from speechdx_training.simulate.clauses import parse_clauses
from speechdx_training.simulate.sampling import Sampler
from speechdx_training.simulate.speaker import Speaker, read_source_texts

DEFAULT_SPEAKERS = 768

_MIN_TOKENS = 15
_MAX_TOKENS = 200


def write_speakers(
    runtime: Runtime, directory: Path, rng: np.random.Generator, count: int
) -> Iterator[Speaker]:
    """Write `count` retellings.

    Each source text is used for all four groups, and length is independent of the group, so that
    neither reveals the label.
    """
    labels = list(PROFILES)
    texts = _build_source_texts(Sampler(rng))
    order = rng.permutation(len(texts))[: math.ceil(count / len(labels))]
    clauses = {
        text_index: parse_clauses(runtime.load(Parser), texts[text_index]) for text_index in order
    }
    for index in range(count):
        text_index, label = order[index // len(labels) % len(order)], labels[index % len(labels)]
        length = int(rng.triangular(_MIN_TOKENS, _MAX_TOKENS * 0.7, _MAX_TOKENS))
        forms = RetellingSimulator(rng, label).simulate_retelling(clauses[text_index], length)
        file_name = f"speaker_{index + 1:04}.npz"
        write_simulated(directory / file_name, add_signals(forms, label, rng))
        yield Speaker(file_name, label, f"text_{text_index + 1:02}")


def _build_source_texts(sampler: Sampler) -> list[str]:
    """Return the written retellings, plus as many built by sampling a wording per plot step."""
    retellings = read_source_texts("cinderella")
    plot_steps = [line.split(" | ") for line in read_source_texts("cinderella-plot")]
    return retellings + [
        " ".join(sampler.choose(wordings) for wordings in plot_steps) for _ in retellings
    ]
