"""Resemblyzer's speaker encoder as an ONNX graph: three LSTM layers and a projection."""

from pathlib import Path

import numpy as np

from speechdx.files import compute_sha256
from speechdx.model_store.convert.onnx_graph import Array, Graph

_MEL_BANDS = 40
_HIDDEN_SIZE = 256
_CHECKPOINT_SHA256 = "39373b86598fa3da9fcddee6142382efe09777e8d37dc9c0561f41f0070f134e"
# The checkpoint is a pickle, and loading one can run code. As its hash is pinned, the tensors are
# read from known byte offsets instead: each layer's input and hidden weights, then their biases.
_LAYER_OFFSETS = (
    (269_883, 433_723, 5_676_603, 5_680_699),
    (1_482_299, 2_530_875, 5_684_795, 5_688_891),
    (3_579_451, 4_628_027, 5_692_987, 5_697_083),
)
_PROJECTION_OFFSETS = (7_731, 6_699)
# torch orders the gates input, forget, cell, output; ONNX input, output, forget, cell.
_GATE_ORDER = [0, 3, 1, 2]


def convert(source: Path, target: Path) -> None:
    checkpoint = source / "pretrained.pt"
    if compute_sha256(checkpoint) != _CHECKPOINT_SHA256:
        raise ValueError("the SHA-256 of pretrained.pt does not match Resemblyzer 0.1.4")

    def read_tensor(offset: int, *shape: int) -> Array:
        return np.fromfile(checkpoint, "<f4", int(np.prod(shape)), offset=offset).reshape(shape)

    def read_gates(offset: int, *input_shape: int) -> Array:
        return read_tensor(offset, 4, _HIDDEN_SIZE, *input_shape)[_GATE_ORDER].reshape(
            1, 4 * _HIDDEN_SIZE, *input_shape
        )

    graph = Graph()
    states = graph.add_input("mel", ["frames", "batch", _MEL_BANDS])
    for layer, (input_offset, hidden_offset, *bias_offsets) in enumerate(_LAYER_OFFSETS):
        weights = (
            read_gates(input_offset, _HIDDEN_SIZE if layer else _MEL_BANDS),
            read_gates(hidden_offset, _HIDDEN_SIZE),
        )
        bias = np.concatenate([read_gates(offset) for offset in bias_offsets], axis=1)
        states, final_state = graph.add_multi_output_op(
            2, "LSTM", states, *weights, bias, hidden_size=_HIDDEN_SIZE
        )
        states = graph.add_op("Squeeze", states, [1])
    weight = read_tensor(_PROJECTION_OFFSETS[0], _HIDDEN_SIZE, _HIDDEN_SIZE)
    bias = read_tensor(_PROJECTION_OFFSETS[1], _HIDDEN_SIZE)
    projection = graph.add_op("Gemm", graph.add_op("Squeeze", final_state, [0]), weight.T, bias)
    graph.add_output("voice", graph.add_op("Relu", projection), ["batch", _HIDDEN_SIZE])
    graph.save(target / "encoder.onnx")
