import datetime
import re
from dataclasses import replace

import pylangacq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from praatio import textgrid

from speechdx.errors import InputError, OutputError
from speechdx.io.transcripts.chat import parse_chat
from speechdx.io.transcripts.reading import read_transcript
from speechdx.io.transcripts.writing import write_transcript
from speechdx.types.transcript import Transcript, Word, split_words
from transcript_files import INTERVIEW, get_speaker_text

FILENAMES = ["a.cha", "a.TextGrid", "a.txt"]
VISIT_DATE = datetime.date(2026, 3, 9)
WORD_TEXTS = "the Boy's um Uh-huh coo- um- [*] www café merry-go-round Patient I sp SIL Notes"


def save_transcript(transcript, path, patient_id="P-17", source="visits/my visit.wav"):
    write_transcript(transcript, path, source=source, patient_id=patient_id, date=VISIT_DATE)
    return path


@st.composite
def generate_transcripts(draw):
    milliseconds = st.sampled_from([0, 0, 2, 333, 61_007])
    words, end = [], 0
    for text in draw(st.lists(st.sampled_from(WORD_TEXTS.split()), max_size=12)):
        start = end + draw(milliseconds)
        end = start + draw(milliseconds)
        speaker = draw(st.sampled_from(["participant", "participant", "examiner"]))
        punctuation = draw(st.sampled_from(["", "", "", ",", ".", "?", "!"]))
        words.append(Word(text, start / 1000, end / 1000, speaker, punctuation))
    return Transcript(tuple(words))


def get_word_fields(words, *field_names):
    return [[getattr(word, name) for name in field_names] for word in words]


@pytest.mark.parametrize("name", FILENAMES)
@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(transcript=generate_transcripts())
def test_round_trip(tmp_path_factory, name, transcript):
    reloaded = read_transcript(save_transcript(transcript, tmp_path_factory.getbasetemp() / name))
    # CHAT allows no comma before an utterance's first real word.
    punctuation_field = "ends_utterance" if name == "a.cha" else "punctuation"
    field_names = [
        "text",
        "speaker",
        punctuation_field,
        *(["start", "end"] if name != "a.txt" else []),
    ]
    assert get_word_fields(reloaded.words, *field_names) == get_word_fields(
        transcript.words, *field_names
    )
    for actual, expected in zip(
        reloaded.split_utterances(), transcript.split_utterances(), strict=True
    ):
        assert (actual[0].start, actual[-1].end) == (expected[0].start, expected[-1].end)


def test_pylangacq_reads_our_chat_in_strict_mode(tmp_path):
    path = save_transcript(parse_chat(INTERVIEW), tmp_path / "my visit.cha", source="other.wav")
    chat = pylangacq.read_chat(str(path), strict=True)
    assert [(line.participant, line.audible, line.time_marks) for line in chat.utterances()] == [
        ("INV", "tell me what you see .", (0, 1500)),
        ("PAR", "um the boy the boy is on a st too and xxx .", (2000, 9000)),
        ("PAR", "water overflows .", (9500, 11000)),
    ]
    assert (chat.headers()[0].date, chat.headers()[0].media["filename"]) == (VISIT_DATE, "my visit")
    assert "stool" in [word.form for word in read_transcript(path).words]


def test_praatio_reads_our_textgrid(tmp_path):
    path = save_transcript(parse_chat(INTERVIEW), tmp_path / "a.TextGrid")
    grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=False, reportingMode="error")
    assert grid.validate("error")
    assert tuple(grid.getTier("participant - words").entries[-1]) == (10.4, 11.0, "overflows.")


@pytest.mark.parametrize("name", FILENAMES)
def test_patient_id_and_date_are_written_and_not_parsed_as_speech(tmp_path, name):
    transcript = parse_chat(INTERVIEW)
    path = save_transcript(transcript, tmp_path / name, 'P-17\n*PAR:\t"cookie"', "item [1], b.wav")
    assert "P-17" in path.read_text()
    assert "2026-03-09" in path.read_text()
    assert read_transcript(path).text == transcript.text


@pytest.mark.parametrize("name", FILENAMES)
def test_symbols_in_words_are_not_parsed_as_codes(tmp_path, name):
    texts = ["%wor", "50%", "@End", "me@home", "[door]", "end"]
    transcript = Transcript(
        tuple(Word(text, index, index + 1.0) for index, text in enumerate(texts))
    )
    reloaded = read_transcript(save_transcript(transcript, tmp_path / name))
    assert get_speaker_text(reloaded) == "wor fifty percent End me home door end"


def test_only_textgrid_requires_word_times(tmp_path):
    transcript = Transcript(tuple(split_words("The boy, um, fell. Did he?")))
    for name in ("a.cha", "a.txt"):
        assert read_transcript(save_transcript(transcript, tmp_path / name)) == transcript
    with pytest.raises(InputError, match="needs a time"):
        save_transcript(transcript, tmp_path / "a.TextGrid")


@pytest.mark.parametrize("name", FILENAMES)
def test_failed_write_leaves_no_temp_file(tmp_path, name):
    (tmp_path / name).mkdir()
    with pytest.raises(OutputError):
        save_transcript(parse_chat(INTERVIEW), tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_unsupported_suffix_is_rejected(tmp_path):
    with pytest.raises(InputError, match=r"\.cha, \.TextGrid or \.txt"):
        save_transcript(Transcript(()), tmp_path / "a.docx")


def read_main_tiers(path):
    return re.findall(r"^\*(\w+):\t(.*?)(?: \x15(\d+)_(\d+)\x15)?$", path.read_text(), re.MULTILINE)


@pytest.mark.parametrize(
    ("text", "tier"),
    [
        ("Um, she, um, fell.", "&-um she , &-um , fell ."),
        ("Coo-, [*], um, yes", "&+Coo xxx &-um yes +/."),
        ("Um, uh.", "&-Um &-uh ."),
        ("In 1955, B12.", "In nineteen fifty five , B twelve ."),
        ("xx XXX Www.", "xxx xxx www@z:said ."),
    ],
)
def test_commas_digits_and_reserved_words_pass_clan_check(tmp_path, text, tier):
    transcript = Transcript(tuple(split_words(text)), origin="automatic", asr_model="whisper-small")
    path = save_transcript(transcript, tmp_path / "a.cha")
    assert [line[1].lower() for line in read_main_tiers(path)] == [tier.lower()]
    assert read_transcript(path).origin == "automatic"


@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(transcript=generate_transcripts(), rng=st.randoms())
def test_bullets_pass_clan_check_for_any_word_order(tmp_path_factory, transcript, rng):
    words = rng.sample(transcript.words, len(transcript.words))
    path = save_transcript(
        replace(transcript, words=words), tmp_path_factory.getbasetemp() / "b.cha"
    )
    assert all(int(a) < int(b) for a, b in re.findall(r"\x15(\d+)_(\d+)", path.read_text()))
    previous_start, end_by_code = 0, {}
    for code, _, start, end in read_main_tiers(path):
        assert int(start) >= max(previous_start, end_by_code.get(code, 0))
        previous_start, end_by_code[code] = int(start), int(end)
    assert [word.span for word in read_transcript(path).words] == [word.span for word in words]


def test_a_name_with_a_comma_keeps_its_media_line(tmp_path):
    path = save_transcript(parse_chat(INTERVIEW), tmp_path / "Smith, Mary.cha")
    assert '@Media:\t"Smith, Mary", audio' in path.read_text()
