"""Whisper's checkpoint, read a tensor at a time so that a conversion needs little memory."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from speechdx.model_store.convert.onnx_graph import Array


class Checkpoint:
    def __init__(self, directory: Path) -> None:
        self._file = directory / "model.safetensors"
        self.config: dict[str, Any] = json.loads((directory / "config.json").read_bytes())
        self.config |= json.loads((directory / "generation_config.json").read_bytes())

    def __getitem__(self, name: str) -> Array:
        return self.read_tensor(name).astype(np.float32, copy=False)

    def read_tensor(self, name: str) -> Array:
        """Return the tensor in the checkpoint's dtype."""
        # Whisper's key projections have no bias. Zeros let all the linear layers be treated alike.
        if name.endswith("k_proj.bias"):
            return np.zeros_like(self.read_tensor(name.replace("k_proj", "v_proj")))
        # Reopen for each tensor: an open file keeps every page that was read in memory.
        with safe_open(self._file, "numpy") as tensors:
            tensor: Array = tensors.get_tensor(f"model.{name}")
        return tensor
