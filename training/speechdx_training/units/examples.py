"""Converts descriptions to the tagger's inputs and per-word targets."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from joblib import Memory

from speechdx.nlp.encoder import TextEncoder
from speechdx.nlp.parser import Parse, Parser
from speechdx.runtime.runtime import Runtime
from speechdx.tasks.discourse.cookie_theft.picture import ACTION_CATEGORIES, find_entities
from speechdx.tasks.discourse.cookie_theft.tagger import ENCODER
from speechdx.tasks.discourse.cookie_theft.word_features import extract_word_features
from speechdx.types.audio import Floats
from speechdx.types.transcript import Transcript, Word
from speechdx_training.simulate.sampling import Sampler
from speechdx_training.units.descriptions import generate_descriptions
from speechdx_training.units.passages import MarkedWord, read_passages

# In the order of `ACTIONS`.
ACTION_MARKS = "TFWOGIC"

_ACTION_WORDS = frozenset[str]().union(*ACTION_CATEGORIES)
_ROUND_COUNT = 6
_CONTEXT_WORDS = 3
# Most words have no tag, so positives and hard negatives get more weight.
_ACTION_WEIGHT = 3.0
_NAMING_WEIGHT = 2.0
_MISNAMING_WEIGHT = 6.0
_SENTENCE_END_WEIGHT = 0.3


@dataclass(frozen=True, eq=False)
class Example:
    """One description. `targets` and `weights` are [words, tags + 1].

    The last column marks sentence ends: an auxiliary target that helps to separate clauses.
    """

    embeddings: Floats
    indicators: Floats
    targets: Floats
    weights: Floats


def read_examples(runtime: Runtime, path: Path, cache_directory: Path) -> Iterator[Example]:
    """Yield one file's examples. They depend on no other file, so they can be cached per file."""
    memory = Memory(cache_directory, verbose=0)
    embed, parse = (memory.cache(step, ignore=["runtime"]) for step in (_embed, _parse))
    sampler = Sampler(np.random.default_rng(zlib.crc32(path.name.encode())))
    for description in generate_descriptions(read_passages(path), sampler, _ROUND_COUNT):
        forms_and_speakers = [(word.form, word.speaker) for word in chain(*description)]
        transcript = Transcript(
            tuple(Word(form, speaker=speaker) for form, speaker in forms_and_speakers)
        )
        features = extract_word_features(
            transcript, parse(runtime, transcript), lambda forms: embed(runtime, " ".join(forms))
        )
        labels = [
            _build_labels(passage, index)
            for passage in description
            for index in range(len(passage))
        ]
        targets, weights = np.array(labels, np.float32).transpose(2, 0, 1)
        yield Example(features["embeddings"], features["clues"], targets, weights)


def _embed(runtime: Runtime, text: str) -> Floats:
    return runtime.load(TextEncoder, ENCODER).embed_words(text.split())


def _parse(runtime: Runtime, transcript: Transcript) -> Parse:
    return runtime.load(Parser).parse(transcript)


def _build_labels(passage: Sequence[MarkedWord], index: int) -> list[tuple[bool, float]]:
    """Return the (target, weight) of each tag for the word at `index`."""
    word = passage[index]
    names_entity = not word.is_aside and "x" not in word.marks
    naming_weight = _MISNAMING_WEIGHT if "x" in word.marks else _NAMING_WEIGHT
    labels = [(word.is_aside, 1.0), (names_entity, naming_weight * bool(find_entities(word.form)))]
    nearby_marks = "".join(
        neighbor.marks
        for neighbor in passage[max(0, index - _CONTEXT_WORDS) : index + _CONTEXT_WORDS + 1]
    )
    for mark in ACTION_MARKS:
        if mark in word.marks:
            labels.append((True, _ACTION_WEIGHT))
        elif mark.lower() in nearby_marks:
            labels.append((False, 0.0))
        elif mark in nearby_marks:
            # Which word of a phrase states its action matters little.
            labels.append((False, 0.1))
        else:
            labels.append((False, _ACTION_WEIGHT if word.form in _ACTION_WORDS else 1.0))
    return [*labels, (word.ends_sentence, _SENTENCE_END_WEIGHT)]
