"""Real audio does not make Whisper fail reliably, so a scripted engine imitates each failure."""

import numpy as np
import pytest

from measure_support import make_dialogue, measure_transcript
from speechdx.asr.base import CPU_BATCHING
from speechdx.asr.registry import resolve_asr_settings
from speechdx.asr.whisper.engine import DecodeResult
from speechdx.asr.whisper.models import WHISPER_SMALL
from speechdx.asr.whisper.recognizer import WhisperRecognizer
from speechdx.asr.whisper.vocabulary import Vocabulary
from speechdx.nlp.languages import ENGLISH
from speechdx.preprocessing.vad import FRAME_SAMPLES, VadFrames
from speechdx.preprocessing.windows import WindowPacker
from speechdx.runtime.runtime import Runtime
from speechdx.types.transcript import split_words
from support import EXAMPLES

pytestmark = pytest.mark.slow

PROMPT = ENGLISH.filler_prompt


@pytest.fixture
def recognize(runtime, monkeypatch):
    """Recognize six seconds of speech, and return the text and the warning codes.

    The engine returns `outputs` in order. Each is (text, encoder steps per token, confidence).
    """
    vocabulary = Vocabulary(runtime.store.get_directory(WHISPER_SMALL))

    def run_script(*outputs):
        script = iter(outputs)

        class ScriptedEngine:
            mel_bands, library, device, batching = 80, "scripted", "cpu", CPU_BATCHING

            def compute_padded_steps(self, speech_steps):
                return 1500

            def encode(self, mels):
                return mels

            def with_cancellation(self, cancellation):
                return self

            def decode(self, requests, prompt):
                text, steps_per_token, confidence = next(script)
                tokens = vocabulary.encode(text)[: requests[0].max_tokens]
                steps = np.minimum(
                    np.arange(len(tokens) + 1) * steps_per_token, requests[0].speech_steps
                )
                return [DecodeResult(tokens, [confidence] * len(tokens), steps.tolist())]

        ScriptedEngine.vocabulary = vocabulary
        monkeypatch.setattr(
            "speechdx.asr.whisper.recognizer.load_engine", lambda *_: ScriptedEngine()
        )
        packer, ones = WindowPacker(), np.ones(188, np.float32)
        packer.push(VadFrames(np.zeros((188, FRAME_SAMPLES), np.float32), ones, ones > 0))
        recognizer = WhisperRecognizer(Runtime(), resolve_asr_settings())
        (result,) = recognizer.recognize(packer.flush(), check_language=False)
        codes = {warning.code for warning in result.warnings}
        return " ".join(word.text for word in result.words), codes

    return run_script


@pytest.mark.parametrize("echo", [PROMPT, "I mean " * 100])
def test_a_prompt_echo_is_retried_without_the_prompt(recognize, echo):
    outputs = [(echo, 10, 0.9), ("the boy is up there now", 50, 0.9)]
    assert recognize(*outputs) == ("the boy is up there now", {"prompt_echo"})


def test_a_loop_keeps_only_the_words_that_match_audio(recognize):
    assert recognize(("no " * 200, 50, 0.9)) == ("no no no no no no", {"recognition_loop"})


def test_speech_after_an_early_stop_is_recovered(recognize):
    assert (
        recognize(*[("the boy", 50, 0.9)] * 2, ("is up there now", 50, 0.9))[0]
        == "the boy is up there now"
    )


def test_a_low_confidence_retry_of_skipped_speech_is_discarded(recognize):
    assert recognize(*[("the boy", 50, 0.9)] * 2, ("thanks for watching", 50, 0.2))[0] == "the boy"


def test_an_early_stop_is_first_retried_without_the_prompt(recognize):
    full_text = "the boy is up there now"
    assert recognize(("the boy", 50, 0.9), (full_text, 50, 0.9)) == (full_text, set())


def test_the_prompt_contains_no_scored_word(runtime, parsed):
    assert (
        measure_transcript(runtime, make_dialogue(PROMPT), "cookie-theft")[
            "information_units"
        ].value
        == 0
    )
    cinderella_forms = {
        word.form for word in split_words((EXAMPLES / "cinderella.txt").read_text())
    }
    _, parse = parsed(PROMPT)
    assert not cinderella_forms & {
        token.text for token in parse if token.pos in {"NOUN", "PROPN"}
    } - {"one"}
