"""The bundle format: a directory with a trained model, its evaluation and file hashes."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ValidationError

from speechdx.bundle.severity import SeverityModel
from speechdx.errors import BundleError
from speechdx.files import compute_sha256
from speechdx.nlp.languages import LANGUAGES
from speechdx.runtime.onnx_session import GraphRunner, InputShapes
from speechdx.runtime.runtime import Runtime
from speechdx.types.result import Evidence, Validation
from speechdx.types.transcript import UNKNOWN_ASR_MODEL, Transcript

FORMAT_VERSION = 2
MANIFEST_FILE = "bundle.json"
REFERENCE_PERCENTILES = tuple(range(5, 100, 5))


class AsrUsed(BaseModel, frozen=True):
    """The recognizer whose words a bundle was trained and evaluated on."""

    model: str
    """A name in the model store, or a directory of the bundle for the trainer's own model."""
    verbatim: bool

    @classmethod
    def from_transcript(cls, transcript: Transcript) -> Self | None:
        """None for a checked or manual transcript."""
        if transcript.asr_model is None:
            return None
        return cls(model=transcript.asr_model, verbatim=transcript.verbatim)

    def __str__(self) -> str:
        name = "an unknown recogniser" if self.model == UNKNOWN_ASR_MODEL else self.model
        return name if self.verbatim else f"{name} without the filler prompt"


class Calibration(BaseModel, frozen=True):
    """Platt scaling of the log-odds of all patient classes against the first class, control."""

    slope: float = 1.0
    intercept: float = 0.0

    def apply(self, probabilities: ArrayLike) -> NDArray[np.float64]:
        """Calibrate [..., classes] probabilities. The patient classes keep their proportions."""
        clipped = np.maximum(np.asarray(probabilities, np.float64), 1e-9)
        patient = clipped[..., 1:].sum(axis=-1, keepdims=True)
        log_odds = self.slope * np.log(patient / clipped[..., :1]) + self.intercept
        scaled = (1 + np.tanh(log_odds / 2)) / 2
        return np.concatenate([1 - scaled, clipped[..., 1:] / patient * scaled], axis=-1)


class Thresholds(BaseModel, frozen=True):
    """The calibrated patient scores that aim at 90% sensitivity and at 90% specificity.

    They are equal if one threshold meets both targets. In a format 1 bundle they may cross.
    """

    sensitive: float
    specific: float


class ControlReference(BaseModel, frozen=True):
    """One measure among the corpus's controls, at each of `REFERENCE_PERCENTILES`."""

    people: int
    values: tuple[float, ...]


class EvaluatedInput(BaseModel, frozen=True):
    """The held-out results for one set of modalities."""

    modalities: tuple[str, ...]
    validation: Validation | None
    nameable_types: tuple[str, ...] = ()
    severity: SeverityModel | None = None


class Manifest(BaseModel, frozen=True):
    name: str
    task: str
    language: str = "en"
    classes: tuple[str, ...]
    evidence: Evidence
    features: dict[str, Any]
    """The task's feature settings, as training used them."""
    encoder: str
    """A name in the model store, or a directory of the bundle for a fine-tuned encoder."""
    graphs: dict[str, InputShapes]
    folds: dict[str, dict[str, Any]] = {}
    """For an ensemble: each fold's directory, and its overrides of `features`."""
    asr: AsrUsed | None = None
    """None when it was trained on manual transcripts."""
    evaluated_modalities: tuple[tuple[str, ...], ...] = ()
    """The combinations that get an outcome, the largest first."""
    inputs: tuple[EvaluatedInput, ...] = ()
    """The evidence for each combination. Empty in a format 1 bundle."""
    needs_speaker_turns: bool = False
    """The evaluation used the corpus's speaker turns instead of diarization."""
    calibration: Calibration = Calibration()
    thresholds: Thresholds | None = None
    validation: Validation | None = None
    nameable_types: tuple[str, ...] = ()
    references: dict[str, ControlReference] = {}
    terms: str = ""

    def get_evidence(self, modalities: Collection[str]) -> EvaluatedInput:
        """Return the evidence that a result may cite for an input with `modalities`."""
        for evaluated_input in self.inputs:
            if set(evaluated_input.modalities) == set(modalities):
                return evaluated_input
        # A format 1 bundle evaluated aphasia types only with the largest set of modalities.
        has_all_modalities = set(modalities) in map(set, self.evaluated_modalities[:1])
        return EvaluatedInput(
            modalities=tuple(modalities),
            validation=self.validation,
            nameable_types=self.nameable_types if has_all_modalities else (),
        )


@dataclass(frozen=True, eq=False)
class Bundle:
    directory: Path
    manifest: Manifest

    @property
    def encoder(self) -> str | Path:
        encoder_directory = self.directory / self.manifest.encoder
        return encoder_directory if encoder_directory.is_dir() else self.manifest.encoder

    @property
    def frame_rate(self) -> float | None:
        """Video frames per second, if the model uses gestures."""
        return self.manifest.features.get("frame_rate")

    def load_graph(self, runtime: Runtime, graph: str) -> GraphRunner:
        return runtime.load_session(self.directory / graph, self.manifest.graphs[graph])


def write_manifest(directory: Path, manifest: Manifest) -> None:
    """Write `bundle.json` with the hash of each file. Call this after writing the other files."""
    files = {name: compute_sha256(directory / name) for name in _list_file_names(directory)}
    content = {"format": FORMAT_VERSION, **manifest.model_dump(mode="json"), "files": files}
    text = json.dumps({**content, "checksum": _compute_checksum(content)}, indent=1)
    (directory / MANIFEST_FILE).write_text(text + "\n", encoding="utf-8")


def open_bundle(directory: Path) -> Bundle:
    def make_error(cause: str) -> BundleError:
        return BundleError(f"The bundle {directory} {cause}.")

    try:
        content = json.loads((directory / MANIFEST_FILE).read_bytes())
        if content["format"] > FORMAT_VERSION:
            raise make_error(
                f"has the newer format {content['format']}. Upgrade speechdx to use it"
            )
        if content.pop("checksum") != _compute_checksum(content):
            raise make_error(f"was changed after export: {MANIFEST_FILE} fails its checksum")
        manifest = Manifest.model_validate(content)
        if manifest.language not in LANGUAGES:
            raise make_error(
                f"is for the language '{manifest.language}'. Upgrade speechdx to use it"
            )
        file_names = _list_file_names(directory)
        for name, expected in content["files"].items():
            if name not in file_names:
                raise make_error(f"is missing {name}. Copy or export it again")
            if compute_sha256(directory / name) != expected:
                raise make_error(
                    f"is damaged or was changed: {name} fails its hash. Export it again"
                )
    except BundleError:
        raise
    except OSError as error:
        raise BundleError(
            f"{directory} is not a bundle: cannot read {MANIFEST_FILE} ({error.strerror}). "
            "`speechdx export` makes one."
        ) from None
    except ValidationError, ValueError, KeyError, TypeError, AttributeError:
        raise make_error(f"has a damaged {MANIFEST_FILE}. Copy or export it again") from None
    return Bundle(directory, manifest)


def _list_file_names(directory: Path) -> list[str]:
    files = (file for file in directory.rglob("*") if file.is_file())
    return sorted({file.relative_to(directory).as_posix() for file in files} - {MANIFEST_FILE})


def _compute_checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
