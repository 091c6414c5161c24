"""Runs a task's ONNX exporter, and checks that its output matches PyTorch's."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from speechdx.errors import BundleError
from speechdx.model_store.probe import Probe, write_probes
from speechdx.runtime.onnx_session import InputShapes
from speechdx.runtime.runtime import Runtime
from speechdx_training.fit.recipe import Example, FittedModel

PARITY_TOLERANCE = 1e-4


@dataclass(frozen=True)
class ExportedModel:
    """The manifest's model-specific fields, the probes and the result of the parity check.

    A probe is a stored input and output, used to verify that a device runs a graph correctly.
    `parity` is the largest difference between ONNX's and PyTorch's outputs.
    """

    features: dict[str, Any]
    encoder: str
    graphs: dict[str, InputShapes]
    probes: Mapping[str, Probe]
    parity: float
    folds: dict[str, dict[str, Any]] = field(default_factory=dict)


def export_graphs(
    task: str,
    runtime: Runtime,
    models: Iterable[FittedModel],
    examples: Sequence[Example],
    directory: Path,
    *,
    is_ensemble: bool,
) -> ExportedModel:
    """Write each model's ONNX files, probes and word tables. Folds get a subdirectory each."""
    module = import_module(f"speechdx_export.graphs.{task.replace('-', '_')}")
    fold_exports: dict[str, ExportedModel] = {}
    for fold_number, fitted in enumerate(models, 1):
        name = f"fold-{fold_number}" if is_ensemble else ""
        (directory / name).mkdir(exist_ok=True)
        fold_exports[name] = module.export_model(runtime, fitted, examples, directory / name)
        write_probes(directory / name, fold_exports[name].probes)
    if not is_ensemble:
        return fold_exports[""]
    if export_shared_files := getattr(module, "export_shared_files", None):
        export_shared_files(fitted, examples, directory)
    return _merge_folds(fold_exports, directory)


def _merge_folds(fold_exports: Mapping[str, ExportedModel], directory: Path) -> ExportedModel:
    name, first_fold = next(iter(fold_exports.items()))
    shared_features = {
        key: value
        for key, value in first_fold.features.items()
        if all(exported.features[key] == value for exported in fold_exports.values())
    }
    has_bundled_encoder = (directory / name / first_fold.encoder).is_dir()
    return ExportedModel(
        features=shared_features,
        encoder=f"{name}/{first_fold.encoder}" if has_bundled_encoder else first_fold.encoder,
        graphs={
            f"{fold}/{graph}": shapes
            for fold, exported in fold_exports.items()
            for graph, shapes in exported.graphs.items()
        },
        probes={},
        parity=max(exported.parity for exported in fold_exports.values()),
        folds={
            fold: {
                key: value for key, value in exported.features.items() if key not in shared_features
            }
            for fold, exported in fold_exports.items()
        },
    )


def check_parity(differences: Iterable[float]) -> float:
    """Return the largest of the ONNX-to-PyTorch differences, or raise if any is too large."""
    max_difference = 0.0
    for difference in differences:
        if not difference <= PARITY_TOLERANCE:  # Negated, so that NaN fails too.
            raise BundleError(
                f"ONNX and PyTorch disagree by {difference:.2g}, above the tolerance of "
                f"{PARITY_TOLERANCE}. Nothing was exported."
            )
        max_difference = max(max_difference, difference)
    return max_difference
