"""Compares WebGPU with the CPU, on a software adapter."""

import platform
import sys

import numpy as np
import pytest

from software_gpu import enable_lavapipe
from speechdx import DeviceError, Screener
from speechdx.asr.whisper.engine import DecodeRequest
from speechdx.asr.whisper.engine_selection import load_engine
from speechdx.asr.whisper.features import compute_log_mel
from speechdx.asr.whisper.float_graphs import FloatDecoder, FloatEncoder, FloatGraph, load_on_webgpu
from speechdx.asr.whisper.int8_graphs import Int8Decoder
from speechdx.asr.whisper.onnx_engine import OnnxEngine
from speechdx.asr.whisper.padding import compute_padded_steps
from speechdx.model_store.store import ModelStore
from speechdx.provisioning import benchmark_devices
from speechdx.runtime import gpu, webgpu
from speechdx.runtime.device_selection import DeviceChoice, DeviceSelector
from speechdx.runtime.runtime import Runtime
from support import EXAMPLE, EXAMPLES, get_forms, read_samples

pytestmark = pytest.mark.slow

WHISPER = "whisper-tiny.en"


@pytest.fixture(scope="module", autouse=True)
def software_adapter():
    if (sys.platform, platform.machine()) != ("linux", "x86_64") or webgpu.list_gpu_names():
        pytest.skip("needs Linux on x86-64, with no real GPU")
    with pytest.MonkeyPatch.context() as monkeypatch:
        enable_lavapipe(monkeypatch)
        yield


def test_the_example_transcript_and_scores_match_the_cpu():
    # A single window: a software adapter takes over a minute for the whole recording.
    cpu_result, gpu_result = (
        Screener(model="starter", device=device, asr_model=WHISPER).screen(EXAMPLE, end=21.5)
        for device in ("cpu", "webgpu")
    )
    stages = ("transcription", "text_encoder", "gated_gat")
    assert {gpu_result.provenance.devices[stage] for stage in stages} == {"webgpu"}
    assert len(cpu_result.transcript.words) > 50
    assert get_forms(gpu_result.transcript) == get_forms(cpu_result.transcript)
    assert gpu_result.model.scores == pytest.approx(cpu_result.model.scores, abs=1e-3)


def test_the_speech_gesture_scores_match_the_cpu():
    opening_text = " ".join((EXAMPLES / "cinderella.txt").read_text().split()[:20])
    cpu_result, gpu_result = (
        Screener("cinderella", model="starter", device=device, force=True).screen_text(opening_text)
        for device in ("cpu", "webgpu")
    )
    stages = ("text_encoder", "graph_encoder", "fusion_head")
    assert {gpu_result.provenance.devices[stage] for stage in stages} == {"webgpu"}
    assert gpu_result.model.scores == pytest.approx(cpu_result.model.scores, abs=1e-3)


@pytest.mark.parametrize("precision", [np.float16, np.float32])
def test_the_gpu_decoder_matches_the_cpu_decoder(runtime, precision):
    int8_directory, float_directory = map(
        runtime.store.get_directory, (WHISPER, f"{WHISPER}-webgpu")
    )
    encoder = FloatEncoder(FloatGraph(float_directory / "encoder.onnx", 1, "cpu", np.float32))
    samples, requests = read_samples(EXAMPLE), []
    # The second window is shorter, and finishes first.
    for start, steps, max_tokens in ((0, 200, 8), (10, 100, 4)):
        clip = samples[start * 16_000 :][: 320 * steps]
        mel = compute_log_mel(
            np.pad(
                clip, (0, 320 * compute_padded_steps(steps, encoder.padding_stride) - len(clip))
            ),
            80,
        )
        requests.append(DecodeRequest(encoder.encode(mel), max_tokens, steps))
    cpu_result, gpu_result = (
        OnnxEngine(int8_directory, encoder, decoder).decode(requests, "Um.")
        for decoder in (
            Int8Decoder(runtime, int8_directory, float_directory / "quantiser.onnx"),
            FloatDecoder(FloatGraph(float_directory / "decoder.onnx", 1, "webgpu", precision)),
        )
    )
    assert [len(decoded.tokens) for decoded in gpu_result] == [8, 4]
    for actual, expected in zip(gpu_result, cpu_result, strict=True):
        assert actual.tokens == expected.tokens
        assert actual.steps == pytest.approx(expected.steps, abs=3)


