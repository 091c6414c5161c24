"""The speech-gesture model's fusion and classification head in ONNX, for one chunk."""

from collections.abc import Mapping
from functools import reduce

import numpy as np

from speechdx.model_store.convert.onnx_graph import Graph
from speechdx_export.graphs.layers import add_layer_norm, add_linear, add_masked_mean, to_array
from speechdx_training.models.speech_gesture.fusion import MASK_LOGIT, Block, Fusion, Transformer
from speechdx_training.models.speech_gesture.network import SpeechGesture


def build_fusion_head(model: SpeechGesture) -> Graph:
    """The graph outputs `probabilities` and, with MulT and gesture, gesture-to-text `attention`."""
    graph = Graph()
    fusion = model.fusion
    streams, present = {}, {}
    for name, projection in fusion.inputs.items():
        rows = graph.add_input(name, ["tokens", projection.in_features])
        streams[name] = add_linear(graph, rows, projection)
        present[name] = graph.add_input(f"{name}_present", ["tokens", 1])
    if fusion.kind == "mult":
        streams = _add_mult_fusion(graph, streams, present, fusion)
    means = [add_masked_mean(graph, rows, present[name]) for name, rows in streams.items()]
    if fusion.kind == "add":
        fused = graph.add_op("Sum", *means)
    elif fusion.kind == "multiply":
        absence_flags = [
            graph.add_op("Sub", 1.0, graph.add_op("ReduceMax", mask, keepdims=0))
            for mask in present.values()
        ]
        factors = [graph.add_op("Add", *pair) for pair in zip(means, absence_flags, strict=True)]
        fused = reduce(lambda product, factor: graph.add_op("Mul", product, factor), factors)
    else:
        fused = graph.add_op("Concat", *means, axis=0)
    projected = add_linear(graph, graph.add_op("Unsqueeze", fused, [0]), model.to_text_width)
    summed = graph.add_op(
        "Add", projected, graph.add_input("summary", [1, model.hidden.in_features])
    )
    logits = add_linear(
        graph, graph.add_op("Relu", add_linear(graph, summed, model.hidden)), model.output
    )
    probabilities = graph.add_op("Reshape", graph.add_op("Softmax", logits), [-1])
    graph.add_output("probabilities", probabilities, [model.output.out_features])
    return graph


def _add_mult_fusion(
    graph: Graph, streams: Mapping[str, str], present: Mapping[str, str], fusion: Fusion
) -> dict[str, str]:
    position_table = to_array(fusion.positions)
    positions = graph.slice_rows(position_table, [0], graph.add_op("Shape", streams["text"], end=1))
    with_positions = {
        name: graph.add_op(
            "Add", graph.add_op("Mul", rows, position_table.shape[1] ** 0.5), positions
        )
        for name, rows in streams.items()
    }
    merged = {}
    for target, rows in with_positions.items():
        cross_states = []
        for source in fusion.list_sources(target):
            cross_transformer = fusion.crossing[f"{source}_to_{target}"]
            states, weights = _add_transformer(
                graph, rows, with_positions[source], present[source], cross_transformer
            )
            cross_states.append(states)
            if (source, target) == ("gesture", "text"):
                mean = graph.add_op("ReduceMean", weights, [0], keepdims=0)
                graph.add_output("attention", mean, ["tokens", "tokens"])
        concatenated = graph.add_op("Concat", *(cross_states or [rows]), axis=1)
        merged[target], _ = _add_transformer(
            graph, concatenated, None, present[target], fusion.merging[target]
        )
    return merged


def _add_transformer(
    graph: Graph, rows: str, source: str | None, present: str, transformer: Transformer
) -> tuple[str, str]:
    for block in transformer.blocks:
        attended, weights = _add_attention(graph, rows, source or rows, present, block)
        rows = graph.add_op(
            "Add", rows, graph.add_op("Mul", attended, graph.add_op("ReduceMax", present))
        )
        hidden = add_linear(graph, add_layer_norm(graph, rows, block.feed_norm), block.widen)
        rows = graph.add_op(
            "Add", rows, add_linear(graph, graph.add_op("Relu", hidden), block.narrow)
        )
    return add_layer_norm(graph, rows, transformer.norm), weights


def _add_attention(
    graph: Graph, rows: str, source: str, present: str, block: Block
) -> tuple[str, str]:
    """Add multi-head attention from `rows` to `source`. Return its output and per-head weights."""
    attention = block.attention
    weights = np.split(to_array(attention.in_proj_weight), 3)
    biases = np.split(to_array(attention.in_proj_bias), 3)

    def project_heads(values: str, qkv_index: int, permutation: tuple[int, ...] = (1, 0, 2)) -> str:
        product = graph.add_op(
            "MatMul", add_layer_norm(graph, values, block.attention_norm), weights[qkv_index].T
        )
        return graph.split_heads(
            graph.add_op("Add", product, biases[qkv_index]), attention.num_heads, permutation
        )

    query = graph.add_op("Mul", project_heads(rows, 0), attention.head_dim**-0.5)
    penalty = graph.add_op(
        "Mul", graph.add_op("Sub", 1.0, graph.add_op("Reshape", present, [1, 1, -1])), MASK_LOGIT
    )
    logits = graph.add_op(
        "Add", graph.add_op("MatMul", query, project_heads(source, 1, (1, 2, 0))), penalty
    )
    attention_weights = graph.add_op("Softmax", logits)
    attended = graph.join_heads(graph.add_op("MatMul", attention_weights, project_heads(source, 2)))
    return add_linear(graph, attended, attention.out_proj), attention_weights
