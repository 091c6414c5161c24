"""Compares the int8 graphs with float Whisper. As a script, prints this CPU's outputs."""

import json
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from speechdx.asr.whisper.engine import DecodeRequest
from speechdx.asr.whisper.features import compute_log_mel
from speechdx.asr.whisper.int8_graphs import Int8Decoder, Int8Encoder, has_int8_overflow
from speechdx.asr.whisper.onnx_engine import OnnxEngine
from speechdx.runtime.runtime import Runtime

MAX_TOKENS = 12


def compute_decoder_state(model_directory, mel):
    """Return the state after the prefill, which runs every kind of int8 matmul."""
    runtime = Runtime(device="cpu", threads=1)
    encoder, decoder = Int8Encoder(runtime, model_directory), Int8Decoder(runtime, model_directory)
    engine = OnnxEngine(model_directory, encoder, decoder)
    with decoder.start([encoder.encode(mel)]) as decoding:
        return decoding.step(engine.embed([engine.vocabulary.build_prefix("")]))["state"][0]


@pytest.fixture(scope="module")
def model_directory(runtime):
    runtime.store.ensure_model("whisper-tiny.en")
    return runtime.store.get_directory("whisper-tiny.en")


@pytest.fixture(scope="module")
def mel():
    from support import EXAMPLE, read_samples

    return compute_log_mel(read_samples(EXAMPLE)[: 30 * 16_000], 80)


def test_int8_probabilities_match_float_whisper(runtime, model_directory, mel):
    import ctranslate2

    engine = OnnxEngine(
        model_directory,
        Int8Encoder(runtime, model_directory),
        Int8Decoder(runtime, model_directory),
    )
    (decoded,) = engine.decode([DecodeRequest(engine.encode([mel])[0], MAX_TOKENS, 400)], "")
    model = ctranslate2.models.Whisper(str(model_directory), compute_type="float32")
    encoded = model.encode(ctranslate2.StorageView.from_array(np.ascontiguousarray(mel[None])))
    (float_alignment,) = model.align(
        encoded, engine.vocabulary.build_task_tokens("en"), [list(decoded.tokens)], 3000
    )
    assert engine.vocabulary.decode(decoded.tokens).startswith(" Okay, this is a family")
    assert (
        np.abs(np.subtract(decoded.probabilities, float_alignment.text_token_probs)).mean() < 0.05
    )


def save_full_range_probe(model_directory):
    """Save the probe of a model whose converter did not limit the sums of weight pairs."""
    from speechdx.model_store.convert.onnx_graph import Graph

    graph = Graph()
    weights = (np.full((64, 64), 127, np.int8), np.full(64, 1 / 127), np.int8(0))
    sums = graph.add_op("ort.DynamicQuantizeMatMul", graph.add_input("ones", [16, 64]), *weights)
    graph.add_output("sums", sums, [16, 64])
    graph.save(model_directory / "overflow_probe.onnx")


@pytest.mark.skipif(
    not shutil.which("valgrind") or platform.machine() != "x86_64",
    reason="needs valgrind, which hides VNNI from an x86 program",
)
def test_a_cpu_without_vnni_computes_the_same_state(model_directory, mel, tmp_path):
    short_mel = mel[:, :40]  # valgrind is hundreds of times slower.
    np.save(tmp_path / "mel.npy", short_mel)
    save_full_range_probe(tmp_path)
    command = ["valgrind", "--tool=none", sys.executable, __file__, model_directory, tmp_path]
    stdout = subprocess.run(command, capture_output=True, check=True).stdout
    state, fast_overflows, wide_overflows = json.loads(stdout)
    # The fast kernel saturates, so VNNI was hidden. `wide_int8` avoids that for older models.
    assert fast_overflows and not wide_overflows
    expected = compute_decoder_state(model_directory, short_mel)
    assert np.linalg.norm(state - expected) < 0.05 * np.linalg.norm(expected)


if __name__ == "__main__":
    model, temp_directory = map(Path, sys.argv[1:])
    state = compute_decoder_state(model, np.load(temp_directory / "mel.npy")).tolist()
    print(
        json.dumps(
            [state, has_int8_overflow(temp_directory), has_int8_overflow(temp_directory, wide=True)]
        )
    )
