from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import resample_poly

from room_support import add_reverberation
from speechdx.io.media.audio import read_audio
from speechdx.preprocessing.quality import check_recording, has_untranscribed_speech
from speechdx.preprocessing.vad import VoiceActivity
from speechdx.types.audio import Audio
from speechdx.types.options import Options
from speechdx.types.transcript import Span, Transcript, Word
from support import EXAMPLES


def load_with_fake_transcript(runtime, path, **options):
    audio, _ = read_audio(path, Options(**options))
    voiced = VoiceActivity(runtime, audio).spans
    return audio, Transcript(tuple(Word("word", s.start, s.end) for s in voiced), voiced)


def get_warning_codes(audio, transcript):
    return [notice.code for notice in check_recording(audio, transcript.voiced)]


def clip_oversampled(samples):
    return resample_poly(np.clip(5 * resample_poly(samples, 3, 1), -1, 1), 1, 3)


def add_noise(samples):
    return samples + np.random.default_rng(0).normal(0, 1.5 * samples.std(), len(samples))


@pytest.fixture(scope="module")
def example(runtime):
    return load_with_fake_transcript(runtime, EXAMPLES / "cookie_theft.wav", start=5, end=30)


@pytest.mark.parametrize("name", ["cookie_theft", "cinderella"])
def test_the_examples_are_clean(runtime, name):
    assert get_warning_codes(*load_with_fake_transcript(runtime, EXAMPLES / f"{name}.wav")) == []


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("speech/ami_FEE013.flac", []),
        ("speech/mfa_whispered.flac", []),
        ("speech/mfa_cold_corpus.flac", []),
        ("formats/opus.opus", []),
        ("formats/commonvoice_en.mp3", []),
        ("formats/mulaw_8k.wav", ["telephone_bandwidth"]),
        ("dialog/bank_call.flac", ["telephone_bandwidth"]),
    ],
)
def test_real_recordings(runtime, media, name, expected):
    assert get_warning_codes(*load_with_fake_transcript(runtime, media / name)) == expected


@pytest.mark.parametrize(
    ("degrade", "code"),
    [
        (clip_oversampled, "clipping"),
        (lambda samples: 0.2 * np.clip(samples, -0.2, 0.2), "clipping"),
        (lambda samples: samples / 100, "low_level"),
        (lambda samples: add_reverberation(samples, 0.6), "reverberation"),
        (add_noise, "heavy_noise"),
        (lambda samples: np.pad(add_noise(samples), (0, len(samples))), "heavy_noise"),
        (lambda samples: resample_poly(resample_poly(samples, 1, 2), 2, 1), "telephone_bandwidth"),
    ],
)
def test_each_degradation_gives_only_its_own_warning(example, degrade, code):
    audio, transcript = example
    degraded_audio = replace(audio, samples=degrade(audio.samples).astype(np.float32))
    assert get_warning_codes(degraded_audio, transcript) == [code]


def test_mostly_untranscribed_speech_is_detected(example):
    _, transcript = example
    assert has_untranscribed_speech(replace(transcript, words=transcript.words[:2]))
    assert not has_untranscribed_speech(replace(transcript, words=transcript.words[1:]))


@pytest.mark.parametrize("voiced", [(), (Span(0, 1),)])
def test_silence_gives_a_low_level_warning(voiced):
    silence = Audio(np.zeros(32_000, np.float32))
    assert get_warning_codes(silence, Transcript((), voiced)) == ["low_level"]


def test_very_short_audio_gives_no_warning():
    assert get_warning_codes(Audio(np.ones(10, np.float32)), Transcript(())) == []
