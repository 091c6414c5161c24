"""The Whisper models of the model store, and the identification of their weights."""

from pathlib import Path

from speechdx.errors import ModelError
from speechdx.files import compute_sha256
from speechdx.model_store.catalog import PretrainedModel
from speechdx.model_store.sources import HubFiles, Source
from speechdx.model_store.store import ModelStore

WHISPER_TURBO = "whisper-large-v3-turbo"
WHISPER_SMALL = "whisper-small"
# Suffixes of the variants that are stored apart from the CPU's int8 graphs.
CTRANSLATE2_SUFFIX = "-ctranslate2"
WEBGPU_SUFFIX = "-webgpu"
# An installed model is identified by the hash of the first of these files that it has.
_IDENTIFYING_FILES = ("model.bin", "checkpoint.sha256", "encoder.weights")

_WHISPER_FILES = ("config.json", "generation_config.json", "tokenizer.json")
_TURBO_SOURCE = HubFiles(
    f"openai/{WHISPER_TURBO}",
    "41f01f3fe87f28c78e2fbf8b568835947dd65ed9",
    "542566a422ae4f3fd23f1ba11add198fca01bbf82e66e6a2857b3f608b1eb9d1",
    _WHISPER_FILES,
)


def _make_webgpu_entry(source: Source) -> PretrainedModel:
    return PretrainedModel(source, ".whisper_webgpu", version=2, min_usable_version=2)


def _make_entries(size: str, revision: str, weights_sha256: str) -> dict[str, PretrainedModel]:
    source = HubFiles(f"openai/whisper-{size}", revision, weights_sha256, _WHISPER_FILES)
    return {
        f"whisper-{size}": PretrainedModel(source, ".whisper", version=3),
        f"whisper-{size}{WEBGPU_SUFFIX}": _make_webgpu_entry(source),
    }


WHISPER_MODELS: dict[str, PretrainedModel] = {
    # Each engine's copy takes about 0.8 GB, and most machines need only one.
    WHISPER_TURBO: PretrainedModel(_TURBO_SOURCE, ".whisper_onnx", version=2),
    WHISPER_TURBO + CTRANSLATE2_SUFFIX: PretrainedModel(_TURBO_SOURCE, ".whisper_ctranslate2"),
    WHISPER_TURBO + WEBGPU_SUFFIX: _make_webgpu_entry(_TURBO_SOURCE),
    **_make_entries(
        "tiny",
        "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
        "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
    ),
    **_make_entries(
        "base",
        "e37978b90ca9030d5170a5c07aadb050351a65bb",
        "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b",
    ),
    **_make_entries(
        "small",
        "973afd24965f72e36ca33b3055d56a652f456b4d",
        "1d7734884874f1a1513ed9aa760a4f8e97aaa02fd6d93a3a85d27b2ae9ca596b",
    ),
    **_make_entries(
        "tiny.en",
        "87c7102498dcde7456f24cfd30239ca606ed9063",
        "db59695928ded6043adaef491a53ef4e12da9611184d77c53baa691a60b958ad",
    ),
    **_make_entries(
        "base.en",
        "911407f4214e0e1d82085af863093ec0b66f9cd6",
        "d4dd5542fd6a1d35639e21384238f3bfe6c557c849d392b5905d33ee29e71db5",
    ),
    **_make_entries(
        "small.en",
        "e8727524f962ee844a7319d92be39ac1bd25655a",
        "6014ac49b506df900f66f4aca6b0801eed7245594ace97bcaf73e0ae5b863066",
    ),
}


def list_variants(model: str) -> list[str]:
    """Return the store's CPU and CTranslate2 entries for `model`. The last serves CTranslate2."""
    return [name for name in (model, model + CTRANSLATE2_SUFFIX) if name in WHISPER_MODELS]


def get_ctranslate2_directory(store: ModelStore, model: str) -> Path:
    if model not in WHISPER_MODELS:
        return Path(model)
    name = list_variants(model)[-1]
    if name != model and store.has_custom_weights(model):
        raise ModelError(
            f"{model} holds your own weights, for the CPU engine only. Set up {name} from the same "
            "directory, and choose that model."
        )
    return store.get_directory(name)


def identify_weights(store: ModelStore, model: str, evaluated_as: str | None) -> str:
    """Return the published name of the weights, or else a name derived from their hash."""
    if model not in WHISPER_MODELS:
        weights_hash = compute_sha256(Path(model) / "model.bin")
    else:
        usable_variants = [name for name in list_variants(model) if store.is_usable(name)]
        hashes = store.read_file_hashes(
            store.get_directory(usable_variants[0] if usable_variants else model).name
        )
        weights_hash = next(hashes[file] for file in _IDENTIFYING_FILES if file in hashes)
    local_name = f"whisper-local-{weights_hash[:12]}"
    if local_name == evaluated_as:
        return local_name
    for name in store.list_installed_models():
        if (
            not store.has_custom_weights(name)
            and weights_hash in store.read_file_hashes(name).values()
        ):
            return name.removesuffix(CTRANSLATE2_SUFFIX)
    return local_name
