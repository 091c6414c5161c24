"""Inference for the speech-gesture model: graph encoder, then RoBERTa, then fusion head."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from speechdx.bundle.ensemble import pool_probabilities, split_into_folds
from speechdx.bundle.format import Bundle
from speechdx.nlp.encoder import TextEncoder
from speechdx.nlp.parser import Parse
from speechdx.runtime.onnx_session import Arrays, GraphRunner
from speechdx.runtime.runtime import Runtime
from speechdx.tasks.base import Prediction
from speechdx.tasks.discourse.cinderella.chunks import (
    SIGNAL_WIDTHS,
    Tokens,
    align_tokens,
    find_modalities,
    split_chunks,
)
from speechdx.tasks.discourse.cinderella.keywords import ChunkText
from speechdx.types.detail import Attention, Explanation
from speechdx.types.inference_cache import InferenceCache
from speechdx.types.provenance import Stage
from speechdx.types.result import Measure
from speechdx.types.speech import SpeechSample

GRAPH_ENCODER_FILE = "graph_encoder.onnx"
FUSION_HEAD_FILE = "fusion_head.onnx"


class FeatureSettings(BaseModel, frozen=True):
    """`modalities` are those used in training. A text-only model has no graph encoder."""

    chunk_tokens: int
    share_tail: bool
    frame_rate: float | None
    modalities: tuple[str, ...]
    keywords: tuple[str, ...]
    # Bundles in the 0.1.0 format lack both keys, and were trained with both off.
    pauses: bool = False
    as_spoken: bool = False


class SpeechGestureModel:
    def __init__(
        self,
        settings: FeatureSettings,
        encoder: TextEncoder,
        sessions: Mapping[str, GraphRunner],
        name: str = "",
    ) -> None:
        self.settings = settings
        self._keywords = frozenset(settings.keywords)
        self._signal_names = [name for name in SIGNAL_WIDTHS if name in settings.modalities]
        self._encoder = encoder
        self._sessions = sessions
        self.stages: tuple[Stage, ...] = (
            encoder.stage,
            *(
                Stage(Path(file).stem, name, device=session.device)
                for file, session in sessions.items()
            ),
        )

    def predict_chunks(self, tokens: Tokens, cache: InferenceCache, *, explain: bool) -> Prediction:
        """Return a prediction whose `probabilities` are [chunks, classes]."""
        settings = self.settings
        chunks = split_chunks(tokens, settings.chunk_tokens, share_tail=settings.share_tail)
        outputs = [self.score(chunk, cache) for chunk in chunks]
        attention = tuple(
            Attention(chunk.forms, output["attention"])
            for chunk, output in zip(chunks, outputs, strict=True)
            if explain and "attention" in output and chunk.signals["gesture"].present.any()
        )
        return Prediction(
            np.stack([output["probabilities"] for output in outputs]),
            find_modalities(chunks, settings.modalities),
            explanation=Explanation(attention=attention),
        )

    def score(self, chunk: Tokens, cache: InferenceCache | None = None) -> Arrays:
        """Return "probabilities", and "attention" if the model attends to gesture."""
        return self.trace(chunk, cache)[FUSION_HEAD_FILE][1]

    def trace(
        self, chunk: Tokens, cache: InferenceCache | None = None
    ) -> dict[str, tuple[Arrays, Arrays]]:
        """Run the model, and return each ONNX graph's (inputs, outputs) by file name."""
        chunk_text = ChunkText.from_forms(chunk.forms, self._keywords, self._encoder.vocabulary)
        embeddings = np.array(self._encoder.vocabulary.embedding_table[chunk_text.subword_ids])
        traces: dict[str, tuple[Arrays, Arrays]] = {}
        fusion_inputs: dict[str, NDArray[Any]] = {
            "text_present": np.ones((len(chunk), 1), np.float32)
        }
        if self._signal_names:
            inputs: dict[str, NDArray[Any]] = {"node": chunk_text.node_indices}
            inputs["keywords"] = chunk_text.build_keyword_embeddings(embeddings)
            for name in self._signal_names:
                inputs |= _build_signal_inputs(name, chunk, chunk_text)
            encoded = self._sessions[GRAPH_ENCODER_FILE].run(inputs)
            traces[GRAPH_ENCODER_FILE] = inputs, encoded
            if "updates" in encoded:
                embeddings[1:-1] += np.repeat(encoded["updates"], chunk_text.subword_counts, axis=0)
            for name in self._signal_names:
                fusion_inputs[name] = encoded[f"{name}_states"]
                fusion_inputs[f"{name}_present"] = inputs[f"{name}_present"]
        states = self._encoder.encode(embeddings, cache)
        fusion_inputs |= {"text": chunk_text.pool_subwords(states), "summary": states[:1]}
        return traces | {
            FUSION_HEAD_FILE: (fusion_inputs, self._sessions[FUSION_HEAD_FILE].run(fusion_inputs))
        }


class FoldEnsemble:
    """A bundle's one or more fold models. They share the tokens, whose acoustics are slow.

    A frozen RoBERTa's output is shared only if no graph encoder updates the keyword embeddings,
    because the updates differ between folds.
    """

    def __init__(self, runtime: Runtime, bundle: Bundle) -> None:
        self.folds = [_load_fold(runtime, fold) for fold in split_into_folds(bundle)]
        self.stages = self.folds[0].stages

    def predict(
        self, sample: SpeechSample, parse: Parse, measures: Mapping[str, Measure], *, explain: bool
    ) -> Prediction:
        modalities = {name for fold in self.folds for name in fold.settings.modalities}
        settings = self.folds[0].settings
        tokens = align_tokens(
            sample, modalities, pauses=settings.pauses, as_spoken=settings.as_spoken
        )
        predictions = [
            fold.predict_chunks(tokens, sample.cache, explain=explain) for fold in self.folds
        ]
        base_prediction = max(predictions, key=lambda prediction: len(prediction.modalities))
        chunk_probabilities = pool_probabilities(
            [prediction.probabilities for prediction in predictions]
        )
        return replace(base_prediction, probabilities=chunk_probabilities.mean(axis=0))


def _load_fold(runtime: Runtime, bundle: Bundle) -> SpeechGestureModel:
    return SpeechGestureModel(
        FeatureSettings.model_validate(bundle.manifest.features),
        runtime.load(TextEncoder, bundle.encoder),
        {graph: bundle.load_graph(runtime, graph) for graph in bundle.manifest.graphs},
        bundle.manifest.name,
    )


def _build_signal_inputs(
    name: str, chunk: Tokens, chunk_text: ChunkText
) -> dict[str, NDArray[Any]]:
    """Build the graph encoder's inputs for one signal.

    TensorRT has no scatter operator, so edges are passed as a padded table of each keyword node's
    tokens, in forward and reverse order. `edge_mask` is 0 for padding.
    """
    signal = chunk.signals[name]
    tokens_by_node = chunk_text.find_linked_tokens(signal.present)
    max_degree = max(1, *map(len, tokens_by_node))
    neighbors = np.zeros((2, max_degree, chunk_text.node_count), np.int64)
    edge_mask = np.zeros((max_degree, chunk_text.node_count, 1), np.float32)
    for node, tokens in enumerate(tokens_by_node):
        neighbors[:, : len(tokens), node] = tokens, tokens[::-1]
        edge_mask[: len(tokens), node] = 1
    return {
        name: signal.values,
        f"{name}_present": signal.present.astype(np.float32)[:, None],
        f"{name}_neighbours": neighbors,
        f"{name}_linked": edge_mask,
    }
