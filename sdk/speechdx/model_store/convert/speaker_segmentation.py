"""pyannote's segmentation model is published as ONNX, so only that one file is copied."""

import shutil
from pathlib import Path


def convert(source: Path, target: Path) -> None:
    shutil.copyfile(source / "onnx" / "model.onnx", target / "segmentation.onnx")
