"""The gated GAT with its settings and its PMI table, trained and saved as one model."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt, field_validator
from safetensors.torch import load_file, save_file
from torch.nn.functional import binary_cross_entropy_with_logits

from speechdx.nlp.languages import get_language
from speechdx.runtime.runtime import Runtime
from speechdx.tasks.discourse.cookie_theft.graphs import (
    VIEWS,
    Adjacency,
    Nodes,
    build_cooccurrence_graph,
    build_graphs,
)
from speechdx.tasks.discourse.cookie_theft.model import PMI_FILE
from speechdx.tasks.discourse.cookie_theft.pmi import (
    Associations,
    Pair,
    PmiCounts,
    iter_nearby_pairs,
    read_associations,
    write_associations,
)
from speechdx.tasks.discourse.cookie_theft.stack import GAT, MEMBERS
from speechdx.types.audio import Floats
from speechdx.types.progress import ProgressCallback
from speechdx_training.fit.epochs import fit_network, use_deterministic_torch
from speechdx_training.fit.recipe import Example, Features
from speechdx_training.fit.settings import Settings
from speechdx_training.models.gated_gat import GatedGat, Graphs

_WEIGHTS_FILE = "weights.safetensors"
_FIT_FILE = "fit.json"
_CPU = torch.device("cpu")
_MAX_PCA_SAMPLES = 4000

LabeledGraphs = tuple[Graphs, int]

# Caches the graphs by `semantic_threshold`. Only the co-occurrence graph differs between fits.
_graph_cache: WeakKeyDictionary[Example, dict[float, Graphs]] = WeakKeyDictionary()


class GatSettings(Settings, frozen=True):
    """The gated GAT's hyperparameters."""

    language: str = "en"
    members: str = GAT
    """The stacking ensemble's base models, joined by "+"."""
    punctuation: bool = False
    semantic: bool = True
    dependency: bool = True
    cooccurrence: bool = True
    gate: bool = True
    semantic_threshold: float = Field(0.8, ge=-1, le=1)
    pmi_threshold: float = 0.3
    window: int = Field(3, ge=1, le=50)
    components: int = Field(0, ge=0)
    """Train on this many principal components of the embeddings. 0 disables the projection."""
    heads: int = Field(2, ge=1, le=16)
    hidden: int = Field(128, ge=1, le=1024)
    mlp_hidden: int = Field(256, ge=1, le=4096)
    dropout: float = Field(0.5, ge=0, lt=1)
    label_smoothing: float = Field(0.2, ge=0, lt=1)
    learning_rate: PositiveFloat = 1e-3
    weight_decay: float = Field(0.003, ge=0)
    batch_size: PositiveInt = 8
    epochs: PositiveInt = 100
    patience: PositiveInt = 15

    @field_validator("members")
    @classmethod
    def _validate_members(cls, members: str) -> str:
        names = {name.strip() for name in members.split("+")}
        if not names <= set(MEMBERS):
            raise ValueError(f"join any of {', '.join(MEMBERS)} with +")
        return "+".join(name for name in MEMBERS if name in names)

    @property
    def encoder(self) -> str:
        return get_language(self.language).encoder

    @property
    def views(self) -> list[str]:
        """The names of the enabled graphs."""
        return [view for view in VIEWS if getattr(self, view)]

    def build_view_graphs(
        self, features: Features, associations: Associations
    ) -> dict[str, Adjacency]:
        nodes = Nodes(_get_forms(features), features["embeddings"], features["dependencies"])
        return build_graphs(
            nodes, associations, semantic_threshold=self.semantic_threshold, window=self.window
        )

    def build_network(self, width: int) -> GatedGat:
        """Build an untrained network for word embeddings of size `width`."""
        hyperparameters = self.model_dump(
            include={"gate", "heads", "hidden", "mlp_hidden", "dropout"}
        )
        return GatedGat(width, self.views, **hyperparameters)


@dataclass(eq=False)
class FittedGat:
    """A trained GAT with its PMI table (`associations`).

    `network` stays on the CPU, which is fast enough for prediction and matches the ONNX export.
    """

    settings: GatSettings
    network: GatedGat
    associations: frozenset[Pair]
    best_epoch: int

    def predict(self, examples: Sequence[Example]) -> list[Floats]:
        scores = []
        for batch in batched(examples, self.settings.batch_size, strict=False):
            batch_graphs = [
                _to_labeled_graphs(self.settings, example, self.associations, _CPU)[0]
                for example in batch
            ]
            with torch.no_grad():
                scores += self.network(batch_graphs).sigmoid().tolist()
        return [np.array([[1 - score, score]], np.float32) for score in scores]

    def save(self, directory: Path) -> None:
        save_file(self.network.state_dict(), directory / _WEIGHTS_FILE)
        write_associations(directory / PMI_FILE, self.associations)
        metadata = {"width": self.network.width, "best_epoch": self.best_epoch}
        (directory / _FIT_FILE).write_text(json.dumps(metadata), encoding="utf-8")

    @classmethod
    def load(cls, settings: GatSettings, directory: Path) -> Self:
        metadata = json.loads((directory / _FIT_FILE).read_bytes())
        network = settings.build_network(metadata["width"]).eval()
        network.load_state_dict(load_file(directory / _WEIGHTS_FILE))
        return cls(
            settings, network, read_associations(directory / PMI_FILE), metadata["best_epoch"]
        )


