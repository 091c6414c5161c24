import os
import sys
from collections import Counter
from types import SimpleNamespace

import pytest

from speechdx import screener
from speechdx.nlp.parser import Parser
from speechdx.runtime.runtime import Runtime
from speechdx.types.speech import SpeechSample
from speechdx.types.transcript import Transcript, split_words
from speechdx_cli import main
from support import MEDIA

pytest_plugins = ["quick_tier", "model_cache"]

# Turbo takes over twice as long. The tests that are about it name it.
os.environ["SPEECHDX_ASR_MODEL"] = "small"

FEW_BUT_SLOW = (
    "test_wheel.py",
    "test_forking.py",
    "test_one_command.py",
    "test_int8.py",
    "test_serving.py",
    "test_in_a_browser.py",
)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Schedule slow files first, to balance the load across xdist workers."""
    if hasattr(config, "workerinput"):
        test_counts = Counter(item.path for item in items)
        items.sort(key=lambda item: (item.path.name not in FEW_BUT_SLOW, -test_counts[item.path]))


@pytest.fixture(scope="session")
def media():
    """Real, openly licensed recordings, kept beside the checkout."""
    if not MEDIA.is_dir():
        pytest.skip("needs the recordings in ../shared/media")
    return MEDIA


@pytest.fixture(scope="session")
def runtime():
    return Runtime(device="cpu")


@pytest.fixture(scope="session")
def parsed(runtime):
    """Converts text to the (sample, parse) pair that measures and models take."""

    def parse(text):
        transcript = Transcript(tuple(split_words(text)))
        return SpeechSample("text", transcript), runtime.load(Parser).parse(transcript)

    return parse


@pytest.fixture
def command(runtime, tmp_path, monkeypatch, capsys):
    """Runs a CLI command in this process, in an empty directory, with the shared runtime."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(screener, "Runtime", lambda *_, **__: runtime)
    monkeypatch.setattr(main, "prepare_process", lambda: None)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["speechdx", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main.main()
        out, err = capsys.readouterr()
        assert exit_info.value.code == status, err
        return SimpleNamespace(out=out, err=err)

    return run
