"""Small synthetic examples for the gated GAT."""

import numpy as np

from speechdx_training.fit.recipe import Example

WIDTH = 16


def make_synthetic_example(rng, person, label, word_count=30, shift=0.0):
    """Both labels draw words from one distribution. `shift` is added to a patient's embeddings."""
    ids = rng.zipf(1.3, word_count) % 300
    embedding_table = np.random.default_rng(0).normal(size=(300, WIDTH))
    embeddings = embedding_table[ids] + rng.normal(0, 0.3, (word_count, WIDTH)) + shift * label
    features = {
        "forms": np.array([f"word{index}" for index in ids]),
        "embeddings": embeddings.astype(np.float32),
        "dependencies": np.stack(
            [np.arange(word_count), rng.integers(word_count, size=word_count)], axis=1
        ),
    }
    return Example(person, label, features)


def make_synthetic_corpus(person_count, word_count=30, shift=0.0):
    rng = np.random.default_rng(0)
    return [
        make_synthetic_example(rng, f"p{index}", index % 2, word_count, shift)
        for index in range(person_count)
    ]
