"""Lavapipe, Mesa's Vulkan driver for the CPU, on which WebGPU runs with no GPU.

It is installed from conda-forge, as Debian's version is too old. Chromium's SwiftShader also works,
but is ten times slower and lacks float16.
"""

import asyncio
import ctypes
import os
import sys
from pathlib import Path

import onnxruntime
import rattler

from speechdx.runtime import webgpu

INSTALL_DIRECTORY = Path(sys.prefix, "lavapipe")
_INSTALL_MARKER = INSTALL_DIRECTORY / "installed"


async def _install_lavapipe():
    packages = ["mesa-lavapipe >=26.2,<27", "libvulkan-loader"]
    virtual_packages = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=virtual_packages)
    await rattler.install(records, INSTALL_DIRECTORY, show_progress=False)
    _INSTALL_MARKER.touch()


def enable_lavapipe(monkeypatch):
    """Install Lavapipe if it is missing, and make the plugin enumerate its adapters again."""
    if not _INSTALL_MARKER.exists():
        asyncio.run(_install_lavapipe())
    ctypes.CDLL(INSTALL_DIRECTORY / "lib" / "libvulkan.so.1", os.RTLD_GLOBAL)
    (driver,) = INSTALL_DIRECTORY.glob("share/vulkan/icd.d/lvp_icd*.json")
    webgpu.list_adapters()
    monkeypatch.setenv("VK_ICD_FILENAMES", str(driver))
    monkeypatch.setenv("MESA_SHADER_CACHE_DIR", str(INSTALL_DIRECTORY / "cache"))
    monkeypatch.setenv("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
    onnxruntime.unregister_execution_provider_library("webgpu")
    webgpu._register_plugin.cache_clear()
