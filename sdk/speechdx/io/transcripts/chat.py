"""Parse CHAT, the transcript format of TalkBank and CLAN."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from speechdx import limits
from speechdx.errors import TranscriptError
from speechdx.io.text_files import prefix_errors_with_filename, read_transcript_text
from speechdx.io.transcripts.chat_times import apply_word_times
from speechdx.io.transcripts.chat_validation import normalize_chat
from speechdx.io.transcripts.chat_words import parse_bullets, parse_tier_words
from speechdx.io.transcripts.gems import normalize_gem_name, select_gem
from speechdx.io.transcripts.roles import (
    assign_roles,
    is_all_speakers,
    is_examiner_label,
    is_participant_label,
)
from speechdx.io.transcripts.words import add_final_punctuation
from speechdx.nlp.languages import ENGLISH, Language
from speechdx.types.options import MAX_EDUCATION_YEARS
from speechdx.types.transcript import Span, Speaker, Transcript, Word

if TYPE_CHECKING:
    from pylangacq import Headers

MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split()

# The postcode by which a transcriber excludes an utterance from analysis.
_EXCLUDED = re.compile(r"\[\+ ?exc\]", re.IGNORECASE)
_MAX_GEM_DEPTH = 50


@dataclass(frozen=True)
class ChatHeader:
    """The participant's @ID fields, the @Media name (it has no extension), and the gems."""

    corpus: str | None
    age: float | None
    """In years."""
    sex: str | None
    group: str | None
    education: str | None
    custom: str | None
    media: str | None
    gems: tuple[str, ...]

    @property
    def education_years(self) -> float | None:
        """None unless `education` is a number of years. The Pitt corpus stores the MMSE there."""
        number = re.fullmatch(r"\d+(?:\.\d+)?", self.education or "")
        if not number or (self.corpus or "").casefold() == "pitt":
            return None
        return years if (years := float(number[0])) <= MAX_EDUCATION_YEARS else None


@dataclass(frozen=True)
class _Utterance:
    speaker_code: str
    main_tier: str
    word_tier: str
    gems: frozenset[str]


@dataclass(frozen=True)
class _ChatFile:
    headers: Headers
    lines: list[_Utterance]
    gems: tuple[str, ...]


def parse_chat(
    text: str, *, speaker: str | None = None, gem: str | None = None, language: Language = ENGLISH
) -> Transcript:
    chat = _parse_chat_file(text)
    roles = _assign_chat_roles(chat, speaker)
    lines = [line for line in _select_gem_lines(chat, gem) if not _EXCLUDED.search(line.main_tier)]
    main_tier_words, word_tier_words = [], []
    word_count = 0
    for line in lines:
        main_tier_words.append(parse_tier_words(line.main_tier, language))
        word_tier_words.append(parse_tier_words(line.word_tier, language, word_bullets=True))
        word_count += max(len(main_tier_words[-1]), len(word_tier_words[-1]))
        limits.check_word_count(word_count)

    words: list[Word] = []
    for line, timed_words in zip(
        lines, apply_word_times(main_tier_words, word_tier_words), strict=True
    ):
        # A new main line by the same speaker ends the previous utterance, even with no terminator.
        if timed_words and words and words[-1].speaker == roles[line.speaker_code]:
            words[-1] = add_final_punctuation(words[-1])
        words += (replace(word, speaker=roles[line.speaker_code]) for word in timed_words)
    return Transcript(tuple(words), gem=select_gem(chat.gems, gem))


def read_excluded_spans(path: Path, gem: str) -> list[Span]:
    """Return the time spans of the lines in `gem` that have "[+ exc]" or no words, as "www"."""
    text = read_transcript_text(path)
    with prefix_errors_with_filename(path):
        lines = [line.main_tier for line in _select_gem_lines(_parse_chat_file(text), gem)]
    return [
        span
        for line in lines
        if _EXCLUDED.search(line) or not parse_tier_words(line)
        for span in parse_bullets(line)
    ]


def extract_chat_comments(text: str) -> list[str]:
    """Return the @Comment values, followed by @Media and @Date as "Name: value" lines."""
    normalized_text = normalize_chat(text)
    comments = re.findall(r"^@Comment:\t(.*)", normalized_text, re.MULTILINE)
    comments += (
        f"Media: {name}" for name in re.findall(r"^@Media:\t([^,\n]*)", normalized_text, re.M)
    )
    if date := re.search(r"^@Date:\t(\d\d?)-(\w{3})-(\d{4})", normalized_text, re.MULTILINE):
        day, month, year = date.groups()
        if month.upper() in MONTHS:
            comments.append(f"Date: {year}-{MONTHS.index(month.upper()) + 1:02}-{day:0>2}")
    return comments


