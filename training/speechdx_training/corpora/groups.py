"""Assigns a corpus's labels to the patient and control groups."""

from dataclasses import dataclass
from typing import Self

from speechdx.errors import InputError
from speechdx.io.tables.reader import normalize_name
from speechdx_training.corpora.corpus import Corpus, Entry, SkippedFile
from speechdx_training.corpora.labels import find_class, is_binary_task

_LABEL_SEPARATOR = "_or_"


@dataclass(frozen=True)
class LabelGroups:
    """The labels that the user selected. If empty, all of the task's labels are included."""

    patients: tuple[str, ...] = ()
    controls: tuple[str, ...] = ()

    @classmethod
    def parse(cls, patients: str = "", controls: str = "") -> Self:
        """Parse each argument as a comma-separated list or as a bundle's patient class name."""
        label_lists = (
            text.replace(_LABEL_SEPARATOR, ",").split(",") for text in (patients, controls)
        )
        return cls(*(tuple(filter(None, map(normalize_name, names))) for names in label_lists))

    def match_custom_label(self, raw_label: str) -> str | None:
        """Return the normalized `raw_label` if the user selected it, and None otherwise."""
        name = normalize_name(raw_label)
        return name if name in self.patients + self.controls else None

    def apply(self, corpus: Corpus) -> Corpus:
        """Relabel each entry with its group's class, and skip entries in neither group."""
        if not is_binary_task(corpus.task):
            if self.patients or self.controls:
                raise InputError(
                    f"The classes of {corpus.task} are fixed. To choose the labels that count, "
                    "use a manifest with --task narrative."
                )
            return corpus
        controls = {find_class(corpus.task, name) or name for name in self.controls} or {"control"}
        patients = {find_class(corpus.task, name) or name for name in self.patients}
        if overlap := patients & controls:
            raise InputError(
                f"The label '{min(overlap)}' cannot be both the patients and the controls."
            )
        corpus_labels = {entry.label for entry in corpus.entries}
        patients = patients or corpus_labels - controls - {"control"}
        class_name = _LABEL_SEPARATOR.join(sorted(patients)) or corpus.patient_class

        def assign_group(entry: Entry) -> Entry | SkippedFile:
            if entry.label not in patients | controls:
                reason = f"Its label '{entry.label}' is not among those chosen."
                return SkippedFile.from_invalid_label(entry.path, entry.label, reason)
            label = class_name if entry.label in patients else "control"
            return entry.model_copy(update={"label": label, "diagnosis": entry.label})

        return corpus.map_entries(assign_group).model_copy(update={"patient_class": class_name})

    def validate_labels(self, corpus: Corpus) -> None:
        """Reject a selected label that no entry has, since the bundle would be named after it."""
        corpus_labels = {entry.diagnosis for entry in corpus.entries}
        for name in self.patients + self.controls:
            if (find_class(corpus.task, name) or name) not in corpus_labels:
                raise InputError(f"No usable file of the corpus has the label '{name}'.")
