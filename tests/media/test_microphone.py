"""The microphone, with a fake sounddevice module whose calls can fail."""

import builtins
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from speechdx import DeviceError
from speechdx.io.media import microphone
from speechdx.io.media.microphone import Microphone


class PortAudioError(Exception):
    pass


@pytest.fixture
def device(monkeypatch):
    """Sends three blocks when started. The calls named in `failing_calls` raise."""
    device = SimpleNamespace(failing_calls=set(), calls=[])

    def record_call(name):
        device.calls.append(name)
        if name in device.failing_calls:
            raise PortAudioError("Device unavailable")

    def open_stream(*, callback, **_):
        def start():
            record_call("start")
            for _ in range(3):
                callback(np.ones((10, 1), np.int16), 10, 0, SimpleNamespace(input_overflow=False))

        record_call("open")
        return SimpleNamespace(
            start=start, stop=lambda: record_call("stop"), close=lambda: record_call("close")
        )

    module = SimpleNamespace(
        PortAudioError=PortAudioError,
        InputStream=open_stream,
        query_devices=lambda *_: {"default_samplerate": 16_000},
    )
    monkeypatch.setitem(sys.modules, "sounddevice", module)
    monkeypatch.setattr(microphone, "_READ_TIMEOUT_SECONDS", 0.01)
    return device


@pytest.mark.parametrize("failing_calls", [{"open"}, {"start"}, {"start", "close"}])
def test_failing_to_start_is_a_device_error(device, failing_calls):
    device.failing_calls = failing_calls
    with pytest.raises(DeviceError, match="Device unavailable"), Microphone():
        pass
    assert ("close" in device.calls) == ("start" in failing_calls)


@pytest.mark.parametrize("failing_calls", [set(), {"stop"}, {"close"}, {"stop", "close"}])
def test_failing_at_the_end_keeps_the_recording(device, failing_calls):
    device.failing_calls = failing_calls
    with Microphone() as recorder:
        assert len(list(recorder.iter_blocks(lambda: True))) == 3
    assert len(recorder.warnings) == bool(failing_calls)


def test_an_unplugged_microphone_ends_the_recording_and_keeps_it(device):
    device.failing_calls = {"stop", "close"}
    with Microphone() as recorder:
        assert len(list(recorder.iter_blocks(lambda: False))) == 3
    assert any("ended early" in fault for fault in recorder.warnings)


def test_a_sound_system_that_cannot_start_is_a_device_error(monkeypatch):
    def import_with_failure(name, *arguments, real_import=builtins.__import__):
        if name == "sounddevice":
            raise PortAudioError("Error initializing PortAudio")
        return real_import(name, *arguments)

    monkeypatch.setattr(builtins, "__import__", import_with_failure)
    with pytest.raises(DeviceError, match="initializing"):
        Microphone()
