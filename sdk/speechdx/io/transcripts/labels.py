"""Find candidate speaker labels and timestamps in one line of typed text.

`dialogue.py` accepts or rejects each candidate, using the other lines as context.
"""

import re
from dataclasses import dataclass
from typing import Literal

from speechdx.io.transcripts.roles import ROLE_PATTERN, TITLES, is_role, normalize_label
from speechdx.nlp.inflection import make_word_set
from speechdx.types.transcript import Span

LabelForm = Literal[
    "voice", "colon", "inline", "time", "tab", "bracket", "dash", "bare", "alone", "inferred"
]

_CLOCK = r"\d{1,3}(?::\d{1,2}:\d{1,2}|:\d\d)(?:[.,]\d{1,3})?"
_SECONDS = r"\d{1,5}\.\d{1,9}"
_RANGE_SEPARATOR = r"(?:\s?(?:-{1,2}>|[-\u2013\u2014])\s?|\t)"
_TIME = (
    rf"[\[(]? ?(?:(?P<start>{_CLOCK})(?:{_RANGE_SEPARATOR}(?P<end>{_CLOCK}))?(?: ?[AP]M\b)?"
    rf"|(?P<start_seconds>{_SECONDS}){_RANGE_SEPARATOR}(?P<end_seconds>{_SECONDS})) ?[\])]?"
)
_LEADING_TIMESTAMP = re.compile(rf"{_TIME}(?:\s+[-\u2013\u2014|]\s|:\s|(?![\w:]))\s*")

_WORD = rf"(?:(?i:{TITLES})\.|[A-Z]\.(?:[A-Z]\.)?|[\w#&/][\w'\u2019@/.-]{{0,40}}(?<![.-]))"
_MARKDOWN_PREFIX = r"(?:[-•>]{1,2} ?)?[*_]{0,2}"
_NAME = rf"(?P<name>{_WORD}(?:,? {_WORD}){{0,5}}?)"
# What may follow a name: closing Markdown bold, and a parenthetical such as "(wife)".
_NAME_TAIL = r"[*.]{0,2}(?: ?\((?!\d+:)[^()]{0,200}\)| ?\[(?!\d+:)[^\[\]]{0,200}\])?"
_COLON = r" ?(?!(?<=\d):\d)[:\uff1a](?!//)[*_]{0,2}"
_OPEN, _CLOSE = r"[\[(<]", r"[\])>]"
_LABEL_PATTERNS: dict[LabelForm, str] = {
    # "Mary Smith 0:07" and "Mary (00:07):"
    "time": rf"\[?{_NAME}\]?{_NAME_TAIL}(?:,| [-\u2013\u2014|•])?(?:\s|(?=[\[(])){_TIME}(?::|\s|$)",
    # "Mary:", "**Mary:**" and "[Mary]:"
    "colon": rf"(?:{_OPEN}(?=[^:]{{1,60}}{_CLOSE}:))?{_NAME}{_CLOSE}?{_NAME_TAIL}{_COLON}",
    "tab": rf"{_NAME}{_NAME_TAIL}\t",
    "bracket": rf"{_OPEN}{_NAME}{_CLOSE}",
    # "Mary - ", "Mary; " and "Q. "
    "dash": rf"{_NAME}{_NAME_TAIL}(?: --?\s| ?[\u2013\u2014;>|=]|(?<=^[QA])[.)] )",
    # "Examiner What else?", only for role words that a patient is unlikely to say.
    "bare": r"(?P<name>(?i:examiner|interviewer|patient|participant))\.? (?=[A-Z].*[.?!])",
    "alone": rf"{_NAME}(?: ?\([^()]{{0,40}}\))?\*{{0,2}}$",
}
_LABEL_REGEXES = {
    form: re.compile(rf"{_MARKDOWN_PREFIX}{pattern}\s*")
    for form, pattern in _LABEL_PATTERNS.items()
}
# A label in mid-line, for text without line breaks: any name after a sentence, or a role after any
# word. A colon inside brackets belongs to an annotation, and is ignored.
_INLINE_LABEL = re.compile(
    rf"(?:(?<=[.?!\"\u201d\])])\s{_MARKDOWN_PREFIX}{_NAME}|\s\*?(?=[A-Za-z]{{3}})(?P<role>(?i:{ROLE_PATTERN})))"
    rf"{_NAME_TAIL}{_COLON}(?![^\[(]{{0,200}}[\])])\s*"
)
# A name cannot start or end with one of these, so "Look:" and "She said:" are not labels.
_PROSE_WORDS = make_word_set("""
    this that these those there here i it he she we they you my one two three is are was were see
    sees saw says said say asks asked look looks listen like and but or so then now next first
    second third last finally also again well okay ok oh yes yeah no um uh anyway what why in on at
    hmm hm mm er erm ah oops
    thing things problem example left right outside inside background foreground
    laughs laughter laughing coughs sighs pause points silence inaudible unintelligible unclear
""")
_NAME_PARTICLES = make_word_set("and of to de del la le van von der den da di bin al")


