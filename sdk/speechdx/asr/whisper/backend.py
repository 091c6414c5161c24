"""Whisper's entry in the recognizer registry."""

import shutil
from pathlib import Path

from speechdx.asr.base import AsrBackend, AsrSettings, ExpectedAnswers, Recognizer
from speechdx.asr.whisper import engine_selection
from speechdx.asr.whisper.models import (
    CTRANSLATE2_SUFFIX,
    WEBGPU_SUFFIX,
    WHISPER_MODELS,
    WHISPER_SMALL,
    WHISPER_TURBO,
    get_ctranslate2_directory,
    identify_weights,
)
from speechdx.asr.whisper.recognizer import WhisperRecognizer
from speechdx.model_store.store import ModelStore
from speechdx.nlp.languages import Language
from speechdx.runtime.runtime import Runtime

_SELECTABLE_MODELS = [name for name in WHISPER_MODELS if not name.endswith(WEBGPU_SUFFIX)]
_CTRANSLATE2_FILES = ("model.bin", "config.json", "tokenizer.json")


class WhisperBackend(AsrBackend):
    models = WHISPER_MODELS
    engines = ("auto", "ctranslate2")

    def load_recognizer(
        self,
        runtime: Runtime,
        settings: AsrSettings,
        language: Language,
        expected_answers: ExpectedAnswers | None,
    ) -> Recognizer:
        return WhisperRecognizer(runtime, settings, language, expected_answers)

    def resolve_model(self, name: str) -> str | None:
        """Accept a size ("turbo", "openai/whisper-base.en") or a CTranslate2 directory."""
        size = name.removeprefix("openai/").removeprefix("whisper-")
        model = WHISPER_TURBO if size == "turbo" else f"whisper-{size}"
        if model in _SELECTABLE_MODELS:
            return model
        return name if all(Path(name, file).is_file() for file in _CTRANSLATE2_FILES) else None

    def describe_models(self) -> str:
        names, files = ", ".join(_SELECTABLE_MODELS), ", ".join(_CTRANSLATE2_FILES)
        return f"{names}, or a CTranslate2 directory with {files}"

    def get_installed_default(self, store: ModelStore) -> str:
        """Prefer turbo, unless small is installed and turbo is not."""
        installed = {
            name.removesuffix(CTRANSLATE2_SUFFIX) for name in store.list_installed_models()
        }
        has_only_small = WHISPER_SMALL in installed and WHISPER_TURBO not in installed
        return WHISPER_SMALL if has_only_small else WHISPER_TURBO

    def identify_weights(self, store: ModelStore, settings: AsrSettings) -> str:
        return identify_weights(store, settings.model, settings.evaluated_as)

    def copy_model(self, store: ModelStore, settings: AsrSettings, directory: Path) -> None:
        directory.mkdir()
        for pattern in (*_CTRANSLATE2_FILES, "vocabulary.*"):
            for file in get_ctranslate2_directory(store, settings.model).glob(pattern):
                shutil.copyfile(file, directory / file.name)

    def get_device_variant(self, model: str, device: str) -> str | None:
        name = model + (WEBGPU_SUFFIX if device == "webgpu" else CTRANSLATE2_SUFFIX)
        return name if name in WHISPER_MODELS else None

    def find_missing_variant(self, runtime: Runtime, model: str) -> str | None:
        return engine_selection.find_missing_variant(runtime, model)

    def check_device(self, runtime: Runtime, recognizer: Recognizer, model: str) -> None:
        has_fallen_back = runtime.tries_cuda and recognizer.stage.device != "cuda"
        if has_fallen_back and not self.find_missing_variant(runtime, model):
            # With an explicit device there is no fallback, so this raises the cause.
            engine_selection.load_engine(Runtime(runtime.store, device="cuda"), model, "auto")
