"""Loads a graph on a GPU and validates it against its probe: stored inputs and expected outputs."""

from contextlib import suppress
from pathlib import Path

from speechdx.errors import DeviceError
from speechdx.model_store.probe import read_probe
from speechdx.runtime import tensorrt_engines
from speechdx.runtime.onnx_session import GraphRunner, InputShapes, OnnxSession, wrap_device_errors
from speechdx.runtime.tensorrt_session import TensorRtSession

PROBE_TOLERANCE = 1e-3


def load_validated_session(graph_path: Path, threads: int, device: str) -> OnnxSession:
    """Load the graph on `device`, "cuda" or "webgpu". Raise `DeviceError` if it fails its probe."""
    with wrap_device_errors(device, graph_path.name):
        session = OnnxSession(graph_path, threads, device)
        check_probe(session, graph_path)
    return session


def load_validated_engine(graph_path: Path, engine_path: Path) -> TensorRtSession:
    with wrap_device_errors("tensorrt", graph_path.name):
        session = TensorRtSession(engine_path)
        check_probe(session, graph_path)
    return session


def load_tensorrt_session(
    graph_path: Path, shapes: InputShapes, home: Path, *, build: bool
) -> TensorRtSession:
    """Load the bundled engine, or else the cached one. If neither works and `build`, build one."""
    if (bundled_path := tensorrt_engines.get_bundled_engine_path(graph_path)).is_file():
        with suppress(DeviceError):  # It may target another GPU or TensorRT version.
            return load_validated_engine(graph_path, bundled_path)
    cached_path = tensorrt_engines.get_cached_engine_path(home, graph_path, shapes)
    if cached_path.is_file():
        with suppress(DeviceError):
            return load_validated_engine(graph_path, cached_path)
    if not build:
        raise DeviceError(f"No TensorRT engine for {graph_path.name} works on this machine.")
    tensorrt_engines.build_engine(graph_path, shapes, cached_path)
    try:
        return load_validated_engine(graph_path, cached_path)
    except DeviceError:
        cached_path.unlink()
        raise


def check_probe(session: GraphRunner, graph_path: Path) -> None:
    probe = read_probe(graph_path)
    if (error := probe.compute_absolute_error(session.run(probe.inputs))) > PROBE_TOLERANCE:
        raise make_probe_error(graph_path, session.device, error)


def make_probe_error(graph_path: Path, device: str, error: float) -> DeviceError:
    return DeviceError(
        f"{graph_path.name} gives wrong results on {device}: its output for the probe, a stored "
        f"test input, is off by {error:.2g}."
    )
