"""The interface of a task. A task only describes itself; `scoring/` makes every decision."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from speechdx.asr.base import ExpectedAnswers
from speechdx.bundle.format import Bundle
from speechdx.diarization.base import Diarizer
from speechdx.io.transcripts.text import TextReader, read_prose
from speechdx.measures.norms import Norm, Standard
from speechdx.nlp.parser import Parse
from speechdx.runtime.runtime import Runtime
from speechdx.tasks.topic import Topic
from speechdx.types.audio import Floats
from speechdx.types.detail import Explanation
from speechdx.types.inference_cache import InferenceCache
from speechdx.types.notice import Notice
from speechdx.types.provenance import Stage
from speechdx.types.result import Measure, Number
from speechdx.types.speech import SpeechSample, Tags
from speechdx.types.transcript import Transcript


@dataclass(frozen=True, eq=False)
class Prediction:
    probabilities: Floats
    """Uncalibrated, in the bundle's class order."""
    modalities: tuple[str, ...]
    gates: Mapping[str, float] | None = None
    measures: Mapping[str, Measure] = field(default_factory=dict)
    """Measures computed from the model's features, such as graph density."""
    explanation: Explanation = field(default_factory=Explanation)


class Model(Protocol):
    """A bundle's trained model, loaded for inference. Thread-safe."""

    stages: tuple[Stage, ...]

    def predict(
        self, sample: SpeechSample, parse: Parse, measures: Mapping[str, Measure], *, explain: bool
    ) -> Prediction:
        """`parse` is never empty, and `measures` is the output of `compute_all_measures`."""


class Tagger(Protocol):
    """Tags English words for a task's measures. It is independent of bundles, and thread-safe."""

    stage: Stage

    def tag(
        self, transcript: Transcript, parse: Parse, cache: InferenceCache | None = None
    ) -> Tags: ...


@dataclass(frozen=True)
class ValidationRules:
    """The conditions that speech must meet to be scored for a task."""

    min_words: int = 10
    topic: Topic | None = None
    """If set, speech that is mostly off topic gets a warning."""
    confusable_tasks: Sequence[str] = ()
    """Speech that clearly matches one of these tasks is rejected. They are listed explicitly, so
    that registering a new task cannot change this task's results."""


@dataclass(frozen=True)
class ListReview:
    """The outcome of validating one word list."""

    is_english: bool
    """If True, skip language identification, which misreads lists of loanwords as Spanish."""
    matches_task: bool
    warnings: Sequence[Notice]


@dataclass(frozen=True)
class ListRules:
    """Replaces the components for connected speech, in a task whose response is a word list."""

    topic: Topic
    """The valid answers, compared with the topics of `ValidationRules.confusable_tasks`."""
    expected_answers: ExpectedAnswers
    read_text: TextReader
    load_diarizer: Callable[[Runtime], Diarizer]
    review: Callable[[SpeechSample, Parse], ListReview]
    shared_measures: Sequence[str]
    """The keys of the shared measures that apply to a list."""


@dataclass(frozen=True)
class Task:
    name: str
    """The value of the `task` option."""
    title: str
    instructions: str
    """What the examiner does and says."""
    measure: Callable[[SpeechSample, Parse], Mapping[str, Measure]]
    """Computes the task-specific measures. Every task also gets those of `measures/shared.py`."""
    main_measures: Sequence[str]
    """The keys of the measures that a summary shows first."""
    seconds: int | None = None
    """The time limit, if the task is timed."""
    validation_rules: ValidationRules = ValidationRules()
    norms: Mapping[str, Norm] = field(default_factory=dict)
    """By measure key, for task-specific or shared measures."""
    standard: Standard | None = None
    """If None, the task produces no finding."""
    companion: str | None = None
    """The task to recommend in addition, if this one has no norm."""
    reliable_change: Mapping[str, Callable[[Number], tuple[Number | None, Number | None]]] = field(
        default_factory=dict
    )
    """By measure key: maps a baseline score to the smallest reliable fall and rise, if known."""
    measure_descriptions: Mapping[str, str] = field(default_factory=dict)
    """A description of about 60 characters for each task-specific measure."""
    lay_instruction: str = "talk for a few minutes"
    """The task in lay terms. It completes the sentence "We asked them to"."""
    load_tagger: Callable[[Runtime], Tagger] | None = None
    """For measures that need more than word matching. They read `SpeechSample.tags`."""
    tagger_models: Sequence[str] = ()
    """The pretrained models that the tagger loads, regardless of the bundle."""
    load_model: Callable[[Runtime, Bundle], Model] | None = None
    """If None, the task needs no bundle and its outcome is `measured`."""
    list_rules: ListRules | None = None
    uses_video: bool = False
    gem: str | None = None
    """The name of the task's section (gem) in a CHAT file. Defaults to `name`."""

    @property
    def read_text(self) -> TextReader:
        return self.list_rules.read_text if self.list_rules else read_prose

    @property
    def chat_gem(self) -> str:
        return self.gem or self.name
