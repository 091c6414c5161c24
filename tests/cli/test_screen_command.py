import json
import os
import shutil
import subprocess
import sys
from functools import cache

import pytest

from speechdx.files import compute_sha256
from support import COMMAND, EXAMPLE, EXAMPLES, read_samples, run_command, write_wav

EXAMPLE_TEXT = EXAMPLES / "cookie_theft.txt"
cached_sha256 = cache(compute_sha256)


@pytest.fixture
def clip(tmp_path):
    return write_wav(tmp_path / "Zoë visit 1.wav", read_samples(EXAMPLE)[:160_000])


@pytest.fixture
def run_setup(command, monkeypatch):
    """Runs `setup`, which would otherwise hash gigabytes of models again for each test."""
    monkeypatch.setattr("speechdx.model_store.store.compute_sha256", cached_sha256)
    return lambda *arguments: command("setup", *arguments)


def test_the_terminal_shows_what_a_clinician_needs(command, tmp_path):
    source = shutil.copy(EXAMPLE_TEXT, tmp_path / "[red]a.txt")
    run = command("screen", source, "--patient-id", "p-17")
    stdout = " ".join(run.out.split())
    for expected in ("of 23", "missed", "View weights", "not a risk of disease", "patient p-17"):
        assert expected in stdout
    assert "[red]a.txt" in run.out.replace("\n", "")
    assert stdout.count("not a diagnosis") == 1


@pytest.mark.slow
def test_speech_that_is_not_scored_exits_with_3(tmp_path):
    (tmp_path / "short.txt").write_text("A boy.")
    run = run_command("screen", tmp_path / "short.txt")
    assert (run.returncode, "Not scored" in run.stdout) == (3, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.wav"], "No such file"),
        (["empty.wav"], "is empty"),
        (["a" * 300], "too long"),
        (["cut.wav"], "cut short"),
        (["https://clinic.invalid/a.wav"], "No such file"),
        (["a.txt", "--task", "cat"], "no task 'cat'"),
        (["a.txt", "--model", "nowhere"], "not a bundle"),
        (["a.txt", "--csv", "a.txt"], "also an input"),
        (["a.txt", "--csv", "cut.wav"], "cannot be named"),
        (["a.txt", "--report", "r.pdf"], "cannot be named"),
        (["a.txt", "--fhir", "f.json", "--identifier-system", "my clinic"], "is a URI"),
        (["a.txt", "--report", "a.txt/r.html"], "Cannot write"),
        (["a.txt", "cut.wav", "--transcript", "a.txt"], "one visit"),
    ],
)
def test_bad_input_prints_one_error_line_and_changes_no_file(tmp_path, arguments, message):
    files = {"empty.wav": b"", "cut.wav": EXAMPLE.read_bytes()[:99_999], "a.txt": b"A boy."}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    run = run_command("screen", *arguments, cwd=tmp_path)
    assert (run.returncode, run.stdout, len(run.stderr.splitlines())) == (2, "", 1)
    assert message in run.stderr
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_a_transcript_is_written_corrected_and_rescored(command, clip, tmp_path):
    transcript_path = tmp_path / "fixed.cha"
    transcript = json.loads(command("transcribe", clip, "--json", "-o", transcript_path).out)
    assert {"text", "start", "end", "speaker"} <= transcript["words"][0].keys()
    transcript_path.write_text(transcript_path.read_text().replace("kitchen", "garden", 1))
    assert "--overwrite" in command("transcribe", clip, "-o", transcript_path, status=2).err
    result = json.loads(command("screen", clip, "--transcript", transcript_path, "--json").out)
    assert "garden" in result["transcript"]["text"]
    assert "transcription" not in result["provenance"]["devices"]


def test_help_loads_no_heavy_library():
    script = "import sys, speechdx_cli.main; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "onnxruntime", "spacy", "av", "torch", "pydantic"} & set(module_names)


def test_doctor_passes_on_a_complete_installation(run_setup):
    run_setup()
    diagnosis = json.loads(run_command("doctor", "--json").stdout)
    statuses = {check["name"]: check["status"] for check in diagnosis["checks"]}
    assert {statuses[name] for name in ("cookie-theft", "cinderella", "speech")} == {"ok"}
    assert {"transcription", "text_encoder", "fusion_head"} <= diagnosis["devices"].keys()


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@pytest.mark.parametrize("task", ["cookie-theft", "cinderella"])
def test_a_screening_opens_no_connection_and_writes_no_file(
    request, run_setup, runtime, clip, tmp_path, task
):
    source = clip
    if task == "cinderella":
        source = request.getfixturevalue("media") / "formats" / "video_mpeg4.avi"
    run_setup("--task", task)
    # ONNX Runtime disables its telemetry in CI, which would hide it from this test.
    telemetry_variables = (
        "CI",
        "GITHUB_ACTIONS",
        "ORT_DISABLE_TELEMETRY",
        "HF_HUB_DISABLE_TELEMETRY",
    )
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in telemetry_variables and "XDG" not in name
    }
    (home := tmp_path / "home").mkdir()
    environment |= dict.fromkeys(("HOME", "TMPDIR"), str(home))
    strace_command = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=network,execve",
        "-o",
        tmp_path / "trace",
    ]
    run = subprocess.run(
        [*strace_command, COMMAND, "screen", source, "--task", task, "--force", "--json"],
        env=environment | {"SPEECHDX_HOME": str(runtime.store.home)},
        cwd=home,
        capture_output=True,
    )
    calls = (tmp_path / "trace").read_text().splitlines()
    assert json.loads(run.stdout)["model"]
    assert any("execve" in call for call in calls)
    assert [call for call in calls if "connect(" in call or "sendto(" in call] == []
    assert list(home.iterdir()) == []
