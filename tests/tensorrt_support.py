"""Checks that TensorRT can build a graph without modification."""

import tempfile
from pathlib import Path

import onnx
import pytest

from speechdx.runtime import tensorrt_engines

needs_tensorrt = pytest.mark.skipif(
    not tensorrt_engines.import_tensorrt(), reason="needs the tensorrt extra"
)


def assert_engine_builds(graph, shapes):
    """Without TensorRT, as on macOS, only the graph's structure is checked."""
    model = onnx.load(graph, load_external_data=False)
    assert tensorrt_engines.load_graph_with_slice_axes(graph) == model, "use Graph.slice"
    inputs = model.graph.input
    dynamic_inputs = {
        i.name for i in inputs if any(d.dim_param for d in i.type.tensor_type.shape.dim)
    }
    assert dynamic_inputs == set(shapes)
    if tensorrt_engines.import_tensorrt():
        with tempfile.TemporaryDirectory() as directory:
            tensorrt_engines.build_engine(graph, shapes, Path(directory, "engine"))
