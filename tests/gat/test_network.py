import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch_geometric.nn import GATConv

from speechdx.tasks.discourse.cookie_theft.graphs import VIEWS, build_adjacency
from speechdx.types.progress import ignore_progress
from speechdx_training.fit.epochs import use_deterministic_torch
from speechdx_training.models.fitted_gat import GatSettings, fit_network_on_graphs
from speechdx_training.models.gated_gat import Graphs, SortedGATConv

CPU = torch.device("cpu")
WORD_COUNT, WIDTH = 24, 16


def make_random_graphs(rng, word_count):
    views = {
        view: build_adjacency(word_count, rng.integers(word_count, size=(2 * word_count, 2)))
        for view in VIEWS
    }
    return Graphs.from_arrays(rng.normal(size=(word_count, WIDTH)).astype(np.float32), views, CPU)


def test_the_fast_convolution_has_the_values_and_gradients_of_pyg():
    graphs = make_random_graphs(np.random.default_rng(0), 30)
    fast, reference = SortedGATConv(WIDTH, 8, 2), GATConv(WIDTH, 8, 2)
    reference.load_state_dict(fast.state_dict())
    outputs = [layer(graphs.nodes, graphs.views["semantic"]) for layer in (fast, reference)]
    torch.testing.assert_close(*outputs)
    for output in outputs:
        output.square().mean().backward()
    for actual, expected in zip(fast.parameters(), reference.parameters(), strict=True):
        torch.testing.assert_close(actual.grad, expected.grad)


def test_a_score_does_not_depend_on_the_rest_of_the_batch():
    rng = np.random.default_rng(0)
    examples = [make_random_graphs(rng, word_count) for word_count in (5, 1, 40)]
    network = GatSettings().build_network(WIDTH).eval()
    torch.testing.assert_close(
        network(examples), torch.cat([network([graphs]) for graphs in examples])
    )


def make_ring_edges(order):
    return np.stack([order, np.roll(order, 1)], axis=1)


def make_labeled_graphs(rng, label, informative_view):
    """Build graphs with two kinds of node, where each node has two neighbors.

    `informative_view` links nodes of the same kind for label 0, and of different kinds for label 1.
    The other views are random.
    """
    kinds = rng.permutation(WORD_COUNT).reshape(2, -1)
    nodes = rng.normal(0, 0.5, (WORD_COUNT, WIDTH)).astype(np.float32)
    nodes[kinds[0]] += 0.5
    nodes[kinds[1]] -= 0.5
    links = {view: make_ring_edges(rng.permutation(WORD_COUNT)) for view in VIEWS}
    links[informative_view] = (
        make_ring_edges(kinds.T.ravel()) if label else np.vstack([*map(make_ring_edges, kinds)])
    )
    return Graphs.from_arrays(
        nodes, {view: build_adjacency(WORD_COUNT, links[view]) for view in VIEWS}, CPU
    ), label


@pytest.mark.parametrize("view", VIEWS)
def test_the_network_learns_from_each_view(runtime, view):
    rng = np.random.default_rng(0)
    examples = [make_labeled_graphs(rng, index % 2, view) for index in range(500)]
    test_graphs, labels = zip(*examples[200:], strict=True)

    def compute_auc(**overrides):
        settings = GatSettings(epochs=8, **overrides)
        with use_deterministic_torch(runtime, 0):
            network, _ = fit_network_on_graphs(
                settings, examples[:160], examples[160:200], ignore_progress
            )
        return roc_auc_score(labels, network(test_graphs).detach())

    assert compute_auc() >= 0.9
    assert compute_auc(**{view: False}) <= 0.62