def read_chat_header(path: Path) -> ChatHeader:
    text = read_transcript_text(path)
    with prefix_errors_with_filename(path):
        return parse_chat_header(text)


def parse_chat_header(text: str, speaker: str | None = None) -> ChatHeader:
    """The @ID fields are None if the participant cannot be identified."""
    chat = _parse_chat_file(text)
    roles: dict[str, Speaker] = {}
    with suppress(TranscriptError):
        roles = _assign_chat_roles(chat, None if is_all_speakers(speaker) else speaker)
    speakers = chat.headers.participants
    participant = next(
        (entry for entry in speakers if roles.get(entry.code.upper()) == "participant"), None
    )
    fields = {
        name: (getattr(participant, name, None) or "").strip() or None
        for name in ("corpus", "sex", "group", "education", "custom")
    }
    return ChatHeader(
        age=participant.age.in_months() / 12 if participant and participant.age else None,
        media=(chat.headers.media or {}).get("filename"),
        gems=chat.gems,
        **fields,
    )


def _select_gem_lines(chat: _ChatFile, gem: str | None) -> list[_Utterance]:
    key = select_gem(chat.gems, gem)
    return [line for line in chat.lines if key is None or key in line.gems]


def _parse_chat_file(text: str) -> _ChatFile:
    from pylangacq import CHAT, ChangeableHeader

    # pylangacq does not yield gem headers that come before the first utterance, so a dummy
    # utterance (speaker "-") is inserted before the first gem.
    normalized_text = re.sub(
        r"^(?=@(?:G|Bg):)", "*-:\t0 .\n", normalize_chat(text), count=1, flags=re.M
    )
    # Strict mode rejects some valid files, and the legacy codes of the clinical corpora.
    chat = CHAT.from_strs(
        [normalized_text], parallel=False, strict=False, mor_tier=None, gra_tier=None
    )
    lines: list[_Utterance] = []
    gem_names: dict[str, str] = {}
    current_gem: str | None = None  # A @G gem lasts until the next one; @Bg gems can nest.
    open_gems: frozenset[str] = frozenset()
    for utterance in chat.utterances():
        header, code, tiers = utterance.changeable_header, utterance.participant, utterance.tiers
        if isinstance(header, ChangeableHeader.G | ChangeableHeader.Bg | ChangeableHeader.Eg):
            key = normalize_gem_name(header.value or "")
            if isinstance(header, ChangeableHeader.Eg):
                open_gems -= {key}
                if key in {"", current_gem}:
                    current_gem = None
            elif isinstance(header, ChangeableHeader.Bg):
                open_gems |= {key}
                if len(open_gems) > _MAX_GEM_DEPTH:
                    raise TranscriptError(
                        f"Over {_MAX_GEM_DEPTH} @Bg gems are open. End each with @Eg."
                    )
            else:
                current_gem = key
            if key:
                gem_names.setdefault(key, (header.value or "").strip())
        elif code and code != "-" and tiers:
            gems = open_gems | {current_gem} if current_gem else open_gems
            lines.append(_Utterance(code, tiers.get(code, ""), tiers.get("%wor", ""), gems))
    return _ChatFile(chat.headers()[0], lines, tuple(gem_names.values()))


def _assign_chat_roles(chat: _ChatFile, speaker: str | None) -> dict[str, Speaker]:
    """Map speaker codes to roles, using `speaker`, else codes such as PAR, else @Participants."""
    codes = list(dict.fromkeys(line.speaker_code for line in chat.lines))
    declared_roles = {person.code.upper(): person.role for person in chat.headers.participants}
    all_codes = list(dict.fromkeys([*codes, *declared_roles]))
    if speaker is not None or any(map(is_participant_label, all_codes)):
        return assign_roles(all_codes, speaker)
    participant_codes = [
        code
        for code, role in declared_roles.items()
        if is_participant_label(role) or role.startswith("Target_")
    ]
    non_examiner_codes = [
        code for code in codes if not is_examiner_label(declared_roles.get(code, code))
    ]
    roles: dict[str, Speaker] = dict.fromkeys(all_codes, "examiner")
    return roles | assign_roles(participant_codes or non_examiner_codes, None)
