"""ONNX Runtime's WebGPU plugin, which supports any GPU through Vulkan, Metal or Direct3D 12."""

import threading
from functools import cache
from importlib import import_module
from typing import Any

import onnxruntime

from speechdx.runtime.forking import PerProcess
from speechdx.types.provenance import get_installed_version

PACKAGE = "onnxruntime-ep-webgpu"
PROVIDER = "WebGpuExecutionProvider"
OPTIONS = {"powerPreference": "high-performance"}

# All sessions share one command queue, which only one thread may use at a time.
LOCK = PerProcess(threading.RLock)


def list_adapters() -> list[Any]:
    """Return the plugin's devices. A software adapter is listed only if explicitly enabled."""
    with LOCK.get():
        return _register_plugin()[0]


def get_load_error() -> str | None:
    """Return the message if the installed plugin failed to load, else None."""
    with LOCK.get():
        return _register_plugin()[1]


@cache
def _register_plugin() -> tuple[list[Any], str | None]:
    if not get_installed_version(PACKAGE):
        return [], None
    try:
        if not _list_registered_devices():  # The host program may have registered it already.
            plugin = import_module("onnxruntime_ep_webgpu")
            onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
        return _list_registered_devices(), None
    except Exception as error:  # ONNX Runtime's errors share no base class.
        return [], str(error).strip().rstrip(".")


def _list_registered_devices() -> list[Any]:
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]


def list_gpu_names() -> list[str]:
    """Return the name of each hardware GPU, excluding software adapters."""
    devices = [adapter.device for adapter in list_adapters()]
    return [
        device.metadata.get("Description") or f"GPU {device.vendor_id:04x}:{device.device_id:04x}"
        for device in devices
        if device.type == onnxruntime.OrtHardwareDeviceType.GPU
    ]
