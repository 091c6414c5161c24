"""Pitt and AphasiaBank: CHAT files with labels in their headers, and media in any subdirectory."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from speechdx.bundle.severity import MMSE, SCALES, WAB_AQ
from speechdx.errors import InputError
from speechdx.io.tables.reader import normalize_name
from speechdx.io.transcripts.chat import ChatHeader, read_chat_header
from speechdx.io.transcripts.gems import normalize_gem_name
from speechdx.types.options import MAX_EDUCATION_YEARS
from speechdx_training.corpora import tree
from speechdx_training.corpora.corpus import (
    TALKBANK_TERMS,
    Corpus,
    Entry,
    SkippedFile,
    partition_skipped,
)
from speechdx_training.corpora.labels import describe_invalid_label, find_class, parse_sex
from speechdx_training.corpora.scores import parse_bounded_number

PITT, APHASIA_BANK = "Pitt", "AphasiaBank"

_TASKS = {PITT: "cookie-theft", APHASIA_BANK: "cinderella"}
_OTHER_PITT_TASKS = {"fluency", "recall", "sentence"}
_GROUP_DIRECTORIES = {"aphasia", "control", "pwa"}
# The visit suffix of a file stem, as in "001-2" (Pitt) and "adler01a" (AphasiaBank).
_VISIT_SUFFIX = re.compile(r"(?<=\d)(?:[a-z]|_t\d+|-\d+)$")


def find_banks(files: Sequence[Path]) -> set[str]:
    """Detect Pitt and AphasiaBank. The first matching CHAT header classifies its directory."""
    layouts: dict[Path, str] = {}
    for file in filter(tree.is_chat, files):
        if file.parent in layouts:
            continue
        header = _try_read_header(file)
        if isinstance(header, SkippedFile):
            continue
        is_pitt = (
            normalize_name(header.corpus or "") == "pitt"
            or normalize_name(file.parent.name) == "cookie"
        )
        if is_pitt and _VISIT_SUFFIX.search(file.stem):
            layouts[file.parent] = PITT
        elif _has_cinderella(header):
            layouts[file.parent] = APHASIA_BANK
    return set(layouts.values())


def read_bank(layout: str, root: Path, files: Sequence[Path]) -> Corpus:
    """Read Pitt or AphasiaBank: an entry for each CHAT file, with its recording if there is one."""
    speech_files = [file for file in files if tree.is_chat(file) or tree.is_media(file)]
    other_task_files = {
        file
        for file in speech_files
        if layout == PITT
        and _OTHER_PITT_TASKS.intersection(tree.list_directory_names(file, root)[1:])
    }
    chats = [file for file in speech_files if tree.is_chat(file) and file not in other_task_files]
    media = [file for file in speech_files if tree.is_media(file) and file not in other_task_files]
    recordings, unmatched_media = _match_media(root, chats, media)
    entries, skipped = partition_skipped(
        _build_entry(layout, root, chat, tree.select_best_media(recordings[chat]))
        for chat in sorted(chats, key=lambda chat: chat.stem.casefold())
    )
    advice = "No recordings were found. To train on them, put or link them under this directory."
    return Corpus(
        root=root,
        layout=layout,
        task=_TASKS[layout],
        entries=entries,
        skipped=(
            *skipped,
            *tree.skip_files(
                unmatched_media,
                "It has no label: no CHAT file matches it, or several do.",
                "no_label",
            ),
            *tree.skip_files(sorted(other_task_files), "Not the Cookie Theft task.", "other_task"),
        ),
        notes=() if media else (advice,),
        terms=TALKBANK_TERMS,
    )


def _match_media(
    root: Path, chats: Sequence[Path], media: Sequence[Path]
) -> tuple[dict[Path, list[Path]], list[Path]]:
    """Return each CHAT file's recordings, and the recordings that match zero or several files.

    Files match by stem. If several sites use one stem, the CHAT file whose path shares the most
    directory names with the recording's path is selected.
    """
    candidates = tree.group_by_stem(chats)
    recordings, unmatched_media = defaultdict(list), []
    for stem, files in tree.group_by_stem(media).items():
        for file in files:
            directory_names = set(tree.list_directory_names(file, root))
            overlap_counts = {
                chat: len(directory_names.intersection(tree.list_directory_names(chat, root)))
                for chat in candidates[stem]
            }
            best_matches = [
                chat
                for chat, count in overlap_counts.items()
                if count == max(overlap_counts.values())
            ]
            if len(best_matches) == 1:
                recordings[best_matches[0]].append(file)
            else:
                unmatched_media.append(file)
    return recordings, unmatched_media


def _build_entry(
    layout: str, root: Path, chat: Path, recording: Path | None
) -> Entry | SkippedFile:
    header = _try_read_header(chat)
    if isinstance(header, SkippedFile):
        return header
    task, group = _TASKS[layout], header.group or ""
    if (label := find_class(task, group)) is None:
        return SkippedFile.from_invalid_label(chat, group, describe_invalid_label(task, group))
    person, site = _VISIT_SUFFIX.sub("", chat.stem.casefold()), None
    if layout == APHASIA_BANK:
        if not _has_cinderella(header):
            return SkippedFile(path=chat, reason="It has no Cinderella gem.", kind="other_task")
        directory_names = tree.list_directory_names(chat, root)
        site = next(
            (name for name in reversed(directory_names) if name not in _GROUP_DIRECTORIES), None
        )
        groups = [name for name in directory_names[-2:] if name in _GROUP_DIRECTORIES]
        person = "/".join(filter(None, (site, *groups, person)))
    # Pitt stores the MMSE score in the header's education field.
    scale, cell = (MMSE, header.education) if layout == PITT else (WAB_AQ, header.custom)
    score = parse_bounded_number(cell, SCALES[scale])
    return Entry(
        path=recording or chat,
        label=label,
        person=person,
        age=header.age,
        sex=parse_sex(header.sex or ""),
        site=site,
        education=None
        if layout == PITT
        else parse_bounded_number(header.education, MAX_EDUCATION_YEARS),
        severity={} if score is None else {scale: score},
        transcript=chat if recording else None,
    )


def _try_read_header(chat: Path) -> ChatHeader | SkippedFile:
    try:
        return read_chat_header(chat)
    except InputError as error:
        return SkippedFile(path=chat, reason=str(error), kind="unreadable")


def _has_cinderella(header: ChatHeader) -> bool:
    """Return whether the file has a Cinderella gem (a CHAT section for one task)."""
    return "cinderella" in map(normalize_gem_name, header.gems)
