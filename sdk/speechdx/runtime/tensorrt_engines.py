"""Builds TensorRT engines and locates their files.

Two libraries share one interface. TensorRT-RTX builds portable engines and needs no GPU to do so.
Standard TensorRT, which data-center GPUs and Jetsons require, builds only for the local GPU.
"""

import hashlib
import json
from collections import deque
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from speechdx.errors import DeviceError
from speechdx.files import compute_sha256, replace_atomically
from speechdx.runtime import cuda
from speechdx.runtime.onnx_session import InputShapes, wrap_device_errors

if TYPE_CHECKING:
    import onnx

_RTX_MODULE = "tensorrt_rtx_bindings"
# Compute capabilities 8.0, 8.6, 8.9 and 12: the A100, and RTX cards from the 30 series on.
RTX_CAPABILITIES = (80, 86, 89, 120, 121)
# CUDA 13.0, in the encoding of `cuDriverGetVersion`.
MIN_RTX_DRIVER_VERSION = 13000


@cache
def import_tensorrt() -> Any:
    """Return standard TensorRT if it is installed and has a GPU, else TensorRT-RTX, else None."""
    for name in ["tensorrt", _RTX_MODULE] if cuda.get_first_gpu() else [_RTX_MODULE]:
        with suppress(ImportError, OSError):
            return import_module(name)
    return None


def is_tensorrt_rtx() -> bool:
    return bool(import_tensorrt().__name__ == _RTX_MODULE)


def get_library_name() -> str:
    return f"{'TensorRT-RTX' if is_tensorrt_rtx() else 'TensorRT'} {import_tensorrt().__version__}"


@cache
def get_logger() -> Any:
    """Return a logger that stores the last error. TensorRT's own would print to the terminal."""
    tensorrt = import_tensorrt()

    class Logger(tensorrt.ILogger):  # type: ignore[misc, name-defined]
        def __init__(self) -> None:
            tensorrt.ILogger.__init__(self)
            self.errors = deque(["no error was logged"], maxlen=1)

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(tensorrt.ILogger.Severity.ERROR):
                self.errors.append(message)

    return Logger()


def make_tensorrt_error(action: str, graph_path: Path) -> DeviceError:
    return DeviceError(
        f"{get_library_name()} cannot {action} {graph_path.name}: {get_logger().errors[-1]}"
    )


def get_bundled_engine_path(graph_path: Path) -> Path:
    return graph_path.with_suffix(".engine")


def has_candidate_engine(home: Path, graph_path: Path) -> bool:
    """A cheap precheck: `get_cached_engine_path` imports TensorRT and hashes the weights."""
    return get_bundled_engine_path(graph_path).is_file() or any(
        home.glob(f"engines/{graph_path.stem}-*.engine")
    )


def get_cached_engine_path(home: Path, graph_path: Path, shapes: InputShapes) -> Path:
    """The name hashes what the engine depends on: graph, shapes, library and, unless RTX, GPU."""
    identity = [
        [
            compute_sha256(file)
            for file in (graph_path, graph_path.with_suffix(".weights"))
            if file.is_file()
        ],
        sorted(shapes.items()),
        get_library_name(),
        None if is_tensorrt_rtx() else repr(cuda.get_first_gpu()),
    ]
    key = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]
    return home / "engines" / f"{graph_path.stem}-{key}.engine"


def load_graph_with_slice_axes(graph_path: Path) -> onnx.ModelProto:
    """Load the graph without weights, adding the `Slice` axes that TensorRT requires.

    Bundles written by 0.1.0 omit that input.
    """
    import onnx

    model = onnx.load(graph_path, load_external_data=False)
    for node in model.graph.node:
        if node.op_type == "Slice" and len(node.input) == 3:
            node.input.append(axes := f"{node.output[0]}_axes")
            model.graph.initializer.append(
                onnx.helper.make_tensor(axes, onnx.TensorProto.INT64, [1], [0])
            )
    return model


def build_engine(graph_path: Path, shapes: InputShapes, engine_path: Path) -> None:
    """Build a float32 engine that accepts any input shape within `shapes`."""
    with wrap_device_errors("tensorrt", graph_path.name):
        plan = _build_plan(graph_path, shapes)
    with replace_atomically(engine_path) as temp_path:
        temp_path.write_bytes(plan)


def _build_plan(graph_path: Path, shapes: InputShapes) -> Any:
    tensorrt = import_tensorrt()
    builder = tensorrt.Builder(get_logger())
    strongly_typed = 1 << int(tensorrt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    network = builder.create_network(strongly_typed)
    parser = tensorrt.OnnxParser(network, get_logger())
    # The path tells the parser where the weights are.
    if not parser.parse(
        load_graph_with_slice_axes(graph_path).SerializeToString(), str(graph_path)
    ):
        raise DeviceError(
            f"{get_library_name()} cannot parse {graph_path.name}: {parser.get_error(0)}"
        )
    config = builder.create_builder_config()
    # TF32 rounding would change the edges of the Cookie Theft model's semantic graph.
    config.clear_flag(tensorrt.BuilderFlag.TF32)
    profile = builder.create_optimization_profile()
    for name, (min_shape, typical_shape, max_shape) in shapes.items():
        profile.set_shape(name, min_shape, typical_shape, max_shape)
    config.add_optimization_profile(profile)
    if (plan := builder.build_serialized_network(network, config)) is None:
        raise make_tensorrt_error("build", graph_path)
    return plan
