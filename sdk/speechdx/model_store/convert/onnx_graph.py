"""Builds ONNX graphs from NumPy weights, so that no conversion needs torch."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
Shape = Sequence[int | str]

_RUNTIME_DOMAIN = "com.microsoft"
_PAGE_BYTES = 4096


class Graph:
    """Values are named by strings. Any other input to an operator becomes a constant."""

    def __init__(self, precision: DTypeLike = np.float32) -> None:
        """`precision` is the type of each float constant, and by default of inputs and outputs."""
        self._precision = precision
        self._graph = onnx.GraphProto(name="graph")
        self._external_tensors: dict[str, Array] = {}
        self._name_counter = count()

    def add_input(self, name: str, shape: Shape, dtype: DTypeLike | None = None) -> str:
        self._graph.input.append(_make_value_info(name, shape, dtype or self._precision))
        return name

    def add_output(
        self, name: str, value: str, shape: Shape, dtype: DTypeLike | None = None
    ) -> None:
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(_make_value_info(name, shape, dtype or self._precision))

    def add_op(self, op_type: str, *inputs: Any, **attributes: Any) -> str:
        """Add an operator, and return the name of its output."""
        return self.add_multi_output_op(1, op_type, *inputs, **attributes)[0]

    def add_multi_output_op(
        self, output_count: int, op_type: str, *inputs: Any, **attributes: Any
    ) -> list[str]:
        """Add an operator with `output_count` outputs. "ort.Name" is an ONNX Runtime contrib op."""
        names = [f"v{next(self._name_counter)}" for _ in range(output_count)]
        values = [
            value if isinstance(value, str) else self._add_constant(value) for value in inputs
        ]
        domain = _RUNTIME_DOMAIN if op_type.startswith("ort.") else ""
        op_type = op_type.removeprefix("ort.")
        self._graph.node.append(
            helper.make_node(op_type, values, names, domain=domain, **attributes)
        )
        return names

    def slice_rows(self, rows: Any, start: Any, stop: Any) -> str:
        """Add `rows[start:stop]`. The axis is optional in ONNX, but TensorRT requires it."""
        return self.add_op("Slice", rows, start, stop, [0])

    def split_heads(self, rows: str, head_count: int, order: Sequence[int] = (1, 0, 2)) -> str:
        """Reshape [tokens, width] to [heads, tokens, width / heads], or to another axis `order`."""
        return self.add_op(
            "Transpose", self.add_op("Reshape", rows, [0, head_count, -1]), perm=order
        )

    def join_heads(self, by_head: str) -> str:
        return self.add_op("Reshape", self.add_op("Transpose", by_head, perm=(1, 0, 2)), [0, -1])

    def save(self, path: Path) -> None:
        """Large weights go to a file beside the graph, which the runtime maps into memory."""
        weights_path = path.with_suffix(".weights")
        for name, array in self._external_tensors.items():
            with weights_path.open("ab") as file:
                # Pad to a page boundary, for memory mapping.
                file.write(bytes(-file.tell() % _PAGE_BYTES))
                external_data = {
                    "location": weights_path.name,
                    "offset": file.tell(),
                    "length": array.nbytes,
                }
                file.write(array.tobytes())
            tensor = self._graph.initializer.add(
                name=name,
                data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
                dims=array.shape,
                data_location=onnx.TensorProto.EXTERNAL,
            )
            for key, value in external_data.items():
                tensor.external_data.add(key=key, value=str(value))
        domains = {node.domain for node in self._graph.node}
        opsets = [helper.make_opsetid(domain, 1 if domain else 18) for domain in sorted(domains)]
        onnx.save(helper.make_model(self._graph, opset_imports=opsets, ir_version=9), path)

    def _add_constant(self, value: Any) -> str:
        name = f"c{next(self._name_counter)}"
        array = np.asarray(value)
        if array.dtype.kind == "f":
            array = array.astype(self._precision, copy=False)
        if array.nbytes > 16 * _PAGE_BYTES:
            self._external_tensors[name] = array
        else:
            self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name


def _make_value_info(name: str, shape: Shape, dtype: DTypeLike) -> onnx.ValueInfoProto:
    element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element_type, shape)
