"""A corpus described by a table: one row per recording or transcript."""

import unicodedata
from collections.abc import Mapping
from pathlib import Path

from speechdx.bundle.severity import SCALES
from speechdx.errors import InputError
from speechdx.io.tables.reader import Row, Table, normalize_name, read_table
from speechdx_training.corpora.corpus import Corpus, Entry, SkippedFile, Split, partition_skipped
from speechdx_training.corpora.groups import LabelGroups
from speechdx_training.corpora.labels import (
    describe_invalid_label,
    find_class,
    infer_task,
    parse_sex_column,
)
from speechdx_training.corpora.scores import (
    EDUCATION_HEADINGS,
    SCORE_COLUMNS,
    parse_clinical_scores,
)

LAYOUT = "manifest"

_PERSON_HEADINGS = ("person", "participant", "subject", "patient", "speaker")
# Include Portuguese and Spanish headings, because a confound in an unmatched column is not audited.
_COLUMNS = {
    "path": ("path", "file", "filename", "filepath", "arquivo", "archivo"),
    "label": ("label", "diagnosis", "dx", "diagnóstico", "diagnostico"),
    "person": (
        *_PERSON_HEADINGS,
        *(f"{name}id" for name in _PERSON_HEADINGS),
        *("pessoa", "persona", "participante", "paciente"),
    ),
    "split": ("split",),
    "age": ("age", "ageyears", "idade", "idadeanos", "edad", "edadaños"),
    "sex": ("sex", "gender", "sexo"),
    "site": ("site", "siteid", "centre", "center", "clinic", "hospital", "centro"),
    "education": EDUCATION_HEADINGS,
    **SCORE_COLUMNS,
    "simulated": ("simulated",),
    "transcript": ("transcript",),
    "segments": ("segments",),
}
_SPLITS: dict[str, Split] = {"train": "train", "training": "train", "test": "test", "": "train"}
_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "no", "n", "0", ""), False),
}


def read_manifest(path: Path, task: str | None, groups: LabelGroups) -> Corpus:
    """Read a CSV manifest. If `task` is None, it is inferred from the labels."""
    table = read_table(path, _COLUMNS, required=("path", "label"))
    if table is None:
        raise InputError(f"{path.name} has no header with the columns 'path' and 'label'.")
    task = task or infer_task([row["label"] for row in table.rows])
    sexes = parse_sex_column([row.get_optional("sex") for row in table.rows])
    entries, skipped = partition_skipped(
        _build_entry(row, sex, table, path.parent, task, groups)
        for row, sex in zip(table.rows, sexes, strict=True)
    )
    notes = []
    if "person" not in table.columns:
        notes.append(
            "There is no 'person' column, so one person's recordings could be on both sides of "
            "a split, and a name that they repeat could pass for a common word and be kept in the "
            "bundle. Without it, the model can give no screening outcome."
        )
    if table.unused_headings:
        notes.append(f"Columns that are not used: {', '.join(table.unused_headings)}.")
    return Corpus(
        root=path.parent,
        layout=LAYOUT,
        task=task,
        entries=entries,
        skipped=skipped,
        notes=tuple(notes),
        names_people="person" in table.columns,
    )


def _build_entry(
    row: Row, sex: str | None, table: Table, directory: Path, task: str, groups: LabelGroups
) -> Entry | SkippedFile:
    if not row["path"]:
        raise row.build_cell_error("path", "Name the file, or remove the row.")
    path = _resolve_path(directory, row["path"])
    if not path.is_file():
        return SkippedFile(
            path=path, reason=f"There is no such file ({row.location}).", kind="missing"
        )
    simulated = _parse_choice(row, "simulated", _BOOLEANS, "Write true or false.")
    simulated |= normalize_name(row["label"]).startswith("simulated")
    label = find_class(task, row["label"], simulated=simulated) or groups.match_custom_label(
        row["label"]
    )
    if label is None:
        return SkippedFile.from_invalid_label(
            path, row["label"], describe_invalid_label(task, row["label"])
        )
    if "person" in table.columns and not normalize_name(row["person"]):
        raise row.build_cell_error(
            "person", "Every row needs one, to keep a person's visits in one fold."
        )
    chat = path.with_suffix(".cha")
    transcript = chat if chat != path and chat.is_file() else None
    entry = Entry(
        path=path,
        label=label,
        person=row["person"].casefold() or row["path"],
        split=_parse_choice(row, "split", _SPLITS, "Write train or test."),
        age=row.parse_years("age"),
        sex=sex,
        site=row.get_optional("site").casefold() or None,
        education=row.parse_years("education"),
        severity=_parse_severity(row),
        simulated=simulated,
        transcript=_resolve_optional_path(row, "transcript", directory) or transcript,
        segments=_resolve_optional_path(row, "segments", directory),
    )
    if entry.is_simulated_speaker and not simulated:
        raise row.build_cell_error("simulated", f"{path.name} is a simulated speaker: write true.")
    return entry


def _parse_severity(row: Row) -> dict[str, float]:
    scores = parse_clinical_scores([row])
    for scale, max_score in SCALES.items():
        if row.get_optional(scale) and scale not in scores:
            raise row.build_cell_error(
                scale, f"Write a score from 0 to {max_score:g}, or leave it empty."
            )
    return scores


def _resolve_path(directory: Path, cell: str) -> Path:
    """Resolve the path in `cell`, allowing for Windows backslashes and macOS's NFD accents."""
    posix_path = cell.replace("\\", "/")
    forms = (
        posix_path,
        unicodedata.normalize("NFC", posix_path),
        unicodedata.normalize("NFD", posix_path),
    )
    return next(
        (directory / form for form in forms if (directory / form).exists()), directory / posix_path
    )


def _resolve_optional_path(row: Row, column: str, directory: Path) -> Path | None:
    return _resolve_path(directory, row[column]) if row.get_optional(column) else None


def _parse_choice[Choice](
    row: Row, column: str, choices: Mapping[str, Choice], advice: str
) -> Choice:
    if normalize_name(row[column]) not in choices:
        raise row.build_cell_error(column, advice)
    return choices[normalize_name(row[column])]
