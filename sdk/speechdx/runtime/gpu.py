"""Checks whether each GPU device is usable, and reports the missing requirement if not."""

import sys

import onnxruntime

from speechdx.runtime import cuda, tensorrt_engines, webgpu
from speechdx.runtime.onnx_session import PROVIDERS
from speechdx.types.provenance import get_installed_version

GPU_DEVICES = ("webgpu", "cuda", "tensorrt")


def format_install_advice(extra: str) -> str:
    return f'In the speechdx directory, run: pip install ".[{extra}]"'


def has_onnxruntime_conflict() -> bool:
    """Whether the CPU and GPU builds are both installed. They overwrite each other's files."""
    return all(map(get_installed_version, ("onnxruntime", "onnxruntime-gpu")))


def has_cudnn_conflict() -> bool:
    """Whether cuDNN for both CUDA 12 and 13 is installed. They share one directory."""
    return all(map(get_installed_version, ("nvidia-cudnn-cu12", "nvidia-cudnn-cu13")))


def is_present() -> bool:
    return bool(cuda.get_first_gpu() or webgpu.list_gpu_names())


def has_cuda_provider() -> bool:
    """Whether ONNX Runtime can use CUDA, which requires onnxruntime-gpu."""
    return PROVIDERS["cuda"] in onnxruntime.get_available_providers() and bool(cuda.get_first_gpu())


def find_missing_requirement(device: str) -> str | None:
    """Return why `device`, one of `GPU_DEVICES`, is unusable and how to fix it, or None."""
    return {"webgpu": _check_webgpu, "cuda": _check_cuda, "tensorrt": _check_tensorrt}[device]()


def describe_device(device: str) -> str:
    """Return the hardware name of a usable `device`."""
    if device == "webgpu":
        return ", ".join(webgpu.list_gpu_names()) or "a software adapter, which `auto` never uses"
    gpu = cuda.get_first_gpu()
    assert gpu
    return (
        gpu.name if device == "cuda" else f"{gpu.name}, with {tensorrt_engines.get_library_name()}"
    )


def _check_webgpu() -> str | None:
    if not get_installed_version(webgpu.PACKAGE):
        return f"the webgpu extra is not installed. {format_install_advice('webgpu')}"
    if load_error := webgpu.get_load_error():
        return f"its plugin does not load: {load_error}."
    if not webgpu.list_adapters():
        loader = " and libvulkan1" if sys.platform == "linux" else ""
        return f"WebGPU finds no GPU. Install the GPU's driver{loader}."
    return None


def _describe_missing_nvidia_gpu(extra: str) -> str:
    if not get_installed_version(cuda.BINDINGS_PACKAGE):
        advice = format_install_advice(extra)
        return f"no NVIDIA GPU can be detected without {cuda.BINDINGS_PACKAGE}. {advice}"
    return f"no NVIDIA GPU with a driver ({cuda.DRIVER_LIBRARY}) was found. Check `nvidia-smi`."


def _check_cuda() -> str | None:
    if not cuda.get_first_gpu():
        return _describe_missing_nvidia_gpu("cuda")
    import ctranslate2

    if not ctranslate2.get_cuda_device_count():
        return "CTranslate2 finds no GPU. It needs a driver for CUDA 12; its Arm build has no CUDA."
    if not cuda.load_cublas():
        return f"cuBLAS ({cuda.CUBLAS_LIBRARY}) is not installed. {format_install_advice('cuda')}"
    return None


def _check_tensorrt() -> str | None:
    if not (gpu := cuda.get_first_gpu()):
        return _describe_missing_nvidia_gpu("tensorrt")
    if not tensorrt_engines.import_tensorrt():
        return f"TensorRT is not installed. {format_install_advice('tensorrt')}"
    is_rtx = tensorrt_engines.is_tensorrt_rtx()
    if is_rtx and gpu.capability not in tensorrt_engines.RTX_CAPABILITIES:
        return f"TensorRT-RTX does not run on the {gpu.name}. {format_install_advice('gpu')}"
    if is_rtx and gpu.driver_version < tensorrt_engines.MIN_RTX_DRIVER_VERSION:
        return "TensorRT-RTX needs a driver for CUDA 13. Update NVIDIA's driver."
    return None
