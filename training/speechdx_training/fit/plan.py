"""A training plan: the corpus and all settings, validated before any slow work starts."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, field_validator

from speechdx.asr.base import AsrSettings
from speechdx.asr.registry import get_default_model, resolve_asr_settings
from speechdx.errors import InputError
from speechdx.model_store.catalog import CATALOG
from speechdx.nlp.languages import ENGLISH, get_language
from speechdx.runtime.runtime import Runtime
from speechdx_training.corpora.corpus import Corpus, Entry
from speechdx_training.corpora.discovery import read_corpus
from speechdx_training.corpora.groups import LabelGroups
from speechdx_training.corpora.manifest import LAYOUT
from speechdx_training.corpora.sources import select_transcript_source
from speechdx_training.fit.recipe import Overrides, Recipe, load_recipe_class
from speechdx_training.fit.settings import Settings

_MIN_PEOPLE_PER_CLASS = 4
_UNUSED_TURNS_NOTE = (
    "Voices will be told apart by sound, as in a clinic. To use the corpus's own speaker turns, "
    "add --set speakers=corpus."
)
_PRESETS: dict[str, Overrides] = {
    "paper": {"verbatim": False, "refusals": False, "speakers": "corpus"}
}


class PipelineSettings(Settings, frozen=True):
    """The settings that both models share, documented in docs/training.md."""

    folds: int = Field(5, ge=0)
    language: str = "en"
    patients: str = ""
    controls: str = ""
    seed: int = Field(0, ge=0, lt=2**31)
    transcripts: Literal["auto", "asr", "manual"] = "auto"
    speakers: Literal["automatic", "corpus"] = "automatic"
    asr_model: str = Field(default_factory=get_default_model)
    verbatim: bool = True
    checked: bool = False
    refusals: bool = True
    name: str = ""
    population: str = ""
    terms: str = ""

    @field_validator("folds")
    @classmethod
    def _validate_folds(cls, folds: int) -> int:
        if folds == 1:
            raise ValueError("use 2 or more, or 0 for one fit with no cross-validation")
        return folds

    @property
    def asr(self) -> AsrSettings:
        return resolve_asr_settings(self.asr_model, verbatim=self.verbatim)


class Plan(BaseModel, frozen=True):
    """The corpus and its settings: `settings` are shared, `recipe_settings` are model-specific."""

    corpus: Corpus
    preset: str
    settings: PipelineSettings
    recipe_settings: dict[str, Any]

    @property
    def population(self) -> str:
        """The corpus's name in a bundle. It is never the path, as bundles are shared."""
        layout = "a local corpus" if self.corpus.layout == LAYOUT else self.corpus.layout
        return self.settings.population or layout

    def build_recipe(self, runtime: Runtime, overrides: Overrides | None = None) -> Recipe:
        """Build the task's recipe from `recipe_settings`, updated with `overrides`."""
        return load_recipe_class(self.corpus.task)(
            runtime, {**self.recipe_settings, **(overrides or {})}
        )


def make_plan(
    runtime: Runtime,
    corpus_path: Path,
    *,
    task: str | None = None,
    preset: str = "default",
    assignments: Iterable[str] = (),
) -> Plan:
    """Discover the corpus's layout and validate the settings.

    Args:
        runtime: Passed to the task's recipe. No model is loaded yet.
        corpus_path: A corpus directory or a CSV manifest.
        task: The task's name. If None, it is inferred from the corpus.
        preset: A named set of settings: "default", "paper" or, for Cinderella, "small".
        assignments: `KEY=VALUE` strings that override the preset, such as "folds=10".
    """
    user_settings = dict(map(_split_assignment, assignments))
    language = get_language(user_settings.get("language", ENGLISH.code))
    user_settings["language"] = language.code
    groups = LabelGroups.parse(user_settings.get("patients", ""), user_settings.get("controls", ""))
    # Task inference relies on English layouts and labels, so other languages default to narrative.
    task = task or (None if language == ENGLISH else "narrative")
    corpus = read_corpus(corpus_path, task, groups).model_copy(update={"language": language.code})
    groups.validate_labels(corpus)
    recipe_type = load_recipe_class(corpus.task)
    if preset not in recipe_type.presets:
        raise InputError(
            f"There is no preset '{preset}'. Choose from: {', '.join(recipe_type.presets)}."
        )
    pipeline_overrides = {
        key: user_settings.pop(key) for key in PipelineSettings.model_fields if key in user_settings
    }
    preset_settings = recipe_type.presets[preset]
    known_keys = {*PipelineSettings.model_fields, *recipe_type(runtime, preset_settings).settings}
    if unknown_keys := user_settings.keys() - known_keys:
        raise InputError(
            f"There is no setting '{min(unknown_keys)}'. "
            f"The settings are: {', '.join(sorted(known_keys))}."
        )
    settings = PipelineSettings.from_overrides({**_PRESETS.get(preset, {}), **pipeline_overrides})
    # Store the catalog name or the absolute directory path, so that `export` can find the model.
    asr_model = settings.asr.model
    asr_model = asr_model if asr_model in CATALOG else str(Path(asr_model).absolute())
    settings = settings.model_copy(update={"asr_model": asr_model})
    overrides = {key: _parse_value(text) for key, text in user_settings.items()}
    if "language" in recipe_type(runtime, preset_settings).settings:
        overrides["language"] = language.code
    elif language != ENGLISH:
        raise InputError(f"The model of {corpus.task} is for English only. Use --task narrative.")
    corpus = select_transcript_source(corpus, settings.transcripts)
    has_turns = any(entry.segments or entry.transcript for entry in corpus.entries)
    if corpus.recognised and has_turns and settings.speakers == "automatic":
        corpus = corpus.model_copy(update={"notes": (*corpus.notes, _UNUSED_TURNS_NOTE)})
    return Plan(
        corpus=corpus,
        preset=preset,
        settings=settings,
        recipe_settings=dict(recipe_type(runtime, {**preset_settings, **overrides}).settings),
    )


def validate_class_sizes(entries: Sequence[Entry], fold_count: int) -> None:
    train_entries = [entry for entry in entries if entry.split == "train"]
    control_count = len({entry.person for entry in train_entries if entry.label == "control"})
    patient_count = len({entry.person for entry in train_entries if entry.label != "control"})
    if min(control_count, patient_count) < (min_count := max(fold_count, _MIN_PEOPLE_PER_CLASS)):
        raise InputError(
            f"Training needs at least {min_count} controls and {min_count} patients with usable "
            f"speech, and there are {control_count} and {patient_count}."
        )


def _split_assignment(assignment: str) -> tuple[str, str]:
    key, separator, text = assignment.partition("=")
    if not separator:
        raise InputError(f"--set takes KEY=VALUE, such as folds=10, not '{assignment}'.")
    return key.strip().replace("-", "_"), text.strip()


def _parse_value(text: str) -> Any:
    """Parse a value such as 0.5 or true as JSON. Anything that is not JSON stays a string."""
    try:
        return json.loads(text)
    except ValueError:
        return text
