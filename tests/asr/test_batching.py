"""Tests the GPU code paths on the CPU: batched decoding, and concurrent background batches."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechdx import Screener
from speechdx.asr.base import Batching
from speechdx.asr.registry import resolve_asr_settings
from speechdx.asr.streaming import BatchQueue, StreamingTranscriber
from speechdx.asr.whisper.ctranslate2_engine import CTranslate2Engine, choose_cuda_batching
from speechdx.asr.whisper.engine import DecodeRequest
from speechdx.asr.whisper.features import compute_log_mel
from speechdx.asr.whisper.onnx_engine import OnnxEngine
from speechdx.asr.whisper.recognizer import WhisperRecognizer
from speechdx.cancellation import CancellationToken, Cancelled
from speechdx.diarization import voice_diarizer
from support import EXAMPLE, EXAMPLES, read_samples

pytestmark = pytest.mark.no_model_cache

WHISPER = "whisper-tiny.en"


@pytest.fixture(scope="module")
def engine(runtime):
    return CTranslate2Engine(runtime, runtime.store.get_directory(WHISPER), "cpu")


def test_batching_changes_no_word(runtime, monkeypatch):
    # As on CUDA, every window is padded to 30 s, so that all can share a batch.
    monkeypatch.setattr(CTranslate2Engine, "compute_padded_steps", lambda *_: 1500)
    batch_sizes, generate = [], CTranslate2Engine._generate

    def record_batch_size(self, requests, *arguments):
        batch_sizes.append(len(requests))
        return generate(self, requests, *arguments)

    monkeypatch.setattr(CTranslate2Engine, "_generate", record_batch_size)
    speech = np.concatenate([read_samples(EXAMPLE), read_samples(EXAMPLES / "cinderella.wav")])
    recognizer = WhisperRecognizer(runtime, resolve_asr_settings(WHISPER, engine="ctranslate2"))

    def transcribe_example(batching):
        recognizer.batching = batching
        transcriber = StreamingTranscriber(runtime, recognizer, check_language=False)
        transcriber.feed(speech[: 105 * 16_000])
        return transcriber.finish().transcript

    unbatched = transcribe_example(Batching(windows=1, workers=0))
    assert len(unbatched.words) > 200 and max(batch_sizes) == 1
    unbatched_call_count = len(batch_sizes)
    assert transcribe_example(Batching(windows=3, workers=2)) == unbatched
    assert max(batch_sizes) == 3 and batch_sizes.count(1) > unbatched_call_count


@pytest.mark.slow
def test_speakers_are_segmented_once_while_whisper_runs_in_the_background(monkeypatch):
    def transcribe_example():
        return Screener(device="cpu", asr_model=WHISPER).transcribe(EXAMPLE, end=10).transcript

    expected, segmentations = transcribe_example(), []
    has_segmented, segment, encode = (
        threading.Event(),
        voice_diarizer.segment_speakers,
        OnnxEngine.encode,
    )

    def segment_and_notify(*arguments):
        segmentations.append(segment(*arguments))
        has_segmented.set()
        return segmentations[-1]

    def encode_after_segmentation(*arguments):
        assert has_segmented.wait(60)
        return encode(*arguments)

    monkeypatch.setattr("speechdx.asr.whisper.onnx_engine.CPU_BATCHING", Batching(4, workers=2))
    monkeypatch.setattr(voice_diarizer, "segment_speakers", segment_and_notify)
    monkeypatch.setattr(OnnxEngine, "encode", encode_after_segmentation)
    assert (transcribe_example(), len(segmentations)) == (expected, 1)


def test_any_subset_of_a_batch_matches_unbatched_decoding(engine):
    samples, limits = read_samples(EXAMPLE), (30, 6, 20)
    mels = [compute_log_mel(samples[start * 16_000 :][: 15 * 16_000], 80) for start in (0, 15, 30)]

    def make_requests(encoded):
        return [
            DecodeRequest(encoder_output, max_tokens, 750)
            for encoder_output, max_tokens in zip(encoded, limits, strict=True)
        ]

    single_requests = make_requests(engine.encode([mel])[0] for mel in mels)
    unbatched = [engine.decode([request], "")[0] for request in single_requests]
    assert [len(decoded.tokens) for decoded in unbatched] == [*limits]
    batched_requests = make_requests(engine.encode(mels))
    for rows in ([0, 1, 2], [1, 2], [2, 0]):
        assert engine.decode([batched_requests[row] for row in rows], "") == [
            unbatched[row] for row in rows
        ]


def test_a_cancelled_engine_makes_no_further_call(engine):
    cancellation = CancellationToken()
    engine = engine.with_cancellation(cancellation)
    encoded = engine.encode([np.zeros((engine.mel_bands, 200), np.float32)])
    cancellation.cancel()
    with pytest.raises(Cancelled):
        engine.decode([DecodeRequest(encoded[0], 1, 50)], "")


def test_the_self_test_detects_nan_output(engine, monkeypatch):
    engine.run_self_test()
    monkeypatch.setattr(engine, "_align", lambda *_: [SimpleNamespace(probabilities=[np.nan])])
    with pytest.raises(ValueError, match="not a number"):
        engine.run_self_test()


@given(st.floats(1, 200))
@settings(derandomize=True)
def test_a_batch_fits_the_gpus_memory(memory_gb):
    batching = choose_cuda_batching(memory_gb)
    assert batching.windows >= 1 and batching.workers >= 1
    assert batching.windows * batching.workers <= max(1, (memory_gb - 2) / 0.3)


def test_batches_run_concurrently_and_return_in_order():
    second_has_run = threading.Event()

    def recognize(windows, **options):
        if windows == ["first"]:
            assert second_has_run.wait(60)
        second_has_run.set()
        return [window.upper() for window in windows]

    recognizer = SimpleNamespace(recognize=recognize, batching=Batching(windows=1, workers=2))
    queue = BatchQueue(recognizer, check_language=False)
    queue.add(["first"])
    assert list(queue.iter_results(wait=False)) == []
    queue.add(["second"])
    assert list(queue.iter_results(wait=True)) == [("first", "FIRST"), ("second", "SECOND")]
