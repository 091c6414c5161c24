"""Lists, classifies and groups the files under a corpus directory."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from speechdx.io.tables.reader import normalize_name
from speechdx.types.media_suffixes import MEDIA_SUFFIXES
from speechdx_training.corpora.corpus import SkipKind, SkippedFile

# In order of preference: video has the gestures too, and lossless audio comes before lossy.
_PREFERRED_SUFFIXES = (
    ".mp4",
    ".mov",
    ".m4v",
    ".mkv",
    ".avi",
    ".wav",
    ".flac",
    ".m4a",
    ".mp3",
    ".ogg",
)
_RANKED_SUFFIXES = (*_PREFERRED_SUFFIXES, *sorted(MEDIA_SUFFIXES.difference(_PREFERRED_SUFFIXES)))
_MAX_LISTED_FILES = 3


def list_files(root: Path) -> list[Path]:
    """List the files under `root` recursively, except hidden files and run directories.

    Symlinks are followed, as media are often kept on another disk.
    """
    paths, visited_directories = [], set()
    for name, subdirectories, files in os.walk(root, followlinks=True):
        directory = Path(name)
        if directory.resolve() in visited_directories or "run.json" in files:
            subdirectories.clear()
            continue
        visited_directories.add(directory.resolve())
        subdirectories[:] = sorted(
            subdirectory
            for subdirectory in subdirectories
            if not subdirectory.startswith((".", "__MACOSX"))
        )
        paths += [directory / file for file in sorted(files) if not file.startswith(".")]
    return paths


def list_directory_names(file: Path, root: Path) -> list[str]:
    """Return the normalized names of the directories from `root` (inclusive) down to `file`."""
    return [normalize_name(name) for name in (root.name, *file.relative_to(root).parts[:-1])]


def is_media(file: Path) -> bool:
    return file.suffix.lower() in MEDIA_SUFFIXES


def is_chat(file: Path) -> bool:
    return file.suffix.lower() == ".cha"


def select_best_media(files: Iterable[Path]) -> Path | None:
    rank = _RANKED_SUFFIXES.index
    return min(files, key=lambda file: rank(file.suffix.lower()), default=None)


def group_by_stem(files: Iterable[Path]) -> dict[str, list[Path]]:
    groups = defaultdict(list)
    for file in files:
        groups[file.stem.strip().casefold()].append(file)
    return groups


def skip_files(files: Sequence[Path], reason: str, kind: SkipKind) -> list[SkippedFile]:
    """Mark `files` as skipped. Report a directory with more than `_MAX_LISTED_FILES` once."""
    groups = defaultdict(list)
    for file in files:
        groups[file.parent].append(file)
    skipped = []
    for directory, directory_files in groups.items():
        if len(directory_files) > _MAX_LISTED_FILES:
            reason_with_count = f"{reason} ({len(directory_files)} files)"
            skipped.append(
                SkippedFile(
                    path=directory, reason=reason_with_count, kind=kind, files=len(directory_files)
                )
            )
        else:
            skipped += [
                SkippedFile(path=file, reason=reason, kind=kind) for file in directory_files
            ]
    return skipped
