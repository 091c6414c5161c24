"""Detects a corpus's layout and dispatches to its reader."""

from pathlib import Path

from speechdx.errors import InputError
from speechdx.tasks.registry import get_task
from speechdx_training.corpora.adress import find_challenges, read_challenge
from speechdx_training.corpora.corpus import Corpus
from speechdx_training.corpora.groups import LabelGroups
from speechdx_training.corpora.manifest import read_manifest
from speechdx_training.corpora.talkbank import find_banks, read_bank
from speechdx_training.corpora.tree import list_files

_MANIFEST_FILE = "manifest.csv"


def read_corpus(path: Path, task: str | None = None, groups: LabelGroups | None = None) -> Corpus:
    """List a corpus's files and labels. No recording is decoded yet.

    Args:
        path: A corpus directory or a CSV manifest.
        task: The task's name. If None, it is inferred from the layout or the labels.
        groups: The labels to include. Defaults to all of the task's labels.
    """
    groups = groups or LabelGroups()
    if not path.exists():
        raise InputError(f"There is no corpus at {path}.")
    if task and get_task(task).load_model is None:
        raise InputError(
            f"The task {task} has no model to train. It only gives measures. "
            "To train on its recordings, use --task narrative."
        )
    # A manifest that is a symlink is not resolved, as its paths are relative to the link.
    path = path.absolute() if path.is_file() else path.resolve()
    if path.is_file() and path.suffix.lower() in {".zip", ".tgz", ".gz", ".tar"}:
        raise InputError(f"Unpack {path.name}, and pass the extracted directory.")
    corpus = (
        _read_directory(path, task, groups) if path.is_dir() else read_manifest(path, task, groups)
    )
    if task and task != corpus.task:
        raise InputError(f"{corpus.layout} is a corpus for {corpus.task}, not for {task}.")
    corpus = groups.apply(corpus)
    train_people = {entry.person for entry in corpus.entries if entry.split == "train"}
    test_people = {entry.person for entry in corpus.entries if entry.split == "test"}
    if overlapping_people := train_people & test_people:
        raise InputError(
            f"The person '{min(overlapping_people)}' is in both train and test, which would "
            "inflate the results. Put all of a person's rows in one split."
        )
    return corpus


def _read_directory(root: Path, task: str | None, groups: LabelGroups) -> Corpus:
    files = list_files(root)
    for file in files:
        if file.parent == root and file.name.lower() == _MANIFEST_FILE:
            return read_manifest(file, task, groups)
    challenges = find_challenges(root, files)
    layouts = challenges | find_banks(files)
    if len(layouts) > 1:
        raise InputError(
            f"{root} holds {' and '.join(sorted(layouts))}. Pass the directory of one corpus."
        )
    if not layouts:
        raise InputError(
            f"{root} is not laid out like ADReSSo, ADReSS, Pitt or AphasiaBank, and has no "
            f"{_MANIFEST_FILE}. Pass a CSV file with the columns path, label and person."
        )
    if challenges:
        return read_challenge(layouts.pop(), root, files)
    return read_bank(layouts.pop(), root, files)
