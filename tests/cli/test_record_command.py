"""`record`, with a fake sounddevice module that feeds the example recording to the callback."""

import json
import os
import resource
import signal
import subprocess
import time
from contextlib import contextmanager

import numpy as np
import pytest

from support import COMMAND, EXAMPLE, read_samples

pytestmark = pytest.mark.slow

FAKE_SOUNDDEVICE = f"""
import threading, time, types, wave
import numpy as np

PortAudioError = RuntimeError

def query_devices(device, kind):
    return {{"default_samplerate": 16000.0}}

class InputStream:
    def __init__(self, *, blocksize, callback, **_):
        self.blocksize, self.callback = blocksize, callback

    def start(self):
        threading.Thread(target=self.play, daemon=True).start()

    def play(self):
        with wave.open({str(EXAMPLE)!r}) as file:
            while data := file.readframes(self.blocksize):
                block = np.frombuffer(data, np.int16)[:, None]
                self.callback(block, len(block), None, types.SimpleNamespace(input_overflow=False))
                time.sleep(0.01)
                if file.tell() > 200_000:
                    open("played", "w").close()

    def stop(self):
        self.callback = lambda *_: None

    close = stop
"""


@contextmanager
def start_recording(directory, *arguments, **popen_options):
    """Yield a `record` process once its fake microphone has delivered ten seconds of audio."""
    (directory / "sounddevice.py").write_text(FAKE_SOUNDDEVICE)
    with subprocess.Popen(
        [COMMAND, "record", "--json", "--asr-model", "tiny.en", *arguments],
        # On a full disk, Python would leave a truncated .pyc file that breaks later imports.
        env=os.environ | {"PYTHONPATH": str(directory), "PYTHONDONTWRITEBYTECODE": "1"},
        cwd=directory,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        **popen_options,
    ) as process:
        while process.poll() is None and not (directory / "played").exists():
            time.sleep(0.02)
        yield process
        process.kill()


@pytest.fixture
def recording(tmp_path):
    with start_recording(tmp_path, "--save", "visit.wav") as process:
        yield process, tmp_path / "visit.wav"


@pytest.mark.parametrize("stop_method", ["enter", "ctrl-c", "repeated ctrl-c", "kill"])
def test_stopping_gives_the_result(recording, stop_method):
    process, _ = recording
    if stop_method == "enter":
        os.write(process.stdin.fileno(), b"\n")
    else:
        process.send_signal(signal.SIGTERM if stop_method == "kill" else signal.SIGINT)
    for _ in range(5 if "repeated" in stop_method else 0):
        time.sleep(0.02)
        process.send_signal(signal.SIGINT)
    result = json.loads(process.stdout.read())
    assert result["outcome"] == "unvalidated"
    assert "repeated" in stop_method or process.wait() == 0
    assert "kitchen" in result["transcript"]["text"]


def test_the_saved_audio_survives_a_crash(recording):
    process, saved_path = recording
    process.kill()
    process.wait()
    assert np.array_equal(read_samples(saved_path)[:160_000], read_samples(EXAMPLE)[:160_000])
    assert saved_path.stat().st_mode & 0o077 == 0


def stop_recording(process):
    stdout, stderr = process.communicate(b"\n")
    return json.loads(stdout), stderr.decode()


def test_a_full_disk_does_not_stop_the_recording(tmp_path):
    def set_file_size_limit():
        """Allow two seconds of audio."""
        resource.setrlimit(resource.RLIMIT_FSIZE, (64_000, 64_000))

    with start_recording(
        tmp_path, "--save", "visit.wav", preexec_fn=set_file_size_limit
    ) as process:
        result, stderr = stop_recording(process)
    assert "cookie jar" in result["transcript"]["text"]
    assert (process.returncode, "Cannot write visit.wav" in stderr) == (2, True)
    assert [path.name for path in tmp_path.glob("*.wav")] == ["visit.wav"]


def test_selecting_an_absent_speaker_still_gives_a_result(tmp_path):
    with start_recording(tmp_path, "--speaker", "2") as process:
        result, _ = stop_recording(process)
    assert result["measures"]["words"]["value"] > 25
    assert result["transcript"]["speaker_method"] == "unsure"
    assert list(tmp_path.glob("*.wav")) == []


def test_the_recording_is_kept_when_its_report_cannot_be_written(tmp_path):
    with start_recording(tmp_path, "--report", "visit.html") as process:
        (tmp_path / "visit.html").write_text("Someone else got here first.")
        _, stderr = stop_recording(process)
    (recovered_path,) = tmp_path.glob("live-*.wav")
    assert recovered_path.name in stderr and recovered_path.stat().st_mode & 0o077 == 0
    assert np.array_equal(read_samples(recovered_path)[:160_000], read_samples(EXAMPLE)[:160_000])


def test_an_existing_report_fails_before_recording_starts(tmp_path):
    (tmp_path / "visit.html").write_text("The last patient's.")
    with start_recording(tmp_path, "--report", "visit.html") as process:
        assert (process.wait(), (tmp_path / "played").exists()) == (2, False)
