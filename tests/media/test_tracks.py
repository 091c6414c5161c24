"""Files with several audio tracks."""

import numpy as np
import pytest

from speechdx import InputError, Screener
from speechdx.io.media.audio import read_audio
from speechdx.types.options import Options
from support import EXAMPLE, get_forms, make_silence, read_samples
from video_support import generate_tone, remux_with_timestamps, write_tracks

RATE = 16_000


@pytest.fixture(scope="module")
def speech():
    return read_samples(EXAMPLE)[: 8 * RATE]


def measure_pitch(audio, second):
    """Return the dominant frequency in that second, in Hz, or 0 for silence."""
    samples = audio.samples[second * RATE : (second + 1) * RATE]
    return int(np.abs(np.fft.rfft(samples)).argmax()) if samples.std() > 0.02 else 0


@pytest.mark.slow
def test_words_on_the_second_track_are_transcribed(tmp_path, speech):
    path = write_tracks(tmp_path / "a.m4a", [(make_silence(2), RATE), (speech, RATE)], codec="aac")
    screener = Screener(model="starter", device="cpu", asr_model="tiny.en")
    assert "kitchen" in get_forms(screener.transcribe(path).transcript)


def test_each_track_keeps_its_own_start_and_rate(tmp_path):
    tracks = [(generate_tone(2, 300, 48_000), 48_000, 4), (generate_tone(2, 700, 8000), 8000, 1)]
    path = write_tracks(tmp_path / "a.mka", tracks)
    audio, warnings = read_audio(path, Options())
    assert [measure_pitch(audio, second) for second in range(5)] == [700, 700, 0, 300, 300]
    assert warnings == []
    assert read_audio(path, Options(start=3))[0].duration == pytest.approx(2, abs=0.01)


def test_channels_are_counted_across_tracks(tmp_path):
    stereo = np.stack([generate_tone(2, 300), generate_tone(2, 500)], axis=1)
    path = write_tracks(tmp_path / "a.mka", [(stereo, RATE), (generate_tone(3, 700), RATE)])
    channel_audios = [read_audio(path, Options(channel=channel))[0] for channel in (1, 2, 3)]
    assert [measure_pitch(audio, 0) for audio in channel_audios] == [300, 500, 700]
    assert all(
        len(audio.other_channels) == len(audio.samples) == 3 * RATE for audio in channel_audios
    )
    with pytest.raises(InputError, match="no channel 4: the audio has 3"):
        read_audio(path, Options(channel=4))


@pytest.mark.parametrize(("delay", "sign"), [(0, 1), (5, 1), (1024, 1), (-700, 1), (0, -1)])
def test_a_duplicate_track_causes_no_echo(tmp_path, speech, delay, sign):
    duplicate = sign * np.roll(speech, delay)
    path = write_tracks(
        tmp_path / "a.mka", [(speech, RATE), (np.stack([duplicate] * 2, axis=1), RATE)]
    )
    audio, warnings = read_audio(path, Options())
    assert np.allclose(audio.samples[2000:-2000], speech[2000:-2000], atol=1e-3)
    assert warnings == []


def test_a_duplicate_track_keeps_its_additional_content(tmp_path, speech):
    extended_speech = np.concatenate([speech, generate_tone(2, 700) / 4])
    audio, _ = read_audio(
        write_tracks(tmp_path / "a.mka", [(speech, RATE), (extended_speech, RATE)]), Options()
    )
    assert measure_pitch(audio, 8) == 700


def test_a_long_gap_in_one_track_is_kept_if_another_track_continues(tmp_path):
    original_path = write_tracks(
        tmp_path / "a.mka", [(generate_tone(70, 300), RATE), (generate_tone(60, 700), RATE, 2)]
    )
    path = remux_with_timestamps(
        original_path, tmp_path / "b.mka", lambda time: None if 2 < time < 65 else time, [0]
    )
    audio, _ = read_audio(path, Options())
    assert [measure_pitch(audio, second) for second in (0, 30, 63, 67)] == [300, 700, 0, 300]


@pytest.mark.parametrize("track_index", [0, 1])
def test_an_undecodable_track_is_skipped_with_a_warning(tmp_path, speech, track_index):
    path = write_tracks(tmp_path / "a.mka", [(speech, RATE)] * 2)
    data = path.read_bytes()
    offset = (data.index, data.rindex)[track_index](b"A_FLAC")
    path.write_bytes(data[:offset] + b"A_NEW_" + data[offset + 6 :])
    audio, (warning,) = read_audio(path, Options())
    assert np.allclose(audio.samples, speech, atol=1e-4)
    assert warning.code == "track_left_out"
    assert f"track {track_index + 1} " in warning.message
    path.write_bytes(data.replace(b"A_FLAC", b"A_NEW_"))
    with pytest.raises(InputError, match="cannot be decoded"):
        read_samples(path)
