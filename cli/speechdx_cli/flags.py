"""Options shared by several commands, declared once and grouped in dataclasses.

Fields are named after the SDK's keywords, so a group can be passed to it as keyword arguments.
"""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

import typer

import speechdx
from speechdx.tasks.registry import DEFAULT_TASK, TASK_MODULES
from speechdx.types.progress import ProgressCallback

_LANGUAGE_CODES = "en, pt or es"
_SCORING_PANEL = "What to score"
_VISIT_PANEL = "The visit"
_OUTPUT_PANEL = "Output"
_MODELS_PANEL = "Models and devices"


def _make_option(panel: str | None, metavar: str | None, help_text: str, *names: str) -> Any:
    return typer.Option(*names, help=help_text, metavar=metavar, rich_help_panel=panel)


_TASK_HELP = f"The task. One of: {', '.join(TASK_MODULES)}."
TaskOption = Annotated[str, _make_option(_SCORING_PANEL, "NAME", _TASK_HELP, "--task")]
CheckedOption = Annotated[
    bool,
    _make_option(
        _SCORING_PANEL,
        None,
        "Declare that a person checked the transcript by listening.",
        "--checked",
    ),
]
DeviceOption = Annotated[
    str,
    _make_option(
        _MODELS_PANEL, "NAME", "The inference device: auto, cpu, webgpu, cuda or tensorrt."
    ),
]
ThreadsOption = Annotated[
    int | None, _make_option(_MODELS_PANEL, "N", "The number of CPU threads.")
]
OfflineOption = Annotated[
    bool, _make_option(_MODELS_PANEL, None, "Never download a model.", "--offline")
]
AsrModelOption = Annotated[
    str | None,
    _make_option(
        _MODELS_PANEL,
        "NAME|DIR",
        "The speech recognition model: a name, such as turbo, small or tiny.en, or a directory.",
    ),
]
IdentifierSystemOption = Annotated[
    str | None,
    _make_option(_OUTPUT_PANEL, "URI", "The FHIR identifier system of your patient IDs."),
]
JsonOption = Annotated[
    bool, _make_option(_OUTPUT_PANEL, None, "Print one line of JSON for each input.", "--json")
]


@dataclass(frozen=True)
class SpeechOptions:
    task: Annotated[
        str | None,
        _make_option(
            _SCORING_PANEL,
            "NAME",
            f"{_TASK_HELP} Default: the task of --model or of a CHAT file, else {DEFAULT_TASK}.",
        ),
    ] = None
    language: Annotated[
        str | None,
        _make_option(
            _SCORING_PANEL,
            "CODE",
            f"The language: {_LANGUAGE_CODES}. Default: the model's, else en.",
        ),
    ] = None
    speaker: Annotated[
        str | None,
        _make_option(
            _SCORING_PANEL,
            "ID",
            "The patient: a speaker label, voice 1 or 2, or all for every speaker.",
        ),
    ] = None

    @property
    def task_or_default(self) -> str:
        return DEFAULT_TASK if self.task is None else self.task

    def with_bundle_task(self, model: str | None) -> Self:
        """Default `task` to the task of the bundle `model`."""
        if self.task is not None or model is None:
            return self
        from speechdx.bundle.defaults import read_bundle_task

        return replace(self, task=read_bundle_task(model))


@dataclass(frozen=True)
class SelectionOptions:
    segments: Annotated[
        Path | None,
        _make_option(_SCORING_PANEL, "FILE", "Read the speaker turns from an ADReSSo CSV or RTTM."),
    ] = None
    channel: Annotated[
        int | None,
        _make_option(_SCORING_PANEL, "N", "The patient's audio channel, counted from 1."),
    ] = None
    start: Annotated[
        float | None, _make_option(_SCORING_PANEL, "SECONDS", "The start time of the task.")
    ] = None
    end: Annotated[
        float | None, _make_option(_SCORING_PANEL, "SECONDS", "The end time of the task.")
    ] = None


@dataclass(frozen=True)
class ScoringOptions:
    force: Annotated[
        bool,
        _make_option(
            _SCORING_PANEL,
            None,
            "Run the model on rejected speech, and rank a task that is unclear or cut short.",
            "--force",
        ),
    ] = False


