"""Downloads, updates and packs models ahead of screening, for `speechdx setup`."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from speechdx.asr.base import AsrSettings
from speechdx.asr.registry import load_recognizer, resolve_asr_settings
from speechdx.bundle.defaults import choose_bundle, get_installed_directory
from speechdx.bundle.format import open_bundle
from speechdx.errors import ModelError
from speechdx.model_store import catalog
from speechdx.model_store.pack import write_pack
from speechdx.model_store.store import ModelStore
from speechdx.nlp.languages import LANGUAGES, get_language
from speechdx.runtime import gpu
from speechdx.runtime.runtime import Runtime, validate_device_name
from speechdx.tasks.registry import TASK_MODULES, get_task
from speechdx.types.progress import ProgressCallback

# Screening works without these, and downloads them if it can. `setup` always tries to.
OPTIONAL_MODELS = (catalog.SPEAKER_SEGMENTATION, catalog.ALIGNER)


def list_required_models(
    home: Path, tasks: Sequence[str], asr_model: str | None = None, *, upgrade: bool = False
) -> list[str]:
    """List the models that `tasks` need with their default bundles, except `OPTIONAL_MODELS`.

    With `upgrade`, list the preferred recognition model even if another is installed and in use.
    """
    names = [catalog.VAD, catalog.SPEAKER_ENCODER, catalog.ENGLISH_PARSER]
    for task in map(get_task, tasks):
        bundle = choose_bundle(home, task.name) if task.load_model else None
        names.append(resolve_asr_settings(asr_model, bundle=bundle, upgrade=upgrade).model)
        if bundle:
            names += [bundle.manifest.encoder, LANGUAGES[bundle.manifest.language].parser]
        names += task.tagger_models
        if task.uses_video and find_spec("mediapipe"):
            names.append(catalog.POSE)
    return [name for name in dict.fromkeys(names) if name in catalog.CATALOG]


def list_asr_settings(
    home: Path, tasks: Sequence[str], asr_model: str | None = None, *, upgrade: bool = False
) -> list[AsrSettings]:
    """Return the settings of each distinct recognition model that `tasks` use."""
    task_bundles = (
        choose_bundle(home, name) if get_task(name).load_model else None for name in tasks
    )
    settings = (
        resolve_asr_settings(asr_model, bundle=bundle, upgrade=upgrade) for bundle in task_bundles
    )
    return list({item.model: item for item in settings}.values())


def update_models(store: ModelStore, tasks: Sequence[str], asr_model: str | None) -> list[str]:
    """Download, reconvert and repair the models. Return the non-essential ones that failed."""
    required_models = list_required_models(store.home, tasks, asr_model)
    preferred_models = list_required_models(store.home, tasks, asr_model, upgrade=True)
    failures = []
    for name in dict.fromkeys(
        [*preferred_models, *store.list_installed_models(), *OPTIONAL_MODELS]
    ):
        try:
            store.ensure_model(name)
        except ModelError:
            is_usable = store.is_usable(name) and not store.find_damaged_files(name, thorough=True)
            if not is_usable and (name in required_models or name in store.list_installed_models()):
                raise
            failures.append(name)
    return failures


def fetch_device_variants(
    store: ModelStore, tasks: Sequence[str], asr_model: str | None, device: str
) -> None:
    """Fetch the recognizer's variant that a GPU runs, whether or not this machine has that GPU."""
    if device not in gpu.GPU_DEVICES:
        validate_device_name(device)
        return
    for settings in list_asr_settings(store.home, tasks, asr_model, upgrade=True):
        if variant := settings.backend.get_device_variant(settings.model, device):
            store.ensure_model(variant)


def benchmark_devices(store: ModelStore, tasks: Sequence[str], asr_model: str | None) -> list[str]:
    """Fetch the recognizer's GPU variant, and benchmark each model so that screening need not.

    Returns the variants that could not be fetched. Does nothing on a machine without a GPU.
    """
    if not gpu.is_present():
        return []
    failures: list[str] = []
    runtime = Runtime(store)
    runtime.device_selector.clear_cache()
    for task in map(get_task, tasks):
        bundle = choose_bundle(store.home, task.name) if task.load_model else None
        settings = resolve_asr_settings(asr_model, bundle=bundle)
        variant = settings.backend.find_missing_variant(runtime, settings.model)
        if variant and variant not in failures:
            try:
                store.ensure_model(variant)
            except ModelError:
                failures.append(variant)
        load_recognizer(runtime, settings)
        if bundle and task.load_model:
            runtime.load(task.load_model, bundle)
    return failures


def fetch_language(store: ModelStore, code: str) -> None:
    """Fetch the parser and the text encoder for the language `code`."""
    language = get_language(code)
    for name in (language.parser, language.encoder):
        store.ensure_model(name)


def pack_models(store: ModelStore, archive: Path, progress: ProgressCallback) -> list[str]:
    """Pack every installed model and bundle into `archive`. Return their relative paths."""
    bundle_directories = [get_installed_directory(store.home, task) for task in TASK_MODULES]
    directories = [store.get_directory(name) for name in store.list_installed_models()]
    directories += [
        open_bundle(directory).directory for directory in bundle_directories if directory.is_dir()
    ]
    write_pack(store.home, directories, archive, progress)
    return [directory.relative_to(store.home).as_posix() for directory in directories]
