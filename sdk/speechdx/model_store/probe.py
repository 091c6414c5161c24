"""Probes: synthetic inputs with their expected outputs, used to check a graph on a GPU."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

PROBE_FILE = "probe.npz"


@dataclass(frozen=True, eq=False)
class Probe:
    inputs: Mapping[str, NDArray[Any]]
    outputs: Mapping[str, NDArray[Any]]

    def compute_absolute_error(self, outputs: Mapping[str, NDArray[Any]]) -> float:
        """Return the maximum absolute difference from the expected outputs; infinity for NaN."""
        errors = [np.abs(outputs[name] - expected).max() for name, expected in self.outputs.items()]
        return _compute_max_error(errors)

    def compute_relative_error(self, outputs: Mapping[str, NDArray[Any]]) -> float:
        """Return the maximum of norm(actual - expected) / norm(expected); infinity for NaN."""
        errors = [
            np.linalg.norm(outputs[name] - expected) / np.linalg.norm(expected)
            for name, expected in self.outputs.items()
        ]
        return _compute_max_error(errors)


def _compute_max_error(errors: list[Any]) -> float:
    return float(np.nan_to_num(np.max(errors), nan=np.inf, posinf=np.inf))


def write_probes(directory: Path, probes: Mapping[str, Probe]) -> None:
    """`probes` is keyed by the file name of a graph in `directory`."""
    arrays: dict[str, Any] = {
        f"{graph_name}:{direction}:{name}": array
        for graph_name, probe in probes.items()
        for direction, tensors in (("in", probe.inputs), ("out", probe.outputs))
        for name, array in tensors.items()
    }
    np.savez_compressed(directory / PROBE_FILE, **arrays)


def read_probe(graph_path: Path) -> Probe:
    with np.load(graph_path.with_name(PROBE_FILE)) as arrays:

        def select_arrays(prefix: str) -> dict[str, NDArray[Any]]:
            return {
                key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)
            }

        return Probe(
            select_arrays(f"{graph_path.name}:in:"), select_arrays(f"{graph_path.name}:out:")
        )
