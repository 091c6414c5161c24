"""Opens a media file with FFmpeg, without following any playlist or link in it."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NoReturn

import av
from av.container import InputContainer

from speechdx.errors import MediaError
from speechdx.io.text_files import translate_os_errors

MediaSource = Path | BinaryIO


def get_source_name(source: MediaSource) -> str:
    name = getattr(source, "name", None)
    return Path(name).name if isinstance(name, str) and name else "the recording"


@contextmanager
def open_binary(source: MediaSource) -> Iterator[BinaryIO]:
    """Yield the source as a seekable file. A file object from the caller is left open."""
    if not isinstance(source, Path):
        yield source
        return
    with translate_os_errors(source):
        file = source.open("rb")
    with file:
        if not file.seekable():
            raise MediaError(f"{source} is a pipe. Save the recording as a file first.")
        yield file


class FileSlice(io.RawIOBase):
    """A view of bytes `start` to `end` of `file`, with an independent position."""

    def __init__(self, file: BinaryIO, name: str, start: int, end: int) -> None:
        self.name = name
        self._file = file
        self._start = start
        self._size = end - start
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            return -1  # FFmpeg treats this as a failed seek.
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        remaining_bytes = self._size - self._position
        if remaining_bytes <= 0:
            return b""
        self._file.seek(self._start + self._position)
        data = self._file.read(remaining_bytes if size < 0 else min(size, remaining_bytes))
        self._position += len(data)
        return data


def open_container(file: BinaryIO, name: str, demuxer_options: Mapping[str, str]) -> InputContainer:
    def reject_nested_open(*_: object) -> NoReturn:
        raise MediaError(f"{name} is a playlist or a link, not a recording.")

    # With no protocols allowed, a playlist cannot make FFmpeg open another file or a URL.
    options = {"protocol_whitelist": "none", **demuxer_options}
    file.seek(0)
    try:
        container: InputContainer = av.open(
            file, "r", container_options=options, io_open=reject_nested_open
        )
    except MediaError:
        raise
    except av.FFmpegError, OSError, ValueError:
        raise MediaError(f"{name} is not audio or video, or it is damaged or cut short.") from None
    return container
