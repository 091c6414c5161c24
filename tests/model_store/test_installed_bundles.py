"""An installed bundle may be the only copy, so no installation or kill loses it."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from speechdx.bundle.defaults import get_installed_directory, install_bundle, uninstall_bundle
from speechdx.model_store.pack import install_pack, write_pack
from speechdx.types.progress import ignore_progress

TASK = "cookie-theft"


def write_bundle(directory, weights):
    directory.mkdir(parents=True)
    (directory / "weights").write_text(weights)
    return directory


def read_bundles(home):
    return {path.parent.name: path.read_text() for path in home.glob("bundles/*/weights")}


def test_unpacking_sets_a_different_bundle_aside_once(tmp_path):
    source, home = tmp_path / "source", tmp_path / "home"
    packed_bundle = write_bundle(source / "bundles" / TASK, "packed")
    write_pack(source, [packed_bundle], tmp_path / "pack.zip", ignore_progress)
    write_bundle(home / "bundles" / TASK, "own")
    for _ in range(2):
        install_pack(tmp_path / "pack.zip", home, ignore_progress)
        assert read_bundles(home) == {TASK: "packed", f"{TASK}.uninstalled": "own"}


def test_installing_and_uninstalling_keep_every_bundle(tmp_path):
    for weights in ("first", "second"):
        directory = write_bundle(tmp_path / weights, weights)
        bundle = SimpleNamespace(directory=directory, manifest=SimpleNamespace(task=TASK))
        install_bundle(tmp_path, bundle)
    uninstall_bundle(tmp_path, TASK)
    assert read_bundles(tmp_path) == {
        f"{TASK}.uninstalled": "first",
        f"{TASK}.uninstalled-2": "second",
    }


@pytest.mark.parametrize("interruption", ["os._exit(9)", "sys.exit(9)"])
def test_an_interruption_between_the_renames_keeps_the_installed_bundle(tmp_path, interruption):
    target = write_bundle(tmp_path / "bundles" / TASK, "own")
    script = f"""
import os, sys
from pathlib import Path
from speechdx.files import replace_atomically

rename = Path.rename
Path.rename = lambda path, to: {interruption} if path.suffix == ".partial" else rename(path, to)
with replace_atomically(Path(sys.argv[1])) as temp_path:
    temp_path.mkdir()
"""
    assert subprocess.run([sys.executable, "-c", script, target], check=False).returncode == 9
    assert (get_installed_directory(tmp_path, TASK) / "weights").read_text() == "own"
