"""A MatMul benchmark that decides whether to prepare any model for WebGPU."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from speechdx.runtime.device_selection import DeviceSelector
from speechdx.runtime.onnx_session import OnnxSession

_MATRIX_SIZE, _MATMUL_COUNT = 1024, 4
# This many runs cost as much computation as screening a long recording.
_RUNS_PER_LONG_RECORDING = 1000


def is_webgpu_faster(selector: DeviceSelector, threads: int) -> bool:
    """Time MatMul on WebGPU and on the CPU, because an adapter may be emulated in software."""

    def run_session(session: OnnxSession) -> None:
        session.run({"matrix": np.zeros((_MATRIX_SIZE, _MATRIX_SIZE), np.float32)})

    loaders = {
        device: partial(_build_matmul_session, threads, device) for device in ("cpu", "webgpu")
    }
    return (
        selector.select_fastest_device(
            "matrix products", loaders, run_session, run_count=_RUNS_PER_LONG_RECORDING
        )
        == "webgpu"
    )


def _build_matmul_session(threads: int, device: str) -> OnnxSession:
    from speechdx.model_store.convert.onnx_graph import Graph

    graph = Graph()
    product = matrix = graph.add_input("matrix", [_MATRIX_SIZE, _MATRIX_SIZE])
    for _ in range(_MATMUL_COUNT):
        product = graph.add_op("MatMul", product, matrix)
    graph.add_output("product", product, [_MATRIX_SIZE, _MATRIX_SIZE])
    with TemporaryDirectory() as directory:
        graph.save(path := Path(directory, "products.onnx"))
        return OnnxSession(path, threads, device)
