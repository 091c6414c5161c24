"""Whisper on CTranslate2: the engine for an NVIDIA GPU, and an option on a CPU."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import ctranslate2
import numpy as np

from speechdx.asr.base import CPU_BATCHING, Batching
from speechdx.asr.whisper import padding
from speechdx.asr.whisper.engine import DecodeRequest, DecodeResult, Predict
from speechdx.asr.whisper.vocabulary import Vocabulary
from speechdx.errors import DeviceError, ModelError
from speechdx.runtime import cuda
from speechdx.runtime.forking import PerProcess
from speechdx.runtime.onnx_session import Cancellable
from speechdx.runtime.runtime import Runtime
from speechdx.types.audio import Floats

_SMALL_MODELS_MEL_BANDS = 80
# Estimates for turbo in float16: the weights, and the peak activations of one window.
_WEIGHTS_GB, _WINDOW_GB = 2.0, 0.3
_MAX_BATCH_WINDOWS, _MAX_WORKERS = 8, 4


@dataclass(frozen=True, eq=False)
class _EncodedWindow:
    """One window of the encoder's output, which stays on the device as a whole batch."""

    batch: Any
    row: int


def choose_cuda_batching(memory_gb: float) -> Batching:
    """Return the largest batch size and worker count that fit in `memory_gb` of free memory."""
    max_concurrent_windows = max(int((memory_gb - _WEIGHTS_GB) / _WINDOW_GB), 1)
    windows = min(max_concurrent_windows, _MAX_BATCH_WINDOWS)
    return Batching(windows, workers=min(max_concurrent_windows // windows, _MAX_WORKERS))


class CTranslate2Engine(Cancellable):
    library = "ctranslate2"

    def __init__(self, runtime: Runtime, directory: Path, device: str) -> None:
        is_gpu = device == "cuda"
        self.device = device
        self.vocabulary = Vocabulary(directory)
        self.batching = choose_cuda_batching(cuda.get_free_memory_gb()) if is_gpu else CPU_BATCHING
        load_model = partial(_load_model, directory, device, runtime.threads, self.batching.workers)
        try:
            self._models = PerProcess(load_model, after_fork="refuse" if is_gpu else "remake")
            self.mel_bands: int = self._model.n_mels
            if is_gpu:
                self.run_self_test()
        except (RuntimeError, ValueError) as error:
            error_type = DeviceError if is_gpu else ModelError
            raise error_type(
                f"CTranslate2 cannot run {directory.name} on {device}: {error}"
            ) from error

    @property
    def _model(self) -> Any:
        # A CTranslate2 call cannot be interrupted, so check for cancellation before each one.
        self._cancellation.check()
        return self._models.get()

    def run_self_test(self) -> None:
        """Run on silence, to detect missing libraries, insufficient memory and NaN output early."""
        (encoded,) = self.encode([np.zeros((self.mel_bands, 2 * padding.FULL_STEPS), np.float32)])
        (decoded,) = self._align([DecodeRequest(encoded, 1, 50)], [self.vocabulary.encode("a")])
        if not np.isfinite(decoded.probabilities).all():
            raise ValueError("its output is not a number")

    def compute_padded_steps(self, speech_steps: int) -> int:
        # With under 30 s of input, large-v3 models hallucinate after the end of the speech. A GPU
        # gains more from equal-length windows, which can be batched, than from short ones.
        if self.mel_bands > _SMALL_MODELS_MEL_BANDS or self.device == "cuda":
            return padding.FULL_STEPS
        return padding.compute_padded_steps(speech_steps)

    def encode(self, mels: Sequence[Floats]) -> list[_EncodedWindow]:
        encoded = []
        for _, equal_length_mels in groupby(mels, key=np.shape):
            features = np.ascontiguousarray(np.stack(list(equal_length_mels)))
            batch = self._model.encode(ctranslate2.StorageView.from_array(features))
            encoded += [_EncodedWindow(batch, row) for row in range(len(features))]
        return encoded

    def detect_languages(self, windows: Sequence[_EncodedWindow]) -> list[dict[str, float]]:
        return [
            {token.strip("<|>"): probability for token, probability in token_probabilities}
            for rows in _iter_contiguous_slices(windows)
            for token_probabilities in self._model.detect_language(_make_tensor_view(windows[rows]))
        ]

    def decode(self, requests: Sequence[DecodeRequest], prompt: str) -> list[DecodeResult]:
        decoded = []
        for rows in _iter_contiguous_slices([request.encoded for request in requests]):
            decoded += self._align(requests[rows], self._generate(requests[rows], prompt))
        return decoded

    @contextmanager
    def open_predictor(self, encoded: _EncodedWindow) -> Iterator[Predict]:
        def predict(tokens: Sequence[int]) -> Floats:
            # Text in a prompt is decoded token by token, with logits for each. See `_generate`.
            text_token_count = (
                len(tokens) - 1 - list(tokens).index(self.vocabulary.no_timestamps_token)
            )
            (result,) = self._model.generate(
                _make_tensor_view([encoded]),
                [list(tokens)],
                beam_size=1,
                max_length=max(2 * (text_token_count + 1), len(tokens) + 1),
                return_logits_vocab=True,
                suppress_tokens=[],
                suppress_blank=False,
            )
            logits = result.logits[0][text_token_count].to_device(ctranslate2.Device.cpu)
            return np.array(logits, np.float32).ravel()

        yield predict

    def _generate(self, requests: Sequence[DecodeRequest], prompt: str) -> list[list[int]]:
        prefix = self.vocabulary.build_prefix(prompt, requests[0].language)
        # Greedy output is prefix-stable, so decode to the largest limit and truncate per window.
        max_tokens = max(request.max_tokens for request in requests)
        results = self._model.generate(
            _make_tensor_view([request.encoded for request in requests]),
            [prefix] * len(requests),
            beam_size=1,
            # CTranslate2 generates at most `max_length` / 2 tokens, and at most `max_length` in
            # all, counting the prefix.
            max_length=max(2 * max_tokens, len(prefix) + max_tokens),
            suppress_tokens=self.vocabulary.suppressed_tokens,
        )
        end = self.vocabulary.eot_token
        return [
            [token for token in result.sequences_ids[0] if token < end][: request.max_tokens]
            for request, result in zip(requests, results, strict=True)
        ]

    def _align(
        self, requests: Sequence[DecodeRequest], texts: Sequence[list[int]]
    ) -> list[DecodeResult]:
        # In a batch of equal-length windows, CTranslate2's longest text shifts the others' times.
        if len(requests) > 1 and len({request.speech_steps for request in requests}) == 1:
            pairs = zip(requests, texts, strict=True)
            return [self._align([request], [text])[0] for request, text in pairs]
        alignments = self._model.align(
            _make_tensor_view([request.encoded for request in requests]),
            self.vocabulary.build_task_tokens(requests[0].language),
            texts,
            # `align` takes mel frames: two per encoder step.
            [2 * request.speech_steps for request in requests],
        )
        decoded = []
        for request, tokens, alignment in zip(requests, texts, alignments, strict=True):
            # The DTW path is a list of (token, step). Reversed, each token keeps its earliest step.
            first_steps = dict(reversed(alignment.alignments))
            steps = [first_steps.get(row, request.speech_steps) for row in range(len(tokens) + 1)]
            decoded.append(DecodeResult(tokens, alignment.text_token_probs, steps))
        return decoded


def _iter_contiguous_slices(windows: Sequence[_EncodedWindow]) -> Iterator[slice]:
    """Yield a slice for each run of `windows` that are adjacent rows of one encoder batch."""
    start = 0
    for _, group in groupby(
        enumerate(windows), lambda item: (id(item[1].batch), item[1].row - item[0])
    ):
        stop = start + len(list(group))
        yield slice(start, stop)
        start = stop


def _make_tensor_view(windows: Sequence[_EncodedWindow]) -> Any:
    """Return adjacent `windows` as one zero-copy tensor. CTranslate2 tensors cannot be sliced."""
    batch, first_row = windows[0].batch, windows[0].row
    if len(windows) == batch.shape[0]:
        return batch
    protocol = "__cuda_array_interface__" if batch.device == "cuda" else "__array_interface__"
    interface = getattr(batch, protocol)
    window_shape = interface["shape"][1:]
    offset = first_row * math.prod(window_shape) * np.dtype(interface["typestr"]).itemsize
    overrides = {
        "shape": (len(windows), *window_shape),
        "data": (interface["data"][0] + offset, False),
    }
    return ctranslate2.StorageView.from_array(SimpleNamespace(**{protocol: interface | overrides}))


def _load_model(directory: Path, device: str, threads: int, workers: int) -> Any:
    load_model = partial(
        ctranslate2.models.Whisper,
        str(directory),
        device,
        # Workers share one copy of the weights.
        inter_threads=max(workers, 1),
        intra_threads=max(threads // max(workers, 1), 1),
    )
    if device == "cuda":
        # Cards below compute capability 7.0 have no fast float16.
        has_float16 = "float16" in ctranslate2.get_supported_compute_types(device)
        # Load on this thread: on a virtual GPU, an allocator is destroyed when its thread exits.
        return load_model(compute_type="float16" if has_float16 else "auto")
    # Load on a temporary thread: loading creates an OpenMP pool, which does not survive a fork.
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(load_model, compute_type="int8").result()
