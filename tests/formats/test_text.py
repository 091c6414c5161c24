import re
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechdx import limits
from speechdx.errors import InputError, LimitError
from speechdx.io.text_files import read_text
from speechdx.io.transcripts.reading import parse_document, read_transcript
from speechdx.io.transcripts.text import parse_text
from speechdx.types.transcript import split_words
from support import read_held_out_texts
from transcript_files import DIALOGUE, get_speaker_text, save_text

PARTICIPANT = (
    "well, um, the boy's on a stool and it's [*] tipping. "
    "the mother is drying a di- dish. i see this, water on the floor."
)
EXAMINER = "tell me what you see. anything else?"
WIDE_ENCODINGS = ["utf-16", "utf-16-le", "utf-16-be", "utf-32"]
NON_ASCII_TEXTS = [DIALOGUE.replace("'", "\u2019"), "A boy. " * 40_000 + "It\u2019s a caf\xe9."]


def assert_matches_dialogue(transcript):
    assert get_speaker_text(transcript).lower() == PARTICIPANT
    assert get_speaker_text(transcript, "examiner").lower() == EXAMINER


def replace_labels(participant, examiner):
    return DIALOGUE.replace("Patient:", participant).replace("Examiner:", examiner)


@pytest.mark.parametrize(
    "labels",
    [
        ("PAR:", "INV:"),
        ("*PAR:\t", "*INV:\t"),
        ("P:", "I:"),
        ("A:", "Q:"),
        ("Mrs. Jones:", "Dr. Patel:"),
        ("Mary:", "Doctor:"),
        ("Participant 12 :", "Sarah:"),
        ("**Patient:**", "**Clinician**:"),
        ("[Patient]", "[Interviewer]"),
        ("Patient -", "SLP -"),
        ("Patient\n", "\nExaminer\n"),
        ("Patient (00:12):", "Examiner (00:01):"),
        ("Patient  0:12\n", "Examiner  0:01\n"),
        ("[00:00:12] Patient:", "[00:00:01] Examiner:"),
        ("0:12 Patient:", "0:01 Examiner:"),
        ("2. Patient:", "1. Examiner:"),
    ],
)
@pytest.mark.parametrize("change_case", [str, str.lower, str.upper])
def test_labels_of_any_style(labels, change_case):
    assert_matches_dialogue(parse_text(change_case(replace_labels(*labels))))


@pytest.mark.parametrize(
    "transform",
    [
        lambda text: text.replace("'", "\u2019").replace("\n", "\r\n\r\n"),
        lambda text: text.replace("\n", " "),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: re.sub(r"(?m): (.*)$", r': "\1"', text),
        lambda text: "Cookie Theft transcript\nPatient ID: 17\nDate: 2 May\n\n" + text,
        lambda text: "Memory clinic, room 2\n" + text,
        lambda text: text.replace("[laughs]", "(long\npause) [00:41] {cough} *sighs* 00:01:02"),
        lambda text: text.replace("[laughs]", "(to examiner: smiles)"),
        lambda text: text.replace("[inaudible]", "xxx"),
        lambda text: text.replace("[inaudible]", "(unintelligible 0:14)"),
    ],
)
def test_layout_and_notes_change_nothing(transform):
    assert_matches_dialogue(parse_text(transform(DIALOGUE)))


@pytest.mark.parametrize("width", range(12, 80, 3))
def test_hard_wrapping_changes_nothing(width):
    lines = (textwrap.fill(line, width) for line in DIALOGUE.splitlines())
    assert_matches_dialogue(parse_text("\n".join(lines)))


@pytest.mark.parametrize("name", ["cookie_theft", "cookie_theft_hard", "cinderella", "unrelated"])
def test_wrapping_unlabeled_speech_preserves_words(name):
    for _, text in read_held_out_texts(name):
        for width in (18, 72, 10_000):
            wrapped = textwrap.fill(text, width, break_on_hyphens=False, break_long_words=False)
            assert list(parse_text(wrapped).words) == split_words(text)


@pytest.mark.parametrize(
    "text",
    [
        "Look: a boy.\nOutside: a garden.",
        "There are two\nchildren: a boy and a girl.",
        "She told the doctor: help. She told the\ndoctor: run.",
        "cookie theft is what it is\nand a boy falls",
        "The cookie theft picture\nshows a boy.",
        "I - I think so.",
    ],
)
def test_prose_is_not_parsed_as_label_timestamp_or_title(text):
    assert list(parse_text(text).words) == split_words(text)
    assert list(parse_text(f"Patient: {text}").words) == split_words(text)


def test_a_time_of_day_is_speech():
    assert (
        get_speaker_text(parse_text("She left at\n12:00 and ran."))
        == "She left at twelve o'clock and ran."
    )


def test_title_is_not_speech():
    assert (
        get_speaker_text(parse_text("Cookie Theft picture description\n\nA boy falls."))
        == "A boy falls."
    )


