"""Read the interval tiers of a TextGrid in any of Praat's text and binary formats.

Like Praat, this reads a text file as a stream of numbers and quoted strings, and skips the rest.
The Python libraries parse by line, and fail on exponents and on labels with line breaks.
"""

import io
import re
import struct
from pathlib import Path
from typing import NamedTuple

from speechdx import limits
from speechdx.errors import TranscriptError
from speechdx.io.text_files import decode_text, prefix_errors_with_filename, read_bytes

_BINARY_SIGNATURE = b"ooBinaryFile\x08TextGrid"
_TOKEN = re.compile(r'"(?P<string>[^"]*+(?:""[^"]*+)*+)"|(?P<number>[-+.\d][^\s"!]*)|!.*|[^\s="]+')


class Tier(NamedTuple):
    name: str
    intervals: list[tuple[float, float, str]]


def read_tiers(path: Path) -> list[Tier]:
    content = read_bytes(path, limits.MAX_TEXT_FILE_BYTES)
    is_binary = content.startswith(_BINARY_SIGNATURE)
    reader = _BinaryReader(content) if is_binary else _TextReader(decode_text(content, path))
    with prefix_errors_with_filename(path):
        try:
            tiers = _read_all_tiers(reader)
        except ValueError, LookupError, struct.error:
            raise TranscriptError(
                "It is empty, cut short or not a TextGrid. In Praat, use 'Save as text file'."
            ) from None
        if reader.has_more:
            raise TranscriptError("It has more than its 'size' lines say. Correct those lines.")
    return [tier for tier_class, tier in tiers if tier_class == "IntervalTier"]


class _TextReader:
    def __init__(self, text: str) -> None:
        self._tokens = (token for token in _TOKEN.finditer(text) if token.lastgroup)
        self._next_token = next(self._tokens, None)
        self.is_chronological = "chronological" in text[:60]

    @property
    def has_more(self) -> bool:
        return self._next_token is not None

    def skip_header(self) -> None:
        if not self.is_chronological:
            self.read_string()
        if "TextGrid" not in self.read_string():
            raise ValueError
        self.read_number(), self.read_number()

    def read_number(self) -> float:
        return float(self._read_token("number").replace(",", "."))

    def read_count(self) -> int:
        return int(self._read_token("number"))

    def read_string(self) -> str:
        return self._read_token("string").replace('""', '"')

    read_tier_class = read_string

    def _read_token(self, kind: str) -> str:
        token, self._next_token = self._next_token, next(self._tokens, None)
        if token is None or token.lastgroup != kind:
            raise ValueError
        return token[kind]


class _BinaryReader:
    is_chronological = False
    has_more = False

    def __init__(self, content: bytes) -> None:
        self._file = io.BytesIO(content.removeprefix(_BINARY_SIGNATURE))

    def skip_header(self) -> None:
        self._file.read(struct.calcsize(">dd?"))

    def read_number(self) -> float:
        return float(struct.unpack(">d", self._file.read(8))[0])

    def read_count(self) -> int:
        return self._read_integer(">I")

    def read_string(self) -> str:
        # A length of 0xFFFF marks a UTF-16 string, and the actual length follows.
        if (length := self._read_integer(">H")) == 0xFFFF:
            return self._file.read(2 * self._read_integer(">H")).decode("utf-16-be")
        return self._file.read(length).decode("latin-1")

    def read_tier_class(self) -> str:
        return self._file.read(self._read_integer(">B")).decode()

    def _read_integer(self, struct_format: str) -> int:
        return int(struct.unpack(struct_format, self._file.read(struct.calcsize(struct_format)))[0])


_Reader = _TextReader | _BinaryReader


def _read_all_tiers(reader: _Reader) -> list[tuple[str, Tier]]:
    reader.skip_header()
    tiers = []
    for _ in range(reader.read_count()):
        tier_class, tier = reader.read_tier_class(), Tier(reader.read_string(), [])
        reader.read_number(), reader.read_number()  # The tier's start and end.
        if not reader.is_chronological:
            tier.intervals.extend(
                _read_entry(reader, tier_class) for _ in range(reader.read_count())
            )
        tiers.append((tier_class, tier))
    while reader.is_chronological and reader.has_more:
        tier_class, tier = tiers[reader.read_count() - 1]
        tier.intervals.append(_read_entry(reader, tier_class))
    return tiers


def _read_entry(reader: _Reader, tier_class: str) -> tuple[float, float, str]:
    start = reader.read_number()
    return (
        start,
        reader.read_number() if tier_class == "IntervalTier" else start,
        reader.read_string(),
    )
