"""The pipeline from samples to outputs, with the fake models of `fakes.py`."""

import json
import random
import sys

import numpy as np
import pytest

import fakes
from fakes import VOCABULARY, synthesize_tones
from speechdx import (
    CancellationToken,
    Cancelled,
    Corrections,
    Result,
    Screener,
    WordChange,
    pipeline,
    screener,
)
from speechdx.preprocessing.vad import StreamingVad
from speechdx_cli import main
from support import make_silence, write_wav

PROMPT = "tell me about your day"
RESPONSE = "we walked to the market and um bought some bread then it rained so we went home"
INTERVIEW = np.concatenate(
    [synthesize_tones(PROMPT, "examiner"), synthesize_tones(RESPONSE), make_silence(0.5)]
)


@pytest.fixture
def fake_screener(monkeypatch):
    monkeypatch.setattr(screener, "Runtime", fakes.FakeRuntime)
    monkeypatch.setattr(pipeline, "load_recognizer", lambda *_: fakes.FakeRecognizer())
    monkeypatch.setattr(pipeline, "VoiceDiarizer", fakes.FakeDiarizer)
    return Screener("narrative", device="cpu")


def get_participant_text(result):
    return " ".join(word.text for word in result.transcript.participant_words)


def test_the_examiners_words_are_not_scored(fake_screener):
    result = fake_screener.screen(INTERVIEW, sample_rate=16_000)
    assert result.transcript.text == f"{PROMPT} {RESPONSE}"
    assert get_participant_text(result) == RESPONSE
    assert result.measures["words"].value == len(RESPONSE.split()) - 1
    assert Result.from_json(result.to_json()) == result


def test_speaker_all_skips_diarization(fake_screener):
    result = fake_screener.screen(INTERVIEW, sample_rate=16_000, speaker="all")
    assert get_participant_text(result) == f"{PROMPT} {RESPONSE}"
    assert "speakers" not in result.provenance.models


def test_the_vad_processes_each_sample_once(fake_screener, monkeypatch):
    sample_counts, push = [], StreamingVad.push

    def push_and_record(self, samples):
        sample_counts.append(len(samples))
        return push(self, samples)

    monkeypatch.setattr(StreamingVad, "push", push_and_record)
    fake_screener.screen(INTERVIEW, sample_rate=16_000)
    assert sum(sample_counts) == len(INTERVIEW)


def test_a_cancelled_screening_raises(fake_screener):
    cancellation = CancellationToken()
    cancellation.cancel()
    with pytest.raises(Cancelled):
        fake_screener.screen(INTERVIEW, sample_rate=16_000, cancellation=cancellation)


def test_silence_is_not_scored(fake_screener):
    result = fake_screener.screen(make_silence(3), sample_rate=16_000)
    assert (result.outcome, result.reasons[0].code) == ("not_scored", "no_speech")


@pytest.mark.parametrize("seed", range(5))
def test_a_live_session_equals_the_file_for_any_block_sizes(fake_screener, seed):
    rng = random.Random(seed)
    text = " ".join(rng.choices(VOCABULARY, k=rng.randint(15, 150)))
    samples = np.concatenate([synthesize_tones(text), make_silence(0.5)])
    with fake_screener.start() as session:
        for block in np.split(samples, sorted(rng.sample(range(len(samples)), 40))):
            session.feed(block)
        live_result = session.finish()
    file_result = fake_screener.screen(samples, sample_rate=16_000)
    assert file_result.transcript.text == text
    assert live_result.transcript == file_result.transcript
    assert live_result.measures == file_result.measures


def test_a_correction_is_rescored_without_recognition(fake_screener, monkeypatch):
    result = fake_screener.screen(INTERVIEW, sample_rate=16_000, detail=True)
    monkeypatch.delattr(fakes.FakeRecognizer, "recognize")
    corrected = fake_screener.correct(result, Corrections(words=(WordChange(5, "you and I"),)))
    assert corrected.measures["words"].value == result.measures["words"].value + 2
    assert corrected.machine.measures == result.measures


def test_the_cli_writes_every_output(fake_screener, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(main, "prepare_process", lambda: None)
    write_wav("visit.wav", INTERVIEW)
    arguments = "screen visit.wav --task narrative --json --report a.html --fhir a.json --csv a.csv"
    monkeypatch.setattr(sys, "argv", ["speechdx", *arguments.split()])
    with pytest.raises(SystemExit, match="0"):
        main.main()
    assert json.loads(capsys.readouterr().out)["transcript"]["asr_model"] == "fake-recognizer"
    assert "market" in (tmp_path / "a.html").read_text()
    assert json.loads((tmp_path / "a.json").read_text())["resourceType"] == "Bundle"
    assert "narrative" in (tmp_path / "a.csv").read_text()
