"""The speech-gesture graph encoder in ONNX, for one chunk.

It gathers from padded neighbor tables, where PyG would scatter along edges.
"""

from typing import Any

import numpy as np
from onnx import TensorProto

from speechdx.model_store.convert.onnx_graph import Graph
from speechdx_export.graphs.layers import add_linear, add_lstm, add_masked_mean, to_array
from speechdx_training.models.speech_gesture.graph_encoder import (
    EDGE_TYPE,
    KEYWORD_NODE,
    MAX_Z_SCORE,
    GraphEncoder,
    SequenceAggregation,
    SignalEncoder,
)

_RELATION_AGGREGATION_OPS = {"min": "Min", "max": "Max", "mean": "Mean", "sum": "Sum"}


def build_graph_encoder(model: GraphEncoder) -> Graph:
    """The graph outputs `<signal>_states`, and the `updates` to add to the tokens' embeddings."""
    graph = Graph()
    text_width, hidden_size = model.keyword_input.in_features, model.keyword_input.out_features
    nodes = {
        KEYWORD_NODE: add_linear(
            graph, graph.add_input("keywords", ["nodes", text_width]), model.keyword_input
        )
    }
    node_indices = graph.add_input("node", ["tokens"], np.int64)
    has_node = graph.add_op("Cast", graph.add_op("Greater", node_indices, 0), to=TensorProto.FLOAT)
    is_keyword = graph.add_op("Unsqueeze", has_node, [1])
    edges = {}
    for name, encoder in model.signals.items():
        values = graph.add_input(name, ["tokens", len(encoder.mean)])
        present = graph.add_input(f"{name}_present", ["tokens", 1])
        nodes[name] = _encode_signal(graph, values, present, encoder)
        neighbors = graph.add_input(f"{name}_neighbours", [2, f"{name}_steps", "nodes"], np.int64)
        edges[name, EDGE_TYPE, KEYWORD_NODE] = (
            [graph.add_op("Gather", neighbors, direction) for direction in (0, 1)],
            graph.add_input(f"{name}_linked", [f"{name}_steps", "nodes", 1]),
        )
        # A token's only neighbor is its keyword.
        edges[KEYWORD_NODE, EDGE_TYPE, name] = (
            [graph.add_op("Unsqueeze", node_indices, [0])] * 2,
            graph.add_op("Unsqueeze", graph.add_op("Mul", is_keyword, present), [0]),
        )
    for layer in model.layers:
        messages: dict[str, list[str]] = {name: [] for name in nodes}
        for (source, link, target), (tables, edge_mask) in edges.items():
            sage = layer.convs[source, link, target]
            aggregated = _aggregate_neighbors(graph, nodes[source], tables, edge_mask, sage)
            root_term = add_linear(graph, nodes[target], sage.lin_r)
            messages[target].append(
                graph.add_op("Add", add_linear(graph, aggregated, sage.lin_l), root_term)
            )
        nodes = {
            name: graph.add_op("Relu", graph.add_op(_RELATION_AGGREGATION_OPS[layer.aggr], *rows))
            for name, rows in messages.items()
        }
    for name in model.signals:
        graph.add_output(f"{name}_states", nodes[name], ["tokens", hidden_size])
    if model.keyword_output:
        updates = graph.add_op(
            "Gather", add_linear(graph, nodes[KEYWORD_NODE], model.keyword_output), node_indices
        )
        graph.add_output(
            "updates", graph.add_op("Mul", updates, is_keyword), ["tokens", text_width]
        )
    return graph


def _encode_signal(graph: Graph, values: str, present: str, encoder: SignalEncoder) -> str:
    standardized = graph.add_op(
        "Div", graph.add_op("Sub", values, to_array(encoder.mean)), to_array(encoder.spread)
    )
    clipped = graph.add_op("Clip", standardized, -MAX_Z_SCORE, MAX_Z_SCORE)
    rows = graph.add_op("Concat", graph.add_op("Mul", clipped, present), present, axis=1)
    for layer in range(encoder.lstm.num_layers):
        steps = graph.add_op("Unsqueeze", rows, [1])
        states = add_lstm(graph, steps, encoder.lstm, [f"l{layer}", f"l{layer}_reverse"])
        rows = graph.add_op("Reshape", states, [-1, 2 * encoder.lstm.hidden_size])
    return rows


def _aggregate_neighbors(
    graph: Graph, source: str, tables: list[str], edge_mask: str, sage: Any
) -> str:
    """Aggregate each target node's neighbors, as the SAGEConv `sage` does.

    `tables` holds two [steps, targets] tables of row indices into `source`: each target's neighbors
    in order, and in reverse. `edge_mask` is 1 for a real neighbor, and 0 for padding.
    """
    if isinstance(sage.aggr_module, SequenceAggregation):
        module = sage.aggr_module.lstm
        padded = graph.add_op("Pad", edge_mask, [0, 0, 0, 1, 0, 0])
        next_mask = graph.slice_rows(padded, [1], graph.add_op("Shape", padded, end=1))
        is_last = graph.add_op("Sub", edge_mask, next_mask)
        suffixes = ["l0", "l0_reverse"] if module.bidirectional else ["l0"]
        final_states = []
        for table, suffix in zip(tables, suffixes, strict=False):
            states = add_lstm(graph, graph.add_op("Gather", source, table), module, [suffix])
            final_states.append(
                add_masked_mean(graph, graph.add_op("Squeeze", states, [1]), is_last)
            )
        return graph.add_op("Concat", *final_states, axis=1)
    if sage.project:
        # Zero padding cannot change the maximum, as no value is negative after the ReLU.
        rows = graph.add_op(
            "Gather", graph.add_op("Relu", add_linear(graph, source, sage.lin)), tables[0]
        )
        return graph.add_op("ReduceMax", graph.add_op("Mul", rows, edge_mask), [0], keepdims=0)
    return add_masked_mean(graph, graph.add_op("Gather", source, tables[0]), edge_mask)
