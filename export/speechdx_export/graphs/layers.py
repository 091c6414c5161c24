"""Torch layers as ONNX operators."""

import numpy as np
from torch import Tensor, nn

from speechdx.model_store.convert.onnx_graph import Graph
from speechdx.types.audio import Floats


def to_array(parameter: Tensor) -> Floats:
    return parameter.detach().cpu().numpy()


def add_linear(graph: Graph, rows: str, layer: nn.Linear) -> str:
    product = graph.add_op("MatMul", rows, to_array(layer.weight).T)
    return product if layer.bias is None else graph.add_op("Add", product, to_array(layer.bias))


def add_layer_norm(graph: Graph, rows: str, norm: nn.LayerNorm) -> str:
    gain, bias = to_array(norm.weight), to_array(norm.bias)
    return graph.add_op("LayerNormalization", rows, gain, bias, epsilon=norm.eps)


def add_masked_mean(graph: Graph, rows: str, mask: str) -> str:
    """Average the rows where `mask` is 1 along the first axis. The result is zero if none is."""
    total = graph.add_op("ReduceSum", graph.add_op("Mul", rows, mask), [0], keepdims=0)
    count = graph.add_op("ReduceSum", mask, [0], keepdims=0)
    return graph.add_op("Div", total, graph.add_op("Max", count, 1.0))


def add_lstm(graph: Graph, sequence: str, module: nn.LSTM, suffixes: list[str]) -> str:
    """Add one LSTM layer, from [steps, batch, width] to [steps, directions, batch, size].

    `suffixes` are those of torch's weight names, one per direction, such as
    ["l0", "l0_reverse"]. With a single suffix, the layer runs forward.
    """

    def stack_weights(prefix: str) -> Floats:
        by_gate = [
            np.split(to_array(getattr(module, f"{prefix}_{suffix}")), 4) for suffix in suffixes
        ]
        # Torch orders the gates input, forget, cell, output; ONNX input, output, forget, cell.
        return np.stack([np.concatenate([i, o, f, c]) for i, f, c, o in by_gate])

    return graph.add_op(
        "LSTM",
        sequence,
        stack_weights("weight_ih"),
        stack_weights("weight_hh"),
        np.concatenate([stack_weights("bias_ih"), stack_weights("bias_hh")], axis=1),
        hidden_size=module.hidden_size,
        direction="bidirectional" if len(suffixes) == 2 else "forward",
    )
