import threading
import time
from dataclasses import replace

import numpy as np
import pytest

from speechdx import InputError, Screener, SessionError, limits
from speechdx.asr.streaming import StreamingTranscriber
from speechdx.asr.whisper.recognizer import WhisperRecognizer
from speechdx.cancellation import Cancelled
from support import EXAMPLE, read_samples, write_wav

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def screener():
    return Screener(model="starter", device="cpu", asr_model="tiny.en")


@pytest.fixture(scope="module")
def speech():
    return read_samples(EXAMPLE)


@pytest.mark.no_model_cache
def test_blocks_of_any_size_give_the_files_result(screener, speech, tmp_path):
    path = write_wav(tmp_path / "a.wav", np.repeat(speech, 3), 48_000)
    pcm = np.frombuffer(path.read_bytes()[44:], "<i2")
    cuts = np.sort(np.random.default_rng(0).integers(len(pcm), size=500))
    session, buffer = screener.start(48_000), np.empty_like(pcm)
    for block in np.split(pcm, [1, 1, 2, *cuts]):
        # An audio driver overwrites its buffer as soon as the callback returns.
        buffer[: len(block)] = block
        session.feed(buffer[: len(block)])
    assert session.seconds == pytest.approx(len(speech) / 16_000)
    result = session.finish()
    assert replace(result, source=str(path)) == screener.screen(path)
    assert len(session.words) == len(result.transcript.words) > 140
    assert session.backlog_seconds == 0


@pytest.mark.no_model_cache
def test_partial_hypotheses_do_not_change_the_result(screener, speech):
    with screener.start() as session:
        assert session.words == ()
        session.feed(speech[:160_000])
        wait_until(lambda: session.words)
        assert "kitchen" in [word.form for word in session.words]
        transcript = session.finish().transcript
    assert transcript == screener.transcribe(speech[:160_000], sample_rate=16_000).transcript


def wait_until(is_ready):
    deadline = time.monotonic() + 60
    while not is_ready():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(("extra_sample_count", "expected_call_count"), [(0, 1), (16_000, 2)])
def test_a_decode_during_a_pause_is_final_only_if_no_speech_follows(
    screener, speech, monkeypatch, extra_sample_count, expected_call_count
):
    initial_samples = np.concatenate([speech[:76_800], np.zeros(16_000, np.float32)])
    extra_samples = speech[96_000 : 96_000 + extra_sample_count]
    expected = screener.transcribe(
        np.concatenate([initial_samples, extra_samples]), sample_rate=16_000
    ).transcript
    calls, recognize = [], WhisperRecognizer.recognize

    def recognize_and_record(self, windows, **options):
        calls.append(windows)
        return recognize(self, windows, **options)

    monkeypatch.setattr(WhisperRecognizer, "recognize", recognize_and_record)
    monkeypatch.setattr(WhisperRecognizer, "recognize_partial", lambda *_: [])
    with screener.start() as session:
        # This ends within a block of the VAD.
        session.feed(initial_samples)
        wait_until(lambda: calls)
        session.feed(extra_samples)
        assert session.finish().transcript.text == expected.text
    assert len(calls) == expected_call_count


def test_finish_does_not_wait_for_a_partial_decode(screener, speech, monkeypatch):
    started = threading.Event()

    def decode_until_cancelled(self, window, cancellation):
        started.set()
        for _ in range(6000):
            cancellation.check()
            time.sleep(0.01)
        started.clear()

    monkeypatch.setattr(WhisperRecognizer, "recognize_partial", decode_until_cancelled)
    with screener.start() as session:
        session.feed(speech[:160_000])
        wait_until(lambda: started.is_set() and session.backlog_seconds < 0.01)
        assert "kitchen" in session.finish().transcript.text
    assert started.is_set()


@pytest.mark.no_model_cache
def test_cancelling_stops_whisper_even_while_finish_waits(screener, speech, monkeypatch):
    outcomes, recognize = [], WhisperRecognizer.recognize

    def recognize_and_cancel(self, windows, **options):
        canceller.start()
        try:
            for _ in range(20):
                recognize(self, windows, **options)
        except Cancelled:
            outcomes.append("interrupted")
            raise

    monkeypatch.setattr(WhisperRecognizer, "recognize", recognize_and_cancel)
    session = screener.start(drafts=False)
    canceller = threading.Thread(target=session.cancel)
    session.feed(speech[:160_000])
    with pytest.raises(SessionError, match="cancelled"):
        session.finish()
    canceller.join()
    assert outcomes == ["interrupted"]


def test_without_drafts_reading_the_words_starts_no_draft(screener, speech, monkeypatch):
    drafts = []
    monkeypatch.setattr(StreamingTranscriber, "update_partial_hypothesis", drafts.append)
    with screener.start(drafts=False) as session:
        assert session.words == ()
        session.feed(speech[:160_000])
        wait_until(lambda: session.backlog_seconds == 0)
        assert session.words == ()
        assert "kitchen" in session.finish().transcript.text
    assert drafts == []


def test_feed_returns_while_transcription_is_busy(screener, speech, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(StreamingTranscriber, "feed", lambda *_: release.wait(60))
    with screener.start() as session:
        for block in np.split(speech[:160_000], 10):
            session.feed(block)
        assert session.backlog_seconds >= 9
        assert session.level == pytest.approx(block.std(), rel=0.05)
        release.set()


def test_opposite_phase_channels_are_transcribed(screener, speech):
    session = screener.start()
    session.feed(np.stack([speech[:160_000], -speech[:160_000]], axis=1))
    result = session.finish()
    assert len(result.transcript.words) > 20
    assert "opposite_phase" in [warning.code for warning in result.warnings]


def test_a_session_that_runs_past_the_limit_keeps_its_start(screener, speech, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SCORED_SECONDS", 10)
    session = screener.start()
    session.feed(speech)
    result = session.finish()
    assert 9 < result.transcript.words[-1].end <= 10.1
    assert "session_too_long" in [warning.code for warning in result.warnings]


def test_an_ended_session_rejects_calls_and_leaves_no_thread(screener, speech):
    initial_thread_count = threading.active_count()
    cancelled, finished = screener.start(), screener.start()
    cancelled.feed(speech)
    cancelled.cancel()
    assert finished.finish().outcome == "not_scored"
    finished.cancel()
    for call in (cancelled.finish, finished.finish, lambda: cancelled.feed(speech)):
        with pytest.raises(SessionError):
            call()
    assert threading.active_count() == initial_thread_count


def test_an_error_in_the_background_reaches_the_caller(screener):
    session = screener.start()
    session.feed(np.zeros((100, 1)))
    session.feed(np.zeros((100, 2)))
    with pytest.raises(InputError, match="channels"):
        session.finish()
