"""Runs a TensorRT engine."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechdx.errors import DeviceError
from speechdx.runtime import cuda, tensorrt_engines
from speechdx.runtime.forking import PerProcess
from speechdx.runtime.onnx_session import Arrays

# The key of the scratch buffer, which cannot collide with a tensor name.
_SCRATCH_BUFFER = ""


class TensorRtSession:
    device = "tensorrt"

    def __init__(self, engine_path: Path) -> None:
        self._engine_context = PerProcess(lambda: _EngineContext(engine_path), after_fork="refuse")

    def run(self, inputs: Arrays) -> dict[str, NDArray[Any]]:
        return self._engine_context.get().run(inputs)


class _EngineContext:
    def __init__(self, engine_path: Path) -> None:
        tensorrt = tensorrt_engines.import_tensorrt()
        self._engine_path = engine_path
        self._lock = threading.Lock()
        self._stream = cuda.Stream()
        # The runtime must outlive the engine, and the engine must outlive its context.
        self._runtime = tensorrt.Runtime(tensorrt_engines.get_logger())
        self._engine = self._runtime.deserialize_cuda_engine(engine_path.read_bytes())
        self._check_result(self._engine, "load")
        # By default a context reserves memory for its largest input, such as 5,000 words.
        allocation_strategy = tensorrt.ExecutionContextAllocationStrategy.USER_MANAGED
        self._context = self._engine.create_execution_context(allocation_strategy)
        self._check_result(self._context, "start")
        names = map(self._engine.get_tensor_name, range(self._engine.num_io_tensors))
        self._dtypes = {
            name: tensorrt.nptype(self._engine.get_tensor_dtype(name)) for name in names
        }
        self._output_names = [
            name
            for name in self._dtypes
            if self._engine.get_tensor_mode(name) == tensorrt.TensorIOMode.OUTPUT
        ]

    def __del__(self) -> None:
        with suppress(AttributeError, DeviceError):  # `__init__` failed, or the driver shut down.
            self._stream.close()

    def run(self, inputs: Arrays) -> dict[str, NDArray[Any]]:
        context, stream = self._context, self._stream
        # TensorRT may drop an unused graph input, so pass only the inputs that the engine has.
        arrays = {
            name: np.ascontiguousarray(inputs[name], dtype)
            for name, dtype in self._dtypes.items()
            if name not in self._output_names
        }
        with self._lock:
            stream.bind_context()
            for name, array in arrays.items():
                self._check_result(context.set_input_shape(name, array.shape))
                self._check_result(context.set_tensor_address(name, stream.upload(name, array)))
            outputs = {
                name: np.empty(tuple(context.get_tensor_shape(name)), self._dtypes[name])
                for name in self._output_names
            }
            for name, array in outputs.items():
                self._check_result(
                    context.set_tensor_address(name, stream.ensure_buffer(name, array.nbytes))
                )
            scratch_size = context.update_device_memory_size_for_shapes()
            context.set_device_memory(
                stream.ensure_buffer(_SCRATCH_BUFFER, scratch_size), scratch_size
            )
            self._check_result(context.execute_async_v3(stream.handle))
            for name, array in outputs.items():
                stream.download(name, array)
            stream.synchronize()
        return outputs

    def _check_result(self, result: object, action: str = "run") -> None:
        """TensorRT signals failure by returning None or False, and logs the cause."""
        if result is None or result is False:
            raise tensorrt_engines.make_tensorrt_error(action, self._engine_path)
