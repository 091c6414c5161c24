"""Extract plain text from a Word (.docx) file.

Uses expat, because the Word libraries reject files with missing namespaces or parts.
"""

import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from speechdx import limits
from speechdx.errors import InputError, LimitError, TranscriptError
from speechdx.io.text_files import prefix_errors_with_filename, translate_os_errors
from speechdx.io.transcripts.labels import split_timestamp
from speechdx.io.transcripts.styles import label_by_style

_BODY_PART = re.compile(r"word/document\d*\.xml")
_PAGE_HEADER_PART = re.compile(r"word/header\d*\.xml")
# Tracked deletions, paragraph properties, and drawings, including their text boxes.
_SKIPPED_TAGS = {"del", "moveFrom", "pPr", "drawing", "pict", "AlternateContent"}
_CHARACTER_TAGS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_STYLE_NAMES = {"b": "Bold", "i": "Italic"}
_SPEAKER_COLUMN = re.compile(r"speakers?(?: (?:name|id|label))?|who|role", re.IGNORECASE)
_SPEECH_COLUMN = re.compile(r"speech|text|utterance|transcri|said|words|dialog|response", re.I)
# RuntimeError covers encrypted members, unsupported compression and excessive XML nesting.
_CORRUPT_FILE_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, expat.ExpatError),
    *(EOFError, LookupError, OSError, RuntimeError, ValueError),
)


def read_docx(path: Path) -> str:
    """Separate paragraphs by blank lines and cells by tabs. Page headers become "#" comments."""
    with translate_os_errors(path), path.open("rb") as file, prefix_errors_with_filename(path):
        try:
            with zipfile.ZipFile(file) as archive:
                return _extract_text(archive)
        except InputError:
            raise
        except _CORRUPT_FILE_ERRORS:
            raise TranscriptError(
                "It has a password, is cut short, or is not a Word file. "
                "Open it in Word, and save it as .docx with no password."
            ) from None


def _extract_text(archive: zipfile.ZipFile) -> str:
    body = archive.getinfo(
        next(filter(_BODY_PART.fullmatch, archive.namelist()), "word/document.xml")
    )
    headers = [part for part in archive.infolist() if _PAGE_HEADER_PART.fullmatch(part.filename)]
    if sum(part.file_size for part in (body, *headers)) > limits.MAX_TEXT_FILE_BYTES:
        raise LimitError(
            f"Its text is larger than {limits.MAX_TEXT_FILE_BYTES // 1024**2} MB, the limit."
        )
    paragraphs = list(_iter_styled_paragraphs(_parse_part(archive, body)))
    text = "\n\n".join(label_by_style(paragraphs, may_have_title=True))
    if not text.strip():
        raise TranscriptError("It holds no text outside pictures, text boxes and page headers.")
    header_text = "\n".join(
        line for part in headers for line in _iter_paragraphs(_parse_part(archive, part))
    )
    return "\n# ".join([text, *re.split(r"\n|(?<!:)\t", header_text)])


def _parse_part(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> Element:
    """Parse an XML part, stripping namespace prefixes from tags and attributes ("w:p" -> "p")."""

    def strip_prefix(name: str) -> str:
        return name.rpartition(":")[2]

    def reject_doctype(*_: object) -> None:
        raise expat.ExpatError("DOCTYPE is rejected: its entities can expand without bound.")

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler = lambda tag, attributes: builder.start(
        strip_prefix(tag), {strip_prefix(name): value for name, value in attributes.items()}
    )
    parser.EndElementHandler = lambda tag: builder.end(strip_prefix(tag))
    parser.CharacterDataHandler = builder.data
    parser.StartDoctypeDeclHandler = reject_doctype
    with archive.open(part) as member:
        parser.Parse(member.read(part.file_size + 1), True)
    return builder.close()


def _iter_descendants(parent: Element, *tags: str) -> Iterator[Element]:
    """Yield the outermost descendants in `tags`, even inside links, insertions and controls."""
    for child in parent:
        if child.tag in tags:
            yield child
        elif child.tag not in _SKIPPED_TAGS and not _is_struck_out(child):
            yield from _iter_descendants(child, *tags)


def _is_struck_out(run: Element) -> bool:
    return any(_has_style(run, tag) for tag in ("strike", "dstrike", "vanish"))


def _has_style(run: Element, tag: str) -> bool:
    return any(mark.get("val") not in {"0", "false", "off"} for mark in run.findall(f"rPr/{tag}"))


def _iter_paragraphs(parent: Element) -> Iterator[str]:
    return (text for _, text in _iter_styled_paragraphs(parent))


def _iter_styled_paragraphs(parent: Element) -> Iterator[tuple[str, str]]:
    """Yield (style, text) for each paragraph. `style` is "" unless all its runs share one."""
    for block in _iter_descendants(parent, "p", "tbl"):
        if block.tag == "tbl":
            rows = (_iter_descendants(row, "tc") for row in _iter_descendants(block, "tr"))
            cells = [["\n".join(_iter_paragraphs(cell)).strip() for cell in row] for row in rows]
            yield from (("", row) for row in _iter_row_texts(cells))
        else:
            runs = [run for run in _iter_descendants(block, "r") if "".join(run.itertext()).strip()]
            styles = (
                tag for tag in _STYLE_NAMES if runs and all(_has_style(run, tag) for run in runs)
            )
            elements = _iter_descendants(block, "t", *_CHARACTER_TAGS)
            text = "".join(
                _CHARACTER_TAGS.get(element.tag, element.text or "") for element in elements
            )
            yield _STYLE_NAMES.get(next(styles, ""), ""), text


def _iter_row_texts(rows: list[list[str]]) -> Iterator[str]:
    """Join each row with tabs. After a header row, keep only timestamps, speaker and speech."""
    columns = None
    for cells in rows:
        if header_columns := _find_columns(cells):
            columns = header_columns
        elif columns and len(cells) > max(columns):
            name, speech = (cells[index] for index in columns)
            times = [cell for cell in cells if cell and not split_timestamp(cell)[2]]
            label = [f"{name.rstrip(':')}:"] if name else []
            yield "\t".join([*times[:2], *label, speech.replace("\t", " ")])
        else:
            yield "\t".join(filter(None, cells))


def _find_columns(cells: list[str]) -> tuple[int, int] | None:
    """Return the speaker and speech column indices, or None if `cells` is not a header row."""
    speaker_indices = [index for index, cell in enumerate(cells) if _SPEAKER_COLUMN.fullmatch(cell)]
    speech_indices = [
        index for index, cell in enumerate(cells) if len(cell) < 30 and _SPEECH_COLUMN.search(cell)
    ]
    return (speaker_indices[0], speech_indices[0]) if speaker_indices and speech_indices else None
