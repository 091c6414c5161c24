import json
import os
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from speechdx import InputError, LimitError, ModelError, OutputError, limits
from speechdx.files import replace_atomically, write_text
from speechdx.model_store import catalog
from speechdx.model_store.catalog import PretrainedModel
from speechdx.model_store.pack import install_pack, write_pack
from speechdx.model_store.sources import WheelFiles
from speechdx.model_store.store import ModelStore
from speechdx.model_store.transfer import RetryPolicy
from speechdx.types.progress import ignore_progress


class CountingSource:
    def __init__(self):
        self.downloads, self.error = 0, None

    def download(self, directory, *_):
        self.downloads += 1
        (directory / "weights").write_bytes(b"0123456789")
        if self.error:
            raise self.error


@pytest.fixture
def source(monkeypatch):
    source = CountingSource()
    monkeypatch.setitem(catalog.CATALOG, "toy", PretrainedModel(source))
    return source


@pytest.fixture
def pack_path(source, tmp_path):
    store = ModelStore(tmp_path / "online")
    write_pack(store.home, [store.get_directory("toy")], tmp_path / "models.zip", ignore_progress)
    return tmp_path / "models.zip"


def patch_archive(archive, changes):
    with zipfile.ZipFile(archive) as original_archive:
        members = {
            name: original_archive.read(name) for name in original_archive.namelist()
        } | changes
    with zipfile.ZipFile(archive, "w") as modified_archive:
        for name, content in members.items():
            modified_archive.writestr(name, content)
    return archive


def test_concurrent_first_uses_fetch_once(source, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        directories = set(pool.map(lambda _: ModelStore(tmp_path).get_directory("toy"), range(4)))
    assert (directories.pop() / "weights").read_bytes() == b"0123456789"
    assert source.downloads == 1


def test_a_failed_fetch_installs_nothing_and_says_what_to_do(source, tmp_path):
    source.error = ConnectionError("no route")
    with pytest.raises(ModelError, match=r"no route.*speechdx setup"):
        ModelStore(tmp_path).get_directory("toy")
    assert ModelStore(tmp_path).list_installed_models() == []
    source.error = None
    assert ModelStore(tmp_path).get_directory("toy").is_dir()


def test_a_fetch_killed_during_conversion_installs_nothing(source, tmp_path):
    script = f"""
import os, pathlib, types
from speechdx.model_store import catalog, store
source = types.SimpleNamespace(download=lambda path, *_: (path / "weights").write_text("half"))
catalog.CATALOG["toy"] = catalog.PretrainedModel(source)
store.compute_sha256 = lambda _: os.kill(os.getpid(), 9)
store.ModelStore(pathlib.Path({str(tmp_path)!r})).get_directory("toy")
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert ModelStore(tmp_path).list_installed_models() == []
    assert (ModelStore(tmp_path).get_directory("toy") / "weights").read_bytes() == b"0123456789"
    assert [path.name for path in (tmp_path / "models").iterdir()] == ["toy"]


def test_a_damaged_model_is_rejected_and_setup_repairs_it(source, tmp_path):
    store = ModelStore(tmp_path)
    weights = store.get_directory("toy") / "weights"
    weights.write_bytes(b"0123456780")
    os.utime(weights, (1, 1))
    with pytest.raises(ModelError, match=r"damaged \(weights\).*speechdx setup"):
        store.get_directory("toy")
    store.ensure_model("toy")
    assert (store.get_directory("toy") / "weights").read_bytes() == b"0123456789"


def test_a_download_with_the_wrong_hash_is_rejected(tmp_path, monkeypatch):
    def run_fake_pip(*_, **__):
        (tmp_path / "toy.whl").write_bytes(b"something else")
        return subprocess.CompletedProcess([], 0)

    monkeypatch.setattr(subprocess, "run", run_fake_pip)
    with pytest.raises(ModelError, match="damaged"):
        WheelFiles("toy==1", "0" * 64, ()).download(tmp_path, print, RetryPolicy())


def test_installing_from_a_directory_needs_no_download(source, tmp_path):
    (source_directory := tmp_path / "custom").mkdir()
    (source_directory / "weights").write_text("custom")
    store = ModelStore(tmp_path / "home", offline=True)
    store.install_from_directory("toy", source_directory)
    assert (store.get_directory("toy") / "weights").read_text() == "custom"
    with pytest.raises(ModelError, match="Cannot convert bert"):
        store.install_from_directory(catalog.BERT, source_directory)


def test_refreshing_the_inventory_preserves_its_permissions(source, tmp_path):
    directory = ModelStore(tmp_path).get_directory("toy")
    inventory = directory / "inventory.json"
    inventory.chmod(0o644)
    original_inventory = inventory.read_text()
    os.utime(directory / "weights", (0, 0))
    ModelStore(tmp_path).get_directory("toy")
    assert inventory.read_text() != original_inventory
    assert inventory.stat().st_mode & 0o777 == 0o644


def test_an_unpacked_store_works_offline_and_read_only(pack_path, tmp_path, monkeypatch):
    assert install_pack(pack_path, tmp_path / "edge", ignore_progress) == ["models/toy"]

    def raise_read_only(*_):
        raise OutputError("Read-only file system")

    monkeypatch.setattr("speechdx.model_store.store.replace_atomically", raise_read_only)
    directory = ModelStore(tmp_path / "edge", offline=True).get_directory("toy")
    assert (directory / "weights").read_bytes() == b"0123456789"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"models/toy/weights": b"changed"}, "fails its hash"),
        ({"speechdx-pack.json": json.dumps({"format": 2})}, "newer"),
        (
            {"speechdx-pack.json": json.dumps({"format": 1, "files": {"models/../x/y": ""}})},
            "outside",
        ),
        ({"speechdx-pack.json": "[]"}, "damaged"),
    ],
)
def test_an_invalid_pack_is_rejected_and_replaces_nothing(pack_path, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        install_pack(patch_archive(pack_path, changes), tmp_path / "online", ignore_progress)
    assert ModelStore(tmp_path / "online").find_damaged_files("toy", thorough=True) == []


def test_an_oversized_pack_is_rejected(pack_path, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ARCHIVE_BYTES", 20)
    with pytest.raises(LimitError):
        install_pack(pack_path, tmp_path / "edge", ignore_progress)


def test_packing_never_replaces_another_file(tmp_path):
    (tmp_path / "notes.zip").write_text("mine")
    with pytest.raises(InputError, match="not a speechdx pack"):
        write_pack(tmp_path, [], tmp_path / "notes.zip", ignore_progress)


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_existing_file_intact(tmp_path, error):
    write_text(tmp_path / "out.csv", "earlier")
    with (
        pytest.raises((OutputError, KeyboardInterrupt)),
        replace_atomically(tmp_path / "out.csv") as temp_path,
    ):
        temp_path.write_text("half")
        raise error
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("out.csv", "earlier")
    ]
