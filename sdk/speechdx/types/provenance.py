"""The models, libraries and devices that produced a result."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Annotated, Self

from speechdx.types.serialization import OMITTED_IF_FALSE


@dataclass(frozen=True)
class Stage:
    """One model's part in a screening. `library` is the distribution that ran it."""

    name: str
    model: str
    library: str = "onnxruntime"
    device: str = "cpu"


@dataclass(frozen=True)
class Provenance:
    """The origin of this result. Stages that did not run are not listed."""

    versions: Mapping[str, str]
    """The versions of speechdx and of each library that ran a model."""
    devices: Mapping[str, str]
    """The device of each stage."""
    seconds: Mapping[str, float]
    """The duration of each step: reading, listening (transcription) and scoring."""
    models: Mapping[str, str] = field(default_factory=dict)
    """The model of each stage."""
    asr_engine: str | None = None
    """The library that ran the recognizer. Null if the words came from a file."""
    screened_at: str | None = None
    """When the result was computed, which may be long after the visit."""
    content_hash: str | None = None
    """Identifies what was screened: the recording, or else the transcript."""
    location_hash: str | None = None
    """Identifies the file's whole path. Null if the input was not a file."""
    options: Annotated[Mapping[str, bool | int | float | str], OMITTED_IF_FALSE] = field(
        default_factory=dict
    )
    """Any of force, language, person, channel, start and end that the screening was given."""

    @classmethod
    def from_stages(cls, stages: Iterable[Stage], seconds: Mapping[str, float]) -> Self:
        by_name = {stage.name: stage for stage in stages}
        libraries = ["speechdx", *(stage.library for stage in by_name.values())]
        if "onnxruntime" in libraries:
            libraries.append("onnxruntime-gpu")  # The same module, from another distribution.
        transcription = by_name.get("transcription")
        return cls(
            versions={
                name: version for name in libraries if (version := get_installed_version(name))
            },
            devices={name: stage.device for name, stage in by_name.items()},
            seconds={step: round(duration, 3) for step, duration in seconds.items()},
            models={name: stage.model for name, stage in by_name.items()},
            asr_engine=transcription.library if transcription else None,
            screened_at=get_timestamp(),
        )


def hash_location(path: Path) -> str:
    return hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()


def get_timestamp() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


@cache
def get_installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None
