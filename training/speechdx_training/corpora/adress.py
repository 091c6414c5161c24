"""The ADReSS and ADReSSo challenges: one recording per person, labeled by directory or table."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from speechdx.errors import InputError
from speechdx.io.tables.reader import Row, read_table
from speechdx.types.options import MAX_EDUCATION_YEARS
from speechdx_training.corpora import tree
from speechdx_training.corpora.corpus import (
    TALKBANK_TERMS,
    Corpus,
    Entry,
    SkippedFile,
    Split,
    partition_skipped,
)
from speechdx_training.corpora.labels import describe_invalid_label, find_class, parse_sex
from speechdx_training.corpora.scores import (
    EDUCATION_HEADINGS,
    SCORE_COLUMNS,
    parse_bounded_number,
    parse_clinical_scores,
)

TASK = "cookie-theft"

_STEM_PATTERNS = {
    "ADReSSo": re.compile(r"adrs(o|dt)\d+", re.I),
    "ADReSS": re.compile(r"s\d{3}", re.I),
}
_CLASS_DIRECTORIES = {"ad", "cn", "cc", "cd"}
_ADRESS_DIRECTORIES = {"cc", "cd", "fullwaveenhancedaudio", "transcription"}
_COLUMNS = {
    "id": ("id", "adressfname"),
    "label": ("dx", "label"),
    "age": ("age",),
    "sex": ("gender", "sex"),
    "education": EDUCATION_HEADINGS,
    **SCORE_COLUMNS,
}
_SEX_BY_CODE = {"0": "male", "1": "female"}


def find_challenges(root: Path, files: Sequence[Path]) -> set[str]:
    """Detect "ADReSS" and "ADReSSo" from file and directory names."""
    return {
        layout
        for layout, stem_pattern in _STEM_PATTERNS.items()
        for file in files
        if (tree.is_media(file) or tree.is_chat(file))
        and stem_pattern.fullmatch(file.stem)
        and (
            layout == "ADReSSo"
            or _ADRESS_DIRECTORIES.intersection(tree.list_directory_names(file, root))
        )
    }


def read_challenge(layout: str, root: Path, files: Sequence[Path]) -> Corpus:
    """Read the diagnosis task of the challenge `layout`, skipping its progression task."""
    diagnosis_files = [
        file for file in files if "progression" not in tree.list_directory_names(file, root)
    ]
    challenge_files = {
        file for file in diagnosis_files if _STEM_PATTERNS[layout].fullmatch(file.stem)
    }
    tables = [
        file
        for file in diagnosis_files
        if file not in challenge_files and file.suffix.lower() in {".csv", ".txt"}
    ]
    rows, unreadable_tables = _read_rows_by_id(tables)
    files_by_id = tree.group_by_stem(sorted(challenge_files))
    entries, skipped = partition_skipped(
        _build_entry(root, person_id, files_by_id[person_id], rows[person_id])
        for person_id in sorted(files_by_id)
    )
    other_task_files = [
        file
        for file in files
        if file not in challenge_files and (tree.is_media(file) or tree.is_chat(file))
    ]
    missing_ids = sorted(
        person_id
        for person_id in rows.keys() - files_by_id.keys()
        if _STEM_PATTERNS[layout].fullmatch(person_id)
    )
    return Corpus(
        root=root,
        layout=layout,
        task=TASK,
        entries=entries,
        skipped=(
            *unreadable_tables,
            *skipped,
            *tree.skip_files(other_task_files, "Not of the diagnosis task.", "other_task"),
        ),
        notes=(f"Listed in a table, with no file: {', '.join(missing_ids)}.",)
        if missing_ids
        else (),
        terms=TALKBANK_TERMS,
    )


def _read_rows_by_id(tables: Sequence[Path]) -> tuple[dict[str, list[Row]], list[SkippedFile]]:
    """Return the label rows for each ID, and the unreadable tables.

    Label files have no fixed name, so any table with an ID column is used.
    """
    rows, unreadable_tables = defaultdict(list), []
    for path in tables:
        try:
            table = read_table(path, _COLUMNS, required=("id",))
        except InputError as error:
            unreadable_tables.append(SkippedFile(path=path, reason=str(error), kind="unreadable"))
            continue
        if table is None:
            continue
        for row in table.rows:
            rows[row["id"].partition(".")[0].casefold()].append(row)
    return rows, unreadable_tables


def _build_entry(
    root: Path, person_id: str, files: Sequence[Path], rows: Sequence[Row]
) -> Entry | SkippedFile:
    """Build one person's entry from the `files` and table `rows` with their ID."""
    chat = next(filter(tree.is_chat, files), None)
    path = tree.select_best_media(filter(tree.is_media, files)) or chat
    if path is None:
        return SkippedFile(
            path=files[0], reason="It has no recording or transcript.", kind="missing"
        )
    directory_names = tree.list_directory_names(path, root)
    labels = [
        *_CLASS_DIRECTORIES.intersection(directory_names[-1:]),
        *(row.get_optional("label") for row in rows),
    ]
    classes = {find_class(TASK, label): label for label in labels if label}
    if not classes:
        reason = "No table gives its label (columns ID, and Dx or Label)."
        return SkippedFile(path=path, reason=reason, kind="no_label")
    if len(classes) > 1:
        reason = f"Its labels disagree: {', '.join(classes.values())}."
        return SkippedFile(path=path, reason=reason, kind="no_label")
    ((label, raw_label),) = classes.items()
    if label is None:
        return SkippedFile.from_invalid_label(
            path, raw_label, describe_invalid_label(TASK, raw_label)
        )
    sex = next(filter(None, (row.get_optional("sex") for row in rows)), "")
    education = next(filter(None, (row.get_optional("education") for row in rows)), "")
    return Entry(
        path=path,
        label=label,
        person=person_id,
        split=_infer_split(person_id, directory_names),
        age=next(filter(None, (row.parse_years("age") for row in rows)), None),
        sex=parse_sex(_SEX_BY_CODE.get(sex, sex)),
        education=parse_bounded_number(education, MAX_EDUCATION_YEARS),
        severity=parse_clinical_scores(rows),
        transcript=None if chat == path else chat,
        segments=next((file for file in files if file.suffix.lower() == ".csv"), None),
    )


def _infer_split(person_id: str, directory_names: Sequence[str]) -> Split:
    """Infer the split from `person_id` or from the innermost train or test directory."""
    split_directory = next(
        (
            directory_name
            for directory_name in reversed(directory_names)
            if directory_name.startswith(("train", "test"))
        ),
        "",
    )
    return (
        "test" if person_id.startswith("adrsdt") or split_directory.startswith("test") else "train"
    )
