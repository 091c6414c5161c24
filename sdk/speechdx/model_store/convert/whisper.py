"""Whisper for both ONNX Runtime and CTranslate2 in one directory, for the smaller sizes."""

from pathlib import Path

from speechdx.model_store.convert import whisper_ctranslate2, whisper_onnx


def convert(source: Path, target: Path) -> None:
    whisper_onnx.convert(source, target)
    # A GPU runs float16; a CPU quantizes it to int8 on loading.
    whisper_ctranslate2.convert(source, target, precision="float16")
