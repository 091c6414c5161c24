"""Validate and normalize CHAT lines, because pylangacq's lenient mode skips malformed ones."""

import re
from itertools import accumulate

from speechdx.errors import TranscriptError
from speechdx.io.transcripts.lines import check_character_counts, check_text_length
from speechdx.io.transcripts.roles import is_examiner_label, is_participant_label

_TIER = re.compile(r"([*%])([^\s:*]+) ?:\s*(.*)")
_HEADER = re.compile(r"(@[^:]*):\s*(.*)")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x14\x16-\x1f\x7f]")
# CLAN marks underlining with a pair of control characters.
_UNDERLINING = re.compile("\x02[\x01\x02]")
# A bullet is a time span in milliseconds between two \x15 characters, which CLAN displays as dots.
# An editor may have replaced the \x15 with another symbol, or dropped it.
_MANGLED_BULLET = re.compile(
    r"(?<![\w\x15])[^\w\s\x15.?!>\]]?(\d{1,9}_\d{1,9})[^\w\s\x15.?!]?(?![\w\x15])"
)
_BULLET = re.compile(r"\x15(?:\d{1,9}_\d{1,9}-?|%[^\x15]*)\x15")
_BRACKETED = re.compile(r"\[[^\[\]]*\]|\([^()]*\)")
# pylangacq's memory use is quadratic in the nesting depth of <groups>.
_MAX_GROUP_DEPTH = 20


def normalize_chat(text: str) -> str:
    """Return `text` with one line per tier and a tab after each colon, or raise TranscriptError."""
    check_character_counts(text)
    lines: list[str] = []
    declared_codes: set[str] = set()
    for line_number, line in _split_logical_lines(_UNDERLINING.sub("", text)):
        try:
            lines.append(_normalize_line(line, declared_codes))
        except TranscriptError as error:
            raise TranscriptError(f"Line {line_number} {error}") from None
    if "@Begin" in lines and "@End" not in lines:
        raise TranscriptError(
            f"Line {line_number} is the last, but @End is missing. Is the file cut short?"
        )
    check_text_length("\n".join(line for line in lines if line.startswith("*")))
    return "\n".join(lines) + "\n"


def _split_logical_lines(text: str) -> list[tuple[int, str]]:
    """Return (line number, text) for each line, joined with its indented continuation lines."""
    lines: list[tuple[int, list[str]]] = []
    for line_number, line in enumerate(re.split(r"\r\n?|\n", text), start=1):
        if not (content := line.strip()):
            continue
        is_tier = content[0] in "*%" and _TIER.match(content)
        if lines and line[0].isspace() and not (is_tier or content == "@End"):
            lines[-1][1].append(content)
        else:
            lines.append((line_number, [content]))
    return [(line_number, " ".join(parts)) for line_number, parts in lines]


def _normalize_line(line: str, declared_codes: set[str]) -> str:
    """The caller prefixes the message of any TranscriptError with "Line N"."""
    if _CONTROL_CHARACTER.search(line):
        raise TranscriptError("contains a control character. Retype it.")
    if line.startswith("@"):
        header = _HEADER.match(line)
        return _normalize_header(header[1].rstrip(), header[2], declared_codes) if header else line
    if not (tier := _TIER.match(line)):
        raise TranscriptError(
            "is not CHAT. A line starts with a speaker (*PAR:), a tier (%wor:) or a header (@), "
            "or with a tab to continue the line above."
        )
    prefix, code, content = tier.groups()
    content = _MANGLED_BULLET.sub("\x15\\1\x15", content)
    code = code.upper() if prefix == "*" else code.lower()
    if prefix == "*" or code == "wor":
        _check_bullets_and_brackets(content)
    if prefix == "*" and declared_codes and code not in declared_codes and not _is_role_code(code):
        raise TranscriptError(f"has the speaker {code}, who is not in @Participants.")
    return f"{prefix}{code}:\t{content}"


def _normalize_header(name: str, value: str, declared_codes: set[str]) -> str:
    """For @Participants, also add the speaker codes to `declared_codes`."""
    if name == "@Participants":
        entries = [entry.split() for entry in value.split(",") if entry.strip()]
        if not entries or min(map(len, entries)) < 2:
            raise TranscriptError(
                "needs a code and a role for each speaker, as in 'PAR Participant'."
            )
        declared_codes.update(entry[0].upper() for entry in entries)
        value = ", ".join(map(" ".join, entries))
    elif name == "@ID":
        # pylangacq drops an age that lacks its semicolon.
        value = re.sub(r"^((?:[^|]*\|){3} *\d+) *\|", r"\1;|", value)
    return f"{name}:\t{value}"


def _check_bullets_and_brackets(content: str) -> None:
    content = _BULLET.sub(" ", content)
    if "\x15" in content:
        raise TranscriptError("has a broken time bullet. Delete what is left of it.")
    content = _BRACKETED.sub(" ", content)
    if re.search(r"[\[\](]", content):
        raise TranscriptError("has an unmatched bracket.")
    steps = (1 if bracket == "<" else -1 for bracket in re.findall(r"[<>]", content))
    depths = accumulate(steps, lambda depth, step: max(0, depth + step), initial=0)
    if max(depths) > _MAX_GROUP_DEPTH:
        raise TranscriptError(f"has <groups> nested more than {_MAX_GROUP_DEPTH} deep.")


def _is_role_code(code: str) -> bool:
    return is_participant_label(code) or is_examiner_label(code)
