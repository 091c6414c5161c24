"""Sanitize user-supplied text for output to a file or a terminal."""

import re

# Control characters except "\n", and the surrogates that encode a filename's invalid bytes.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def to_printable(text: object) -> str:
    """Replace line breaks and other non-printable characters with spaces."""
    return "".join(character if character.isprintable() else " " for character in str(text))


def replace_control_characters(text: str) -> str:
    """Replace control characters with spaces. Keep line breaks and Unicode format characters."""
    return _CONTROL_CHARACTERS.sub(" ", text)
