"""Samples of each released format, which every later release must open. Never change one.

The run's sample is opened in training/test_runs.py.
"""

import json
import shutil
from importlib.resources import files

import jsonschema
import pytest

from speechdx import InputError, Result, Screener
from speechdx.bundle.defaults import choose_bundle
from speechdx.io.transcripts.reading import read_document
from speechdx.model_store.pack import install_pack
from speechdx.types.progress import ignore_progress
from support import DATA, EXAMPLES

FORMATS = DATA / "formats"
RESULT = json.loads((FORMATS / "result-1.json").read_text())


def test_result_1_fits_todays_schema():
    jsonschema.validate(RESULT, json.loads((files("speechdx") / "result.schema.json").read_text()))


@pytest.mark.slow
def test_bundle_1_gives_its_recorded_result():
    actual = (
        Screener(model=FORMATS / "bundle-1").screen_text(RESULT["transcript"]["text"]).to_dict()
    )
    assert actual.keys() >= RESULT.keys()
    assert actual["measures"].keys() >= RESULT["measures"].keys()
    for part in ("scores", "gates"):
        assert actual["model"][part] == pytest.approx(RESULT["model"][part], abs=2e-4)


@pytest.mark.slow
def test_bundle_2_gives_its_recorded_score():
    actual = Screener(model=FORMATS / "bundle-2").screen_text(RESULT["transcript"]["text"])
    assert actual.model.scores["simulated_impaired"] == pytest.approx(0.5418, abs=2e-4)
    assert actual.model.gates is None, "its GAT has no weight"


@pytest.mark.slow
def test_the_cinderella_starter_of_0_1_0_scores_as_it_did():
    expected = json.loads((DATA / "released" / "example_scores.json").read_text())["cinderella"]
    screener = Screener("cinderella", model=FORMATS / "bundle-1-cinderella")
    actual = screener.screen(EXAMPLES / "cinderella.txt")
    assert actual.model.scores == pytest.approx(expected["scores"], abs=2e-4)


def test_pack_1_installs_its_bundle(tmp_path):
    install_pack(FORMATS / "pack-1.zip", tmp_path, ignore_progress)
    assert choose_bundle(tmp_path, "cookie-theft").manifest.name == "format-1"


def contains_values(actual, stored):
    """Whether every stored value is still there. Keys may have been added."""
    if isinstance(stored, dict):
        return all(
            key in actual and contains_values(actual[key], value) for key, value in stored.items()
        )
    if isinstance(stored, list):
        return len(actual) == len(stored) and all(map(contains_values, actual, stored, strict=True))
    return actual == stored


@pytest.mark.parametrize("file", sorted(FORMATS.glob("result-*.json")), ids=lambda file: file.name)
def test_a_stored_result_opens_whole(file):
    assert contains_values(
        Result.from_json(file.read_text()).to_dict(), json.loads(file.read_text())
    )


@pytest.mark.parametrize("suffix", ["cha", "txt", "TextGrid"])
def test_written_transcripts_open_whole_and_stay_automatic(suffix):
    first, second = (read_document(FORMATS / f"transcript-{n}.{suffix}") for n in (1, 2))
    assert first.transcript.words == second.transcript.words
    assert len(first.transcript.words) == 33
    for document, recognizer in ((first, "unknown"), (second, "whisper-small")):
        transcript, header = document.transcript, document.header
        assert (transcript.origin, transcript.asr_model) == ("automatic", recognizer)
        assert (header.patient_id, header.recording) == ("P-17", "cookie_theft.wav")
    assert (first.header.date, second.header.date) == ("2027-01-02", "2026-11-30")


@pytest.mark.slow
@pytest.mark.parametrize("task", ["cookie-theft", "cinderella"])
def test_the_examples_measure_as_they_did_in_0_1_0(task):
    expected = json.loads((DATA / "released" / "example_scores.json").read_text())[task]["measures"]
    actual = Screener(task, model="starter").screen(EXAMPLES / f"{task.replace('-', '_')}.txt")
    expected.pop("cooccurrence_density", None)  # It depends on the starter's own controls.
    assert {name: actual.measures[name].value for name in expected} == pytest.approx(
        expected, abs=2e-3
    )


@pytest.mark.slow
def test_a_stored_transcript_rejects_a_recording_with_another_fingerprint(tmp_path):
    screener, transcript = Screener(), FORMATS / "transcript-2.cha"
    assert screener.screen(EXAMPLES / "cookie_theft.wav", transcript=transcript, end=10).patient_id
    other_recording = shutil.copy(EXAMPLES / "cinderella.wav", tmp_path / "cookie_theft.wav")
    with pytest.raises(InputError, match="sounds"):
        screener.screen(other_recording, transcript=transcript, end=10)
