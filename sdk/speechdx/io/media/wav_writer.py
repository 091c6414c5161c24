"""Writes a WAV file incrementally, keeping it valid after every block."""

import os
import struct
from pathlib import Path

from speechdx.files import ensure_private_directory, open_private, wrap_write_errors
from speechdx.io.media.microphone import PcmBlock

# The `wave` module cannot append to an existing file, so the header is written here.
_HEADER = struct.Struct("<4sI8sIHHIIHH4sI")
_SAMPLE_BYTES = 2


class WavWriter:
    """Creates an owner-only file, and never overwrites one. Any method may raise `OutputError`.

    With `resume`, appends to a file that this class wrote at the same `sample_rate`, including one
    that a crash left behind.
    """

    def __init__(self, path: Path, sample_rate: int, *, resume: bool = False) -> None:
        self.path = path
        self.sample_rate = sample_rate
        ensure_private_directory(path.parent)
        with wrap_write_errors(path):
            mode = "r+b" if resume and path.exists() else "xb"
            self._file = open(path, mode, buffering=0, opener=open_private)  # noqa: SIM115
            self.sample_count = max(0, path.stat().st_size - _HEADER.size) // _SAMPLE_BYTES
            self._write_header()

    def append(self, block: PcmBlock) -> None:
        """Append `block` and update the header. If the write fails, the file is rolled back."""
        with wrap_write_errors(self.path):
            end_offset = self._file.seek(_HEADER.size + _SAMPLE_BYTES * self.sample_count)
            remaining_bytes = memoryview(block.tobytes())
            try:
                while remaining_bytes:
                    remaining_bytes = remaining_bytes[self._file.write(remaining_bytes) :]
            except OSError:
                self._file.truncate(end_offset)
                raise
            self.sample_count += block.size
            self._write_header()

    def sync(self) -> None:
        """Flush to disk, to survive power loss. Appended data already survives a process crash."""
        with wrap_write_errors(self.path):
            os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()

    def _write_header(self) -> None:
        data_bytes, rate = _SAMPLE_BYTES * self.sample_count, self.sample_rate
        # PCM format tag, channel count, sample rate, byte rate, block alignment, bits per sample.
        format_fields = (1, 1, rate, _SAMPLE_BYTES * rate, _SAMPLE_BYTES, 8 * _SAMPLE_BYTES)
        riff_fields = (b"RIFF", _HEADER.size - 8 + data_bytes, b"WAVEfmt ", 16)
        self._file.seek(0)
        self._file.write(_HEADER.pack(*riff_fields, *format_fields, b"data", data_bytes))
