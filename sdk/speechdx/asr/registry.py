"""The registry of recognition backends, and the selection of a model among them."""

import os

from speechdx.asr.base import AsrBackend, AsrSettings, ExpectedAnswers, Recognizer
from speechdx.asr.whisper.backend import WhisperBackend
from speechdx.bundle.format import Bundle
from speechdx.errors import OptionError
from speechdx.model_store.catalog import CATALOG
from speechdx.model_store.store import ModelStore
from speechdx.nlp.languages import ENGLISH, Language
from speechdx.runtime.runtime import Runtime
from speechdx.types.options import PathLike

BACKENDS: list[AsrBackend] = []


def register_backend(backend: AsrBackend) -> None:
    """Add `backend`, and add its files to the model catalog. The first backend is the default."""
    BACKENDS.append(backend)
    CATALOG.update(backend.models)


register_backend(WhisperBackend())


def get_default_model(*, upgrade: bool = False) -> str:
    """Return the model to screen with or, with `upgrade`, the one that `setup` fetches."""
    backend = BACKENDS[0]
    return os.environ.get("SPEECHDX_ASR_MODEL") or (
        next(iter(backend.models)) if upgrade else backend.get_installed_default(ModelStore())
    )


def resolve_asr_settings(
    model: PathLike | None = None,
    *,
    bundle: Bundle | None = None,
    verbatim: bool = True,
    engine: str = "auto",
    upgrade: bool = False,
) -> AsrSettings:
    """Select `model`, else the model that `bundle` was evaluated with, else the default."""
    evaluated_as = None
    if bundle and (evaluation_asr := bundle.manifest.asr):
        evaluated_as, verbatim = evaluation_asr.model, evaluation_asr.verbatim
        if (bundle.directory / evaluated_as).is_dir():
            model = model or bundle.directory / evaluated_as
        elif evaluated_as in CATALOG:  # Otherwise the default gives measures but no outcome.
            model = model or evaluated_as
    name = os.fspath(model or get_default_model(upgrade=upgrade))
    for backend in BACKENDS:
        if resolved_name := backend.resolve_model(name):
            if engine not in backend.engines:
                raise OptionError(
                    f"`asr_engine` is {' or '.join(backend.engines)}, not '{engine}'."
                )
            return AsrSettings(backend, resolved_name, verbatim, engine, evaluated_as)
    choices = "; ".join(backend.describe_models() for backend in BACKENDS)
    raise OptionError(f"Unknown recognition model '{name}'. Choose from: {choices}.")


def load_recognizer(
    runtime: Runtime,
    settings: AsrSettings,
    language: Language = ENGLISH,
    expected_answers: ExpectedAnswers | None = None,
) -> Recognizer:
    """Return the runtime's shared recognizer for these arguments."""
    backend = settings.backend
    if backend.languages is not None and language.code not in backend.languages:
        raise OptionError(
            f"{settings.model} does not support {language.name}. Choose another `asr_model`."
        )
    return runtime.load(backend.load_recognizer, settings, language, expected_answers)
