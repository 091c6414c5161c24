"""Read a transcript and its header in any supported format, and determine its origin."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from speechdx.errors import TranscriptError
from speechdx.io.text_files import prefix_errors_with_filename, read_transcript_text
from speechdx.io.transcripts.captions import extract_caption_comments, is_captions, parse_captions
from speechdx.io.transcripts.chat import extract_chat_comments, parse_chat, parse_chat_header
from speechdx.io.transcripts.docx import read_docx
from speechdx.io.transcripts.header import Header, compute_fingerprint, parse_header
from speechdx.io.transcripts.praat import read_tiers
from speechdx.io.transcripts.text import TextReader, read_prose
from speechdx.io.transcripts.textgrid import extract_textgrid_comments, parse_textgrid
from speechdx.nlp.languages import ENGLISH, Language
from speechdx.types.transcript import Transcript

_CAPTION_SUFFIXES = frozenset({".srt", ".vtt"})
TRANSCRIPT_SUFFIXES = _CAPTION_SUFFIXES | {".cha", ".textgrid", ".txt", ".docx"}
_UNSUPPORTED_DOCUMENTS = {
    ".doc": "a Word 97-2003 document",
    ".odt": "an OpenDocument text",
    ".pages": "a Pages document",
    ".pdf": "a PDF",
    ".rtf": "an RTF document",
}
# Byte order marks, soft hyphens and zero-width marks, which would hide a label or split a word.
_INVISIBLE_CHARACTERS = dict.fromkeys(map(ord, "\ufeff\xad\u200b\u200e\u200f\u2060"))


def is_transcript(path: Path) -> bool:
    return path.suffix.lower() in TRANSCRIPT_SUFFIXES


def reject_unsupported_document(path: Path) -> None:
    """Call before opening `path` as media, which would report such a document as damaged."""
    if description := _UNSUPPORTED_DOCUMENTS.get(path.suffix.lower()):
        raise TranscriptError(
            f"{path.name} is {description}, which speechdx cannot read. Save it as .docx or .txt.",
            "unreadable_file",
        )


@dataclass(frozen=True)
class Document:
    transcript: Transcript
    header: Header


def read_transcript(
    path: Path, *, speaker: str | None = None, gem: str | None = None, language: Language = ENGLISH
) -> Transcript:
    return read_document(path, speaker=speaker, gem=gem, language=language).transcript


def read_document(
    path: Path,
    *,
    speaker: str | None = None,
    gem: str | None = None,
    read_text: TextReader = read_prose,
    language: Language = ENGLISH,
) -> Document:
    """`speaker` is the participant's label, or "all". `gem` selects a section of a CHAT file."""
    reject_unsupported_document(path)
    if not is_transcript(path):
        raise TranscriptError(
            f"Cannot read {path.name}: a transcript's name must end in .cha, .TextGrid, .txt, "
            ".docx, .srt or .vtt."
        )
    suffix = path.suffix.lower()
    if suffix == ".textgrid":
        tiers = read_tiers(path)
        with prefix_errors_with_filename(path):
            parse_tiers = partial(parse_textgrid, tiers, language=language)
            return _build_document(
                parse_tiers(speaker=speaker), extract_textgrid_comments(tiers), parse_tiers
            )
    text = read_docx(path) if suffix == ".docx" else read_transcript_text(path)
    with prefix_errors_with_filename(path):
        return parse_document(
            text, speaker=speaker, gem=gem, suffix=suffix, read_text=read_text, language=language
        )


def parse_document(
    text: str,
    *,
    speaker: str | None = None,
    gem: str | None = None,
    suffix: str = ".txt",
    read_text: TextReader = read_prose,
    language: Language = ENGLISH,
) -> Document:
    """Detect CHAT and captions by `suffix` or by their first lines. Parse the rest as text."""
    text = text.translate(_INVISIBLE_CHARACTERS)
    if suffix == ".cha" or text.lstrip().startswith(("@UTF8", "@Begin")):
        parse = partial(parse_chat, text, language=language)
        transcript = parse(speaker=speaker, gem=gem)
        document = _build_document(transcript, extract_chat_comments(text), parse)
        chat_header = parse_chat_header(text, speaker)
        age = None if chat_header.age is None else int(chat_header.age)
        header = replace(document.header, age=age, education=chat_header.education_years)
        return replace(document, header=header)
    if suffix in _CAPTION_SUFFIXES or is_captions(text):
        parse = partial(parse_captions, text, language=language)
        return _build_document(parse(speaker=speaker), extract_caption_comments(text), parse)
    transcript, comments = read_text(text, speaker, language)
    return _build_document(transcript, comments, lambda: read_text(text, None, language)[0])


def _build_document(
    transcript: Transcript, comments: list[str], parse_unfiltered: Callable[[], Transcript]
) -> Document:
    """Set the origin from the header, or to "checked" if the fingerprint has changed.

    `parse_unfiltered` parses the file without `speaker` or `gem`, which must not count as edits.
    """
    header = parse_header(comments)
    if header.fingerprint and _is_edited(header.fingerprint, parse_unfiltered):
        return Document(replace(transcript, origin="checked"), header)
    return Document(replace(header.metadata, words=transcript.words, gem=transcript.gem), header)


def _is_edited(stored_fingerprint: str, parse_unfiltered: Callable[[], Transcript]) -> bool:
    try:
        return compute_fingerprint(parse_unfiltered()) != stored_fingerprint
    except TranscriptError:  # The speaker labels were changed to ambiguous ones.
        return True
