"""The model store, device and thread budget that all stages share."""

import os
import threading
from collections.abc import Callable, Hashable
from functools import cache, partial
from pathlib import Path
from typing import Any

import loky  # type: ignore[import-untyped]
import numpy as np

from speechdx.errors import DeviceError, OptionError
from speechdx.model_store.probe import read_probe
from speechdx.model_store.store import ModelStore
from speechdx.runtime import gpu, tensorrt_engines, webgpu
from speechdx.runtime.device_selection import DeviceSelector
from speechdx.runtime.forking import PerProcess
from speechdx.runtime.gpu_session import load_tensorrt_session, load_validated_session
from speechdx.runtime.onnx_session import Arrays, GraphRunner, InputShapes, OnnxSession
from speechdx.runtime.webgpu_benchmark import is_webgpu_faster

DEVICES = ("auto", "cpu", *gpu.GPU_DEVICES)

# Inference is bound by memory bandwidth, so more threads give no speedup.
_MAX_DEFAULT_THREADS = 8
_MAX_THREADS = 256


def get_default_thread_count() -> int:
    if (env_value := os.environ.get("SPEECHDX_THREADS", "")).isdigit():
        return int(env_value)
    # Unlike `os.cpu_count`, this respects the CPU affinity and a container's quota.
    return min(int(loky.cpu_count()), _MAX_DEFAULT_THREADS)


def validate_device_name(device: str) -> None:
    if device not in DEVICES:
        raise OptionError(f"The device is one of {', '.join(DEVICES)}, not '{device}'.")


class Runtime:
    """Loads each model once, on the selected device. Thread-safe."""

    def __init__(
        self, store: ModelStore | None = None, *, device: str = "auto", threads: int | None = None
    ) -> None:
        self.store = store or ModelStore()
        self.device = device
        self.threads = get_default_thread_count() if threads is None else threads
        if not 1 <= self.threads <= _MAX_THREADS:
            raise OptionError(f"`threads` must be from 1 to {_MAX_THREADS}.")
        validate_device_name(device)
        if device in gpu.GPU_DEVICES and (requirement := gpu.find_missing_requirement(device)):
            raise DeviceError(f"Cannot use {device}: {requirement}")
        self.device_selector = DeviceSelector(self.store.home, self.threads, self.store.progress)
        self._models: dict[Hashable, Any] = {}
        # A lock that is held during a fork would never be released in the child.
        self._locks: PerProcess[dict[Hashable, threading.Lock]] = PerProcess(dict)

    @property
    def tries_cuda(self) -> bool:
        """Whether to try CTranslate2 on CUDA, which is preferred without a benchmark."""
        return self.device not in {"cpu", "webgpu"} and gpu.find_missing_requirement("cuda") is None

    @property
    def tries_webgpu(self) -> bool:
        """Whether to benchmark models on WebGPU. False for a software adapter."""
        if self.device == "cpu" or not webgpu.list_gpu_names():
            return False
        return is_webgpu_faster(self.device_selector, self.threads)

    def load[Model](self, factory: Callable[..., Model], *arguments: Hashable) -> Model:
        """Return the cached result of `factory(self, *arguments)`, which is called only once."""
        key = (factory, *arguments)
        with self._locks.get().setdefault(key, threading.Lock()):
            if key not in self._models:
                self._models[key] = factory(self, *arguments)
        model: Model = self._models[key]
        return model

    def load_session(self, path: Path, shapes: InputShapes) -> GraphRunner:
        """Load a graph on `device`, or on the fastest for "auto". A GPU must pass the probe."""
        if self.device == "cpu":
            return self.load_cpu_session(path)
        if self.device == "tensorrt":
            return load_tensorrt_session(path, shapes, self.store.home, build=True)
        if self.device == "webgpu" or (self.device == "cuda" and gpu.has_cuda_provider()):
            return load_validated_session(path, self.threads, self.device)
        get_inputs = cache(partial(_build_typical_inputs, path, shapes))
        return self.device_selector.load_fastest(
            f"{path.parent.name}/{path.name}",
            path,
            self._build_loaders(path, shapes),
            lambda session: session.run(get_inputs()),
        )

    def load_cpu_session(
        self, path: Path, threads: int | None = None, *, wide_int8: bool = False
    ) -> OnnxSession:
        """Load a graph on the CPU regardless of `device`: for int8 graphs and small ones."""
        return OnnxSession(path, threads or self.threads, wide_int8=wide_int8)

    def _build_loaders(
        self, path: Path, shapes: InputShapes
    ) -> dict[str, Callable[[], GraphRunner]]:
        """Return a loader for each device that could run the graph."""
        loaders: dict[str, Callable[[], GraphRunner]] = {
            "cpu": partial(self.load_cpu_session, path)
        }
        if self.tries_webgpu:
            loaders["webgpu"] = partial(load_validated_session, path, self.threads, "webgpu")
        if gpu.has_cuda_provider():
            loaders["cuda"] = partial(load_validated_session, path, self.threads, "cuda")
        # Building an engine can take minutes, so only an existing engine is a candidate.
        home = self.store.home
        is_tensorrt_usable = tensorrt_engines.has_candidate_engine(
            home, path
        ) and not gpu.find_missing_requirement("tensorrt")
        if is_tensorrt_usable and (
            tensorrt_engines.get_bundled_engine_path(path).is_file()
            or tensorrt_engines.get_cached_engine_path(home, path, shapes).is_file()
        ):
            loaders["tensorrt"] = partial(load_tensorrt_session, path, shapes, home, build=False)
        return loaders


def _build_typical_inputs(graph_path: Path, shapes: InputShapes) -> Arrays:
    """Return inputs of the typical shapes, filled with 0, which is also a valid index."""
    return {
        name: np.zeros(shapes[name][1], array.dtype) if name in shapes else array
        for name, array in read_probe(graph_path).inputs.items()
    }
