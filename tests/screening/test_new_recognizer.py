"""A recognizer needs one file and one line of registration."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fakes import synthesize_tones
from support import ROOT, make_silence, write_wav

pytestmark = pytest.mark.slow

# The input is tones, which the real VAD does not accept as speech, hence the fake runtime.
SCRIPT = f"""
import sys
sys.path[:0] = [{str(Path(__file__).parent)!r}, {str(ROOT / "tests")!r}]
import fakes, speechdx.screener, tone_backend
from speechdx.asr.registry import register_backend
from speechdx_cli.main import main

register_backend(tone_backend.ToneBackend())
speechdx.screener.Runtime = fakes.FakeRuntime
main()
"""
TEXT = "we walked to the market and bought some bread then it rained so we went home"


@pytest.fixture
def run_cli(tmp_path, monkeypatch):
    monkeypatch.setenv("SPEECHDX_HOME", str(tmp_path / "home"))
    path = write_wav(
        tmp_path / "a.wav", np.concatenate([synthesize_tones(TEXT), make_silence(0.5)])
    )
    command = [sys.executable, "-c", SCRIPT, "screen", path, "--task=narrative", "--speaker=all"]
    return lambda *options: subprocess.run([*command, *options], capture_output=True, text=True)


def test_the_cli_installs_the_model_and_screens_with_it(run_cli, tmp_path):
    process = run_cli("--asr-model=tones", "--json")
    assert process.returncode == 0, process.stderr
    result = json.loads(process.stdout)
    assert result["transcript"]["text"] == TEXT
    assert result["provenance"]["models"]["transcription"] == "tones"
    assert [path.name for path in (tmp_path / "home" / "models").iterdir()] == ["tones"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--asr-model=tones", "--language=pt"], "does not support Portuguese"),
        (["--asr-model=unknown"], "; tones"),
    ],
)
def test_errors_use_the_backends_declarations(run_cli, options, message):
    process = run_cli(*options)
    assert process.returncode == 2
    assert message in process.stderr
