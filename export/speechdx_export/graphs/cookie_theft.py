"""The gated GAT as dense masked attention, in standard ONNX operators."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from onnx import TensorProto
from torch_geometric.nn import GATConv

from speechdx import limits
from speechdx.errors import InputError
from speechdx.model_store.convert.onnx_graph import Graph
from speechdx.model_store.probe import Probe
from speechdx.runtime.onnx_session import InputShapes, OnnxSession
from speechdx.runtime.runtime import Runtime
from speechdx.tasks.discourse.cookie_theft.graphs import build_adjacency
from speechdx.tasks.discourse.cookie_theft.model import GRAPH_FILE, PMI_FILE, build_gat_inputs
from speechdx.tasks.discourse.cookie_theft.pmi import write_associations
from speechdx_export.graph_export import ExportedModel, check_parity
from speechdx_export.graphs.layers import add_linear, to_array
from speechdx_training.fit.recipe import Example
from speechdx_training.models.fitted_gat import FittedGat, count_control_pairs
from speechdx_training.models.fitted_stack import FittedStack, write_stack
from speechdx_training.models.gated_gat import GatedGat

_TYPICAL_WORD_COUNT = 128
_PROBE_WORD_COUNT = 12
_PARITY_EXAMPLE_COUNT = 24
# Large enough to give zero weight after a softmax, and small enough to be finite in float16.
_NO_EDGE_PENALTY = 1e4


def export_model(
    runtime: Runtime, model: FittedGat | FittedStack, examples: Sequence[Example], directory: Path
) -> ExportedModel:
    """Write the ONNX file, PMI table and stack. Check against PyG on a subset of `examples`."""
    fitted = _require_gat(model)
    if isinstance(model, FittedStack):
        write_stack(directory, model.stack)
    parity_examples = examples[:: max(1, len(examples) // _PARITY_EXAMPLE_COUNT)]
    settings, width = fitted.settings, fitted.network.width
    build_graph(fitted.network).save(directory / GRAPH_FILE)
    write_associations(directory / PMI_FILE, fitted.associations)
    session = OnnxSession(directory / GRAPH_FILE, runtime.threads)
    return ExportedModel(
        features={
            "views": settings.views,
            **settings.model_dump(
                include={"members", "punctuation", "semantic_threshold", "pmi_threshold", "window"}
            ),
        },
        encoder=settings.encoder,
        graphs={GRAPH_FILE: _build_input_shapes(width, settings.views)},
        probes={GRAPH_FILE: _build_probe(session, width, settings.views)},
        parity=check_parity(_iter_differences(session, fitted, parity_examples)),
    )


def export_shared_files(
    model: FittedGat | FittedStack, examples: Sequence[Example], directory: Path
) -> None:
    """Write an ensemble's PMI table of all controls, which graph densities are computed from."""
    pmi_counts = count_control_pairs(_require_gat(model).settings, examples)
    write_associations(directory / PMI_FILE, pmi_counts.find_associations())


def _require_gat(model: FittedGat | FittedStack) -> FittedGat:
    if (gat := model.gat if isinstance(model, FittedStack) else model) is None:
        raise InputError("A model without the GAT is only for comparison, and cannot be exported.")
    return gat


def build_graph(model: GatedGat) -> Graph:
    """Build the ONNX graph, whose inputs are `nodes` and each view's adjacency matrix.

    Its outputs are `probabilities`, `gates` and `influence`. A word's influence is the score minus
    the score with that word left out of the pooling.
    """
    graph = Graph()
    nodes = graph.add_input("nodes", ["words", model.width])
    views = [
        _add_gat_layer(graph, nodes, graph.add_input(view, ["words", "words"], bool), convolution)
        for view, convolution in model.convolutions.items()
    ]
    # Row 0 pools all the words, and row 1 + i pools all but word i.
    features = _add_mean_pooling(graph, graph.add_op("Concat", *views, axis=1) if views else nodes)
    if views:
        by_view = graph.add_op("Reshape", features, [0, len(views), -1])
        if model.gate:
            gates = graph.add_op("Softmax", add_linear(graph, features, model.gate))
            graph.add_output("gates", graph.add_op("Gather", gates, 0), [len(views)])
            by_view = graph.add_op("Mul", by_view, graph.add_op("Unsqueeze", gates, [2]))
        mixture = graph.add_op(
            "ReduceSum" if model.gate else "ReduceMean", by_view, [1], keepdims=0
        )
        features = graph.add_op("Concat", mixture, features, axis=1)
    hidden = graph.add_op("Relu", add_linear(graph, features, model.hidden))
    scores = graph.add_op(
        "Reshape", graph.add_op("Sigmoid", add_linear(graph, hidden, model.output)), [-1]
    )
    score = graph.slice_rows(scores, [0], [1])
    leave_one_out = graph.slice_rows(scores, [1], graph.add_op("Shape", scores))
    probabilities = graph.add_op("Concat", graph.add_op("Sub", 1.0, score), score, axis=0)
    graph.add_output("probabilities", probabilities, [2])
    graph.add_output("influence", graph.add_op("Sub", score, leave_one_out), ["words"])
    return graph


