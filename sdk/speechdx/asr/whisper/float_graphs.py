"""Whisper's encoder and decoder on WebGPU, in float16 if the GPU supports it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from speechdx.asr.whisper import padding
from speechdx.cancellation import NO_CANCELLATION, CancellationToken
from speechdx.errors import DeviceError
from speechdx.model_store.probe import read_probe
from speechdx.runtime.gpu_session import make_probe_error
from speechdx.runtime.onnx_session import Arrays, OnnxSession, wrap_device_errors
from speechdx.runtime.runtime import Runtime
from speechdx.types.audio import Floats

# The maximum relative error of a probe. Each layer amplifies rounding error on the probe's noise:
# in float16, turbo's encoder deviates by 2% after one layer and 16% after all. So the first-layer
# probe detects slightly inaccurate kernels, and the full probe detects overflow and large errors.
_PROBE_TOLERANCES: dict[DTypeLike, float] = {np.float16: 0.25, np.float32: 1e-3}
_FIRST_LAYER, _FIRST_LAYER_TOLERANCE = "first_layer.onnx", 0.03
# Added to an attention score to mask it.
_MASKED_SCORE = -1e4
_HOST_OUTPUTS = ("state", "rough_logits", "attention")


class FloatGraph:
    """A graph that has passed its probe. `precision` is the dtype of its inputs and outputs."""

    def __init__(self, graph: Path, threads: int, device: str, precision: DTypeLike) -> None:
        self.directory, self.precision = graph.parent, precision
        file = graph if precision == np.float16 else graph.with_stem(f"{graph.stem}_float32")
        probe = read_probe(graph)
        with wrap_device_errors(device, graph.name):
            self.session = OnnxSession(file, threads, device)
            error = probe.compute_relative_error(self.run(probe.inputs))
        is_first_layer = graph.name == _FIRST_LAYER
        if error > (_FIRST_LAYER_TOLERANCE if is_first_layer else _PROBE_TOLERANCES[precision]):
            raise make_probe_error(graph, device, error)

    def run(self, inputs: Arrays) -> Arrays:
        return self.session.run(
            {
                name: array.astype(self.precision) if array.dtype.kind == "f" else array
                for name, array in inputs.items()
            }
        )


def load_on_webgpu(runtime: Runtime, graph: Path) -> FloatGraph:
    with suppress(DeviceError):  # The GPU's float16 is missing or too inaccurate.
        FloatGraph(graph.with_name(_FIRST_LAYER), runtime.threads, "webgpu", np.float16)
        return FloatGraph(graph, runtime.threads, "webgpu", np.float16)
    return FloatGraph(graph, runtime.threads, "webgpu", np.float32)


class FloatEncoder:
    def __init__(self, graph: FloatGraph) -> None:
        self._graph = graph
        self.padding_stride = padding.read_stride(graph.directory)
        self.device = graph.session.device
        self.mel_bands: int = graph.session.get_input_shape("mel")[1]

    def encode(self, mel: Floats, cancellation: CancellationToken = NO_CANCELLATION) -> Arrays:
        cancellation.check()
        return self._graph.run({"mel": mel[None]})


class FloatDecoder:
    def __init__(self, graph: FloatGraph) -> None:
        self._graph = graph

    @contextmanager
    def start(
        self, windows: Sequence[Arrays], cancellation: CancellationToken = NO_CANCELLATION
    ) -> Iterator[_Decoding]:
        cancellation.check()
        onnx_session = self._graph.session
        with onnx_session.lock_session() as session:
            decoding = _Decoding(
                session, onnx_session.device, _pad_windows(windows, self._graph.precision)
            )
            try:
                yield decoding
            finally:
                decoding.close()  # Free its tensors while the session is still held exclusively.


class _Decoding:
    """The encoder output is copied to the GPU once, and the KV cache stays on the GPU."""

    def __init__(self, session: Any, device: str, audio: Arrays) -> None:
        self._session, self._device = session, device
        self._binding = session.io_binding()
        window_count, heads, _, head_width = audio["audio_values_0"].shape
        self._precision = audio["mask"].dtype
        self._cache_names = [name.removeprefix("audio_") for name in audio if name != "mask"]
        empty_cache = np.empty((window_count, heads, 0, head_width), self._precision)
        self._bind_inputs({**audio, **dict.fromkeys(self._cache_names, empty_cache)})
        # Finished windows stay in the batch: dropping a row would mean copying all the others.
        self._window_count, self._active_rows = window_count, list(range(window_count))
        self._position = 0

    def step(self, embeddings: Floats) -> Arrays:
        binding, token_count = self._binding, embeddings.shape[1]
        rows = np.zeros((self._window_count, *embeddings.shape[1:]), self._precision)
        rows[self._active_rows] = embeddings
        positions = self._position + np.arange(token_count, dtype=np.int64)
        self._position += token_count
        is_future = np.arange(self._position) > positions[:, None]
        causal_mask = np.where(is_future, _MASKED_SCORE, 0).astype(self._precision)
        self._bind_inputs({"embeddings": rows, "positions": positions, "causal_mask": causal_mask})
        binding.clear_binding_outputs()
        for name in _HOST_OUTPUTS:
            binding.bind_output(name)
        for name in self._cache_names:
            binding.bind_output(f"next_{name}", self._device)
        self._session.run_with_iobinding(binding)
        values = binding.get_outputs()
        for name, value in zip(self._cache_names, values[len(_HOST_OUTPUTS) :], strict=True):
            binding.bind_ortvalue_input(name, value)
        return {
            name: value.numpy()[self._active_rows].astype(np.float32)
            for name, value in zip(_HOST_OUTPUTS, values, strict=False)
        }

    def filter_rows(self, row_mask: Sequence[bool]) -> None:
        self._active_rows = list(compress(self._active_rows, row_mask))

    def truncate_cache(self, token_count: int) -> None:
        cache = self._binding.copy_outputs_to_cpu()[len(_HOST_OUTPUTS) :]
        truncated_cache = (np.ascontiguousarray(array[:, :, :token_count]) for array in cache)
        self._bind_inputs(dict(zip(self._cache_names, truncated_cache, strict=True)))
        self._position = token_count

    def close(self) -> None:
        self._binding.clear_binding_inputs()
        self._binding.clear_binding_outputs()

    def _bind_inputs(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        for name, array in arrays.items():
            self._binding.bind_cpu_input(name, array)


def _pad_windows(windows: Sequence[Arrays], precision: DTypeLike) -> Arrays:
    """Pad `windows` to 30 s and batch them, adding the attention mask for the padding."""
    heads, _, head_width = windows[0]["audio_values_0"].shape
    window_count, steps = len(windows), padding.FULL_STEPS
    batch = {"mask": np.full((window_count, 1, 1, steps), _MASKED_SCORE, precision)}
    for name in windows[0]:
        sizes = (head_width, steps) if name.startswith("audio_keys") else (steps, head_width)
        batch[name] = np.zeros((window_count, heads, *sizes), precision)
    for row, window in enumerate(windows):
        batch["mask"][row, ..., : window["audio_values_0"].shape[1]] = 0
        for name, array in window.items():
            batch[name][row, :, : array.shape[1], : array.shape[2]] = array
    return batch
