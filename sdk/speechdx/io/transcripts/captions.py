"""Parse SRT and WebVTT captions, including Teams and Zoom exports."""

import html
import re
from itertools import pairwise
from typing import TYPE_CHECKING

from speechdx import limits
from speechdx.errors import TranscriptError
from speechdx.io.transcripts.labels import Label
from speechdx.io.transcripts.lines import Line, check_text_length, split_timed_lines
from speechdx.io.transcripts.styles import label_by_style
from speechdx.io.transcripts.text import parse_lines
from speechdx.nlp.languages import ENGLISH, Language
from speechdx.types.transcript import Span, Transcript

if TYPE_CHECKING:
    from webvtt import Caption, WebVTT

_FILE_SIGNATURE = re.compile(r"WEBVTT|\d+\s+\d+:\d\d:\d\d[,.]\d+ *-->")
_TIMING_LINE = re.compile(r"^\d[^\n>]{0,20}->.*\n(?!\d+\n.*-->)(?=.)", re.MULTILINE)
_VOICE_TAG = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]*)>")
_WORD_TIMESTAMP = re.compile(r"<\d\d:[\d:.]+>")
_STYLE_TAG = re.compile(
    r"<(?:(?P<tag>[ib])|(?:c\.|font color=\W*)(?P<color>\w+)[^<>]*)>[^<>]*</\w+>"
)
_UNNAMED_VOICE = "Unnamed"


def is_captions(text: str) -> bool:
    return bool(_FILE_SIGNATURE.match(text.lstrip()))


def parse_captions(
    text: str, *, speaker: str | None = None, language: Language = ENGLISH
) -> Transcript:
    captions = sorted(
        _parse_webvtt(text).captions, key=lambda caption: caption.start_time.in_milliseconds()
    )
    _normalize_captions(captions)
    # Some files have a voice tag only where the speaker changes. In files that repeat the tag,
    # an untagged caption belongs to an unknown speaker.
    tags_every_caption = any(a.voice and a.voice == b.voice for a, b in pairwise(captions))
    lines = [
        line
        for caption in captions
        for line in _split_caption(caption, _UNNAMED_VOICE if tags_every_caption else "")
    ]
    return parse_lines(lines, speaker, language)


def extract_caption_comments(text: str) -> list[str]:
    """Return the lines of the NOTE blocks before the first caption."""
    return [line for note in _parse_webvtt(text).header_comments for line in note.splitlines()]


def _parse_webvtt(text: str) -> WebVTT:
    import webvtt
    from webvtt.errors import MalformedCaptionError, MalformedFileError

    check_text_length(text)
    lines = [line.strip() for line in text.strip().splitlines()]
    caption_format = "vtt" if lines[0].startswith("WEBVTT") else "srt"
    try:
        file = webvtt.from_buffer(lines, format=caption_format)
    except MalformedCaptionError, MalformedFileError, ValueError:
        raise TranscriptError(
            "It is not SRT or WebVTT. SRT opens with a caption's number and then its times, and "
            "WebVTT with the line WEBVTT."
        ) from None
    # webvtt silently skips malformed captions, so compare its count with the timing lines.
    expected_count = len(_TIMING_LINE.findall("\n".join(lines)))
    parsed_count = sum(bool(caption.lines) for caption in file.captions)
    if parsed_count < expected_count or not parsed_count:
        raise TranscriptError(
            f"Only {parsed_count} of its captions can be read. Each needs its times, as in "
            "'00:01:02.500 --> 00:01:04.000', just above its text, and in SRT a number above those."
        )
    return file


def _normalize_captions(captions: list[Caption]) -> None:
    """Convert the conventions of YouTube, Webex and styled captions to standard ones, in place."""
    # YouTube's roll-up captions, identified by their word timestamps, repeat the previous line.
    if any(_WORD_TIMESTAMP.search(caption.raw_text) for caption in captions):
        line_sets = [set(caption.text.splitlines()) for caption in captions]
        for caption, previous_lines in zip(captions[1:], line_sets, strict=False):
            caption.lines = [line for line in caption.lines if line not in previous_lines]
    styled_texts = [(_detect_style(caption), caption.text) for caption in captions]
    for caption, text in zip(
        captions, label_by_style(styled_texts, may_have_title=False), strict=True
    ):
        # Webex puts the speaker's name in the caption identifier.
        if name := re.search(r'"([^"<>]+)"', caption.identifier or ""):
            caption.lines = [f"<v {name[1]}>{caption.raw_text}"]
        elif text != caption.text and not caption.voice:
            caption.lines = [text]


def _detect_style(caption: Caption) -> str:
    match = _STYLE_TAG.fullmatch(caption.raw_text)
    name = (match["tag"] or match["color"]) if match else ""
    return {"i": "Italic", "b": "Bold"}.get(name, name.title())


def _split_caption(caption: Caption, default_voice: str) -> list[Line]:
    from webvtt import Caption

    span = Span(*(time.in_milliseconds() / 1000 for time in (caption.start_time, caption.end_time)))
    if not span.start <= span.end <= limits.MAX_MEDIA_SECONDS:
        raise TranscriptError(
            f"Invalid caption times: start={caption.start}, end={caption.end}; "
            f"expected start <= end <= {limits.MAX_MEDIA_SECONDS:g} s."
        )
    # webvtt exposes only the first voice tag of a caption.
    parts = [default_voice, *_VOICE_TAG.split(caption.raw_text)]
    location = f"The caption at {caption.start}"
    lines = []
    for voice, markup in zip(parts[::2], parts[1::2], strict=True):
        speech = html.unescape(Caption(text=markup).text).strip()
        if name := html.unescape(voice).strip():
            label = Label(name, "voice", " ".join(speech.split()))
            lines += [Line(location, 0, speech, label, True, span)] if speech else []
        else:
            lines += split_timed_lines(speech, span, location)
    return lines
