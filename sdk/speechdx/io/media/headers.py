"""Compares the size that a file's header declares with its actual size."""

import io
import struct
from dataclasses import dataclass
from typing import BinaryIO

# Streaming recorders do not know the size in advance, and write a value near the field's maximum.
_PLACEHOLDER_32_BITS = 0x7F000000
_PLACEHOLDER_64_BITS = 2**62
_MAX_CHUNKS = 64
_ASF_MAGIC = b"\x30\x26\xb2\x75"


@dataclass(frozen=True)
class SizeMismatch:
    """A difference between the declared and the actual size of the audio.

    Attributes:
        has_excess_audio: The file has more audio than its header declares.
        missing_fraction: The fraction of the declared audio that truncation removed.
    """

    has_excess_audio: bool = False
    missing_fraction: float = 0.0


def read_bytes_at(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)


def is_wav(header: bytes) -> bool:
    return header[:4] in {b"RIFF", b"RIFX", b"RF64", b"BW64"} and header[8:12] == b"WAVE"


def find_size_mismatch(file: BinaryIO) -> SizeMismatch:
    """Check WAV, W64, CAF, AVI and ASF: FFmpeg hides their declared duration if truncated."""
    file_size = file.seek(0, io.SEEK_END)
    header = read_bytes_at(file, 0, 36)
    if is_wav(header):
        return _find_wav_mismatch(file, header, file_size)
    declared_size = _read_declared_size(file, header, file_size)
    if file_size < declared_size < _PLACEHOLDER_64_BITS:
        return SizeMismatch(missing_fraction=1 - file_size / declared_size)
    return SizeMismatch()


def _read_declared_size(file: BinaryIO, header: bytes, file_size: int) -> int:
    """Return the file size that the header declares, or 0 if it declares none."""
    if header[:4] == b"riff":  # W64.
        return int.from_bytes(header[16:24], "little")
    if header[:4] == b"RIFF" and header[8:12] == b"AVI ":
        size = int.from_bytes(header[4:8], "little")
        return 8 + size if size < _PLACEHOLDER_32_BITS else 0
    if header[:4] == _ASF_MAGIC:
        # The header object precedes the data object. Each starts with a 16-byte GUID and its size.
        data_start = min(int.from_bytes(header[16:24], "little"), file_size)
        return data_start + int.from_bytes(read_bytes_at(file, data_start + 16, 8), "little")
    if header[:4] == b"caff" and (
        data_chunk := _find_data_chunk(file, 8, ">4sQ", file_size, padded=False)
    ):
        return sum(data_chunk)
    return 0


def _find_wav_mismatch(file: BinaryIO, header: bytes, file_size: int) -> SizeMismatch:
    byte_order = ">" if header[:4] == b"RIFX" else "<"
    if not (data_chunk := _find_data_chunk(file, 12, f"{byte_order}4sI", file_size, padded=True)):
        return SizeMismatch()
    start, size = data_chunk
    (riff_size,) = struct.unpack_from(f"{byte_order}I", header, 4)
    placeholder = _PLACEHOLDER_32_BITS
    if header[12:16] == b"ds64" and len(header) == 36:  # RF64 keeps both sizes there, in 64 bits.
        riff_size, size = struct.unpack_from("<QQ", header, 20)
        placeholder = _PLACEHOLDER_64_BITS
    riff_end = 8 + riff_size
    if start + size <= file_size:
        # Bytes after the data chunk are either another chunk or tag, or excess audio.
        next_chunk_id = read_bytes_at(file, start + size + size % 2, 4)
        is_chunk = next_chunk_id[:3].isalnum() and (
            riff_end == file_size or next_chunk_id[:3] in {b"ID3", b"TAG"}
        )
        return SizeMismatch(has_excess_audio=bool(next_chunk_id) and not is_chunk)
    if size < placeholder and riff_end >= start + size:
        return SizeMismatch(missing_fraction=(start + size - file_size) / size)
    return SizeMismatch()


def _find_data_chunk(
    file: BinaryIO, position: int, header_format: str, file_size: int, *, padded: bool
) -> tuple[int, int] | None:
    """Return the `data` chunk's offset and declared size. `header_format` unpacks (ID, size)."""
    chunk_header = struct.Struct(header_format)
    for _ in range(_MAX_CHUNKS):
        start = position + chunk_header.size
        if start > file_size:
            break
        chunk_id, size = chunk_header.unpack(read_bytes_at(file, position, chunk_header.size))
        if chunk_id == b"data":
            return start, size
        position = start + size + (size % 2 if padded else 0)
    return None
