"""Fake models that run the whole pipeline on tones instead of speech.

Each word is a tone whose frequency indexes `VOCABULARY`. The examiner's tones are louder.
"""

from dataclasses import replace

import numpy as np

from speechdx.asr.base import CPU_BATCHING, WindowHypothesis
from speechdx.nlp.languages import ENGLISH
from speechdx.nlp.parser import Parser, Token
from speechdx.preprocessing.vad import load_silero
from speechdx.runtime.runtime import Runtime
from speechdx.types.audio import SAMPLE_RATE
from speechdx.types.provenance import Stage
from speechdx.types.transcript import Word

VOCABULARY = (
    "tell me about your day we walked to the market and bought some bread then it rained so "
    "went home um"
).split()
WORD_SECONDS, GAP_SECONDS = 0.32, 0.256
BASE_HZ, STEP_HZ = 400, 100
AMPLITUDES = {"participant": 0.2, "examiner": 0.4}


def synthesize_tones(text, speaker="participant"):
    times = np.arange(round(WORD_SECONDS * SAMPLE_RATE)) / SAMPLE_RATE
    gap = np.zeros(round(GAP_SECONDS * SAMPLE_RATE))
    frequencies = [BASE_HZ + STEP_HZ * VOCABULARY.index(word) for word in text.split()]
    tones = [AMPLITUDES[speaker] * np.sin(2 * np.pi * hertz * times) for hertz in frequencies]
    return np.concatenate([part for tone in tones for part in (gap, tone)]).astype(np.float32)


def slice_samples(samples, span):
    return samples[round(span.start * SAMPLE_RATE) : round(span.end * SAMPLE_RATE)]


class FakeRecognizer:
    stage = Stage("transcription", "fake-recognizer")
    language = ENGLISH
    verbatim = True
    batching = CPU_BATCHING
    window_seconds = 10

    def __init__(self, vocabulary=VOCABULARY):
        self._vocabulary = vocabulary

    def recognize(self, windows, *, check_language, cancellation):
        languages = {"en": 1.0} if check_language else {}
        return [WindowHypothesis(self.recognize_partial(window), languages) for window in windows]

    def recognize_partial(self, window, cancellation=None):
        words = []
        for span in window.find_spans():
            hertz = np.abs(np.fft.rfft(slice_samples(window.samples, span), SAMPLE_RATE)).argmax()
            text = self._vocabulary[round((hertz - BASE_HZ) / STEP_HZ)]
            words.append(Word(text, span.start, span.end, confidence=0.99))
        return words


class FakeDiarizer:
    stage = Stage("speakers", "fake-diarizer")

    def __init__(self, runtime):
        pass

    def prepare(self, audio, voiced):
        pass

    def diarize(self, audio, transcript, *, speaker=None, cancellation=None):
        threshold = np.mean(list(AMPLITUDES.values()))
        words = tuple(
            replace(word, speaker="examiner")
            if slice_samples(audio.samples, word.span).max() > threshold
            else word
            for word in transcript.words
        )
        return replace(transcript, words=words, speaker_method="voices"), []


class FakeParser:
    stage = Stage("parsing", "fake-parser")

    def parse(self, transcript, *, punctuation=False):
        words = [item for item in enumerate(transcript.words) if item[1].speaker == "participant"]
        return tuple(
            Token(word_index, word.form, word.form, "NOUN", "NN", "ROOT", index, index == 0, False)
            for index, (word_index, word) in enumerate(words)
        )


class FakeVadFeatures:
    def run(self, inputs):
        return {"level": inputs["input"][:, -256:].std(axis=1)}


class FakeVadClassifier:
    def run(self, inputs):
        return {"speech_probs": inputs["level"] > 0.01, "hn": inputs["h"], "cn": inputs["c"]}


class FakeRuntime(Runtime):
    """Provides a fake VAD and parser instead of loading them from the model store."""

    def load(self, factory, *arguments):
        if factory is load_silero:
            return [FakeVadFeatures(), FakeVadClassifier()]
        return FakeParser() if factory is Parser else super().load(factory, *arguments)
