"""Exports the speech-gesture model, and verifies it through the SDK's inference code."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from speechdx.errors import InputError
from speechdx.model_store.catalog import ROBERTA
from speechdx.model_store.convert.text_encoder import write_encoder
from speechdx.model_store.probe import Probe
from speechdx.nlp.encoder import TextEncoder
from speechdx.runtime.onnx_session import Arrays, InputShapes, OnnxSession
from speechdx.runtime.runtime import Runtime
from speechdx.tasks.discourse.cinderella.chunks import SIGNAL_WIDTHS, Signal, Tokens
from speechdx.tasks.discourse.cinderella.model import (
    FUSION_HEAD_FILE,
    GRAPH_ENCODER_FILE,
    FeatureSettings,
    SpeechGestureModel,
)
from speechdx_export.graph_export import ExportedModel, check_parity
from speechdx_export.graphs.fusion_head import build_fusion_head
from speechdx_export.graphs.graph_encoder import build_graph_encoder
from speechdx_training.fit.epochs import use_deterministic_torch
from speechdx_training.fit.recipe import Example
from speechdx_training.models.speech_gesture.classifier import Classifier, build_chunks

_ENCODER_DIRECTORY = "encoder"
_PARITY_EXAMPLE_COUNT = 24
_PROBE_TOKEN_COUNT = 6


def export_model(
    runtime: Runtime, fitted: Classifier, examples: Sequence[Example], directory: Path
) -> ExportedModel:
    """Write the ONNX files, and check them against PyTorch on a subset of `examples`."""
    settings, network = fitted.settings, fitted.network
    if "text" not in network.modalities:
        raise InputError("A model without text is only for comparison, and cannot be exported.")
    graphs = {FUSION_HEAD_FILE: build_fusion_head(network)}
    if network.graph:
        graphs[GRAPH_ENCODER_FILE] = build_graph_encoder(network.graph)
    for name, graph in graphs.items():
        graph.save(directory / name)
    has_custom_encoder = settings.fine_tune or settings.encoder != ROBERTA
    if has_custom_encoder:
        _write_custom_encoder(fitted, directory / _ENCODER_DIRECTORY)

    features = FeatureSettings(
        modalities=network.modalities,
        keywords=tuple(sorted(fitted.keywords)),
        **settings.model_dump(
            include={"chunk_tokens", "share_tail", "frame_rate", "pauses", "as_spoken"}
        ),
    )
    cpu_runtime = Runtime(runtime.store, device="cpu", threads=runtime.threads)
    model = SpeechGestureModel(
        features,
        TextEncoder(cpu_runtime, directory / _ENCODER_DIRECTORY if has_custom_encoder else ROBERTA),
        {name: OnnxSession(directory / name, runtime.threads) for name in graphs},
    )
    max_tokens = settings.chunk_tokens
    keyword = next(iter(fitted.keywords), "the")
    probe_chunk = _build_synthetic_chunk(
        [keyword, "probe", *fitted.keywords][: min(max_tokens, _PROBE_TOKEN_COUNT)]
    )
    parity_chunks = [
        probe_chunk,
        _build_synthetic_chunk([keyword] * max_tokens),
        _build_synthetic_chunk(["probe"]),
    ]
    for example in examples[:: max(1, len(examples) // _PARITY_EXAMPLE_COUNT)]:
        parity_chunks += build_chunks(example.features, settings)[:1]
    with use_deterministic_torch(cpu_runtime, 0) as device:
        parity = check_parity(_iter_differences(model, fitted, parity_chunks, device))
    traces = model.trace(probe_chunk)
    return ExportedModel(
        features=features.model_dump(mode="json"),
        encoder=_ENCODER_DIRECTORY if has_custom_encoder else ROBERTA,
        graphs={
            name: _build_input_shapes(inputs, max_tokens) for name, (inputs, _) in traces.items()
        },
        probes={name: Probe(*trace) for name, trace in traces.items()},
        parity=parity,
    )


def _write_custom_encoder(fitted: Classifier, directory: Path) -> None:
    directory.mkdir()
    write_encoder(
        fitted.roberta.export_weights(fitted.tokenizer.embedding_table),
        fitted.roberta.config,
        directory,
    )
    shutil.copy(fitted.tokenizer.directory / "tokenizer.json", directory)


def _build_synthetic_chunk(forms: Sequence[str]) -> Tokens:
    """Build a chunk of `forms` with random signals, so that it contains no patient data."""
    rng = np.random.default_rng(0)
    signals = {
        name: Signal(
            rng.standard_normal((len(forms), width), np.float32), np.ones(len(forms), bool)
        )
        for name, width in SIGNAL_WIDTHS.items()
    }
    return Tokens(tuple(forms), np.full((len(forms), 2), np.nan, np.float32), signals)


def _iter_differences(
    model: SpeechGestureModel, fitted: Classifier, chunks: Sequence[Tokens], device: torch.device
) -> Iterator[float]:
    """Yield the maximum absolute ONNX-to-PyTorch difference of each output, for each chunk."""
    for chunk in chunks:
        outputs = model.score(chunk)
        probabilities, attention = fitted.score([chunk], device)
        yield float(np.abs(outputs["probabilities"] - probabilities[0]).max())
        if attention is not None and chunk.signals["gesture"].present.any():
            yield float(np.abs(outputs["attention"] - attention[0]).max())


def _build_input_shapes(inputs: Arrays, max_tokens: int) -> InputShapes:
    """Return the minimum, typical and maximum shape of each dynamic input, for TensorRT."""

    def get_shape(name: str, token_count: int, node_count: int, max_degree: int) -> tuple[int, ...]:
        if name == "keywords":
            return (node_count, inputs[name].shape[1])
        if name.endswith("_neighbours"):
            return (2, max_degree, node_count)
        if name.endswith("_linked"):
            return (max_degree, node_count, 1)
        return (token_count, *inputs[name].shape[1:])

    return {
        name: (
            get_shape(name, 1, 1, 1),
            get_shape(name, max_tokens, max_tokens // 2 + 1, max_tokens // 10 + 1),
            get_shape(name, max_tokens, max_tokens + 1, max_tokens),
        )
        for name in inputs
        if name != "summary"
    }
