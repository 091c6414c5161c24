"""Selects the library and the device that run a Whisper model.

The encoder, and then the decoder, move to WebGPU if that is faster than the CPU.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import numpy as np

from speechdx.asr.whisper.engine import Engine
from speechdx.asr.whisper.float_graphs import FloatDecoder, FloatEncoder, load_on_webgpu
from speechdx.asr.whisper.int8_graphs import Int8Decoder, Int8Encoder, has_int8_overflow
from speechdx.asr.whisper.models import WEBGPU_SUFFIX, get_ctranslate2_directory, list_variants
from speechdx.asr.whisper.onnx_engine import Decoder, Encoder, OnnxEngine
from speechdx.asr.whisper.padding import FULL_STEPS
from speechdx.errors import DeviceError, ModelError, OutputError
from speechdx.model_store.catalog import CATALOG
from speechdx.model_store.probe import read_probe
from speechdx.model_store.store import ModelStore
from speechdx.runtime.runtime import Runtime

# The decoder benchmark covers a few tokens. Ten windows have about `_DECODER_RUNS` times as many.
_BENCHMARK_TOKENS = 8
_DECODER_RUNS = 100


def find_missing_variant(runtime: Runtime, model: str) -> str | None:
    """Return the name of the model variant for this machine's GPU, if it is not installed."""
    store = runtime.store
    if model not in CATALOG or store.has_custom_weights(model):
        return None
    if runtime.tries_cuda:
        name = list_variants(model)[-1]
    else:
        name = model + WEBGPU_SUFFIX if runtime.tries_webgpu else model
    return name if name != model and name in CATALOG and not store.is_usable(name) else None


def load_engine(runtime: Runtime, model: str, engine: str) -> Engine:
    """Prefer CUDA, then WebGPU if faster, then the CPU. An explicit device has no fallback."""
    if runtime.device == "cuda":
        return _load_ctranslate2_engine(runtime, model, "cuda")
    # Download a GPU variant only on first use: with `model` installed, never open a connection.
    missing_variant = (
        find_missing_variant(runtime, model) if runtime.store.is_usable(model) else None
    )
    if runtime.tries_cuda and not missing_variant:
        with suppress(DeviceError, ModelError, OutputError):
            return _load_ctranslate2_engine(runtime, model, "cuda")
    directory = _find_int8_directory(runtime.store, model) if engine != "ctranslate2" else None
    if runtime.device == "webgpu":
        return load_webgpu_engine(runtime, model, directory)
    has_webgpu_variant = runtime.store.is_usable(model + WEBGPU_SUFFIX)
    if (has_webgpu_variant or not (missing_variant or runtime.tries_cuda)) and runtime.tries_webgpu:
        with suppress(DeviceError, ModelError, OutputError):
            return load_webgpu_engine(runtime, model, directory)
    if directory:
        return OnnxEngine(
            directory, Int8Encoder(runtime, directory), Int8Decoder(runtime, directory)
        )
    return _load_ctranslate2_engine(runtime, model, "cpu")


def _find_int8_directory(store: ModelStore, model: str) -> Path | None:
    """Return None if `model` has no ONNX graphs that work on this CPU."""
    directory = store.get_directory(model) if model in CATALOG else Path(model)
    # Without VNNI, a model of converter version 1 overflows even with `wide_int8`.
    is_usable = (directory / "decoder.onnx").is_file() and not has_int8_overflow(
        directory, wide=True
    )
    return directory if is_usable else None


def _load_ctranslate2_engine(runtime: Runtime, model: str, device: str) -> Engine:
    from speechdx.asr.whisper.ctranslate2_engine import CTranslate2Engine

    directory = get_ctranslate2_directory(runtime.store, model)
    return CTranslate2Engine(runtime, directory, device)


def load_webgpu_engine(runtime: Runtime, model: str, int8_directory: Path | None) -> OnnxEngine:
    """Benchmark the encoder unless the device is explicit. Always benchmark the decoder."""
    store, name = runtime.store, model + WEBGPU_SUFFIX
    if (
        not int8_directory
        or name not in CATALOG
        or any(map(store.has_custom_weights, (model, name)))
    ):
        raise DeviceError(
            "WebGPU runs only the published Whisper models, converted by the current `speechdx "
            "setup`. It does not support your own weights or the CTranslate2 engine."
        )
    float_directory = store.get_directory(name)
    encoder = _select_encoder(runtime, int8_directory, float_directory)
    if encoder.device == "cpu":
        return OnnxEngine(int8_directory, encoder, Int8Decoder(runtime, int8_directory))
    return OnnxEngine(
        int8_directory, encoder, _select_decoder(runtime, int8_directory, float_directory)
    )


def _select_encoder(runtime: Runtime, int8_directory: Path, float_directory: Path) -> Encoder:
    graph = float_directory / "encoder.onnx"
    loaders: dict[str, Callable[[], Encoder]] = {
        "cpu": partial(Int8Encoder, runtime, int8_directory),
        "webgpu": lambda: FloatEncoder(load_on_webgpu(runtime, graph)),
    }
    if runtime.device == "webgpu":
        return loaders["webgpu"]()

    def benchmark_encoder(encoder: Encoder) -> None:
        encoder.encode(np.zeros((encoder.mel_bands, 2 * FULL_STEPS), np.float32))

    return runtime.device_selector.load_fastest(
        f"{int8_directory.name} encoder", graph, loaders, benchmark_encoder
    )


def _select_decoder(runtime: Runtime, int8_directory: Path, float_directory: Path) -> Decoder:
    graph = float_directory / "decoder.onnx"
    loaders: dict[str, Callable[[], Decoder]] = {
        "cpu": partial(Int8Decoder, runtime, int8_directory, float_directory / "quantiser.onnx"),
        "webgpu": lambda: FloatDecoder(load_on_webgpu(runtime, graph)),
    }
    # Both decoders pad a window to 30 s, so the probe's short window is representative.
    get_encoder_output = cache(lambda: read_probe(float_directory / "encoder.onnx").outputs)

    def benchmark_decoder(decoder: Decoder) -> None:
        heads, _, head_width = get_encoder_output()["audio_values_0"].shape
        with decoder.start([get_encoder_output()]) as decoding:
            for _ in range(_BENCHMARK_TOKENS):
                decoding.step(np.zeros((1, 1, heads * head_width), np.float32))

    name = f"{int8_directory.name} decoder"
    return runtime.device_selector.load_fastest(
        name, graph, loaders, benchmark_decoder, run_count=_DECODER_RUNS
    )