@pytest.mark.parametrize(
    ("labels", "speaker"),
    [
        (("Speaker 2:", "Speaker 1:"), "2"),
        (("SPEAKER_01:", "SPEAKER_00:"), "speaker 01"),
        (("Mary:", "Tom:"), "mary"),
    ],
)
def test_ambiguous_labels_require_speaker(labels, speaker):
    text = replace_labels(*labels)
    with pytest.raises(InputError, match=f"'{labels[1][:-1]}', '{labels[0][:-1]}'.*`speaker`"):
        parse_text(text)
    assert_matches_dialogue(parse_text(text, speaker=speaker))
    assert not get_speaker_text(parse_text(text, speaker="all"), "examiner")
    with pytest.raises(InputError, match="`speaker` is 'Zoe', but the speakers are"):
        parse_text(text, speaker="Zoe")


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("Examiner: Go on.\n\nThe boy falls.", 3),
        ("The boy falls.\nExaminer: And?\nPatient: No more.", 1),
        ("um the boy falls\nExaminer: and\nPatient: no more", 1),
        ("the boy falls Examiner: and Patient: no more", 1),
    ],
)
def test_unlabeled_speech_in_a_dialogue_is_rejected(text, line):
    with pytest.raises(InputError, match=f"Line {line} has no speaker label"):
        parse_text(text)
    assert "boy falls" in get_speaker_text(parse_text(text, speaker="all"))


@pytest.mark.parametrize("text", ["[0:02 - 0:04.5] P: a boy", "0:02 --> 0:04,500\nP: a boy"])
def test_timestamp_range_sets_word_times(text):
    words = parse_text(text).words
    assert (words[0].start, words[-1].end) == (2.0, 4.5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b" \r\n", "empty"),
        (b"RIFF\0\0\0\0WAVE", "not plain text"),
        (b"a\n\x1b[32mPatient:\x1b[0m b", "Line 2 holds terminal colour codes"),
        (b"{\\rtf1 the boy}", "not plain text"),
        (b"%PDF-1.7 the boy", "is a PDF"),
    ],
)
def test_non_text_files_are_rejected(tmp_path, content, message):
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_transcript(tmp_path / "a.txt")


@pytest.mark.parametrize("name", ["a.txt", "a.cha", "a.TextGrid", "a.srt"])
def test_missing_or_oversized_file_is_rejected(tmp_path, name):
    with pytest.raises(InputError, match="No such file"):
        read_transcript(tmp_path / name)
    with pytest.raises(LimitError, match="10 MB"):
        read_transcript(save_text(tmp_path, name, " " * (limits.MAX_TEXT_FILE_BYTES + 1)))


@pytest.mark.parametrize("word_count", [limits.MAX_WORDS + 1, 100 * limits.MAX_WORDS])
def test_too_many_words_are_rejected(word_count):
    with pytest.raises(LimitError, match=str(word_count)):
        parse_text("boy " * word_count)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", *WIDE_ENCODINGS])
@pytest.mark.parametrize(
    "text",
    ["He\u2019s on a stool.", "A na\xefve boy \u2014 he falls\u2026", *NON_ASCII_TEXTS],
    ids=len,
)
def test_common_encodings_are_detected_at_any_length(tmp_path, text, encoding):
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a.txt", limits.MAX_TEXT_FILE_BYTES) == text


@pytest.mark.parametrize(
    "text",
    [
        "path,patient_id\na.txt,Nuñez\n",
        "path,patient_id\na.txt,Søren Åberg\n",
        "The girl\u2014girl is\u2014um\u2014reaching for a cookie\u2014cookie. " * 8,
    ],
    ids=len,
)
def test_windows_1252_is_not_read_as_another_code_page(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text.encode("cp1252"))
    assert read_text(tmp_path / "a.txt", limits.MAX_TEXT_FILE_BYTES) == text


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.text(st.characters(exclude_categories=["Cc", "Cs", "Cf"]) | st.sampled_from("a +~{}\n")))
def test_utf_8_is_never_misread(tmp_path_factory, text):
    path = save_text(tmp_path_factory.getbasetemp(), "utf8.txt", text)
    assert read_text(path, limits.MAX_TEXT_FILE_BYTES) == text


@pytest.mark.parametrize(
    ("name", "description"),
    [("a.doc", "Word 97"), ("a.RTF", "an RTF"), ("a.pdf", "a PDF"), ("a.odt", "OpenDocument")],
)
def test_unsupported_document_error_names_the_format(tmp_path, name, description):
    with pytest.raises(InputError, match=rf"{description}.*Save it as \.docx or \.txt"):
        read_transcript(save_text(tmp_path, name, "the boy"))


@pytest.mark.parametrize(
    "title", ["Cinderella", "SANDWICH", "Broken window", "Speech sample", "Baseline"]
)
def test_a_task_or_document_name_above_the_speech_is_a_title(title):
    words = parse_document(f"{title}\n\nShe went home.\n").transcript.words
    assert [word.text for word in words] == ["She", "went", "home"]
