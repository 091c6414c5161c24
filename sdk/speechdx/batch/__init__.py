"""Collect the visits of a batch from files, directories and sheets."""

from collections.abc import Iterable
from pathlib import Path

from speechdx.batch.directories import find_visits_in_directory
from speechdx.batch.sheets import is_sheet, read_sheet_visits
from speechdx.batch.visit import PER_VISIT_OPTIONS, Visit, split_by_task, tasks_in

__all__ = ["PER_VISIT_OPTIONS", "Visit", "find_visits", "is_sheet", "split_by_task", "tasks_in"]


def find_visits(paths: Iterable[Path]) -> tuple[list[Visit], list[Path]]:
    """Return the visits, and the directory entries skipped as neither recording nor transcript."""
    visits: list[Visit] = []
    skipped_files: list[Path] = []
    seen_sources: set[Path] = set()
    for path in dict.fromkeys(paths):
        if is_sheet(path):
            visits += read_sheet_visits(path)
            continue
        path_visits, other_files = (
            find_visits_in_directory(path) if path.is_dir() else ([Visit(path, path.parent)], [])
        )
        # A file may be passed both directly and through its directory.
        visits += (visit for visit in path_visits if visit.source not in seen_sources)
        seen_sources.update(visit.source for visit in path_visits)
        skipped_files += other_files
    return visits, skipped_files
