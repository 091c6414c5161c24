"""A pytest plugin: `--quick` runs only the tests that need no model, browser or training.

It deselects each test that is marked `slow` or that uses the `runtime` fixture. The model store is
empty and cannot download, so a test that needs a model and is not deselected fails.
"""

import os
from tempfile import TemporaryDirectory

import pytest


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the tests that are slow")


def pytest_configure(config):
    if not config.getoption("--quick"):
        return
    from speechdx.model_store.catalog import CATALOG

    home = TemporaryDirectory(prefix="speechdx-home-")
    patch = pytest.MonkeyPatch()
    config.add_cleanup(home.cleanup)
    config.add_cleanup(patch.undo)
    patch.setitem(os.environ, "SPEECHDX_HOME", home.name)
    for model in CATALOG.values():
        patch.setitem(vars(model.source), "download", reject_download)


def reject_download(*_):
    raise RuntimeError("this test needs a pretrained model, so mark it `slow`")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        config.hook.pytest_deselected(items=[item for item in items if is_slow(item)])
        items[:] = [item for item in items if not is_slow(item)]


def is_slow(item):
    return "runtime" in item.fixturenames or bool(item.get_closest_marker("slow"))
