import tracemalloc

import numpy as np
import pytest
from afx_audio.extractors.egemaps import extract_egemaps_lld
from hypothesis import given, settings
from hypothesis import strategies as st

from speechdx.io.media.audio import read_audio
from speechdx.tasks.discourse.cinderella.acoustics import extract_span_acoustics
from speechdx.types.audio import SAMPLE_RATE, Audio
from speechdx.types.options import Options
from speechdx.types.transcript import Span
from support import EXAMPLES

LOUDNESS, PITCH = 0, 10
WORDS = [Span(start, start + 0.3) for start in np.arange(0.5, 6, 0.35)]


@pytest.fixture(scope="module")
def speech():
    return read_audio(EXAMPLES / "cinderella.wav", Options(end=7))[0]


def synthesize_vowel(hertz, seconds):
    phase = 2 * np.pi * hertz * np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    return sum(np.sin(k * phase) / k for k in range(1, 20)).astype(np.float32) / 10


def test_each_span_gets_its_pitch_and_loudness_given_a_start_offset():
    samples = np.r_[
        synthesize_vowel(110, 1), synthesize_vowel(220, 1) / 4, np.zeros(SAMPLE_RATE, np.float32)
    ]
    spans = [Span(61.2, 61.8), Span(60.2, 60.8), Span(62.3, 62.8)]
    high, low, silent = extract_span_acoustics(Audio(samples, start=60), spans)
    assert (low[PITCH], high[PITCH]) == pytest.approx((24, 36), abs=0.1)
    assert low[LOUDNESS] > high[LOUDNESS] > silent[LOUDNESS]
    assert not silent[PITCH:].any()


def test_blockwise_analysis_matches_a_single_pass(speech):
    frames = extract_egemaps_lld(speech.samples, SAMPLE_RATE)["egemaps_lld"].T
    masked_frames = np.ma.masked_invalid(frames)
    means = [
        masked_frames[round(w.start * 100) - 2 : round(w.end * 100) - 2].mean(axis=0) for w in WORDS
    ]
    expected, actual = np.ma.stack(means).filled(0), extract_span_acoustics(speech, WORDS)
    correlations = [np.corrcoef(pair)[0, 1] for pair in zip(actual.T, expected.T, strict=True)]
    assert min(correlations) > 0.9


def test_the_recording_level_does_not_matter(speech):
    quiet = extract_span_acoustics(Audio(speech.samples / 128), WORDS)
    assert quiet == pytest.approx(extract_span_acoustics(speech, WORDS), rel=1e-3, abs=1e-4)


def test_rumble_does_not_set_the_level(speech):
    rumble = 0.3 + 0.5 * np.sin(2 * np.pi * 5 * np.arange(len(speech.samples)) / SAMPLE_RATE)
    noisy = extract_span_acoustics(Audio(np.float32(speech.samples + rumble)), WORDS)
    clean = extract_span_acoustics(speech, WORDS)
    assert noisy[:, LOUDNESS] == pytest.approx(clean[:, LOUDNESS], rel=0.05, abs=0.01)


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(
    st.integers(0, 8000),
    st.sampled_from([0, 1e-30, 1e-4, 1, 1e5]),
    st.lists(st.tuples(st.floats(-1, 1), st.floats(0, 1)), max_size=4),
)
def test_values_are_always_finite(length, level, starts_and_lengths):
    spans = [Span(start, start + seconds) for start, seconds in starts_and_lengths]
    values = extract_span_acoustics(
        Audio(synthesize_vowel(150, 0.5)[:length] * np.float32(level)), spans
    )
    assert values.shape == (len(spans), 25) and np.isfinite(values).all()


def test_memory_does_not_grow_with_a_spans_length():
    def measure_peak_memory(seconds):
        audio = Audio(np.zeros(seconds * SAMPLE_RATE, np.float32))
        tracemalloc.start()
        extract_span_acoustics(audio, [Span(0, seconds)])
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak_bytes

    assert measure_peak_memory(60) < 1.2 * measure_peak_memory(10)
