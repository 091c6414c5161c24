"""Audio is positioned by its timestamps, and concatenated files are read completely."""

import tracemalloc

import numpy as np
import pytest

from speechdx import Screener
from speechdx.io.media.audio import read_audio
from speechdx.types.options import Options
from support import EXAMPLE, make_silence, read_samples
from video_support import concatenate_files, generate_tone, remux_with_timestamps, write_tracks

RATE = 16_000


@pytest.fixture
def tone_path(tmp_path):
    """Ten seconds of a tone, in packets of 20 ms."""
    return write_tracks(tmp_path / "steady.mka", [(generate_tone(10), RATE)], codec="pcm_s16le")


def find_silent_times(samples):
    levels = np.abs(samples[: len(samples) // 160 * 160]).reshape(-1, 160).max(axis=1)
    return np.flatnonzero(levels < 0.01) / 100


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [("webm", "libopus"), ("mka", "pcm_s16le"), ("m4a", "aac"), ("ts", "aac"), ("flv", "aac")],
)
def test_dropped_packets_become_silence_with_a_warning(tmp_path, suffix, codec):
    original_path = write_tracks(tmp_path / f"a.{suffix}", [(generate_tone(10), RATE)], codec=codec)
    path = remux_with_timestamps(
        original_path, tmp_path / f"b.{suffix}", lambda time: None if 3 <= time < 6 else time
    )
    audio, (warning,) = read_audio(path, Options())
    assert audio.duration == pytest.approx(len(read_samples(original_path)) / RATE, abs=0.07)
    assert not audio.samples[round(3.2 * RATE) : round(5.8 * RATE)].any()
    assert np.abs(audio.samples[round(6.3 * RATE) :][:160]).max() > 0.3
    assert warning.code == "microphone"
    assert "first at 3." in warning.message
    later_audio, warnings = read_audio(path, Options(start=7, end=9))
    assert np.array_equal(later_audio.samples, audio.samples[7 * RATE : 9 * RATE])
    assert warnings == []


@pytest.mark.slow
def test_a_gap_counts_as_a_pause_and_slows_the_rate(tmp_path):
    speech = read_samples(EXAMPLE)[: 12 * RATE]
    samples_with_pause = np.concatenate([speech[: 6 * RATE], make_silence(3), speech[6 * RATE :]])
    original_path = write_tracks(tmp_path / "a.webm", [(samples_with_pause, RATE)], codec="libopus")
    gapped_path = remux_with_timestamps(
        original_path, tmp_path / "b.webm", lambda time: None if 6.1 < time < 8.9 else time
    )
    screener = Screener(model="starter", device="cpu", asr_model="tiny.en", speaker="all")
    expected, actual = (screener.screen(path).measures for path in (original_path, gapped_path))
    assert actual["long_pauses"].value == expected["long_pauses"].value >= 1
    rate = expected["speech_rate"].value
    assert actual["speech_rate"].value == pytest.approx(rate, rel=0.05)


def test_many_short_gaps_preserve_the_duration(tone_path, tmp_path):
    path = remux_with_timestamps(
        tone_path, tmp_path / "a.mka", lambda t: None if round(t * 50) % 10 == 5 else t
    )
    assert len(read_samples(path)) / RATE == pytest.approx(10, abs=0.11)


def patch_timestamps(path, map_time):
    """Patch the times in the Matroska blocks, as muxers reject non-monotonic timestamps."""
    data = bytearray(path.read_bytes())
    # A block's ID, size and track number. Its time within the cluster follows.
    block_header = b"\xa3" + (0x4000 + 4 + 640).to_bytes(2) + b"\x81"
    offset, index = data.find(block_header), 0
    while offset >= 0:
        change_ms = round(1000 * (map_time(index / 50) - index / 50))
        time = int.from_bytes(data[offset + 4 : offset + 6], signed=True) + change_ms
        data[offset + 4 : offset + 6] = time.to_bytes(2, signed=True)
        offset, index = data.find(block_header, offset + 640), index + 1
    assert index == 500
    target = path.with_stem("restamped")
    target.write_bytes(data)
    return target


FAULTS = {
    "jitter": lambda time: time + np.random.default_rng(round(time * 50)).uniform(0, 0.15),
    "rounding": lambda time: round(time * 4) / 4,
    "stall": lambda time: max(time, 4.8) if time > 4 else time,
    "stray": lambda time: time + 20 * (time == 4),
    "slow drift": lambda time: time * 1.03,
    "overlap": lambda time: time - 0.3 * (time >= 4),
    "overlap that ends": lambda time: time - 0.3 * (3 <= time < 7),
    "restart": lambda time: time - 4 * (time >= 5),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faulty_timestamps_change_no_sample(tone_path, fault):
    audio, warnings = read_audio(patch_timestamps(tone_path, FAULTS[fault]), Options())
    assert np.array_equal(audio.samples, read_samples(tone_path))
    assert warnings == []


@pytest.mark.parametrize("suffix", ["mka", "mov"])
@pytest.mark.parametrize("jump", [120, 3600, 36_000])
def test_a_large_timestamp_jump_is_removed_in_bounded_memory(tmp_path, suffix, jump):
    original_path = write_tracks(
        tmp_path / f"a.{suffix}",
        [(generate_tone(10), RATE)],
        codec="flac" if suffix == "mka" else "aac",
    )
    path = remux_with_timestamps(
        original_path, tmp_path / f"b.{suffix}", lambda time: time + jump * (time > 5)
    )
    tracemalloc.start()
    audio, (warning,) = read_audio(path, Options())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert audio.duration == pytest.approx(10, abs=0.15)
    assert "jumps ahead at 5." in warning.message or "jumps ahead at 4.9" in warning.message
    assert peak < 5e6


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        ("mp3", "mp3"),
        ("aac", "aac"),
        ("ts", "aac"),
        ("m4a", "aac"),
        ("opus", "libopus"),
        ("webm", "libopus"),
        ("wav", "pcm_s16le"),
    ],
)
def test_concatenated_files_with_different_rates_and_layouts_are_read_completely(
    tmp_path, suffix, codec
):
    def write_part(name, samples, rate):
        return write_tracks(tmp_path / f"{name}.{suffix}", [(samples, rate)], codec=codec)

    mono_16_khz = write_part("low", generate_tone(3), RATE)
    stereo_48_khz = write_part(
        "high", np.stack([generate_tone(3, rate=48_000)] * 2, axis=1), 48_000
    )
    parts = [mono_16_khz, stereo_48_khz, mono_16_khz, mono_16_khz, stereo_48_khz]
    audio, warnings = read_audio(concatenate_files(tmp_path / f"all.{suffix}", *parts), Options())
    assert audio.duration == pytest.approx(15, abs=0.6)
    assert len(find_silent_times(audio.samples)) < 60
    assert warnings == []
    for second in (1, 4, 7, 10, 13):
        samples = audio.samples[second * RATE : (second + 1) * RATE]
        assert np.abs(np.fft.rfft(samples)).argmax() == 440
        assert samples.max() == pytest.approx(0.4, abs=0.06)
