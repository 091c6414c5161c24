"""Scans a container's pages, boxes or blocks to detect concatenation and truncation.

PyAV exposes neither. Truncated Ogg, WebM and MPEG-TS end like complete files, with no error or
corrupt packet, and concatenated WAV and MP4 stop after the first part.
"""

import io
from dataclasses import dataclass, field
from typing import BinaryIO

from speechdx.io.media.headers import is_wav, read_bytes_at

_OGG_BEGIN_OF_STREAM, _OGG_END_OF_STREAM = 2, 4
_MATROSKA_HEADER = b"\x1a\x45\xdf\xa3"
_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
_MATROSKA_CLUSTER = b"\x1f\x43\xb6\x75"
_MATROSKA_BLOCKS = {b"\xa3", b"\xa0"}
# (packet size, offset of the sync byte "G") for MPEG-TS and for M2TS.
_TRANSPORT_PACKET_LAYOUTS = ((188, 0), (192, 4))


@dataclass
class Framing:
    """`part_offsets` has the byte offset of each concatenated file after the first."""

    part_offsets: list[int] = field(default_factory=list)
    is_truncated: bool = False
    is_transport_stream: bool = False


def read_framing(file: BinaryIO) -> Framing:
    size = file.seek(0, io.SEEK_END)
    header = read_bytes_at(file, 0, 1000)
    if header[:4] == b"OggS":
        return _scan_ogg(file, size)
    if header[:4] == _MATROSKA_HEADER:
        return _scan_matroska(file, size)
    if header[4:8] == b"ftyp":
        return _scan_mp4(file, size)
    if is_wav(header):
        return _scan_wav(file)
    for packet_size, sync_offset in _TRANSPORT_PACKET_LAYOUTS:
        if header[sync_offset::packet_size][:5] == b"GGGGG":
            remainder = size % packet_size
            tail = read_bytes_at(file, size - remainder - packet_size, remainder + packet_size)
            is_truncated = remainder > 0 and tail[sync_offset::packet_size] in {b"G", b"GG"}
            return Framing(is_truncated=is_truncated, is_transport_stream=True)
    return Framing()


def _scan_ogg(file: BinaryIO, size: int) -> Framing:
    part_offsets, position, flags = [], 0, _OGG_BEGIN_OF_STREAM
    while position < size:
        page = read_bytes_at(file, position, 27 + 255)
        if page[:4] != b"OggS" or len(page) < 27:
            # A tag or corruption. FFmpeg resynchronizes, so only the last page's flags matter.
            tail = read_bytes_at(file, max(position, size - 2**17), 2**17)
            last_page = tail[tail.rfind(b"OggS\0") :]
            if len(last_page) > 5:
                flags = last_page[5]
            break
        # Each track has a begin-of-stream page, and within one file those pages are consecutive.
        if page[5] & _OGG_BEGIN_OF_STREAM and not flags & _OGG_BEGIN_OF_STREAM:
            part_offsets.append(position)
        flags, segment_count = page[5], page[26]
        position += 27 + segment_count + sum(page[27 : 27 + segment_count])
    return Framing(part_offsets, position > size or not flags & _OGG_END_OF_STREAM)


def _scan_matroska(file: BinaryIO, size: int) -> Framing:
    part_offsets, position = [], 0
    while position < size:
        header = read_bytes_at(file, position, 12).ljust(12, b"\xff")
        # An element starts with its ID and size: integers whose leading zeros encode their length.
        id_length = 9 - header[0].bit_length()
        size_length = 9 - header[id_length].bit_length()
        if id_length > 4 or size_length > 8:
            break
        element_id, header_length = header[:id_length], id_length + size_length
        unknown_size = (1 << 7 * size_length) - 1
        length = int.from_bytes(header[id_length:header_length]) & unknown_size
        if element_id == _MATROSKA_HEADER and position:
            part_offsets.append(position)
        # Browsers write the segment and its clusters with unknown size, so descend into them.
        position += header_length + (
            0 if element_id == _MATROSKA_SEGMENT or length == unknown_size else length
        )
        if position > size:
            # Truncation inside the index or the tags loses no audio.
            return Framing(
                part_offsets, element_id == _MATROSKA_CLUSTER or element_id in _MATROSKA_BLOCKS
            )
    return Framing(part_offsets)


def _scan_mp4(file: BinaryIO, size: int) -> Framing:
    part_offsets, position, box_type = [], 0, b""
    while position + 8 <= size:
        header = read_bytes_at(file, position, 16)
        length, box_type = int.from_bytes(header[:4]), header[4:8]
        if length == 1:
            length = int.from_bytes(header[8:])
        if length < 8:  # A box of size 0 runs to the end of the file.
            break
        if box_type == b"ftyp" and position:
            part_offsets.append(position)
        position += length
    # `moof` describes a fragment, whose samples must follow in an `mdat`.
    return Framing(part_offsets, box_type == b"moof" or (box_type == b"mdat" and position > size))


def _scan_wav(file: BinaryIO) -> Framing:
    offsets, position = [], 0
    while is_wav(header := read_bytes_at(file, position, 12)):
        offsets.append(position)
        position += 8 + int.from_bytes(header[4:8], "little")
    return Framing(offsets[1:])
