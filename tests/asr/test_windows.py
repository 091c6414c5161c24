from itertools import pairwise

import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor
from hypothesis import given, settings
from hypothesis import strategies as st

from speechdx.asr.streaming import map_word_times
from speechdx.asr.whisper.features import compute_log_mel
from speechdx.asr.whisper.token_times import compute_token_steps
from speechdx.preprocessing.vad import FRAME_SAMPLES, FRAME_SECONDS, VadFrames, VoiceActivity
from speechdx.preprocessing.windows import MIN_VOICED_SECONDS, WindowPacker
from speechdx.types.audio import SAMPLE_RATE, Audio
from speechdx.types.transcript import Word
from support import EXAMPLE, read_samples

deterministic = settings(derandomize=True, deadline=None, database=None, max_examples=40)
voiced_masks = st.lists(st.integers(1, 400), min_size=1, max_size=14).map(
    lambda lengths: np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)
)


def pack_windows(voiced, block_size):
    packer, windows = WindowPacker(), []
    for start in range(0, len(voiced), block_size):
        block_mask = voiced[start : start + block_size]
        samples = np.zeros((len(block_mask), FRAME_SAMPLES), np.float32)
        windows += packer.push(VadFrames(samples, block_mask.astype(np.float32), block_mask))
    return windows + packer.flush()


@deterministic
@given(voiced_masks, st.integers(1, 200))
def test_windows_contain_each_voiced_frame_once_for_any_block_size(voiced, block_size):
    windows = pack_windows(voiced, block_size)
    packed_indices = [index for window in windows for index in window.indices[window.voiced]]
    voiced_indices = np.flatnonzero(voiced).tolist()
    assert packed_indices == voiced_indices[: len(packed_indices)]
    # Only a very short sound at the end may be dropped, because it is too short for a window.
    assert (len(voiced_indices) - len(packed_indices)) * FRAME_SECONDS < MIN_VOICED_SECONDS
    assert all(len(window) * FRAME_SECONDS <= 30 for window in windows)
    assert [window.indices.tolist() for window in windows] == [
        window.indices.tolist() for window in pack_windows(voiced, 64)
    ]


@deterministic
@given(voiced_masks, st.lists(st.floats(0, 1), min_size=2, max_size=30))
def test_mapped_words_are_ordered_and_inside_speech(voiced, boundaries):
    for window in pack_windows(voiced, 64):
        times = np.sort(boundaries) * len(window) * FRAME_SECONDS
        words = [Word("a", start, end) for start, end in pairwise(times)]
        mapped_words = map_word_times(words, window, start=7)
        edges = [time for word in mapped_words for time in (word.start, word.end)]
        assert edges == sorted(edges)
        assert len(mapped_words) == (len(words) if window.find_spans() else 0)
        for word in mapped_words:
            frame = round(((word.start + word.end) / 2 - 7) / FRAME_SECONDS)
            assert voiced[max(0, frame - 3) : frame + 3].any()


@deterministic
@given(st.lists(st.integers(8, 40), min_size=2, max_size=20))
def test_token_steps_match_the_attention_boundaries(lengths):
    token_of_step = np.repeat(np.arange(len(lengths)), lengths)
    attention = (token_of_step == np.arange(len(lengths))[:, None]).astype(np.float32)[None] + 0.01
    assert compute_token_steps(attention) == [0, *np.cumsum(lengths)[:-1]]


def test_the_spectrogram_matches_faster_whispers():
    samples = read_samples(EXAMPLE)[: 5 * SAMPLE_RATE]
    expected = FeatureExtractor()(samples, padding=0)
    assert np.abs(compute_log_mel(samples, 80) - expected).max() < 1e-3


def test_pauses_spliced_into_real_speech_are_measured_within_100_ms(runtime, media):
    rng, errors = np.random.default_rng(0), []
    for clip in sorted((media / "speech").glob("*.flac")):
        samples = read_samples(clip)[: 25 * SAMPLE_RATE]
        frames = samples[: len(samples) // 1600 * 1600].reshape(-1, 1600)
        levels = np.diff(frames).std(axis=1)
        quiet_frame = frames[np.argsort(levels)[len(levels) // 50]]
        # Cut where the speech is loud, so that no natural pause adds to the spliced one.
        for frame_index in np.argsort(-np.minimum(levels[:-1], levels[1:])[10:-10])[[0, 3, 6, 9]]:
            splice_index, pause = (frame_index + 11) * 1600, rng.choice([0.3, 0.5, 1, 3])
            spliced = [
                samples[:splice_index],
                synthesize_room_tone(quiet_frame, pause, rng),
                samples[splice_index:],
            ]
            spans = VoiceActivity(runtime, Audio(np.concatenate(spliced))).spans
            middle = splice_index / SAMPLE_RATE + pause / 2
            start = max(span.end for span in spans if span.start < middle)
            errors.append(
                abs(min(span.start for span in spans if span.start > middle) - start - pause)
            )
    assert np.median(errors) < 0.05
    assert np.mean(np.array(errors) <= 0.1) >= 0.9


def synthesize_room_tone(quiet_frame, seconds, rng):
    """Return noise with the level and spectrum of `quiet_frame`."""
    size = int(seconds * SAMPLE_RATE)
    spectrum = np.abs(np.fft.rfft(quiet_frame * np.hanning(len(quiet_frame)), size))
    noise = np.fft.irfft(spectrum * np.exp(2j * np.pi * rng.random(len(spectrum))), size)
    return (noise * quiet_frame.std() / (noise.std() + 1e-12)).astype(np.float32)
