"""Extracts the spaCy pipeline from its package."""

import shutil
from pathlib import Path


def convert(source: Path, target: Path) -> None:
    shutil.copytree(next(source.rglob("config.cfg")).parent, target, dirs_exist_ok=True)
