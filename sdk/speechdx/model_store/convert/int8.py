"""Quantized matrix products for ONNX Runtime's CPU provider, each suited to one input shape."""

import numpy as np
from onnx import TensorProto

from speechdx.model_store.convert.onnx_graph import Array, Graph

# Weights per quantization block. With larger blocks, ONNX Runtime's order of summation depends on
# the number of rows, so a result would depend on its batch.
_BLOCK_SIZE = 64


def add_per_channel_matmul(graph: Graph, rows: str, weight: Array, *bias: Array) -> str:
    """Use int8 weights with a scale per output channel: fastest for many rows, as in an encoder."""
    levels, scales = _quantize_without_overflow(weight)
    # Without an explicit zero point, ONNX Runtime before 1.31 ignores `wide_int8`.
    return graph.add_op("ort.DynamicQuantizeMatMul", rows, levels, scales, np.int8(0), *bias)


def add_prequantized_matmul(
    graph: Graph, quantized_input: list[str], weight: Array, bias: Array
) -> str:
    """Like `add_per_channel_matmul`, on the three outputs of `DynamicQuantizeLinear`."""
    rows, row_scale, row_zero_point = quantized_input
    levels, scales = _quantize_without_overflow(weight)
    operands = (rows, levels, row_scale, scales, row_zero_point, np.int8(0), bias)
    return graph.add_op("ort.MatMulIntegerToFloat", *operands)


def add_row_scaled_matmul(graph: Graph, rows: str, weight: Array, bias: Array) -> str:
    """Normalize each row first: in GELU outputs, outlier rows would set the activation scale."""
    peaks = graph.add_op("Max", graph.add_op("ReduceMax", rows, [-1]), 0.2)
    product = add_per_channel_matmul(graph, graph.add_op("Div", rows, peaks), weight)
    return graph.add_op("Add", graph.add_op("Mul", product, peaks), bias)


def add_blockwise_matmul(
    graph: Graph, rows: str, weight: Array, *bias: Array, bits: int = 8
) -> str:
    """Use blockwise quantization: as fast as per-channel for one token, and more accurate."""
    output_count, input_count = weight.shape
    zero_point = 2 ** (bits - 1)
    blocks = weight.reshape(output_count, -1, _BLOCK_SIZE)
    scales = np.maximum(np.abs(blocks).max(axis=-1), 1e-12) / (zero_point - 1)
    packed_levels = (np.rint(blocks / scales[..., None]) + zero_point).astype(np.uint8)
    if bits == 4:  # Two weights per byte.
        packed_levels = packed_levels[..., ::2] | packed_levels[..., 1::2] << 4
    # Accuracy level 4 quantizes the activations to int8 too.
    attributes = {
        "K": input_count,
        "N": output_count,
        "bits": bits,
        "block_size": _BLOCK_SIZE,
        "accuracy_level": 4,
    }
    return graph.add_op("ort.MatMulNBits", rows, packed_levels, scales, "", "", *bias, **attributes)


def quantize_columns(graph: Graph, rows: str) -> tuple[str, str, str]:
    """Return per-column int8 levels, scales and means, where rows = levels * scale + mean."""
    means = graph.add_op("ReduceMean", rows, [0])
    centered_rows = graph.add_op("Sub", rows, means)
    peaks = graph.add_op(
        "Max", graph.add_op("ReduceMax", graph.add_op("Abs", centered_rows), [0]), 1e-6
    )
    scales = graph.add_op("Div", peaks, 127.0)
    return (
        graph.add_op("QuantizeLinear", graph.add_op("Div", centered_rows, scales), 1.0, np.int8(0)),
        scales,
        means,
    )


# ONNX Runtime's fastest int8 kernel takes a single row of unsigned values, and old x86 processors
# overflow if those exceed 7 bits. So the two functions below split each vector into two rows of
# 7 bits, on a broadcast axis, and combine the two products.


def add_signed_vector_matmul(graph: Graph, vectors: str, levels: str) -> str:
    """Multiply [..., 1, 1, n] floats, split by sign, by [..., 1, n, m] int8 `levels`."""
    peaks = graph.add_op(
        "Max", graph.add_op("ReduceMax", graph.add_op("Abs", vectors), [-1]), 1e-12
    )
    parts = graph.add_op(
        "Mul", graph.add_op("Div", vectors, peaks), np.reshape([1.0, -1.0], (2, 1, 1))
    )
    products = graph.add_op("MatMulInteger", graph.add_op("QuantizeLinear", parts, 1 / 127), levels)
    positive, negative = graph.add_multi_output_op(2, "Split", products, axis=-3, num_outputs=2)
    difference = graph.add_op("DequantizeLinear", graph.add_op("Sub", positive, negative), 1 / 127)
    return graph.add_op("Mul", difference, peaks)


def add_probability_matmul(graph: Graph, probabilities: str, levels: str) -> str:
    """Like `add_signed_vector_matmul`, for values in [0, 1] split into high and low 7 bits."""
    digit_scales = np.reshape([127.0, 127.0 * 128], (2, 1, 1))
    fixed_point = graph.add_op(
        "Mul", graph.add_op("Add", probabilities, 0.5 / digit_scales.max()), digit_scales
    )
    digits = graph.add_op(
        "BitwiseAnd", graph.add_op("Cast", fixed_point, to=TensorProto.INT32), np.int32(127)
    )
    products = graph.add_op(
        "MatMulInteger", graph.add_op("Cast", digits, to=TensorProto.UINT8), levels
    )
    scaled_products = graph.add_op(
        "Div", graph.add_op("Cast", products, to=TensorProto.FLOAT), digit_scales
    )
    return graph.add_op("ReduceSum", scaled_products, [-3])


def _quantize_without_overflow(weight: Array) -> tuple[Array, Array]:
    """Return [inputs, outputs] levels that cannot overflow the fast int8 kernel, and their scales.

    Without VNNI, x86 sums each pair of adjacent products in 16 bits. With inputs up to 255, that
    is safe if the pair's weights sum to at most 128, which holds here even after rounding.
    """
    pair_sums = np.abs(weight[:, ::2] + weight[:, 1::2]).max(axis=1)
    scales = np.maximum(np.maximum(np.abs(weight).max(axis=1), pair_sums), 1e-12) / 127
    return np.rint(weight / scales[:, None]).astype(np.int8).T, scales
