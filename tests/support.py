"""Paths and data that many tests share."""

import csv
import subprocess
import sys
import wave
from pathlib import Path

import av
import numpy as np

from speechdx.bundle.defaults import get_starter_directory
from speechdx.io.media.audio import read_audio
from speechdx.tasks.registry import TASK_MODULES
from speechdx.types.audio import SAMPLE_RATE
from speechdx.types.options import Options

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
EXAMPLE = EXAMPLES / "cookie_theft.wav"
COMMAND = Path(sys.executable).with_name("speechdx")
DATA = ROOT / "tests" / "data"
MEDIA = ROOT.parent / "shared" / "media"
TASKS_WITH_MODELS = [name for name in TASK_MODULES if get_starter_directory(name).is_dir()]


def read_held_out_texts(name):
    """(label, text) pairs. They are model-written, independently of the simulator's texts."""
    with (DATA / "held_out" / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return [tuple(row) for row in csv.reader(file)][1:]


def read_samples(path):
    return read_audio(path, Options())[0].samples


def make_silence(seconds):
    return np.zeros(round(seconds * SAMPLE_RATE), np.float32)


def write_wav(path, samples, rate=SAMPLE_RATE):
    """16-bit PCM from [frames] or [frames, channels] floats."""
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.size // len(samples), 2, rate, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32767).round().astype("<i2").tobytes())
    return path


def encode_audio(path, codec, samples):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=16_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate, frame.pts = 16_000, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def run_command(*arguments, **options):
    return subprocess.run([COMMAND, *arguments], capture_output=True, text=True, **options)


def get_forms(transcript):
    return [word.form for word in transcript.words]
