"""An ONNX Runtime session for one graph."""

import io
from collections.abc import Iterator, Mapping
from contextlib import (
    AbstractContextManager,
    contextmanager,
    nullcontext,
    redirect_stdout,
    suppress,
)
from copy import copy
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol, Self

import onnxruntime
from numpy.typing import NDArray

from speechdx.cancellation import NO_CANCELLATION, CancellationToken
from speechdx.errors import DeviceError, SpeechdxError
from speechdx.runtime import webgpu
from speechdx.runtime.forking import PerProcess

Arrays = Mapping[str, NDArray[Any]]
Shape = tuple[int, ...]
# The (minimum, typical, maximum) shapes of each input that has a dynamic axis.
InputShapes = Mapping[str, tuple[Shape, Shape, Shape]]

PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "webgpu": webgpu.PROVIDER,
}


@cache
def _register_shared_arena() -> None:
    """Share one memory arena among all sessions, so that each does not retain its own peak."""
    arena = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory_type = onnxruntime.OrtMemType.DEFAULT
    with suppress(RuntimeError):  # The host program has registered one already.
        onnxruntime.create_and_register_allocator(
            onnxruntime.OrtMemoryInfo("Cpu", arena, 0, memory_type), onnxruntime.OrtArenaCfg({})
        )


@cache
def _load_cuda_libraries() -> None:
    """Load CUDA and cuDNN from NVIDIA's pip packages."""
    with redirect_stdout(io.StringIO()):
        onnxruntime.preload_dlls(directory="")


@contextmanager
def wrap_device_errors(device: str, model_name: str) -> Iterator[None]:
    """Re-raise any GPU failure as `DeviceError`. The GPU libraries' errors share no base class."""
    try:
        yield
    except Exception as error:
        if device == "cpu" or isinstance(error, SpeechdxError):
            raise
        raise DeviceError(
            f"Cannot run {model_name} on {device}: {summarize_error(error)}. "
            "Set `device=cpu` to run without the GPU."
        ) from error


def summarize_error(error: Exception) -> str:
    """Return the first line, without ONNX Runtime's prefix of source path and failed condition."""
    return str(error).strip().partition("\n")[0].rpartition(" was false. ")[2].rstrip(".")


class GraphRunner(Protocol):
    """A graph loaded on `device`. `run` is thread-safe."""

    device: str

    def run(self, inputs: Arrays) -> dict[str, NDArray[Any]]: ...


class Cancellable:
    """A model whose runs check `_cancellation`."""

    _cancellation = NO_CANCELLATION

    def with_cancellation(self, cancellation: CancellationToken) -> Self:
        """Return a view that shares the weights, and raises `Cancelled` on `cancellation`."""
        view = copy(self)
        view._cancellation = cancellation
        return view


class OnnxSession(Cancellable):
    def __init__(
        self, path: Path, threads: int, device: str = "cpu", *, wide_int8: bool = False
    ) -> None:
        """`wide_int8` selects slower int8 kernels that cannot overflow on older x86 processors."""
        # In case the host program imported onnxruntime before speechdx could turn telemetry off.
        onnxruntime.disable_telemetry_events()
        _register_shared_arena()
        options = onnxruntime.SessionOptions()
        # With shared allocators, WebGPU's plugin gives wrong results.
        options.add_session_config_entry("session.use_env_allocators", str(int(device != "webgpu")))
        options.intra_op_num_threads = threads
        options.log_severity_level = 4  # Fatal errors only.
        # Each input length would otherwise get its own memory plan, which is never freed.
        options.enable_mem_pattern = False
        # Each session has its own thread pool, which must not spin while another session runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.add_session_config_entry("session.x64quantprecision", str(int(wide_int8)))
        self.device, self._name = device, path.name
        with self._get_device_lock():
            self._session = PerProcess(
                partial(_open_session, path, options, device),
                # With one thread there is no pool, so a forked child can share the session.
                after_fork="refuse" if device != "cpu" else "share" if threads == 1 else "remake",
            )
        self._output_names = [output.name for output in self._session.get().get_outputs()]
        if self._session.get().get_providers()[0] != PROVIDERS[device]:
            raise DeviceError(f"ONNX Runtime could not load its libraries for {device}.")

    def get_input_shape(self, name: str) -> list[Any]:
        """A dynamic axis is given by name instead of size."""
        inputs = self._session.get().get_inputs()
        return list(next(graph_input.shape for graph_input in inputs if graph_input.name == name))

    def run(self, inputs: Arrays) -> dict[str, NDArray[Any]]:
        self._cancellation.check()
        # A GPU run is never terminated, as its queued work may still use the buffers.
        options = self._cancellation.run_options if self.device == "cpu" else None
        with self._get_device_lock(), wrap_device_errors(self.device, self._name):
            try:
                values = self._session.get().run(self._output_names, inputs, options)
            except Exception:
                self._cancellation.check()  # ONNX Runtime reports termination as a failure.
                raise
        return dict(zip(self._output_names, values, strict=True))

    @contextmanager
    def lock_session(self) -> Iterator[Any]:
        """Yield the raw session under its device lock, for a caller that keeps GPU tensors."""
        with self._get_device_lock():
            yield self._session.get()

    def _get_device_lock(self) -> AbstractContextManager[Any]:
        return webgpu.LOCK.get() if self.device == "webgpu" else nullcontext()


def _open_session(path: Path, options: Any, device: str) -> Any:
    if device == "webgpu":
        # Plugin providers are set in `options`. WebGPU uses the high-performance GPU.
        options.add_provider_for_devices(webgpu.list_adapters()[:1], webgpu.OPTIONS)
        return onnxruntime.InferenceSession(path, options, enable_fallback=False)
    providers: list[Any] = [PROVIDERS["cpu"]]
    if device == "cuda":
        _load_cuda_libraries()
        # TF32 keeps only 10 bits of mantissa, which is enough to change which word pairs pass the
        # similarity threshold of the Cookie Theft model's semantic graph.
        providers.insert(0, (PROVIDERS["cuda"], {"use_tf32": 0}))
    return onnxruntime.InferenceSession(path, options, providers, enable_fallback=False)
