"""Read text files in UTF-8, -16, -32 or Windows-1252, with errors that name the file."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from speechdx import limits
from speechdx.errors import InputError, LimitError, TranscriptError

# Windows-1252 is the only code page, because a short text cannot distinguish it from the others.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "cp1252"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)
# Detected by magic bytes, because users often rename such files to a supported suffix.
_NON_TEXT_SIGNATURES = {
    b"{\\rtf": "an RTF document",
    b"%PDF": "a PDF",
    b"\xd0\xcf\x11\xe0": "an Office file",
    b"PK\x03\x04": "an Office file or a zip archive",
}


def read_bytes(path: Path, max_bytes: int) -> bytes:
    with translate_os_errors(path):
        if path.stat().st_size > max_bytes:
            raise LimitError(f"{path.name} is larger than {max_bytes // 1024**2} MB, the limit.")
        return path.read_bytes()


def read_text(path: Path, max_bytes: int) -> str:
    """Read `path`, detecting its encoding."""
    return decode_text(read_bytes(path, max_bytes), path)


def decode_text(content: bytes, path: Path) -> str:
    import chardet

    for signature, description in _NON_TEXT_SIGNATURES.items():
        if content.startswith(signature):
            raise InputError(f"{path.name} is {description}, not plain text.", "unreadable_file")
    encoding = chardet.detect(
        content,
        max_bytes=max(len(content), 1),
        include_encodings=_ENCODINGS,
        prefer_superset=True,
    )["encoding"]
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding or "utf-8").read()
    except UnicodeError:
        raise InputError(
            f"{path.name} is not plain text. Save it as UTF-8 text.", "unreadable_file"
        ) from None


def read_transcript_text(path: Path) -> str:
    """Read a transcript or segments file, rejecting empty, binary or ANSI-colored content."""
    text = read_text(path, limits.MAX_TEXT_FILE_BYTES)
    if not text.strip():
        raise TranscriptError(f"{path.name} is empty (line 1).")
    if "\0" in text:
        raise TranscriptError(f"{path.name} is not plain text. Save it as UTF-8 text.")
    if (escape_index := text.find("\x1b")) >= 0:
        line_number = text.count("\n", 0, escape_index) + 1
        raise TranscriptError(
            f"{path.name}: Line {line_number} holds terminal colour codes. Remove them."
        )
    return text


@contextmanager
def translate_os_errors(path: Path) -> Iterator[None]:
    """Convert OSError to an InputError that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "unreadable_file") from None


@contextmanager
def prefix_errors_with_filename(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path.name}: {error}", error.code) from None
