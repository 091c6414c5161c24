"""The training recipe for the speech-gesture model."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from speechdx.errors import InputError
from speechdx.nlp.encoder import SubwordVocabulary
from speechdx.nlp.parser import Parse
from speechdx.runtime.runtime import Runtime
from speechdx.tasks.discourse.cinderella.chunks import Tokens, align_tokens, find_modalities
from speechdx.tasks.discourse.cinderella.keywords import ChunkText
from speechdx.types.audio import Floats
from speechdx.types.progress import ProgressCallback
from speechdx.types.speech import SpeechSample
from speechdx_training.fit.epochs import use_deterministic_torch
from speechdx_training.fit.recipe import Example, Features, Overrides, count_speakers_by_word
from speechdx_training.models.speech_gesture.classifier import (
    CLASSES,
    Classifier,
    build_chunks,
    resolve_encoder,
)
from speechdx_training.models.speech_gesture.settings import SpeechGestureSettings
from speechdx_training.models.speech_gesture.token_arrays import from_arrays, to_arrays

_TOKEN_OVERRIDES: Overrides = {"pauses": True, "as_spoken": True}


class CinderellaRecipe:
    """The `Recipe` of the speech-gesture model."""

    classes: ClassVar[tuple[str, ...]] = CLASSES
    presets: ClassVar[Mapping[str, Overrides]] = {
        "default": {**_TOKEN_OVERRIDES, "balance_classes": True},
        "paper": {
            **_TOKEN_OVERRIDES,
            "modality_dropout": 0.0,
            "share_tail": False,
            "frame_rate": 1.0,
            # The paper does not give these sizes. They are those of its authors' code.
            "graph_layers": 1,
            "fusion_width": 50,
            "fusion_layers": 5,
            "fusion_heads": 5,
        },
        "small": {
            **_TOKEN_OVERRIDES,
            "balance_classes": True,
            "fine_tune": False,
            "modality_dropout": 0.5,
            "hidden": 64,
            "lstm_layers": 1,
            "graph_layers": 1,
            "fusion_width": 32,
            "fusion_layers": 1,
            "warm_up_epochs": 8,
            "epochs": 1,
            "learning_rate": 5e-5,
        },
    }
    ablations: ClassVar[Mapping[str, Overrides]] = {
        **{
            f"node aggregator: {kind}": {"node_aggregator": kind}
            for kind in ("lstm", "mean", "pool")
        },
        **{
            f"relation aggregator: {kind}": {"relation_aggregator": kind}
            for kind in ("mean", "sum", "max")
        },
        **{f"fusion: {kind}": {"fusion": kind} for kind in ("concat", "multiply", "add")},
        **{f"{name} alone": {"modalities": name} for name in ("text", "audio", "gesture")},
        "no graph encoder": {"graph_layers": 0},
        "no embedding update": {"update_embeddings": False},
        "text and gesture": {"modalities": "text+gesture"},
        "text and audio": {"modalities": "text+audio"},
        "30 tokens": {"chunk_tokens": 30},
        "no pauses": {"pauses": False},
        **{f"{count} keywords": {"keywords": count} for count in (50, 100, 200, 250, 300)},
    }

    def __init__(self, runtime: Runtime, overrides: Overrides) -> None:
        self._runtime = runtime
        self._settings = SpeechGestureSettings.from_overrides(overrides)
        self._encoder = resolve_encoder(self._settings)

    @property
    def settings(self) -> Mapping[str, Any]:
        return self._settings.model_dump(mode="json") | {"encoder": str(self._encoder)}

    @property
    def extraction_settings(self) -> Mapping[str, Any]:
        return self._settings.model_dump(include={"frame_rate", "as_spoken"})

    def extract(self, sample: SpeechSample, parse: Parse) -> Features:
        return to_arrays(align_tokens(sample, pauses=True, as_spoken=self._settings.as_spoken))

    def get_modalities(self, features: Features) -> tuple[str, ...]:
        return find_modalities(
            build_chunks(features, self._settings), self._settings.allowed_modalities
        )

    def select_modalities(self, features: Features, modalities: Collection[str]) -> Features:
        """Mark signals that are not in `modalities` as absent. Text is always kept."""
        return to_arrays(from_arrays(features).select_modalities(modalities))

    def compute_chunk_vectors(self, features: Features) -> Floats:
        """Return [chunks, d] mean text embedding, acoustics and pose, for classical baselines."""
        tokenizer = self._runtime.load(SubwordVocabulary, self._encoder)
        return np.stack(
            [
                _compute_mean_vector(chunk, tokenizer)
                for chunk in build_chunks(features, self._settings)
            ]
        )

    def fit(
        self,
        train: Sequence[Example],
        validation: Sequence[Example],
        *,
        seed: int,
        progress: ProgressCallback,
    ) -> Classifier:
        settings = self._settings
        chunks = [chunk for example in train for chunk in build_chunks(example.features, settings)]
        if not (modalities := find_modalities(chunks, settings.allowed_modalities)):
            raise InputError(f"The corpus has no {settings.modalities} to train on.")
        keywords = choose_keywords(train, settings.keywords)
        with use_deterministic_torch(self._runtime, seed) as device:
            classifier = Classifier(self._runtime, settings, modalities, keywords)
            classifier.fit(train, validation, device, progress)
        return classifier

    def load(self, directory: Path) -> Classifier:
        return Classifier.load(self._runtime, self._settings, directory)


def choose_keywords(examples: Sequence[Example], count: int) -> list[str]:
    """Return the `count` most frequent tokens, except single-speaker ones, which may identify."""
    frequency = Counter(form for example in examples for form in example.features["forms"].tolist())
    speaker_counts = count_speakers_by_word(examples, "forms")
    shared_forms = [form for form in frequency if speaker_counts[form] > 1]
    return sorted(shared_forms, key=lambda form: (-frequency[form], form))[:count]


def _compute_mean_vector(chunk: Tokens, tokenizer: SubwordVocabulary) -> Floats:
    chunk_text = ChunkText.from_forms(chunk.forms, (), tokenizer)
    means = [
        chunk_text.pool_subwords(tokenizer.embedding_table[chunk_text.subword_ids]).mean(axis=0)
    ]
    for signal in chunk.signals.values():
        present_count = np.maximum(1, signal.present.sum())
        means.append(signal.values[signal.present].sum(axis=0) / present_count)
    return np.concatenate(means, dtype=np.float32)


RECIPE = CinderellaRecipe
