"""Small synthetic transcript files, and helpers to inspect the words parsed from them."""

import re
import zipfile

from praatio import textgrid

DIALOGUE = """\
Examiner: Tell me what you see.
Patient: Well, um, the boy's on a stool [laughs] and it's [inaudible] tipping.
Examiner: Anything else?
Patient: The mother is drying a di- dish. I see this: water on the floor.
"""

SEGMENTS = """\
"","speaker","begin","end"
"1","INV",0,2150
"2","PAR",2400,11875
"3","INV",12500,13250
"4","PAR",14000,31500
"""

RTTM = """\
SPEAKER visit 1 0.000 2.150 <NA> <NA> INV <NA> <NA>
SPEAKER visit 1 2.400 9.475 <NA> <NA> PAR <NA> <NA>
SPEAKER visit 1 12.500 0.750 <NA> <NA> INV <NA> <NA>
SPEAKER visit 1 14.000 17.500 <NA> <NA> PAR <NA> <NA>
"""

SRT = """\
1
00:00:00,200 --> 00:00:02,000
Examiner: Tell me what you see.

2
00:00:03,000 --> 00:00:06,000
Patient: The boy is
on a <i>stool</i>.

3
00:00:08,000 --> 00:00:11,500
The water runs.
"""

VTT = """\
WEBVTT

NOTE Patient ID: 17

4f2a/12-0
00:00:00.200 --> 00:00:02.000
<v Examiner>Tell me what you see.</v>

4f2a/13-0
00:00:03.000 --> 00:00:06.000 align:start
<v Patient>The boy is
on a <00:00:05.000><c>stool</c>.</v>

00:08.000 --> 00:11.500
<v Patient>The&nbsp;water runs.</v>
"""


def build_chat(*lines):
    """Return a CHAT header of 7 lines, followed by `lines`. "•" becomes the bullet delimiter."""
    header = [
        "@UTF8",
        "@Begin",
        "@Languages:\teng",
        "@Participants:\tPAR Participant, INV Investigator",
        "@ID:\teng|Pitt|PAR|71;06.|female|ProbableAD||Participant|18|64.5|",
        "@ID:\teng|Pitt|INV|||||Investigator|||",
        "@Media:\t001-0, audio",
    ]
    return "\n".join([*header, *lines, "@End", ""]).replace("•", "\x15")


INTERVIEW = build_chat(
    "@G:\tCookie",
    "*INV:\ttell me what you see . •0_1500•",
    "*PAR:\t&-um <the boy> [/] the boy is on a &+st too [: stool] [* p:w]",
    "\tand xxx +... •2000_9000•",
    "*PAR:\twater (.) overflows . •9500_11000•",
    "%wor:\twater •9500_9900• overflows •10400_11000• .",
    "*PAR:\tis that enough ? [+ exc] •11500_12500•",
)


def save_text(directory, name, text):
    path = directory / name
    path.write_text(text, encoding="utf-8", newline="")
    return path


def save_docx(directory, body, **parts):
    """`body` is WordprocessingML without the "w:" prefix. `parts` are other XML files in word/."""
    path = directory / "visit.docx"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, xml in {"document": f"<body>{body}</body>", **parts}.items():
            prefixed_xml = re.sub(r"<(/?)", r"<\1w:", f"<{name}>{xml}</{name}>")
            archive.writestr(f"word/{name}.xml", prefixed_xml)
    return path


def save_textgrid(directory, tiers, file_format="long_textgrid"):
    grid = textgrid.Textgrid(0, 60)
    for name, entries in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, entries, 0, 60))
    path = directory / "visit.TextGrid"
    grid.save(str(path), file_format, includeBlankSpaces=True)
    return path


def get_speaker_text(transcript, speaker="participant"):
    return " ".join(
        word.text + word.punctuation for word in transcript.words if word.speaker == speaker
    )


def get_word_times(transcript):
    return [(word.text, word.start, word.end) for word in transcript.words]