@dataclass(frozen=True)
class FileScoringOptions(ScoringOptions):
    transcript: Annotated[
        Path | None,
        _make_option(
            _SCORING_PANEL,
            "FILE",
            "Use this transcript's words and speakers, and skip recognition.",
        ),
    ] = None
    checked: CheckedOption = False
    person: Annotated[
        str | None,
        _make_option(_SCORING_PANEL, "SIDE", "The person to track in a video: left or right."),
    ] = None


@dataclass(frozen=True)
class VisitOptions:
    patient_id: Annotated[
        str | None, _make_option(_VISIT_PANEL, "ID", "The patient's ID, written to every output.")
    ] = None
    date: Annotated[
        str | None,
        _make_option(
            _VISIT_PANEL, "YYYY-MM-DD", "The visit's date. Default: the transcript's, else today."
        ),
    ] = None


@dataclass(frozen=True)
class PatientOptions:
    age: Annotated[
        float | None, _make_option(_VISIT_PANEL, "N", "The patient's age, in years.")
    ] = None
    education: Annotated[
        float | None, _make_option(_VISIT_PANEL, "YEARS", "The patient's years of education.")
    ] = None


@dataclass(frozen=True)
class RuntimeOptions:
    device: DeviceOption = "auto"
    threads: ThreadsOption = None
    offline: OfflineOption = False


@dataclass(frozen=True)
class ModelOptions(RuntimeOptions):
    model: Annotated[
        str | None,
        _make_option(
            _MODELS_PANEL, "BUNDLE", "The screening model: a bundle directory, or starter."
        ),
    ] = None
    asr_model: AsrModelOption = None
    asr_engine: Annotated[
        str,
        _make_option(
            _MODELS_PANEL,
            "NAME",
            "The recognition model's engine: auto, or a name like ctranslate2.",
        ),
    ] = "auto"


@dataclass(frozen=True)
class OutputOptions:
    json: JsonOption = False
    report: Annotated[
        Path | None,
        _make_option(_OUTPUT_PANEL, "PATH", "Write an HTML report to a .html file or a directory."),
    ] = None
    audio: Annotated[
        bool,
        _make_option(
            _OUTPUT_PANEL, None, "Embed the audio in the HTML report.", "--audio/--no-audio"
        ),
    ] = True
    fhir: Annotated[
        Path | None,
        _make_option(_OUTPUT_PANEL, "PATH", "Write a FHIR Bundle to a .json file or a directory."),
    ] = None
    identifier_system: IdentifierSystemOption = None
    csv: Annotated[
        Path | None,
        _make_option(_OUTPUT_PANEL, "FILE", "Add one row for each input to this CSV file."),
    ] = None
    overwrite: Annotated[
        bool,
        _make_option(
            _OUTPUT_PANEL, None, "Replace files that are not outputs of this visit.", "--overwrite"
        ),
    ] = False


@dataclass(frozen=True)
class TrainingOptions:
    task: Annotated[
        str | None,
        _make_option(
            None, "NAME", "The task: cookie-theft, cinderella or narrative. Default: inferred."
        ),
    ] = None
    language: Annotated[
        str | None, _make_option(None, "CODE", f"The language: {_LANGUAGE_CODES}. Default: en.")
    ] = None
    patients: Annotated[
        str | None,
        _make_option(None, "LABELS", "The labels that count as patients. Default: ad,mci."),
    ] = None
    controls: Annotated[
        str | None, _make_option(None, "LABELS", "The labels that count as controls.")
    ] = None
    preset: Annotated[
        str | None,
        _make_option(
            None, "NAME", "The preset settings: default, paper or, for Cinderella, small."
        ),
    ] = None
    overrides: Annotated[
        list[str] | None,
        _make_option(None, "KEY=VALUE", "Override a training setting. May be repeated.", "--set"),
    ] = None

    @property
    def assignments(self) -> list[str]:
        """The `--set` values, then the flags that are shorthand for `--set`."""
        settings = {"language": self.language, "patients": self.patients, "controls": self.controls}
        shorthands = (f"{name}={value}" for name, value in settings.items() if value is not None)
        return [*(self.overrides or ()), *shorthands]


def make_screener(
    *groups: Any, progress: ProgressCallback, detail: bool = False
) -> speechdx.Screener:
    """Create a `Screener` whose defaults are the fields of `groups`."""
    keywords = {name: value for group in groups for name, value in asdict(group).items()}
    if keywords.get("task") is None:
        keywords["task"] = DEFAULT_TASK
    return speechdx.Screener(**keywords, progress=progress, detail=detail)
