import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from gat_support import make_synthetic_corpus
from speechdx.nlp.encoder import TextEncoder
from speechdx.nlp.parser import Parser
from speechdx.tasks.discourse.cookie_theft.graphs import (
    Nodes,
    build_graphs,
    build_nodes,
    compute_density,
    get_node_word_indices,
    list_edges,
)
from speechdx.tasks.discourse.cookie_theft.pmi import (
    PmiCounts,
    read_associations,
    write_associations,
)
from speechdx.types.transcript import Transcript, split_words
from speechdx_training.fit.recipe import Example
from speechdx_training.models.fitted_gat import (
    GatSettings,
    build_training_graphs,
    count_control_pairs,
)


def find_pairs(texts, threshold=0.3, window=3):
    return PmiCounts(texts, window=window, threshold=threshold).find_associations()


def test_pmi_is_the_log_of_observed_over_expected_probability():
    texts = [("ann", ["cookie", "jar", "um", "um"]), ("bob", ["jar", "cookie", "um", "um"])]
    # The words are adjacent in 2 of 6 pairs. Independence predicts 2/8 * 2/8 for each order.
    pmi = math.log((2 / 6) / (2 * (2 / 8) ** 2))
    assert ("cookie", "jar") in find_pairs(texts, pmi - 0.01, window=1)
    assert ("cookie", "jar") not in find_pairs(texts, pmi + 0.01, window=1)


def test_the_table_excludes_words_used_by_a_single_speaker(tmp_path):
    visit = ["my", "son", "ezekiel", "climbs"]
    pairs = find_pairs([("ann", visit), ("ann", visit), ("bob", ["my", "son", "climbs"])], -9)
    write_associations(tmp_path / "pmi.json", pairs)
    assert "ezekiel" not in (tmp_path / "pmi.json").read_text()
    assert ("climbs", "son") in pairs == read_associations(tmp_path / "pmi.json")


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.lists(st.tuples(st.sampled_from("pqrs"), st.text("abcdef", max_size=12)), max_size=8))
def test_excluding_a_person_equals_counting_without_their_texts(texts):
    all_pairs = [(a, b) for a in "abcdef" for b in "abcdef" if a <= b]
    actual = PmiCounts(texts, window=3, threshold=0.1).find_associations_excluding("p", all_pairs)
    assert actual == find_pairs([text for text in texts if text[0] != "p"], 0.1)


def test_cooccurrence_density_does_not_leak_the_label_in_training():
    visits = make_synthetic_corpus(240, word_count=80)
    # Two visits each, with the same words: leaving out one recording would not be enough.
    examples = [
        Example(example.person, example.label, example.features)
        for example in visits
        for _ in range(2)
    ]
    gat_settings, labels = GatSettings(), [example.label for example in examples]
    pmi_counts = count_control_pairs(gat_settings, examples)
    labeled_graphs = build_training_graphs(gat_settings, examples, pmi_counts, torch.device("cpu"))
    edge_counts = [graphs.views["cooccurrence"].shape[1] for graphs, _ in labeled_graphs]
    assert roc_auc_score(labels, edge_counts) == pytest.approx(0.5, abs=0.1)
    all_associations = pmi_counts.find_associations()
    leaky_densities = [
        compute_density(
            gat_settings.build_view_graphs(example.features, all_associations)["cooccurrence"]
        )
        for example in examples
    ]
    assert roc_auc_score(labels, leaky_densities) < 0.1


def test_each_view_has_the_expected_edges():
    forms = ["sink", "um", "um", "um", "water", "sink"]
    embeddings = np.eye(6, dtype=np.float32)
    embeddings[5] = 3 * embeddings[0] + 2 * embeddings[5]  # A cosine of 0.83.
    embeddings[2] = embeddings[1] + 0.8 * embeddings[2]  # A cosine of 0.78.
    nodes = Nodes(forms, embeddings, np.array([[4, 0], [0, 0]]))
    graphs = build_graphs(nodes, {("sink", "water")}, semantic_threshold=0.8, window=3)
    assert {view: list_edges(graph).tolist() for view, graph in graphs.items()} == {
        "semantic": [[0, 5]],
        "dependency": [[0, 4]],
        "cooccurrence": [[4, 5]],
    }
    for graph in graphs.values():
        assert (graph == graph.T).all() and graph.diagonal().all()
        assert compute_density(graph) == pytest.approx(1 / 15)


def test_nodes_are_the_participants_intelligible_words(runtime):
    words = (*split_words("What else?", "examiner"), *split_words("Um, [*] She's drying plates."))
    parse = runtime.load(Parser).parse(Transcript(words))
    nodes = build_nodes(runtime.load(TextEncoder, "bert-base-uncased"), Transcript(words), parse)
    assert nodes.forms == ["um", "she's", "drying", "plates"]
    assert get_node_word_indices(parse).tolist() == [2, 4, 5, 6]
    assert nodes.embeddings.shape == (4, 768)
    assert [3, 2] in nodes.dependencies.tolist()
