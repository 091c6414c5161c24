"""Caches results on disk, keyed by a hash of everything that they depend on."""

import hashlib
import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

import speechdx
from speechdx.files import compute_sha256, create_private_file
from speechdx.tasks.discourse.cookie_theft.tagger import TAGGER_FILE
from speechdx.types.provenance import get_installed_version

_LIBRARIES = """afx-audio av ctranslate2 mediapipe numpy onnxruntime onnxruntime-gpu praatio
py3langid pylangacq scipy spacy tokenizers torch torch-geometric transformers
unicode-rbnf""".split()


def compute_cache_key(*parts: object) -> str:
    """Hash `parts`, which must be JSON-serializable."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


@cache
def compute_software_fingerprint() -> str:
    """Hash the SDK and training source code, the unit tagger and the library versions.

    The release number alone would miss an edited checkout or an upgraded library.
    """
    source_hashes = [
        (file.relative_to(package).as_posix(), compute_sha256(file))
        for package in (Path(speechdx.__file__).parent, Path(__file__).parents[1])
        for file in sorted(package.rglob("*.py"))
    ]
    versions = {name: get_installed_version(name) for name in _LIBRARIES}
    return compute_cache_key(source_hashes, versions, compute_sha256(TAGGER_FILE))


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with create_private_file(path) as temp_path, temp_path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def load_arrays(path: Path) -> dict[str, NDArray[Any]] | None:
    """Load an .npz file. Return None (a cache miss) if it is missing or corrupt."""
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            return dict(arrays)
    except OSError, ValueError, EOFError, BadZipFile:
        return None
