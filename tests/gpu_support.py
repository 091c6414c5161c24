"""Fakes of the CUDA driver and of TensorRT's runtime, which use host memory and the CPU."""

import ctypes
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx

from speechdx.runtime.onnx_session import OnnxSession


class FakeCudaDriver:
    """Fakes `cuda.bindings.driver`, whose functions return (status, *outputs). 0 is success."""

    CUdevice_attribute = SimpleNamespace(
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR=0,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR=1,
    )

    def __init__(self):
        self.memory = {}
        self.capability = (8, 9)
        self.version = 13000

    def __getattr__(self, name):
        if name in {"cuDeviceGet", "cuDevicePrimaryCtxRetain", "cuStreamCreate"}:
            return lambda *_: (0, 1)
        assert name in {"cuInit", "cuCtxSetCurrent", "cuStreamSynchronize", "cuStreamDestroy"}
        return lambda *_: (0,)

    def cuDeviceGetName(self, length, device):
        return 0, b"Fake GPU\0".ljust(length)

    def cuDeviceGetAttribute(self, attribute, device):
        return 0, self.capability[attribute]

    def cuDriverGetVersion(self):
        return 0, self.version

    def cuMemGetInfo(self):
        return 0, 3 * 2**30, 8 * 2**30

    def cuDeviceTotalMem(self, device):
        return 0, 8 * 2**30

    def cuMemAlloc(self, size):
        block = ctypes.create_string_buffer(size)
        self.memory[ctypes.addressof(block)] = block
        return 0, ctypes.addressof(block)

    def cuMemFree(self, address):
        del self.memory[address]
        return (0,)

    def cuMemcpyHtoDAsync(self, target, source, size, stream):
        self.memory[target][:size] = ctypes.string_at(source, size)
        return (0,)

    def cuMemcpyDtoHAsync(self, target, source, size, stream):
        assert size <= len(self.memory[source])
        ctypes.memmove(target, source, size)
        return (0,)


def write_fake_engine(graph, shapes, target):
    target.parent.mkdir(exist_ok=True)
    target.write_text(json.dumps([str(graph), shapes]))


def make_fake_runtime_class(tensorrt, driver, machine):
    """Return a fake `tensorrt.Runtime` class, which loads what `write_fake_engine` writes."""
    dtypes = {1: tensorrt.float32, 7: tensorrt.int64, 9: tensorrt.bool}

    class Context:
        def __init__(self, path, shapes, inputs):
            self._session, self._shape_limits, self._inputs = OnnxSession(path, 1), shapes, inputs
            self._shapes, self._addresses = {}, {}

        def set_input_shape(self, name, shape):
            self._shapes[name] = shape
            min_shape, _, max_shape = self._shape_limits.get(name, [shape] * 3)
            return np.array_equal(np.clip(shape, min_shape, max_shape), shape)

        def set_tensor_address(self, name, address):
            self._addresses[name] = address
            return True

        def get_tensor_shape(self, name):
            return self._run_session()[name].shape

        def update_device_memory_size_for_shapes(self):
            return 256

        def set_device_memory(self, address, size):
            assert len(driver.memory[address]) >= size

        def execute_async_v3(self, stream):
            for name, array in self._run_session().items():
                array = array + np.float32(0.01 * machine.has_wrong_output)
                driver.memory[self._addresses[name]][: array.nbytes] = array.tobytes()
            return True

        def _run_session(self):
            arrays = {
                name: np.ndarray(self._shapes[name], dtype, driver.memory[self._addresses[name]])
                for name, dtype in self._inputs.items()
            }
            return self._session.run(arrays)

    class Runtime:
        def __init__(self, logger):
            pass

        def deserialize_cuda_engine(self, plan):
            if not plan.startswith(b"["):
                return None
            path, shapes = json.loads(plan)
            graph = onnx.load(path, load_external_data=False).graph
            tensors = {
                value.name: dtypes[value.type.tensor_type.elem_type]
                for value in (*graph.input, *graph.output)
            }
            inputs = {value.name: tensorrt.nptype(tensors[value.name]) for value in graph.input}
            modes = tensorrt.TensorIOMode
            return SimpleNamespace(
                num_io_tensors=len(tensors),
                get_tensor_name=list(tensors).__getitem__,
                get_tensor_dtype=tensors.__getitem__,
                get_tensor_mode=lambda name: modes.INPUT if name in inputs else modes.OUTPUT,
                create_execution_context=lambda _: Context(Path(path), shapes, inputs),
            )

    return Runtime