def fit_gat(
    runtime: Runtime,
    settings: GatSettings,
    train: Sequence[Example],
    validation: Sequence[Example],
    *,
    seed: int,
    progress: ProgressCallback,
) -> FittedGat:
    """Train with early stopping on `validation` or, if that is empty, for `settings.epochs`."""
    pmi_counts = count_control_pairs(settings, train)
    with use_deterministic_torch(runtime, seed) as device:
        splits = [
            build_training_graphs(settings, split, pmi_counts, device)
            for split in (train, validation)
        ]
        axes = (
            _compute_principal_axes(splits[0], settings.components) if settings.components else None
        )
        if axes is not None:
            splits = [
                [(replace(graphs, nodes=graphs.nodes @ axes), label) for graphs, label in split]
                for split in splits
            ]
        network, best_epoch = fit_network_on_graphs(settings, splits[0], splits[1], progress)
        if axes is not None:
            network = _merge_projection(settings, network, axes)
    return FittedGat(settings, network.cpu(), pmi_counts.find_associations(), best_epoch)


def _compute_principal_axes(train: Sequence[LabeledGraphs], axis_count: int) -> torch.Tensor:
    """Return the [width, axis_count] top principal axes of the uncentered training embeddings."""
    nodes = torch.cat([graphs.nodes for graphs, _ in train])
    sample = nodes[torch.randperm(len(nodes))[:_MAX_PCA_SAMPLES]]
    axes: torch.Tensor = torch.linalg.eigh(sample.T @ sample).eigenvectors[:, -axis_count:]
    return axes


def _merge_projection(settings: GatSettings, network: GatedGat, axes: torch.Tensor) -> GatedGat:
    """Multiply `axes` into the first layer, so that the network takes full-width embeddings."""
    weights = network.state_dict()
    input_weight_names = [f"convolutions.{view}.lin.weight" for view in settings.views] or [
        "hidden.weight"
    ]
    full_network = settings.build_network(len(axes)).eval()
    full_network.load_state_dict(
        weights | {name: weights[name] @ axes.T for name in input_weight_names}
    )
    return full_network


def count_control_pairs(settings: GatSettings, train: Sequence[Example]) -> PmiCounts:
    """Count word co-occurrences in the training controls, for computing PMI."""
    controls = [
        (example.person, _get_forms(example.features)) for example in train if example.label == 0
    ]
    return PmiCounts(controls, window=settings.window, threshold=settings.pmi_threshold)


def build_training_graphs(
    settings: GatSettings, examples: Sequence[Example], pmi_counts: PmiCounts, device: torch.device
) -> list[LabeledGraphs]:
    """Build each example's graphs, with that person's counts excluded from the PMI table.

    Including them would make a control's graph denser, and leak the label.
    """
    labeled_graphs = []
    for example in examples:
        pairs = {
            pair for _, _, pair in iter_nearby_pairs(_get_forms(example.features), settings.window)
        }
        associations = pmi_counts.find_associations_excluding(example.person, pairs)
        labeled_graphs.append(_to_labeled_graphs(settings, example, associations, device))
    return labeled_graphs


def fit_network_on_graphs(
    settings: GatSettings,
    train: Sequence[LabeledGraphs],
    validation: Sequence[LabeledGraphs],
    progress: ProgressCallback,
) -> tuple[GatedGat, int]:
    """Return the trained network and its best epoch."""
    nodes = train[0][0].nodes
    network = settings.build_network(nodes.shape[1]).to(nodes.device)
    optimizer = torch.optim.Adam(
        network.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
    )
    smoothing = settings.label_smoothing

    def compute_loss(batch: Sequence[LabeledGraphs]) -> torch.Tensor:
        log_odds = network([graphs for graphs, _ in batch])
        targets = [label * (1 - smoothing) + smoothing / 2 for _, label in batch]
        return binary_cross_entropy_with_logits(log_odds, log_odds.new_tensor(targets))

    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=5)
    best_epoch = fit_network(
        network,
        optimizer,
        compute_loss,
        train,
        validation,
        epochs=settings.epochs,
        patience=settings.patience,
        batch_size=settings.batch_size,
        progress=progress,
        after_epoch=scheduler.step,
    )
    return network, best_epoch


def _to_labeled_graphs(
    settings: GatSettings, example: Example, associations: Associations, device: torch.device
) -> LabeledGraphs:
    embeddings, cached_graphs = example.features["embeddings"], _graph_cache.setdefault(example, {})
    if (threshold := settings.semantic_threshold) not in cached_graphs:
        graphs = settings.build_view_graphs(example.features, associations=())
        cached_graphs[threshold] = Graphs.from_arrays(embeddings, graphs, _CPU)
    cooccurrence = build_cooccurrence_graph(
        _get_forms(example.features), associations, settings.window
    )
    cooccurrence_graphs = Graphs.from_arrays(embeddings, {"cooccurrence": cooccurrence}, device)
    views = {view: edges.to(device) for view, edges in cached_graphs[threshold].views.items()}
    return replace(cooccurrence_graphs, views={**views, **cooccurrence_graphs.views}), example.label


def _get_forms(features: Features) -> list[str]:
    forms: list[str] = features["forms"].tolist()
    return forms
