"""Fits one network and scores held-out people with it. Fits are cached, so a run can resume."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from safetensors import SafetensorError

from speechdx.files import create_private_directory
from speechdx.types.audio import Floats
from speechdx.types.progress import ProgressCallback
from speechdx_training.data.records import Record
from speechdx_training.fit.cache import compute_cache_key, load_arrays, save_arrays
from speechdx_training.fit.extraction import load_features
from speechdx_training.fit.folds import select_validation_people
from speechdx_training.fit.recipe import Example, FittedModel, Recipe, with_measures
from speechdx_training.fit.run_directory import Run

Modalities = tuple[str, ...]

_MODALITY_SUBSETS = (("text", "audio"), ("text", "gesture"), ("text",))


@dataclass(frozen=True, eq=False)
class FitResult:
    """The result of training one network."""

    predictions: dict[str, dict[Modalities, Floats]]
    """[chunks, classes] probabilities by record key, then by modalities (the full input first)."""
    best_epoch: int
    model_directory: Path
    """The saved model. The directory exists only if the fit ran with `for_export`."""


class Fitter:
    """Fits networks on a run's cached features, and caches their predictions in the run."""

    def __init__(self, run: Run, classes: Sequence[str], progress: ProgressCallback) -> None:
        self._run = run
        self._classes = classes
        self._progress = progress
        self._examples: dict[str, Example] = {}

    def load_example(self, record: Record) -> Example:
        if record.key not in self._examples:
            cached_features = load_features(self._run.features_directory, record)
            features = with_measures(cached_features, record.facts.measures)
            label = self._classes.index(record.label)
            self._examples[record.key] = Example(record.person, label, features)
        return self._examples[record.key]

    def fit(
        self,
        recipe: Recipe,
        train: Sequence[Record],
        held_out: Sequence[Record],
        *,
        seed: int,
        stage: str,
        for_export: bool = False,
    ) -> FitResult:
        """Train a network and score the held-out records, or load the cached result.

        Args:
            recipe: The model and its settings.
            train: The training records. The validation split is drawn from them, by person.
            held_out: The records to score. They are never used for early stopping.
            seed: Seeds the validation split and the training.
            stage: The label to show with the progress.
            for_export: Save the weights, and also score each subset of the held-out modalities.
        """
        train_ids = [(record.key, record.person, record.label) for record in train]
        held_out_keys = [record.key for record in held_out]
        key = compute_cache_key(dict(recipe.settings), train_ids, held_out_keys, seed, for_export)
        cache_file = self._run.fits_directory / f"{key}.npz"
        model_directory = self._run.models_directory / key
        arrays = load_arrays(cache_file)
        if arrays is None or (for_export and not model_directory.is_dir()):
            fitted_model = self._train_model(recipe, train, seed, stage)
            if for_export:
                _save_model(fitted_model, model_directory)
            inputs = {}
            for record in held_out:
                variants = _build_input_variants(recipe, self.load_example(record), for_export)
                for modalities, example in variants.items():
                    inputs[" ".join((record.key, *modalities))] = example
            scores = fitted_model.predict(list(inputs.values())) if inputs else []
            arrays = dict(
                zip(inputs, scores, strict=True), best_epoch=np.array(fitted_model.best_epoch)
            )
            save_arrays(cache_file, arrays)
        best_epoch = int(arrays.pop("best_epoch"))
        predictions: dict[str, dict[Modalities, Floats]] = {key: {} for key in held_out_keys}
        for name, chunk_probabilities in arrays.items():
            record_key, *modality_subset = name.split()
            predictions[record_key][tuple(modality_subset)] = chunk_probabilities
        return FitResult(predictions, best_epoch, model_directory)

    def _train_model(
        self, recipe: Recipe, train: Sequence[Record], seed: int, stage: str
    ) -> FittedModel:
        validation_ids = select_validation_people(train, seed)
        examples = [self.load_example(record) for record in train]
        return recipe.fit(
            [example for example in examples if example.person not in validation_ids],
            [example for example in examples if example.person in validation_ids],
            seed=seed,
            progress=lambda step: self._progress(replace(step, stage=stage)),
        )


def _save_model(fitted_model: FittedModel, directory: Path) -> None:
    with create_private_directory(directory) as temp_directory:
        try:
            fitted_model.save(temp_directory)
        except SafetensorError as error:  # safetensors raises this when the disk is full.
            raise OSError(str(error)) from error


def _build_input_variants(
    recipe: Recipe, example: Example, score_subsets: bool
) -> dict[Modalities, Example]:
    """Return the full example and, with `score_subsets`, each distinct modality subset of it."""
    inputs = {recipe.get_modalities(example.features): example}
    if score_subsets:
        for modality_subset in _MODALITY_SUBSETS:
            features = recipe.select_modalities(example.features, modality_subset)
            inputs.setdefault(recipe.get_modalities(features), replace(example, features=features))
    return inputs
