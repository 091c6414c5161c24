"""The interface that each model implements for the shared training, evaluation and export code."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from speechdx.nlp.parser import Parse
from speechdx.runtime.runtime import Runtime
from speechdx.tasks.registry import get_task
from speechdx.types.audio import Floats
from speechdx.types.progress import ProgressCallback
from speechdx.types.speech import SpeechSample

Features = Mapping[str, NDArray[Any]]
Overrides = Mapping[str, Any]

NETWORK_ONLY = "network alone"


def with_measures(features: Features, measures: Mapping[str, float]) -> Features:
    """Return `features` plus the `measures` that screening computes for the same speech."""
    values = np.array(list(measures.values()), float)
    return {**features, "measure_names": np.array(list(measures)), "measure_values": values}


def get_measures(features: Features) -> dict[str, float]:
    names, values = features.get("measure_names", ()), features.get("measure_values", ())
    return {str(name): float(value) for name, value in zip(names, values, strict=True)}


@dataclass(frozen=True, eq=False)
class Example:
    """One recording or transcript. `label` indexes the recipe's classes; 0 is control."""

    person: str
    label: int
    features: Features


def count_speakers_by_word(examples: Sequence[Example], key: str) -> Counter[str]:
    """Count, for each word in the examples' `features[key]`, the people who use it."""
    pairs = {
        (example.person, word) for example in examples for word in example.features[key].tolist()
    }
    return Counter(word for _, word in pairs)


class FittedModel(Protocol):
    """A trained network, with the statistics fitted on its training data (PMI table, keywords)."""

    best_epoch: int
    """The epoch, counted from 1, at which the weights were saved."""

    def predict(self, examples: Sequence[Example]) -> list[Floats]:
        """Return [chunks, classes] probabilities per example. Their mean is the example's score."""

    def save(self, directory: Path) -> None:
        """Write the model into the existing `directory`, without pickle."""


class Recipe(Protocol):
    """Feature extraction, training and loading for one task's model.

    `overrides` change the default settings. An unknown or invalid one raises InputError.
    """

    classes: ClassVar[tuple[str, ...]]
    presets: ClassVar[Mapping[str, Overrides]]
    """Contains at least "default" and "paper"."""
    ablations: ClassVar[Mapping[str, Overrides]]
    """The paper's ablations, by name. None of them changes `extraction_settings`."""

    def __init__(self, runtime: Runtime, overrides: Overrides) -> None: ...

    @property
    def settings(self) -> Mapping[str, Any]:
        """Every setting as a JSON value. Passing these as overrides recreates the recipe."""

    @property
    def extraction_settings(self) -> Mapping[str, Any]:
        """The settings that `extract` depends on: part of the feature cache's key."""

    def extract(self, sample: SpeechSample, parse: Parse) -> Features:
        """Return the features that depend only on `sample`, as arrays that save without pickle."""

    def get_modalities(self, features: Features) -> tuple[str, ...]:
        """Return the modalities that the model uses for `features`, as a result lists them."""

    def select_modalities(self, features: Features, modalities: Collection[str]) -> Features:
        """Return `features` with only `modalities`. Text is always kept."""

    def fit(
        self,
        train: Sequence[Example],
        validation: Sequence[Example],
        *,
        seed: int,
        progress: ProgressCallback,
    ) -> FittedModel:
        """Train with early stopping on `validation` or, if that is empty, for every epoch."""

    def load(self, directory: Path) -> FittedModel: ...


@runtime_checkable
class StackedRecipe(Protocol):
    """A recipe that can stack its network with other base models."""

    def get_member_overrides(self, examples: Sequence[Features]) -> Mapping[str, Overrides]:
        """Map each base model's display name, such as `NETWORK_ONLY`, to its overrides."""


def load_recipe_class(task: str) -> type[Recipe]:
    """Import `RECIPE` from the module of `recipes` that is named after `task`."""
    module = import_module(f"speechdx_training.recipes.{get_task(task).name.replace('-', '_')}")
    recipe: type[Recipe] = module.RECIPE
    return recipe