def _add_gat_layer(graph: Graph, nodes: str, adjacency: str, convolution: GATConv) -> str:
    """Add one GAT layer. Heads run sequentially, to limit the [words, words] arrays in memory."""
    weights = np.split(to_array(convolution.lin.weight), convolution.heads)
    source_vectors, target_vectors = (
        to_array(convolution.att_src[0]),
        to_array(convolution.att_dst[0]),
    )
    # The mask is additive, as ONNX Runtime's Where would keep two more arrays of this size.
    negative_mask = graph.add_op("Sub", graph.add_op("Cast", adjacency, to=TensorProto.FLOAT), 1.0)
    mask = graph.add_op("Mul", negative_mask, _NO_EDGE_PENALTY)
    heads = []
    for weight, source, target in zip(weights, source_vectors, target_vectors, strict=True):
        values = graph.add_op("MatMul", nodes, weight.T)
        sources = graph.add_op(
            "Transpose", graph.add_op("MatMul", values, source[:, None]), perm=(1, 0)
        )
        pairs = graph.add_op("Add", graph.add_op("MatMul", values, target[:, None]), sources)
        logits = graph.add_op("LeakyRelu", pairs, alpha=convolution.negative_slope)
        attention = graph.add_op("Softmax", graph.add_op("Add", logits, mask))
        heads.append(graph.add_op("MatMul", attention, values))
    concatenated = graph.add_op("Concat", *heads, axis=1)
    return graph.add_op("Elu", graph.add_op("Add", concatenated, to_array(convolution.bias)))


def _add_mean_pooling(graph: Graph, rows: str) -> str:
    """Map [words, width] to [1 + words, width]: the mean, then each leave-one-out mean."""
    mean = graph.add_op("ReduceMean", rows, [0])
    count = graph.add_op("Cast", graph.add_op("Shape", rows, end=1), to=TensorProto.FLOAT)
    remaining_count = graph.add_op("Max", graph.add_op("Sub", count, 1.0), 1.0)
    leave_one_out = graph.add_op(
        "Add", mean, graph.add_op("Div", graph.add_op("Sub", mean, rows), remaining_count)
    )
    return graph.add_op("Concat", mean, leave_one_out, axis=0)


def _build_input_shapes(width: int, views: Sequence[str]) -> InputShapes:
    """Return the minimum, typical and maximum shape of each input, for TensorRT."""
    max_words, typical_words = limits.MAX_WORDS, _TYPICAL_WORD_COUNT
    return {
        "nodes": ((1, width), (typical_words, width), (max_words, width)),
        **dict.fromkeys(views, ((1, 1), (typical_words, typical_words), (max_words, max_words))),
    }


def _build_probe(session: OnnxSession, width: int, views: Sequence[str]) -> Probe:
    """Build a probe from a random input, so that it contains no patient data."""
    rng = np.random.default_rng(0)
    nodes = rng.normal(0, 0.5, (_PROBE_WORD_COUNT, width)).astype(np.float32)
    links = {view: rng.integers(_PROBE_WORD_COUNT, size=(_PROBE_WORD_COUNT, 2)) for view in views}
    inputs = build_gat_inputs(
        nodes, {view: build_adjacency(len(nodes), links[view]) for view in views}, views
    )
    return Probe(inputs, session.run(inputs))


def _iter_differences(
    session: OnnxSession, fitted: FittedGat, examples: Sequence[Example]
) -> Iterator[float]:
    """Yield the maximum absolute difference between ONNX's and PyG's probabilities, per example."""
    settings = fitted.settings
    for example, expected in zip(examples, fitted.predict(examples), strict=True):
        graphs = settings.build_view_graphs(example.features, fitted.associations)
        inputs = build_gat_inputs(example.features["embeddings"], graphs, settings.views)
        yield float(np.abs(session.run(inputs)["probabilities"] - expected[0]).max())
