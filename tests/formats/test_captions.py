import re

import pytest

from speechdx.errors import InputError
from speechdx.io.transcripts.reading import read_document, read_transcript
from transcript_files import SRT, VTT, get_speaker_text, save_text

PATIENT = "The boy is on a stool. The water runs."
ZOOM = "WEBVTT\n\n" + re.sub(r",(\d)", r".\1", SRT)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.srt", SRT),
        ("a.SRT", "\ufeff\n" + SRT.replace("\n", " \r\n")),
        ("a.srt", SRT.replace("\n\n", "\n")),
        ("a.srt", SRT + "\n4\n00:00:12,000 --> 00:00:13,000\n\n"),
        ("a.txt", SRT),
        ("a.vtt", VTT),
        ("a.vtt", VTT.replace("</v>", "").replace("<v ", "<v.loud ")),
        ("a.vtt", VTT.replace("<v Patient>The&", "The&")),
        ("a.vtt", ZOOM),
        ("a.txt", VTT),
    ],
)
def test_speakers_and_times_are_kept(tmp_path, name, text):
    transcript = read_transcript(save_text(tmp_path, name, text))
    assert (get_speaker_text(transcript), get_speaker_text(transcript, "examiner")) == (
        PATIENT,
        "Tell me what you see.",
    )
    spans = [(words[0].start, words[-1].end) for words in transcript.split_utterances()]
    assert spans == [(0.2, 2), (3, 6), (8, 11.5)]


@pytest.mark.parametrize("text", [VTT, ZOOM])
def test_personal_names_require_speaker(tmp_path, text):
    text = text.replace("Examiner", "Jones, Sarah").replace("Patient", "Mary Smith")
    path = save_text(tmp_path, "a.vtt", text)
    with pytest.raises(InputError, match=r"'Jones, Sarah', 'Mary Smith'.*`speaker`"):
        read_transcript(path)
    assert get_speaker_text(read_transcript(path, speaker="mary smith")) == PATIENT


@pytest.mark.parametrize("caption", ["<v INV>And?</v> <v PAR>A boy.", "- INV: And?\n- PAR: A boy."])
def test_two_speakers_share_a_caption(tmp_path, caption):
    text = f"WEBVTT\n\n00:01.000 --> 00:04.000\n{caption}\n"
    question, first_word, last_word = read_transcript(save_text(tmp_path, "a.vtt", text)).words
    assert (question.speaker, first_word.speaker) == ("examiner", "participant")
    assert (question.start, question.end, last_word.end) == (1, first_word.start, 4)


def test_untagged_caption_is_not_assigned_to_the_patient(tmp_path):
    path = save_text(tmp_path, "a.vtt", VTT + "\n00:12.000 --> 00:13.000\nAnd the sink?\n")
    assert get_speaker_text(read_transcript(path)) == PATIENT


def test_a_note_may_name_the_patient(tmp_path):
    assert read_document(save_text(tmp_path, "a.vtt", VTT)).header.patient_id == "17"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.srt", "The boy falls.", "not SRT or WebVTT"),
        ("a.srt", SRT.replace("00:00:08,000", "00:08"), "Only 2 of its captions"),
        ("a.vtt", VTT.replace("00:08.000 -->", "00:08.000 ->"), "Only 2 of its captions"),
        ("a.vtt", "WEBVTT\n", "Only 0 of its captions"),
        ("a.srt", SRT.replace("00:00:11,500", "00:00:01,000"), "Invalid caption times"),
    ],
)
def test_malformed_captions_raise(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read_transcript(save_text(tmp_path, name, text))


def build_webvtt(*bodies):
    times = (f"00:00:0{index}.000 --> 00:00:0{index + 1}.000" for index in range(9))
    return "WEBVTT\n\n" + "\n\n".join(body.format(next(times)) for body in bodies)


@pytest.mark.parametrize(
    ("text", "patient"),
    [
        (build_webvtt('1 "Sarah" (10)\n{}\nGo on.', '2 "Mary" (11)\n{}\nA boy.'), "Mary"),
        (build_webvtt("{}\n<c.yellow>Go on.</c>", "{}\nA boy."), "Plain"),
    ],
)
def test_speakers_from_caption_identifier_or_color(tmp_path, text, patient):
    path = save_text(tmp_path, "a.vtt", text)
    with pytest.raises(InputError, match=f"among .*'{patient}'"):
        read_transcript(path)
    assert get_speaker_text(read_transcript(path, speaker=patient)) == "A boy."


def test_roll_up_captions_are_deduplicated(tmp_path):
    text = build_webvtt(
        "{}\na<00:00:00.500><c> boy</c>", "{}\na boy", "{}\na boy\nfalls<00:00:02.500>"
    )
    assert get_speaker_text(read_transcript(save_text(tmp_path, "a.vtt", text))) == "a boy falls"
