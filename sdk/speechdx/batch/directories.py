"""Find the visits in a directory. A recording and a transcript with its stem are one visit."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from speechdx.batch.visit import Visit
from speechdx.errors import InputError
from speechdx.io.transcripts.reading import is_transcript
from speechdx.types.media_suffixes import MEDIA_SUFFIXES

# Hidden files, and the lock files that Word and Excel keep beside an open document.
_SYSTEM_PREFIXES = (".", "~$")
_DOCUMENTATION_STEMS = {"readme", "license", "licence"}


def find_visits_in_directory(root: Path) -> tuple[list[Visit], list[Path]]:
    """Return the visits under `root`, sorted by path, and the files that were skipped."""
    visits: list[Visit] = []
    skipped_files: list[Path] = []

    def record_error(error: OSError) -> None:
        cause = InputError(f"Cannot read {error.filename}: {error.strerror}.", "unreadable_file")
        visits.append(Visit(Path(error.filename), root, error=cause))

    for directory, subdirectories, names in os.walk(root, onerror=record_error):
        subdirectories[:] = [
            name for name in subdirectories if not name.startswith(_SYSTEM_PREFIXES)
        ]
        # Directory symlinks are not followed, because they can form cycles.
        skipped_files += (
            path for name in subdirectories if (path := Path(directory, name)).is_symlink()
        )
        files = [Path(directory, name) for name in names if not name.startswith(_SYSTEM_PREFIXES)]
        recordings = [file for file in files if is_recording(file)]
        transcripts = group_transcripts_by_stem(files)
        skipped_files += set(files).difference(recordings, *transcripts.values())
        visits += (attach_transcript(Visit(file, root), transcripts) for file in recordings)
        for stem in set(transcripts).difference(*map(_get_transcript_stems, recordings)):
            visits += (Visit(file, root) for file in transcripts[stem])
    if not visits:
        visits.append(
            Visit(root, root, error=InputError(f"{root} contains no recording or transcript."))
        )
    return sorted(visits, key=lambda visit: visit.source), sorted(skipped_files)


def is_recording(path: Path) -> bool:
    return path.suffix.lower() in MEDIA_SUFFIXES


def group_transcripts_by_stem(files: Iterable[Path]) -> dict[str, list[Path]]:
    transcripts = defaultdict(list)
    for file in sorted(filter(is_transcript, files)):
        if file.stem.casefold() not in _DOCUMENTATION_STEMS:
            transcripts[file.stem.casefold()].append(file)
    return dict(transcripts)


def _get_transcript_stems(recording: Path) -> tuple[str, str]:
    """The transcript of ann.wav may be named ann.cha or ann.wav.cha."""
    return recording.stem.casefold(), recording.name.casefold()


def attach_transcript(visit: Visit, by_stem: Mapping[str, Sequence[Path]]) -> Visit:
    """Set the visit's `transcript` option if one file matches, or its `error` if several do."""
    stems = _get_transcript_stems(visit.source)
    transcripts = [file for stem in stems for file in by_stem.get(stem, ())]
    if len(transcripts) > 1:
        names = " and ".join(file.name for file in transcripts)
        message = f"{visit.source} has more than one transcript: {names}. Keep only the right one."
        return replace(visit, error=InputError(message), has_several_transcripts=True)
    if transcripts:
        return replace(visit, options={**visit.options, "transcript": transcripts[0]})
    return visit
