"""End-to-end diarization of recorded dialogues and monologues."""

import pytest

from speechdx import Result, Screener
from speechdx.io.media.audio import read_audio
from speechdx.reports import write_html
from speechdx.types.audio import SAMPLE_RATE
from speechdx.types.options import Options
from speechdx.types.transcript import Span

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def screener():
    return Screener(device="cpu")


@pytest.fixture(scope="module")
def two_men_path(media):
    return media / "dialog" / "ami_ES2003ab.flac"


@pytest.fixture(scope="module")
def result(screener, two_men_path):
    return screener.screen(two_men_path)


def find_reference_speakers(word, rttm):
    turns = (line.split() for line in rttm.read_text().splitlines())
    spans = (
        (Span(float(fields[3]), float(fields[3]) + float(fields[4])), fields[7]) for fields in turns
    )
    return {name for span, name in spans if word.span.compute_overlap(span) > 0}


def test_two_men_at_one_microphone_are_separated(result, two_men_path):
    roles = {"MEE009": [], "MEE012": []}
    for word in result.transcript.words:
        if len(names := find_reference_speakers(word, two_men_path.with_suffix(".rttm"))) == 1:
            roles[names.pop()].append(word.speaker)
    assert roles["MEE009"].count("participant") >= 0.95 * len(roles["MEE009"])
    assert roles["MEE012"].count("examiner") >= 0.75 * len(roles["MEE012"])


def test_examiner_exclusion_is_a_stored_note(result):
    assert "examiner_left_out" in [note.code for note in result.notes]
    assert not {"examiner_left_out", "speakers_unsure"} & {
        warning.code for warning in result.warnings
    }
    assert Result.from_json(result.to_json()) == result


def test_the_report_shows_the_note_and_the_overlaps(result, tmp_path):
    write_html(result, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Left out as the examiner" in page
    assert "Two people at once" in page


def test_a_live_session_gives_the_speakers_of_its_file(screener, result, two_men_path):
    samples = read_audio(two_men_path, Options())[0].samples
    with screener.start(sample_rate=SAMPLE_RATE) as session:
        for start in range(0, len(samples), 4001):
            session.feed(samples[start : start + 4001])
        live_result = session.finish()
    assert (live_result.transcript, live_result.notes) == (result.transcript, result.notes)


@pytest.mark.parametrize("name", ["read_libri_1688-142285", "read_libri_367-130732"])
def test_a_reader_who_acts_the_characters_keeps_every_word(screener, media, name):
    result = screener.screen(media / "speech" / f"{name}.flac")
    assert result.transcript.participant_words == result.transcript.words
    assert (result.transcript.speaker_method, result.notes) == ("voices", ())
