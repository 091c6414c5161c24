"""Known problems in dependencies, and packages that must not become dependencies."""

import builtins
import io
import os
import sys
from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement

from speechdx import DeviceError, InputError, Screener
from speechdx.asr.registry import resolve_asr_settings
from speechdx.diarization.embeddings import load_speaker_encoder
from speechdx.io.media.microphone import Microphone
from speechdx.runtime.runtime import Runtime, get_default_thread_count
from support import EXAMPLE

REQUIREMENTS = {
    requirement.name: requirement for requirement in map(Requirement, requires("speechdx"))
}


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("mediapipe", "0.10.35"),  # Sends telemetry.
        ("ctranslate2", "4.8.0"),  # Crashes when it aligns very short audio.
    ],
)
def test_known_bad_releases_are_excluded(name, version):
    assert version not in REQUIREMENTS[name].specifier


def test_no_dependency_has_an_incompatible_license():
    incompatible_packages = {
        "opensmile",
        "praat-parselmouth",
        "whisper-timestamped",
        "crisperwhisper",
    }
    assert not incompatible_packages & REQUIREMENTS.keys()


def test_a_ctranslate2_directory_is_accepted_only_with_its_tokenizer(runtime, tmp_path):
    for file in ("model.bin", "config.json", "vocabulary.json", "tokenizer.json"):
        with pytest.raises(InputError, match=r"tokenizer\.json"):
            resolve_asr_settings(str(tmp_path))
        (tmp_path / file).symlink_to(runtime.store.get_directory("whisper-tiny.en") / file)
    transcript = Screener(asr_model=tmp_path, device="cpu").transcribe(EXAMPLE, end=5).transcript
    assert "kitchen" in transcript.text
    # The model is identified by its weights, not by its directory name.
    assert transcript.asr_model == "whisper-tiny.en"


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
@pytest.mark.parametrize("threads", [1, 5])
def test_a_session_uses_the_thread_budget_and_not_the_host_core_count(runtime, threads):
    runtime.load(load_speaker_encoder)
    initial_threads = set(os.listdir("/proc/self/task"))  # noqa: PTH208
    encoder = Runtime(device="cpu", threads=threads).load(load_speaker_encoder)
    assert encoder
    assert len(set(os.listdir("/proc/self/task")) - initial_threads) == threads - 1  # noqa: PTH208


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
@pytest.mark.parametrize(
    ("control_group", "threads"),
    [
        ({}, 6),
        ({"cpu.max": "max 100000"}, 6),
        ({"cpu.max": "200000 100000"}, 2),
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 6),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
    ],
)
def test_the_default_budget_is_the_cores_that_this_process_may_use(
    monkeypatch, control_group, threads
):
    files = {f"/sys/fs/cgroup/{name}": text for name, text in control_group.items()}
    with monkeypatch.context() as patch:
        patch.delenv("SPEECHDX_THREADS", raising=False)
        patch.setattr(os, "cpu_count", lambda: 96)
        patch.setattr(os, "sched_getaffinity", lambda _: set(range(6)))
        patch.setattr(os.path, "exists", files.__contains__)
        patch.setattr(builtins, "open", lambda path: io.StringIO(files[path]))
        actual = get_default_thread_count()
    assert actual == threads


def test_missing_portaudio_names_its_package(monkeypatch):
    def import_without_portaudio(name, *arguments, real_import=builtins.__import__):
        if name == "sounddevice":
            raise OSError("PortAudio library not found")
        return real_import(name, *arguments)

    monkeypatch.setattr(builtins, "__import__", import_without_portaudio)
    with pytest.raises(DeviceError, match="libportaudio2"):
        Microphone()
