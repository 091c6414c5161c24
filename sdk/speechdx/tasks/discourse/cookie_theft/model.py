"""Inference for the gated graph attention network (GAT), stacked with its linear members."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speechdx.bundle.ensemble import pool_probabilities, split_into_folds
from speechdx.bundle.format import Bundle
from speechdx.nlp.encoder import TextEncoder
from speechdx.nlp.languages import LANGUAGES
from speechdx.nlp.parser import Parse, load_parser
from speechdx.runtime.onnx_session import Arrays, GraphRunner
from speechdx.runtime.runtime import Runtime
from speechdx.tasks.base import Prediction
from speechdx.tasks.discourse.cookie_theft.graphs import (
    Adjacency,
    build_association_graph,
    build_nodes,
    build_text_graphs,
    compute_density,
    get_node_word_indices,
    list_edges,
)
from speechdx.tasks.discourse.cookie_theft.pmi import (
    Associations,
    iter_nearby_pairs,
    read_associations,
)
from speechdx.tasks.discourse.cookie_theft.stack import GAT, STACK_FILE, Stack, list_lemmas
from speechdx.types.audio import Floats
from speechdx.types.detail import Explanation
from speechdx.types.provenance import Stage
from speechdx.types.result import Measure
from speechdx.types.speech import SpeechSample

GRAPH_FILE = "gated_gat.onnx"
PMI_FILE = "pmi.json"

_DENSITY_LABELS = {
    "semantic": "Semantic graph density",
    "dependency": "Dependency graph density",
    "cooccurrence": "Co-occurrence graph density",
}
# The GAT's scores are float32, which cannot resolve values closer to 1 than this.
_SCORE_EPSILON = 1e-7


def build_gat_inputs(
    embeddings: Floats, graphs: Mapping[str, Adjacency], views: Sequence[str]
) -> Arrays:
    return {"nodes": embeddings, **{view: graphs[view] for view in views}}


def to_log_odds(scores: ArrayLike) -> NDArray[np.float64]:
    clipped = np.clip(np.asarray(scores, np.float64), _SCORE_EPSILON, 1 - _SCORE_EPSILON)
    return np.log(clipped / (1 - clipped))


def to_probabilities(log_odds: ArrayLike) -> Floats:
    """Return [..., 2] probabilities: (control, patient)."""
    signed_log_odds = np.multiply.outer(np.asarray(log_odds), np.array([1, -1]))
    return np.asarray(np.exp(-np.logaddexp(0, signed_log_odds)), np.float32)


@dataclass(frozen=True, eq=False)
class _Fold:
    session: GraphRunner
    associations: Associations
    stack: Stack


class GatedGatModel:
    """One GAT and one stack for each fold. They share the encoder, and two of the three graphs."""

    def __init__(self, runtime: Runtime, bundle: Bundle) -> None:
        manifest = bundle.manifest
        self._features = manifest.features
        self._encoder = runtime.load(TextEncoder, bundle.encoder)
        self._parser = None
        if manifest.features.get("punctuation"):
            self._parser = load_parser(runtime, LANGUAGES[manifest.language])
        # Densities and the report use the PMI table of all controls; each fold's GAT uses its own.
        self._associations = read_associations(bundle.directory / PMI_FILE)
        self._folds = [_load_fold(runtime, fold) for fold in split_into_folds(bundle)]
        gat_stage = Stage("gated_gat", manifest.name, device=self._folds[0].session.device)
        self.stages: tuple[Stage, ...] = (self._encoder.stage, gat_stage)

    def predict(
        self, sample: SpeechSample, parse: Parse, measures: Mapping[str, Measure], *, explain: bool
    ) -> Prediction:
        features, transcript = self._features, sample.transcript
        stacks = [fold.stack for fold in self._folds]
        node_parse = self._parser.parse(transcript, punctuation=True) if self._parser else parse
        nodes = build_nodes(
            self._encoder, transcript, node_parse, sample.cache, punctuation=bool(self._parser)
        )
        views, node_count = features["views"], len(nodes.forms)
        pairs = list(iter_nearby_pairs(nodes.forms, features["window"]))
        graphs = build_text_graphs(nodes, features["semantic_threshold"])
        graphs["cooccurrence"] = build_association_graph(node_count, pairs, self._associations)

        def run_gat(fold: _Fold) -> Arrays:
            fold_graphs = {
                "cooccurrence": build_association_graph(node_count, pairs, fold.associations)
            }
            return fold.session.run(build_gat_inputs(nodes.embeddings, graphs | fold_graphs, views))

        # Skip a GAT that has zero weight in its stack.
        outputs = [run_gat(fold) if fold.stack.get_coefficient(GAT) else {} for fold in self._folds]
        lemmas = list_lemmas(parse)
        values = {name: measure.value for name, measure in measures.items()}
        log_odds = [
            (
                stack.get_coefficient(GAT) * to_log_odds(output["probabilities"][1])
                if output
                else 0.0
            )
            + stack.compute_linear_log_odds(lemmas, values)
            for stack, output in zip(stacks, outputs, strict=True)
        ]
        gates = None
        if gated_folds := [index for index, output in enumerate(outputs) if "gates" in output]:
            gat_weights = np.array([stacks[index].weights[GAT] for index in gated_folds])
            mean_gates = np.average(
                [outputs[index]["gates"] for index in gated_folds], 0, gat_weights
            )
            gates = dict(zip(views, mean_gates.round(4).tolist(), strict=True))
        explanation = Explanation()
        if explain:
            word_indices = get_node_word_indices(parse)
            explanation = Explanation(
                graphs={
                    view: np.take(word_indices, list_edges(graph)) for view, graph in graphs.items()
                },
                influence=_compute_influence(parse, lemmas, stacks, outputs, fmean(log_odds)),
            )
        return Prediction(
            probabilities=pool_probabilities(
                [to_probabilities(fold_log_odds) for fold_log_odds in log_odds]
            ),
            modalities=max((stack.get_modalities(values) for stack in stacks), key=len),
            gates=gates,
            measures={
                f"{view}_density": Measure(_DENSITY_LABELS[view], round(compute_density(graph), 5))
                for view, graph in graphs.items()
            },
            explanation=explanation,
        )


def _load_fold(runtime: Runtime, fold: Bundle) -> _Fold:
    """Load one fold. Without a stack file, the GAT is the only member."""
    stack_path = fold.directory / STACK_FILE
    return _Fold(
        fold.load_graph(runtime, GRAPH_FILE),
        read_associations(fold.directory / PMI_FILE),
        Stack.model_validate_json(stack_path.read_bytes()) if stack_path.is_file() else Stack(),
    )


def _compute_influence(
    parse: Parse,
    lemmas: Sequence[str],
    stacks: Sequence[Stack],
    outputs: Sequence[Arrays],
    log_odds: float,
) -> dict[int, float]:
    """Return the score's drop when each word is omitted from GAT pooling and the lemma counts."""
    word_indices = get_node_word_indices(parse).tolist()
    log_odds_drops: dict[int, float] = defaultdict(float)
    for stack, output in zip(stacks, outputs, strict=True):
        if output:
            score = output["probabilities"][1]
            gat_drops = to_log_odds(score) - to_log_odds(score - output["influence"])
            for word, drop in zip(
                word_indices, (stack.get_coefficient(GAT) * gat_drops).tolist(), strict=True
            ):
                log_odds_drops[word] += drop
        shifts = stack.compute_lemma_influence(lemmas)
        for token in parse:
            log_odds_drops[token.word] += shifts.get(token.lemma, 0)
    ablated_probabilities = to_probabilities(
        log_odds - np.array([log_odds_drops[word] for word in word_indices]) / len(stacks)
    )
    return dict(
        zip(
            word_indices,
            (to_probabilities(log_odds)[1] - ablated_probabilities[:, 1]).tolist(),
            strict=True,
        )
    )
