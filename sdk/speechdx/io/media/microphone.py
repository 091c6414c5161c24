"""Microphone capture, as blocks of 16-bit samples."""

import queue
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from speechdx.errors import DeviceError

PcmBlock = NDArray[np.int16]

_BLOCK_SECONDS = 0.1
_READ_TIMEOUT_SECONDS = 5


def import_sounddevice() -> Any:
    try:
        import sounddevice
    except OSError:
        raise DeviceError(
            "Recording needs PortAudio. On Debian or Ubuntu, run: sudo apt install libportaudio2"
        ) from None
    except Exception as error:  # The import initializes PortAudio; its error class is unavailable.
        raise DeviceError(
            f"The sound system cannot be started ({_get_first_line(error)})."
        ) from None
    return sounddevice


class Microphone:
    """Records inside a `with` block. `device` is a PortAudio device index or name substring."""

    def __init__(self, device: str | None = None) -> None:
        sounddevice = import_sounddevice()
        self._portaudio_error: type[Exception] = sounddevice.PortAudioError
        self._blocks: queue.SimpleQueue[PcmBlock] = queue.SimpleQueue()
        self.warnings: set[str] = set()
        device_id = int(device) if device and device.isdigit() else device
        try:
            self.sample_rate = int(
                sounddevice.query_devices(device_id, "input")["default_samplerate"]
            )
            self._stream = sounddevice.InputStream(
                samplerate=self.sample_rate,
                blocksize=int(self.sample_rate * _BLOCK_SECONDS),
                device=device_id,
                channels=1,
                dtype="int16",
                latency="high",
                callback=self._on_block,
            )
        except (sounddevice.PortAudioError, ValueError) as error:
            raise _make_open_error(error) from None

    def __enter__(self) -> Self:
        try:
            self._stream.start()
        except self._portaudio_error as error:
            self._run_teardown(self._stream.close)
            raise _make_open_error(error) from None
        return self

    def __exit__(self, *_: object) -> None:
        self._run_teardown(self._stream.close)

    def iter_blocks(self, should_stop: Callable[[], bool]) -> Iterator[PcmBlock]:
        """Yield blocks until `should_stop()` or a read timeout, as when the device is unplugged."""
        while not should_stop():
            try:
                yield self._blocks.get(timeout=_READ_TIMEOUT_SECONDS)
            except queue.Empty:
                self.warnings.add("The microphone stopped sending, so the recording ended early.")
                return
        self._run_teardown(self._stream.stop)
        # A stream that failed to stop may still add blocks, so drain only the current ones.
        for _ in range(self._blocks.qsize()):
            yield self._blocks.get()

    def _run_teardown(self, operation: Callable[[], object]) -> None:
        """Record a failure as a warning instead of raising, as the captured audio is valid."""
        try:
            operation()
        except self._portaudio_error:
            self.warnings.add("The microphone failed at the end, so the last words may be lost.")

    def _on_block(self, block: PcmBlock, _frames: int, _time: object, status: Any) -> None:
        if status.input_overflow:
            self.warnings.add(
                "The computer was too busy and dropped some audio. Words may be lost."
            )
        self._blocks.put(block.copy())


def _make_open_error(error: Exception) -> DeviceError:
    return DeviceError(
        f"Cannot open the microphone ({_get_first_line(error)}). Plug one in, or list them with "
        "`python -m sounddevice` and name one with `microphone`."
    )


def _get_first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
