"""The interface between speechdx and a speech recognizer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from speechdx.cancellation import NO_CANCELLATION, CancellationToken
from speechdx.errors import BundleError
from speechdx.model_store.catalog import PretrainedModel
from speechdx.model_store.store import ModelStore
from speechdx.nlp.languages import Language
from speechdx.preprocessing.windows import Window
from speechdx.runtime.runtime import Runtime
from speechdx.types.notice import Notice
from speechdx.types.provenance import Stage
from speechdx.types.transcript import Word


@dataclass
class WindowHypothesis:
    """The recognizer's output for one window."""

    words: list[Word] = field(default_factory=list)
    """Times are in seconds from the start of the window."""
    languages: dict[str, float] = field(default_factory=dict)
    """The probability of each language. Empty if language detection did not run."""
    warnings: set[Notice] = field(default_factory=set)


@dataclass(frozen=True)
class Batching:
    """How windows are submitted to a recognizer."""

    windows: int
    """The maximum number of windows in one call."""
    workers: int
    """The number of concurrent background calls. 0 on a CPU, where one call uses every core."""


CPU_BATCHING = Batching(windows=4, workers=0)


@dataclass(frozen=True)
class ExpectedAnswers:
    """The lexicon of a word-list task, for rescoring isolated words. It is never a prompt."""

    answers: Callable[[], Collection[str]]
    is_plausible: Callable[[Sequence[str]], bool]
    """Whether a phrase, given as lower-case words, is plausible in the task without rescoring."""


@dataclass(frozen=True)
class AsrSettings:
    """Selects and configures a recognizer. `registry.resolve_asr_settings` creates these."""

    backend: AsrBackend
    model: str
    """The model's name in the model store, or the path of a user's model directory."""
    verbatim: bool = True
    """Whether to transcribe fillers and repetitions."""
    engine: str = "auto"
    evaluated_as: str | None = None
    """The model's name in the bundle. The same weights get that name on any machine."""


class Recognizer(Protocol):
    """Deterministic and thread-safe."""

    stage: Stage
    """Its `model` identifies the weights: a bundle's evaluation holds only for the same name."""
    language: Language
    verbatim: bool
    batching: Batching
    window_seconds: float
    """The maximum duration of a window."""

    def recognize(
        self,
        windows: Sequence[Window],
        *,
        check_language: bool,
        cancellation: CancellationToken = NO_CANCELLATION,
    ) -> list[WindowHypothesis]:
        """Return one hypothesis per window, independent of the other windows in the call."""

    def recognize_partial(
        self, window: Window, cancellation: CancellationToken = NO_CANCELLATION
    ) -> list[Word]:
        """Return provisional words for an incomplete window of a live session."""


class AsrBackend(ABC):
    """A family of recognition models: one entry of the registry.

    A subclass declares `models` and implements `load_recognizer`. The other members have defaults
    for models that come from the model store, run on the CPU and support every language.
    """

    models: Mapping[str, PretrainedModel]
    """The files of each model, by its name in the model store. The first is the default."""
    languages: Collection[str] | None = None
    """The supported language codes. None for all."""
    engines: Sequence[str] = ("auto",)
    """The valid values of `asr_engine`."""

    @abstractmethod
    def load_recognizer(
        self,
        runtime: Runtime,
        settings: AsrSettings,
        language: Language,
        expected_answers: ExpectedAnswers | None,
    ) -> Recognizer: ...

    def resolve_model(self, name: str) -> str | None:
        """Return the canonical form of an `asr_model` value, or None if it is another backend's."""
        return name if name in self.models else None

    def describe_models(self) -> str:
        """List the valid `asr_model` values, for an error message."""
        return ", ".join(self.models)

    def get_installed_default(self, store: ModelStore) -> str:
        """Return the model to screen with by default. `setup` fetches the first of `models`."""
        return next(iter(self.models))

    def identify_weights(self, store: ModelStore, settings: AsrSettings) -> str:
        """Return a name for the weights that does not depend on their directory."""
        return settings.model

    def copy_model(self, store: ModelStore, settings: AsrSettings, directory: Path) -> None:
        """Copy a model that cannot be downloaded into a bundle's `directory`."""
        raise BundleError(f"The recognition model '{settings.model}' cannot be bundled.")

    def get_device_variant(self, model: str, device: str) -> str | None:
        """Return the entry of `models` that runs `model` on a GPU `device`, if it is separate."""
        return None

    def find_missing_variant(self, runtime: Runtime, model: str) -> str | None:
        """Return the variant that this machine's GPU would run, if it is not installed."""
        return None

    def check_device(self, runtime: Runtime, recognizer: Recognizer, model: str) -> None:  # noqa: B027
        """Raise `DeviceError` if `recognizer` fell back to the CPU because a GPU failed."""
