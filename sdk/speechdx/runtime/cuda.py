"""Access to the CUDA driver, through NVIDIA's optional `cuda-bindings` package, and to cuBLAS."""

import ctypes
import sys
from dataclasses import dataclass
from functools import cache
from importlib import import_module, metadata
from typing import Any

from numpy.typing import NDArray

from speechdx.errors import DeviceError
from speechdx.types.provenance import get_installed_version

BINDINGS_PACKAGE = "cuda-bindings"
_IS_WINDOWS = sys.platform == "win32"
DRIVER_LIBRARY = "nvcuda.dll" if _IS_WINDOWS else "libcuda.so.1"
CUBLAS_LIBRARY = "cublas64_12.dll" if _IS_WINDOWS else "libcublas.so.12"
_CUBLAS_PACKAGE = "nvidia-cublas-cu12"


@dataclass(frozen=True)
class Gpu:
    name: str
    driver_version: int
    capability: int
    """The compute capability times 10: 89 for 8.9."""
    memory_gb: float


@cache
def _import_driver() -> Any:
    return import_module("cuda.bindings.driver")


def _call_driver(function_name: str, *arguments: Any) -> Any:
    """Return the function's first output, if any. Raise `DeviceError` on a nonzero status."""
    status, *outputs = getattr(_import_driver(), function_name)(*arguments)
    if status:
        raise DeviceError(f"NVIDIA's driver failed in {function_name}, with error {int(status)}.")
    return outputs[0] if outputs else None


@cache
def get_first_gpu() -> Gpu | None:
    """Return CUDA device 0, or None if the bindings, the driver or the device is missing."""
    try:
        _call_driver("cuInit", 0)
        device = _call_driver("cuDeviceGet", 0)
        attributes = _import_driver().CUdevice_attribute
        major, minor = (
            _call_driver("cuDeviceGetAttribute", attribute, device)
            for attribute in (
                attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            )
        )
        return Gpu(
            name=_call_driver("cuDeviceGetName", 256, device).partition(b"\0")[0].decode(),
            driver_version=_call_driver("cuDriverGetVersion"),
            capability=10 * major + minor,
            memory_gb=round(_call_driver("cuDeviceTotalMem", device) / 2**30, 1),
        )
    except ImportError, RuntimeError, DeviceError:  # The bindings raise RuntimeError for no driver.
        return None


@cache
def load_cublas() -> bool:
    """Preload cuBLAS for CTranslate2, from pip's package or else the system. False on failure."""
    files = metadata.files(_CUBLAS_PACKAGE) if get_installed_version(_CUBLAS_PACKAGE) else None
    paths = [str(file.locate()) for file in files or () if file.name == CUBLAS_LIBRARY]
    try:
        ctypes.CDLL(paths[0] if paths else CUBLAS_LIBRARY)
    except OSError:
        return False
    return True


def _use_primary_context() -> Any:
    """Bind device 0's primary context, which TensorRT and CTranslate2 share, to this thread."""
    context = _call_driver("cuDevicePrimaryCtxRetain", _call_driver("cuDeviceGet", 0))
    _call_driver("cuCtxSetCurrent", context)
    return context


def get_free_memory_gb() -> float:
    """Return the memory of device 0 that no process has allocated."""
    _use_primary_context()
    return float(_call_driver("cuMemGetInfo") / 2**30)


class Stream:
    """A CUDA stream on device 0, with named device buffers that grow on demand."""

    def __init__(self) -> None:
        self._buffers: dict[str, tuple[int, int]] = {}  # Name to (address, size).
        self._context = _use_primary_context()
        self.handle = int(_call_driver("cuStreamCreate", 0))

    def bind_context(self) -> None:
        _call_driver("cuCtxSetCurrent", self._context)

    def ensure_buffer(self, name: str, size: int) -> int:
        """Return the buffer's device address, reallocating it if it has under `size` bytes."""
        if name in self._buffers and self._buffers[name][1] < size:
            _call_driver("cuMemFree", self._buffers.pop(name)[0])
        if name not in self._buffers:
            self._buffers[name] = int(_call_driver("cuMemAlloc", max(size, 1))), size
        return self._buffers[name][0]

    def upload(self, name: str, array: NDArray[Any]) -> int:
        """Enqueue a copy to the device, and return its address.

        `array` must be contiguous, and must stay alive until `synchronize` returns.
        """
        address = self.ensure_buffer(name, array.nbytes)
        _call_driver("cuMemcpyHtoDAsync", address, array.ctypes.data, array.nbytes, self.handle)
        return address

    def download(self, name: str, array: NDArray[Any]) -> None:
        """Enqueue a copy of a buffer into `array`, which is valid after `synchronize`."""
        address, _ = self._buffers[name]
        _call_driver("cuMemcpyDtoHAsync", array.ctypes.data, address, array.nbytes, self.handle)

    def synchronize(self) -> None:
        _call_driver("cuStreamSynchronize", self.handle)

    def close(self) -> None:
        self.bind_context()
        while self._buffers:
            _call_driver("cuMemFree", self._buffers.popitem()[1][0])
        _call_driver("cuStreamDestroy", self.handle)