@dataclass(frozen=True)
class Label:
    name: str
    form: LabelForm
    """How the name is delimited from the speech. "voice" is a WebVTT voice tag."""
    speech: str
    """The text after the label."""
    span: Span | None = None

    @property
    def key(self) -> str:
        return normalize_label(self.name)

    @property
    def has_strong_delimiter(self) -> bool:
        """False for the forms that also occur in speech and annotations."""
        return self.form not in {"bracket", "dash", "bare", "alone", "inferred"}


def split_timestamp(line: str) -> tuple[str, Span | None, str]:
    """Return the leading timestamp (or ""), its span if it is a range, and the remaining text."""
    if not (timestamp := _LEADING_TIMESTAMP.match(line)):
        return "", None, line
    return timestamp[0], _parse_span(timestamp), line[timestamp.end() :]


def parse_timestamp_start(timestamp: str) -> float:
    """Return the start, in seconds, of a timestamp from `split_timestamp`."""
    return _parse_seconds(re.findall(f"{_CLOCK}|{_SECONDS}", timestamp)[0])


def split_labels(line: str) -> list[tuple[str, Label | None]]:
    """Split `line` before each candidate label. Return (text including the label, label) pairs."""
    matches = (
        (form, match) for form, pattern in _LABEL_REGEXES.items() if (match := pattern.match(line))
    )
    leading_match = next(matches, None)
    label_matches: list[tuple[LabelForm, re.Match[str]]] = [leading_match] if leading_match else []
    if ":" in line:
        inline_matches = _INLINE_LABEL.finditer(
            line, leading_match[1].end() if leading_match else 0
        )
        label_matches += (("inline", match) for match in inline_matches)
    starts = [*(match.start() for _, match in label_matches), len(line)]
    parts: list[tuple[str, Label | None]] = [] if leading_match else [(line[: starts[0]], None)]
    for (form, match), end in zip(label_matches, starts[1:], strict=True):
        _, span, speech = split_timestamp(line[match.end() : end])
        name = re.sub(r"(?i)^the (?=\w+$)", "", match["name"] or match["role"]).strip("_")
        label = Label(name, form, speech, _parse_span(match) if form == "time" else span)
        parts.append((line[match.start() : end].strip(), label))
    return parts


def is_prose(name: str) -> bool:
    words = re.findall(r"[^\W_]+(?:-\w+)*", name.casefold()) or ["it"]
    if len(words) == 2 and len(words[1]) > 2 and is_role(words[1]):
        return False
    return words[0] in _PROSE_WORDS or (words[-1] in _PROSE_WORDS and not name.istitle())


def is_capitalized(name: str) -> bool:
    """Match names such as "Mary", "Anna de Wit", "MARY SMITH" and "P-17"."""
    words = [word for word in name.split() if word not in _NAME_PARTICLES]
    return bool(words) and not any(word[0].islower() for word in words)


def _parse_span(timestamp: re.Match[str]) -> Span | None:
    if not (end := timestamp["end"] or timestamp["end_seconds"]):
        return None
    span = Span(
        _parse_seconds(timestamp["start"] or timestamp["start_seconds"]), _parse_seconds(end)
    )
    return span if span.duration >= 0 else None


def _parse_seconds(time: str) -> float:
    parts = reversed(time.replace(",", ".").split(":"))
    return round(sum(float(part) * 60.0**exponent for exponent, part in enumerate(parts)), 3)
