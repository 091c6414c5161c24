"""Extracts each entry's features once and caches them in the run."""

from dataclasses import astuple
from pathlib import Path

from speechdx.asr.registry import load_recognizer
from speechdx.errors import InputError
from speechdx.files import compute_sha256
from speechdx.model_store import catalog
from speechdx.nlp.languages import LANGUAGES
from speechdx.runtime.runtime import Runtime
from speechdx_training.corpora.corpus import Entry
from speechdx_training.corpora.sources import is_recording
from speechdx_training.data.records import EntryReader, NoWordsError, Record, RecordMetadata
from speechdx_training.fit.cache import (
    compute_cache_key,
    compute_software_fingerprint,
    load_arrays,
    save_arrays,
)
from speechdx_training.fit.plan import Plan
from speechdx_training.fit.recipe import Features, Recipe
from speechdx_training.simulate.cinderella_file import read_simulated

_METADATA_KEY = "_facts"


class FeatureExtractor:
    """Extracts each entry's features, using `directory` as a cache."""

    def __init__(self, runtime: Runtime, plan: Plan, directory: Path) -> None:
        settings = plan.settings
        self._directory = directory
        self._recipe = plan.build_recipe(runtime)
        frame_rate = self._recipe.extraction_settings.get("frame_rate")
        reader_options = {
            "checked": settings.checked,
            "corpus_turns": settings.speakers == "corpus",
            "gesture": "gesture" in plan.recipe_settings.get("modalities", ""),
        }
        self._reader = EntryReader(
            runtime, plan.corpus, settings.asr, frame_rate, bundle=None, **reader_options
        )
        # With `refusals=true`, a file with no words stays in the evaluation as a rejection.
        self._skip_if_no_words = not settings.refusals
        self._shared_key_parts = (
            compute_software_fingerprint(),
            _identify_pretrained_models(runtime, plan, self._recipe),
            plan.corpus.task,
            plan.corpus.language,
            dict(self._recipe.extraction_settings),
            reader_options,
        )

    def extract_record(self, entry: Entry, file_hash: str) -> Record:
        """Cache the entry's features and return its record. `file_hash` is the hash of its file."""
        sidecar_hashes = [
            compute_sha256(path) if path else None for path in (entry.transcript, entry.segments)
        ]
        key = compute_cache_key(
            self._shared_key_parts, file_hash, entry.path.suffix, sidecar_hashes
        )
        if arrays := load_arrays(self._directory / f"{key}.npz"):
            metadata = RecordMetadata.model_validate_json(str(arrays[_METADATA_KEY]))
        else:
            metadata, features = self._extract_features(entry)
            save_arrays(
                self._directory / f"{key}.npz",
                {_METADATA_KEY: metadata.model_dump_json(), **features},
            )
        if self._skip_if_no_words and not metadata.has_words:
            raise NoWordsError("The participant says no word in it.")
        return Record(**dict(entry), key=key, facts=metadata)

    def _extract_features(self, entry: Entry) -> tuple[RecordMetadata, Features]:
        if entry.is_simulated_speaker:
            sample, features = read_simulated(entry.path)
            _, _, metadata = self._reader.assess(entry, sample)
            return metadata, features
        (sample, parse), _, metadata = self._reader.assess(entry, self._reader.read(entry))
        return metadata, self._recipe.extract(sample, parse) if parse else {}


def _identify_pretrained_models(runtime: Runtime, plan: Plan, recipe: Recipe) -> list[object]:
    """Return the identities of the pretrained models that affect features, for the cache key."""
    store, settings = runtime.store, plan.settings
    model_names = [LANGUAGES[plan.corpus.language].parser]
    if encoder := recipe.extraction_settings.get("encoder"):
        model_names.append(encoder)
    if any(map(is_recording, plan.corpus.entries)):
        model_names.append(catalog.VAD)
    if not plan.corpus.recognised and any(entry.transcript for entry in plan.corpus.entries):
        # Without the aligner, word timestamps are estimated.
        model_names += [catalog.ALIGNER] if store.find_optional_directory(catalog.ALIGNER) else []
    recognizer = None
    if plan.corpus.recognised:
        model_names.append(catalog.SPEAKER_ENCODER)
        if store.find_optional_directory(catalog.SPEAKER_SEGMENTATION):
            model_names.append(catalog.SPEAKER_SEGMENTATION)
        # The transcript depends slightly on the device and the engine, not only on the weights.
        stage = load_recognizer(runtime, settings.asr, LANGUAGES[plan.corpus.language]).stage
        recognizer = (astuple(stage), settings.verbatim)
        if settings.asr_model in catalog.CATALOG:
            model_names.append(settings.asr_model)
    for name in model_names:
        store.get_directory(name)  # Download a missing model, so that its files can be hashed.
    # The pose model is downloaded only for video, so use its version instead of file hashes.
    pose_model = store.read_conversion(catalog.POSE) or catalog.CATALOG[catalog.POSE]
    return [recognizer, pose_model.version, *map(store.read_file_hashes, model_names)]


def load_features(directory: Path, record: Record) -> Features:
    arrays = load_arrays(directory / f"{record.key}.npz")
    if arrays is None:
        raise InputError(
            f"The features of {record.path.name} in {directory} are missing or damaged. "
            "Run `speechdx train` again with the same output directory."
        )
    del arrays[_METADATA_KEY]
    return arrays
