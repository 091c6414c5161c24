"""Benchmarks a model on each available device, selects the fastest, and caches the choice."""

import hashlib
import json
import os
import shutil
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from time import perf_counter

from pydantic import BaseModel

from speechdx.errors import DeviceError, OutputError
from speechdx.files import compute_sha256, replace_atomically
from speechdx.runtime import cuda, webgpu
from speechdx.runtime.forking import PerProcess
from speechdx.runtime.onnx_session import summarize_error
from speechdx.types.progress import Progress, ProgressCallback, ignore_progress
from speechdx.types.provenance import get_installed_version

# A shorter run is timed three times and the minimum is used, to reduce noise.
_RETIME_BELOW_SECONDS = 0.5
_LIBRARIES = ("speechdx", "onnxruntime", "onnxruntime-gpu", webgpu.PACKAGE)
# Concurrent benchmarks would slow each other down.
_BENCHMARK_LOCK = PerProcess(threading.RLock)


class DeviceTiming(BaseModel, frozen=True):
    load_seconds: float
    """Includes the probe check and the warm-up overhead of the first run."""
    run_seconds: float

    def estimate_total_seconds(self, run_count: int) -> float:
        return self.load_seconds + run_count * self.run_seconds


class DeviceChoice(BaseModel, frozen=True):
    """The device selected for a model, with each candidate's timing or failure message."""

    model: str
    device: str
    timings: dict[str, DeviceTiming]
    failures: dict[str, str]


class DeviceSelector:
    """Caches each choice by graph hash, GPUs, library versions and thread count."""

    def __init__(
        self, home: Path, threads: int, progress: ProgressCallback = ignore_progress
    ) -> None:
        self._cache_directory = home / "devices"
        self._threads = threads
        self._progress = progress
        self.choices: dict[Path, DeviceChoice] = {}
        """The choices made or read by this process, keyed by cache path."""

    @property
    def is_cache_writable(self) -> bool:
        """If False, benchmarks are skipped: repeating them in every process costs too much."""
        existing_path = next(
            path
            for path in (self._cache_directory, *self._cache_directory.parents)
            if path.exists()
        )
        return existing_path.is_dir() and os.access(existing_path, os.W_OK)

    def load_fastest[Model](
        self,
        model_name: str,
        graph_path: Path,
        loaders: Mapping[str, Callable[[], Model]],
        run: Callable[[Model], object],
        *,
        run_count: int = 10,
    ) -> Model:
        """Load the model on its fastest device.

        Args:
            model_name: The name that `doctor` shows.
            graph_path: The file whose hash identifies the model.
            loaders: A loader for each device, including "cpu". A loader raises `DeviceError` if
                the model cannot run on its device or fails its probe.
            run: Runs a loaded model on a typical input.
            run_count: Devices are ranked by load time plus this many runs, as a GPU loads slowly.
        """
        if len(loaders) == 1:
            return loaders["cpu"]()
        cache_path = self._get_cache_path(compute_sha256(graph_path), list(loaders))
        if (choice := self._read_choice(cache_path)) and choice.device in loaders:
            with suppress(DeviceError):  # Benchmark again if the cached device fails.
                return loaders[choice.device]()
        if not self.is_cache_writable:
            return loaders["cpu"]()
        self._progress(Progress(f"Timing {model_name} on each device"))
        with _BENCHMARK_LOCK.get():
            choice, instance = _benchmark_devices(model_name, loaders, run, run_count)
        self._write_choice(cache_path, choice)
        return instance

    def select_fastest_device[Model](
        self,
        benchmark_name: str,
        loaders: Mapping[str, Callable[[], Model]],
        run: Callable[[Model], object],
        *,
        run_count: int,
    ) -> str:
        """Like `load_fastest`, but return the device name. A cached choice loads nothing."""
        cache_path = self._get_cache_path(benchmark_name, list(loaders))
        with _BENCHMARK_LOCK.get():
            if not (choice := self._read_choice(cache_path)):
                if not self.is_cache_writable:
                    return "cpu"
                choice, _ = _benchmark_devices(benchmark_name, loaders, run, run_count)
                self._write_choice(cache_path, choice)
        return choice.device

    def clear_cache(self) -> None:
        self.choices.clear()
        shutil.rmtree(self._cache_directory, ignore_errors=True)

    def _get_cache_path(self, model_id: str, devices: list[str]) -> Path:
        machine = [repr(cuda.get_first_gpu()), webgpu.list_gpu_names(), self._threads]
        identity = [model_id, devices, machine, [*map(get_installed_version, _LIBRARIES)]]
        key = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]
        return self._cache_directory / f"{key}.json"

    def _read_choice(self, cache_path: Path) -> DeviceChoice | None:
        with suppress(OSError, ValueError):  # The cache file is missing or corrupt.
            self.choices[cache_path] = DeviceChoice.model_validate_json(cache_path.read_bytes())
        return self.choices.get(cache_path)

    def _write_choice(self, cache_path: Path, choice: DeviceChoice) -> None:
        self.choices[cache_path] = choice
        # Ignore a failed write: the disk may be full.
        with suppress(OutputError), replace_atomically(cache_path) as temp_path:
            temp_path.write_text(choice.model_dump_json(), encoding="utf-8")


def _benchmark_devices[Model](
    model_name: str,
    loaders: Mapping[str, Callable[[], Model]],
    run: Callable[[Model], object],
    run_count: int,
) -> tuple[DeviceChoice, Model]:
    timings: dict[str, DeviceTiming] = {}
    failures: dict[str, str] = {}
    for device, load in loaders.items():
        try:
            instance, timings[device] = _benchmark_device(load, run)
        except Exception as error:  # Any GPU failure only excludes that device.
            if device == "cpu":
                raise
            failures[device] = summarize_error(error)
            continue
        if device == min(timings, key=lambda name: timings[name].estimate_total_seconds(run_count)):
            best_device, best_instance = device, instance
        del instance  # Free a slower instance before the next one loads.
    choice = DeviceChoice(model=model_name, device=best_device, timings=timings, failures=failures)
    return choice, best_instance


def _benchmark_device[Model](
    load: Callable[[], Model], run: Callable[[Model], object]
) -> tuple[Model, DeviceTiming]:
    start_time = perf_counter()
    instance = load()
    run(instance)
    cold_start_seconds = perf_counter() - start_time
    seconds = _time_run(run, instance)
    if seconds < _RETIME_BELOW_SECONDS:
        seconds = min(seconds, _time_run(run, instance), _time_run(run, instance))
    return instance, DeviceTiming(
        load_seconds=max(cold_start_seconds - seconds, 0), run_seconds=seconds
    )


def _time_run[Model](run: Callable[[Model], object], instance: Model) -> float:
    start_time = perf_counter()
    run(instance)
    return perf_counter() - start_time
