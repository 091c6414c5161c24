"""What happens to a stored model when a release changes its converter."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from speechdx import ModelError
from speechdx.model_store.catalog import CATALOG, PretrainedModel
from speechdx.model_store.store import ModelStore


@pytest.fixture
def network(monkeypatch):
    network = SimpleNamespace(is_up=True, downloads=0)

    def download(directory, *_):
        if not network.is_up:
            raise ConnectionError("no route")
        network.downloads += 1
        (directory / "weights").write_text(f"download {network.downloads}")

    monkeypatch.setitem(CATALOG, "toy", PretrainedModel(SimpleNamespace(download=download)))
    return network


@pytest.fixture
def store(network, tmp_path):
    """Holds the toy model in the format of 0.1.0, which has no conversion.json."""
    directory = ModelStore(tmp_path).get_directory("toy")
    (directory / "conversion.json").unlink()
    inventory = json.loads((directory / "inventory.json").read_text())
    (directory / "inventory.json").write_text(json.dumps({"weights": inventory["weights"]}))
    return ModelStore(tmp_path)


def set_catalog_versions(version, min_version=1):
    CATALOG["toy"] = replace(CATALOG["toy"], version=version, min_usable_version=min_version)


def read_weights(store):
    return (store.get_directory("toy") / "weights").read_text()


def test_a_directory_without_conversion_metadata_is_current(store):
    store.ensure_model("toy")
    assert read_weights(store) == "download 1"


def test_an_outdated_but_usable_directory_is_used_until_setup_replaces_it(store):
    set_catalog_versions(version=2)
    assert read_weights(store) == "download 1"
    store.ensure_model("toy")
    store.ensure_model("toy")
    assert (read_weights(store), store.read_conversion("toy").version) == ("download 2", 2)


def test_a_device_with_no_network_survives_the_upgrade_and_a_failed_setup(store, network):
    set_catalog_versions(version=2)
    network.is_up = False
    with pytest.raises(ModelError, match="no route"):
        store.ensure_model("toy")
    assert read_weights(store) == "download 1"


def test_a_directory_below_the_min_version_is_never_used(store, network, tmp_path):
    set_catalog_versions(version=2, min_version=2)
    network.is_up = False
    for offline_store in (store, ModelStore(tmp_path, offline=True)):
        with pytest.raises(ModelError, match="another speechdx release") as error:
            offline_store.get_directory("toy")
        assert error.value.code == "model_stale"
    network.is_up = True
    assert read_weights(store) == "download 2"


def test_a_directory_from_a_later_release_is_converted_again(store):
    set_catalog_versions(version=2)
    store.ensure_model("toy")
    set_catalog_versions(version=1)
    assert read_weights(store) == "download 3"


def test_an_optional_model_is_none_if_unavailable_but_raises_if_damaged(network, tmp_path):
    store = ModelStore(tmp_path)
    network.is_up = False
    assert store.find_optional_directory("toy") is None
    network.is_up = True
    (store.find_optional_directory("toy") / "weights").write_text("damaged")
    with pytest.raises(ModelError, match="damaged"):
        store.find_optional_directory("toy")
