"""Layout-independent corpus types: the labeled entries and the skipped files."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from speechdx_training.corpora.labels import get_class_names

Split = Literal["train", "test"]
SkipKind = Literal[
    "other_diagnosis",
    "no_label",
    "other_task",
    "missing",
    "other_transcript",
    "duplicate",
    "no_speech",
    "unreadable",
    "not_recorded",
]

TALKBANK_TERMS = (
    "Trained on TalkBank data, which is licensed CC BY-NC-SA. TalkBank's ground rules "
    "(https://talkbank.org/0share/rules.html) restrict commercial use of models made from it."
)


class Entry(BaseModel, frozen=True):
    """One labeled recording or transcript.

    `transcript` and `segments` (speaker turns) are optional sidecar files of a recording.
    """

    path: Path
    label: str
    person: str
    diagnosis: str | None = None
    """The original label, before several diagnoses were merged into one class."""
    split: Split = "train"
    age: float | None = None
    sex: str | None = None
    site: str | None = None
    education: float | None = None
    """Years of education."""
    severity: dict[str, float] = {}
    """Clinical scores at this visit, keyed by scale name (see `SCALES`)."""
    simulated: bool = False
    transcript: Path | None = None
    segments: Path | None = None

    @property
    def is_simulated_speaker(self) -> bool:
        """Whether `path` contains simulated words, pose and acoustics instead of a recording."""
        return self.path.suffix == ".npz"


class SkippedFile(BaseModel, frozen=True):
    """A file or directory that was skipped. `reason` is a user-facing message."""

    path: Path
    reason: str
    kind: SkipKind
    """The category under which the model card counts it."""
    files: int = 1

    @classmethod
    def from_invalid_label(cls, path: Path, label: str, reason: str) -> Self:
        """Skip `path` because `label` is empty or is not one of the classes."""
        return cls(path=path, reason=reason, kind="other_diagnosis" if label else "no_label")


class Corpus(BaseModel, frozen=True):
    """A labeled corpus. Each person's entries are in visit order."""

    root: Path
    layout: str
    task: str
    entries: tuple[Entry, ...]
    skipped: tuple[SkippedFile, ...] = ()
    notes: tuple[str, ...] = ()
    terms: str = ""
    """The terms of use, which are copied into the bundle."""
    recognised: bool = False
    """True if ASR transcribes the recordings; False if the corpus's transcripts are used."""
    names_people: bool = True
    """Whether the corpus has person IDs, which link the recordings of one person."""
    language: str = "en"
    patient_class: str = "ad"
    """For a task with one patient class: the labels that count as patients, such as "ad_or_mci"."""

    @property
    def classes(self) -> tuple[str, ...]:
        return get_class_names(self.task, self.patient_class)

    @property
    def display_names(self) -> dict[str, str]:
        """Each class's name in tables and bundles.

        Simulated classes are renamed, so that nothing simulated is reported as a disease.
        """
        classes = self.classes
        if not self.simulated:
            return {name: name for name in classes}
        base_names = (classes[0], "impaired") if len(classes) == 2 else classes
        return {name: f"simulated_{base}" for name, base in zip(classes, base_names, strict=True)}

    @property
    def simulated(self) -> bool:
        return any(entry.simulated for entry in self.entries)

    def map_entries(self, function: Callable[[Entry], Entry | SkippedFile]) -> Self:
        """Replace each entry with `function(entry)`, moving any `SkippedFile` to `skipped`."""
        entries, skipped = partition_skipped(map(function, self.entries))
        return self.model_copy(update={"entries": entries, "skipped": (*self.skipped, *skipped)})


def partition_skipped[EntryType: Entry](
    items: Iterable[EntryType | SkippedFile],
) -> tuple[tuple[EntryType, ...], tuple[SkippedFile, ...]]:
    """Separate the usable entries from the skipped files."""
    results = list(items)
    return (
        tuple(result for result in results if not isinstance(result, SkippedFile)),
        tuple(result for result in results if isinstance(result, SkippedFile)),
    )
