"""Whisper's encoder and decoder on the CPU, in int8."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from speechdx.asr.whisper import padding
from speechdx.cancellation import NO_CANCELLATION, CancellationToken
from speechdx.runtime.onnx_session import Arrays, OnnxSession
from speechdx.runtime.runtime import Runtime
from speechdx.types.audio import Floats


class Int8Encoder:
    device = "cpu"

    def __init__(self, runtime: Runtime, directory: Path) -> None:
        graph = directory / "encoder.onnx"
        self._session = runtime.load_cpu_session(graph, wide_int8=has_int8_overflow(directory))
        self.padding_stride = padding.read_stride(directory)
        self.mel_bands: int = self._session.get_input_shape("mel")[1]

    def encode(self, mel: Floats, cancellation: CancellationToken = NO_CANCELLATION) -> Arrays:
        return self._session.with_cancellation(cancellation).run({"mel": mel[None]})


class Int8Decoder:
    """With a float encoder, pass `quantizer`: the graph that converts its outputs to int8."""

    def __init__(self, runtime: Runtime, directory: Path, quantizer: Path | None = None) -> None:
        self._session = runtime.load_cpu_session(directory / "decoder.onnx")
        self._quantizer = runtime.load_cpu_session(quantizer) if quantizer else None

    @contextmanager
    def start(
        self, windows: Sequence[Arrays], cancellation: CancellationToken = NO_CANCELLATION
    ) -> Iterator[_Decoding]:
        yield _Decoding(
            self._session.with_cancellation(cancellation),
            [self._quantize_window(window) for window in windows],
        )

    def _quantize_window(self, window: Arrays) -> Arrays:
        if self._quantizer is None:
            return window
        float_inputs = {name: np.asarray(array, np.float32) for name, array in window.items()}
        quantized = self._quantizer.run(float_inputs)
        return {name.removeprefix("int8_"): array for name, array in quantized.items()}


class _Decoding:
    def __init__(self, session: OnnxSession, windows: Sequence[Arrays]) -> None:
        self._session = session
        self._windows = windows
        self._audio: Arrays = {}
        self._cache: Arrays = {}

    def step(self, embeddings: Floats) -> Arrays:
        if self._cache:
            outputs = self._run_decoder(self._get_batched_audio(), self._cache, embeddings)
        else:
            # Prefill is not batched: it is no faster, and needs the most memory.
            pairs = zip(self._windows, embeddings, strict=True)
            outputs = _concatenate_windows(
                [
                    self._run_decoder(window, _make_empty_cache(window), row[None])
                    for window, row in pairs
                ]
            )
        cache_names = (name for name in outputs if name.startswith("next_"))
        self._cache = {name.removeprefix("next_"): outputs[name] for name in cache_names}
        return outputs

    def filter_rows(self, row_mask: Sequence[bool]) -> None:
        self._audio = _filter_batch_rows(self._get_batched_audio(), row_mask)
        self._cache = _filter_batch_rows(self._cache, row_mask)

    def truncate_cache(self, token_count: int) -> None:
        self._cache = {name: array[:, :, :token_count] for name, array in self._cache.items()}

    def _get_batched_audio(self) -> Arrays:
        """Concatenate lazily: the batch is large, and language detection needs only the prefill."""
        self._audio = self._audio or _concatenate_windows(self._windows)
        return self._audio

    def _run_decoder(self, audio: Arrays, cache: Arrays, embeddings: Floats) -> Arrays:
        positions = cache["keys_0"].shape[2] + np.arange(embeddings.shape[1], dtype=np.int64)
        return self._session.run(
            {**audio, **cache, "embeddings": embeddings, "positions": positions}
        )


def _concatenate_windows(windows: Sequence[Arrays]) -> Arrays:
    if len(windows) == 1:
        return windows[0]
    return {name: np.concatenate([window[name] for window in windows]) for name in windows[0]}


def _filter_batch_rows(batch: Arrays, row_mask: Sequence[bool]) -> Arrays:
    """Drop the rows for which `row_mask` is False. Works in place, as the arrays are large."""
    for new_row, old_row in enumerate(np.flatnonzero(row_mask)):
        if new_row != old_row:
            for array in batch.values():
                array[new_row] = array[old_row]
    return {name: array[: sum(row_mask)] for name, array in batch.items()}


def _make_empty_cache(audio: Arrays) -> Arrays:
    """Return a self-attention KV cache of length 0 for each decoder layer."""
    window_count, _, heads, _, _, head_width = audio["audio_values_0"].shape
    empty_cache = np.empty((window_count, heads, 0, head_width), np.float32)
    return {name.removeprefix("audio_"): empty_cache for name in audio if name.startswith("audio_")}


def has_int8_overflow(directory: Path, *, wide: bool = False) -> bool:
    """Return whether the encoder's int8 matmul saturates on this CPU.

    The fast kernel does on x86 without VNNI, unless the converter limited the sums of weight pairs.
    """
    probe = OnnxSession(directory / "overflow_probe.onnx", threads=1, wide_int8=wide)
    # Ones quantize to the largest int8 value, and each output should be the sum of 64 of them.
    sums = probe.run({"ones": np.ones((16, 64), np.float32)})["sums"]
    return not np.allclose(sums, 64, rtol=0.01)
