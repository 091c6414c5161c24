"""Buffers the audio of a live test until its result has been written."""

import tempfile
from contextlib import closing, suppress
from pathlib import Path

from speechdx.errors import OutputError
from speechdx.io.media.microphone import PcmBlock
from speechdx.io.media.wav_writer import WavWriter
from speechdx_cli.terminal import print_error, print_note


class RecordingBuffer:
    """Keeps every block in memory, and appends it to the file `path` until a write fails."""

    def __init__(self, sample_rate: int, path: Path | None) -> None:
        self._sample_rate = sample_rate
        self._blocks: list[PcmBlock] = []
        self._file = WavWriter(path, sample_rate) if path else None
        self.has_write_error = False

    def append_block(self, block: PcmBlock) -> None:
        self._blocks.append(block)
        if self._file and not self.has_write_error:
            try:
                self._file.append(block)
            except OutputError as error:
                self.has_write_error = True
                print_error(error)
                print_note("The test goes on, and will be scored.")

    def close(self) -> None:
        if self._file:
            self._file.close()

    def recover_recording(self, file_name: str) -> None:
        """After a failure, ensure that the recording is on disk, and print its path."""
        if not self._blocks:
            return
        path = (
            self._file.path
            if self._file and not self.has_write_error
            else self._write_fallback_file(file_name)
        )
        if path:
            print_note(f"The whole recording is kept in {path}. `speechdx screen` can score it.")
        else:
            print_note("The recording could not be saved: no directory was writable and had space.")

    def _write_fallback_file(self, file_name: str) -> Path | None:
        for directory in (Path(), Path.home(), Path(tempfile.gettempdir())):
            with suppress(OutputError):
                file = WavWriter(directory / file_name, self._sample_rate)
                try:
                    with closing(file):
                        for block in self._blocks:
                            file.append(block)
                except OutputError:
                    file.path.unlink()
                    raise
                return file.path
        return None
