"""Screen a recording, write its transcript to a file, and screen it again with that file."""

import pytest

from speechdx import Screener
from speechdx.io.transcripts.writing import write_transcript
from support import EXAMPLES
from transcript_files import save_text

pytestmark = pytest.mark.slow

RECORDING = EXAMPLES / "cookie_theft.wav"
END_SECONDS = 20


@pytest.fixture(scope="module")
def screener():
    return Screener(device="cpu")


@pytest.fixture(scope="module")
def original_result(screener, tmp_path_factory):
    turns = "speaker,begin,end\nINV,0,3000\nPAR,3000,20000\n"
    segments = save_text(tmp_path_factory.mktemp("turns"), "turns.csv", turns)
    return screener.screen(RECORDING, end=END_SECONDS, segments=segments)


def get_measure_values(result):
    return {name: measure.value for name, measure in result.measures.items()}


def save_transcript(result, path):
    write_transcript(
        result.transcript, path, source=str(RECORDING), patient_id=None, date="2026-03-09"
    )
    return path


@pytest.mark.parametrize("name", ["a.cha", "a.TextGrid", "a.txt"])
def test_an_unchanged_transcript_gives_the_same_result(screener, original_result, tmp_path, name):
    rescored_result = screener.screen(
        RECORDING, end=END_SECONDS, transcript=save_transcript(original_result, tmp_path / name)
    )
    assert {word.speaker for word in rescored_result.transcript.words} == {
        "participant",
        "examiner",
    }
    assert (rescored_result.transcript.origin, rescored_result.transcript.asr_model) == (
        "automatic",
        "whisper-small",
    )
    assert rescored_result.transcript.text == original_result.transcript.text
    assert (rescored_result.outcome, rescored_result.model.scores) == (
        original_result.outcome,
        original_result.model.scores,
    )
    assert get_measure_values(rescored_result) == get_measure_values(original_result)


def test_a_correction_changes_the_score(screener, original_result, tmp_path):
    path = save_transcript(original_result, tmp_path / "a.cha")
    path.write_text(path.read_text().replace("*PAR:\t", "*PAR:\tthe curtains ", 1))
    rescored_result = screener.screen(RECORDING, end=END_SECONDS, transcript=path)
    assert (
        get_measure_values(rescored_result)["information_units"]
        == get_measure_values(original_result)["information_units"] + 1
    )
    assert (rescored_result.transcript.origin, rescored_result.transcript.asr_model) == (
        "checked",
        None,
    )
    assert not any(measure.provisional for measure in rescored_result.measures.values())
