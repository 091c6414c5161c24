"""Make the example recordings from the texts beside this script.

The voices are synthetic (Piper text to speech) and the texts are model-written:
no real person was recorded. The pauses are seeded, but Piper samples its own
noise, so the audio differs slightly from run to run.

Needs piper-tts, huggingface_hub, av, numpy and scipy.
"""

import re
import wave
from pathlib import Path

import av
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from piper import PiperVoice
from scipy.signal import resample_poly

EXAMPLES_DIRECTORY = Path(__file__).parent
VOICE_REPOSITORY = "rhasspy/piper-voices"
SPEAKERS = {"cookie_theft": "ljspeech", "cinderella": "john"}
SAMPLE_RATE = 16_000
# Start time in seconds -> (voice, text). The examiner is ljspeech, and the patient is john.
ANIMAL_FLUENCY = {
    0.5: ("ljspeech", "Name as many animals as you can in one minute, for example a zebra. Go."),
    **{
        seconds: ("john", text)
        for seconds, text in {
            7: "Dog.", 9: "Horse.", 12: "Um, chicken.", 16: "Lion.", 18: "Tiger.", 23: "Zebra.",
            27: "Oh dear, let me think.", 33: "Elephant.", 39: "Horse.", 46: "Table.",
            55: "Rabbit.", 61: "Monkey.", 69: "Dolphin.",
        }.items()
    },
    71: ("ljspeech", "Stop there. Thank you."),
}  # fmt: skip


def load_voice(speaker: str) -> PiperVoice:
    """Download and load a medium-quality US English voice."""
    model = f"en/en_US/{speaker}/medium/en_US-{speaker}-medium.onnx"
    config = hf_hub_download(VOICE_REPOSITORY, f"{model}.json")
    return PiperVoice.load(hf_hub_download(VOICE_REPOSITORY, model), config)


def synthesize_sentence(voice: PiperVoice, sentence: str) -> NDArray[np.float32]:
    """Synthesize one sentence and trim its silence, so that only the added pauses remain."""
    audio = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(sentence)])
    audio = resample_poly(audio, SAMPLE_RATE, voice.config.sample_rate)
    audible_indices = np.flatnonzero(np.abs(audio) > 0.01)
    return np.asarray(audio[audible_indices[0] : audible_indices[-1] + 1], dtype=np.float32)


def write_narrative(name: str, speaker: str, seed: int) -> None:
    """Synthesize NAME.txt into NAME.wav (16 kHz, mono, 16-bit)."""
    text = (EXAMPLES_DIRECTORY / f"{name}.txt").read_text(encoding="utf-8")
    sentences = re.split(r"(?<=[.?!])\s+", text.strip())
    pauses = np.random.default_rng(seed).uniform(0.3, 1.2, len(sentences))
    pauses[len(pauses) // 2] = 2.2
    voice = load_voice(speaker)
    parts = [np.zeros(int(0.3 * SAMPLE_RATE), dtype=np.float32)]
    for sentence, pause in zip(sentences, pauses, strict=True):
        parts += [
            synthesize_sentence(voice, sentence),
            np.zeros(int(pause * SAMPLE_RATE), dtype=np.float32),
        ]
    audio = np.concatenate(parts)
    samples = (audio * (0.8 * 32767 / np.abs(audio).max())).astype("<i2")
    with wave.open(str(EXAMPLES_DIRECTORY / f"{name}.wav"), "wb") as writer:
        writer.setnchannels(1)
        writer.setsampwidth(2)
        writer.setframerate(SAMPLE_RATE)
        writer.writeframes(samples.tobytes())


def write_animal_fluency() -> None:
    """Write Opus instead of WAV, because the recording is mostly silence."""
    voices = {speaker: load_voice(speaker) for speaker in SPEAKERS.values()}
    audio = np.random.default_rng(0).normal(0, 0.001, 74 * SAMPLE_RATE).astype(np.float32)
    for seconds, (speaker, text) in ANIMAL_FLUENCY.items():
        utterance, start = (
            0.5 * synthesize_sentence(voices[speaker], text),
            int(seconds * SAMPLE_RATE),
        )
        audio[start : start + len(utterance)] += utterance
    with av.open(EXAMPLES_DIRECTORY / "animal_fluency.ogg", "w") as container:
        stream = container.add_stream("libopus", rate=SAMPLE_RATE, layout="mono", bit_rate=32_000)
        frame = av.AudioFrame.from_ndarray(audio[None], "flt", "mono")
        frame.sample_rate, frame.pts = SAMPLE_RATE, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])


if __name__ == "__main__":
    write_animal_fluency()
    for seed, (name, speaker) in enumerate(SPEAKERS.items()):
        write_narrative(name, speaker, seed)