def test_the_gpu_decoder_can_backtrack_to_another_prefix(runtime):
    int8_directory, float_directory = map(
        runtime.store.get_directory, (WHISPER, f"{WHISPER}-webgpu")
    )
    encoder = FloatEncoder(FloatGraph(float_directory / "encoder.onnx", 1, "cpu", np.float32))
    encoded = encoder.encode(compute_log_mel(read_samples(EXAMPLE)[: 2 * 16_000], 80))
    logits = []
    for device, discarded_prefixes in (("cpu", []), ("webgpu", ["Okay, that was"])):
        decoder = FloatDecoder(FloatGraph(float_directory / "decoder.onnx", 1, device, np.float32))
        engine = OnnxEngine(int8_directory, encoder, decoder)
        with engine.open_predictor(encoded) as predict:
            for text in (*discarded_prefixes, "Okay, this is"):
                last_logits = predict(
                    engine.vocabulary.build_prefix("") + engine.vocabulary.encode(text)
                )
        logits.append(last_logits)
    np.testing.assert_allclose(*logits, atol=0.01)


def test_an_inaccurate_float16_probe_falls_back_to_float32(runtime, monkeypatch):
    graph, run = runtime.store.get_directory(f"{WHISPER}-webgpu") / "encoder.onnx", FloatGraph.run
    FloatGraph(graph.with_name("first_layer.onnx"), 1, "webgpu", np.float16)

    def run_with_4_percent_error(self, inputs):
        scale = 1.04 if self.precision == np.float16 else 1
        return {name: array * scale for name, array in run(self, inputs).items()}

    monkeypatch.setattr(FloatGraph, "run", run_with_4_percent_error)
    assert load_on_webgpu(runtime, graph).precision == np.float32


def test_auto_never_tries_a_software_adapter():
    auto_runtime = Runtime()
    assert "software" in gpu.describe_device("webgpu")
    assert load_engine(auto_runtime, WHISPER, "auto").device == "cpu"
    assert auto_runtime.device_selector.choices == {}


def test_an_emulated_gpu_is_excluded_before_any_model_is_benchmarked(monkeypatch, tmp_path):
    monkeypatch.setattr(webgpu, "list_gpu_names", lambda: ["A GPU with no driver"])
    monkeypatch.setattr("speechdx.runtime.webgpu_benchmark._MATRIX_SIZE", 256)
    auto_runtime = Runtime()
    auto_runtime.device_selector = DeviceSelector(tmp_path, auto_runtime.threads)
    assert load_engine(auto_runtime, WHISPER, "auto").device == "cpu"
    (choice,) = auto_runtime.device_selector.choices.values()
    assert (choice.model, list(choice.timings)) == ("matrix products", ["cpu", "webgpu"])


def test_setup_benchmarks_the_encoder_and_selects_the_faster_cpu(monkeypatch, tmp_path):
    monkeypatch.setattr(webgpu, "list_gpu_names", lambda: ["A slow GPU"])
    monkeypatch.setattr("speechdx.runtime.runtime.is_webgpu_faster", lambda *_: True)
    monkeypatch.setattr(
        "speechdx.runtime.runtime.DeviceSelector", lambda _, *a: DeviceSelector(tmp_path, *a)
    )
    monkeypatch.setattr("speechdx.asr.whisper.engine_selection.FULL_STEPS", 20)
    benchmark_devices(ModelStore(), ["sandwich"], WHISPER)
    (file,) = tmp_path.rglob("*.json")
    auto_runtime, choice = Runtime(), DeviceChoice.model_validate_json(file.read_bytes())
    assert list(choice.timings) == ["cpu", "webgpu"]
    assert load_engine(auto_runtime, WHISPER, "auto").device == choice.device == "cpu"
    assert auto_runtime.device_selector.choices == {file: choice}


def test_an_engine_without_float_graphs_is_rejected():
    with pytest.raises(DeviceError, match="published Whisper"):
        load_engine(Runtime(device="webgpu"), WHISPER, "ctranslate2")
