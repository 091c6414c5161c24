"""The training recipe for the gated GAT and its stack."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from speechdx.nlp.encoder import TextEncoder
from speechdx.nlp.languages import get_language
from speechdx.nlp.parser import Parse, load_parser
from speechdx.runtime.runtime import Runtime
from speechdx.tasks.discourse.cookie_theft.graphs import VIEWS, build_nodes
from speechdx.tasks.discourse.cookie_theft.stack import (
    GAT,
    MEASURES,
    MEMBERS,
    PROSODY,
    STACK_FILE,
    WORD_USE,
    Stack,
    has_prosody,
    list_lemmas,
)
from speechdx.types.progress import ProgressCallback
from speechdx.types.speech import SpeechSample
from speechdx_training.fit.recipe import (
    NETWORK_ONLY,
    Example,
    Features,
    Overrides,
    get_measures,
    with_measures,
)
from speechdx_training.models.fitted_gat import FittedGat, GatSettings, fit_gat
from speechdx_training.models.fitted_stack import FittedStack, fit_stack

_MEMBER_TITLES = {
    GAT: NETWORK_ONLY,
    WORD_USE: "word use alone",
    MEASURES: "clinical measures alone",
    PROSODY: "pauses and rate alone",
}


class CookieTheftRecipe:
    """The `Recipe` of the gated GAT, alone or in its stack."""

    classes: ClassVar[tuple[str, ...]] = ("control", "ad")
    presets: ClassVar[Mapping[str, Overrides]] = {
        # Smaller and faster than the paper's: a bundle has five networks, and stacking fits 20.
        "default": {
            "members": "+".join(MEMBERS),
            "components": 128,
            "hidden": 32,
            "mlp_hidden": 64,
            "learning_rate": 0.003,
            "patience": 8,
        },
        "paper": {"patience": 100, "punctuation": True},
    }
    ablations: ClassVar[Mapping[str, Overrides]] = {
        "w/o semantic graph": {"semantic": False},
        "w/o dependency graph": {"dependency": False},
        "w/o co-occurrence graph": {"cooccurrence": False},
        "w/o gated fusion": {"gate": False},
        "w/o graph structure": dict.fromkeys(VIEWS, False),
    }

    def __init__(self, runtime: Runtime, overrides: Overrides) -> None:
        self._runtime = runtime
        self._settings = GatSettings.from_overrides(overrides)
        self._members = self._settings.members.split("+")

    @property
    def settings(self) -> Mapping[str, Any]:
        return self._settings.model_dump(mode="json")

    @property
    def extraction_settings(self) -> Mapping[str, Any]:
        return {"encoder": self._settings.encoder, "punctuation": self._settings.punctuation}

    def extract(self, sample: SpeechSample, parse: Parse) -> Features:
        settings, transcript, node_parse = self._settings, sample.transcript, parse
        if settings.punctuation:
            parser = load_parser(self._runtime, get_language(settings.language))
            node_parse = parser.parse(transcript, punctuation=True)
        encoder = self._runtime.load(TextEncoder, settings.encoder)
        nodes = build_nodes(
            encoder, transcript, node_parse, sample.cache, punctuation=settings.punctuation
        )
        return {
            "forms": np.array(nodes.forms),
            "embeddings": nodes.embeddings,
            "dependencies": nodes.dependencies,
            "lemmas": np.array(list_lemmas(parse)),
        }

    def get_modalities(self, features: Features) -> tuple[str, ...]:
        has_audio = PROSODY in self._members and has_prosody(get_measures(features))
        return ("text", "audio") if has_audio else ("text",)

    def select_modalities(self, features: Features, modalities: Collection[str]) -> Features:
        """Drop the pause rate, and so the prosody member, unless `modalities` includes audio."""
        if "audio" in modalities or "audio" not in self.get_modalities(features):
            return features
        measures = get_measures(features)
        del measures["pause_rate"]
        return with_measures(features, measures)

    def get_member_overrides(self, examples: Sequence[Features]) -> Mapping[str, Overrides]:
        """Return, by title, the overrides that fit each single member that `examples` support."""
        if "lemmas" not in examples[0]:  # Features in the 0.1.0 format have no lemmas.
            return {}
        has_audio = any(has_prosody(get_measures(features)) for features in examples)
        return {
            title: {"members": member}
            for member, title in _MEMBER_TITLES.items()
            if [member] != self._members and (member != PROSODY or has_audio)
        }

    def fit(
        self,
        train: Sequence[Example],
        validation: Sequence[Example],
        *,
        seed: int,
        progress: ProgressCallback,
    ) -> FittedGat | FittedStack:
        runtime, settings, gat = self._runtime, self._settings, None
        if GAT in self._members:
            gat = fit_gat(runtime, settings, train, validation, seed=seed, progress=progress)
            if self._members == [GAT]:
                return gat
        examples = [*train, *validation]
        return fit_stack(runtime, settings, gat, examples, seed=seed, progress=progress)

    def load(self, directory: Path) -> FittedGat | FittedStack:
        gat = FittedGat.load(self._settings, directory) if GAT in self._members else None
        if gat and self._members == [GAT]:
            return gat
        return FittedStack(gat, Stack.model_validate_json((directory / STACK_FILE).read_bytes()))


RECIPE = CookieTheftRecipe
