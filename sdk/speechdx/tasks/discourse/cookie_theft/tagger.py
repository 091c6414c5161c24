"""A small network that tags each word of a description as an aside, an entity or an action.

It was trained on model-written passages, by `speechdx_training.units`.
"""

from functools import partial
from pathlib import Path

import numpy as np

import speechdx_models
from speechdx.files import compute_sha256
from speechdx.model_store.catalog import BERT
from speechdx.nlp.encoder import TextEncoder
from speechdx.nlp.parser import Parse
from speechdx.runtime.runtime import Runtime
from speechdx.tasks.discourse.cookie_theft.picture import ACTIONS
from speechdx.tasks.discourse.cookie_theft.word_features import (
    extract_word_features,
    list_taggable_words,
)
from speechdx.types.inference_cache import InferenceCache
from speechdx.types.provenance import Stage
from speechdx.types.speech import Tags
from speechdx.types.transcript import Transcript

ENCODER = BERT
TAGGER_FILE = Path(speechdx_models.__file__).parent / "unit-tagger" / "tagger.onnx"

ASIDE_TAG = "aside"
"""The word is part of talk about something other than the picture."""
NAMES_TAG = "names"
"""If the word is in `ENTITIES`, it refers to that entity in the picture."""
TAGS = (ASIDE_TAG, NAMES_TAG, *ACTIONS)


class UnitTagger:
    def __init__(self, runtime: Runtime) -> None:
        self._encoder = runtime.load(TextEncoder, ENCODER)
        self._session = runtime.load_cpu_session(TAGGER_FILE, threads=1)
        self.stage = Stage("tagging", f"unit-tagger {compute_sha256(TAGGER_FILE)[:8]}")

    def tag(
        self, transcript: Transcript, parse: Parse, cache: InferenceCache | None = None
    ) -> Tags:
        word_indices = np.array(list_taggable_words(transcript))
        if not len(word_indices):
            return {tag: [] for tag in TAGS}
        features = extract_word_features(
            transcript, parse, partial(self._encoder.embed_words, cache=cache)
        )
        has_tag = self._session.run(features)["probabilities"] > 0.5
        return {tag: word_indices[has_tag[:, column]].tolist() for column, tag in enumerate(TAGS)}
