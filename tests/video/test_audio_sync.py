"""Video stays synchronized with the audio despite timestamp gaps, jumps, drift and resets."""

import numpy as np
import pytest

from speechdx.io.media.audio import read_audio
from speechdx.io.media.video import read_video_duration, read_video_frames
from speechdx.types.options import Options
from speechdx.types.transcript import Span
from video_support import concatenate_files, remux_with_timestamps, write_clap_video

VIDEO_STREAM, AUDIO_STREAM = 0, 1


def find_onsets(times, is_on):
    return [
        time
        for time, is_active, was_active in zip(times, is_on, [False, *is_on], strict=False)
        if is_active > was_active
    ]


def find_clap_times(path, start=0):
    """Return the clap times in the audio, after asserting that the video flashes match them."""
    audio, _ = read_audio(path, Options(start=start))
    peaks = np.abs(audio.samples[: len(audio.samples) // 160 * 160]).reshape(-1, 160).max(axis=1)
    audio_onsets = find_onsets(start + np.arange(len(peaks)) / 100, (peaks > 0.2).tolist())
    frames = list(read_video_frames(path, Span(start, start + audio.duration), 20))
    is_white = [bool(frame.pixels.mean() > 127) for frame in frames]
    assert find_onsets([frame.time for frame in frames], is_white) == pytest.approx(
        audio_onsets, abs=0.1
    )
    return audio_onsets


@pytest.mark.parametrize(
    ("suffix", "second_start"), [("ts", 0), ("ts", 5000), ("mkv", 0), ("mp4", 0)]
)
def test_concatenated_videos_are_read_completely(tmp_path, suffix, second_start):
    first_path = write_clap_video(tmp_path / f"a.{suffix}", 6, [1])
    second_path = write_clap_video(tmp_path / f"b.{suffix}", 6, [2, 5], start=second_start)
    path = concatenate_files(tmp_path / f"all.{suffix}", first_path, second_path, first_path)
    assert find_clap_times(path) == pytest.approx([1, 8, 11, 13], abs=0.15)
    assert find_clap_times(path, start=10.5) == pytest.approx([11, 13], abs=0.15)
    assert read_video_duration(path) == pytest.approx(18, abs=0.3)


@pytest.mark.parametrize("gap_seconds", [3, 60])
def test_video_stays_synchronized_across_an_audio_gap(tmp_path, gap_seconds):
    original_path = write_clap_video(tmp_path / "a.mp4", gap_seconds + 6, [1, gap_seconds + 4])
    path = remux_with_timestamps(
        original_path,
        tmp_path / "b.mkv",
        lambda t: None if 2 < t < 2 + gap_seconds else t,
        [AUDIO_STREAM],
    )
    assert find_clap_times(path) == pytest.approx([1, gap_seconds + 4], abs=0.05)
    assert find_clap_times(path, start=gap_seconds + 3.5) == pytest.approx(
        [gap_seconds + 4], abs=0.05
    )


@pytest.mark.parametrize(
    "map_time",
    [lambda time: time + 3600 * (time > 3), lambda time: time * 1.04, lambda time: time * 0.96],
    ids=["jump", "slow sound", "fast sound"],
)
def test_video_stays_synchronized_when_audio_timestamps_are_corrected(tmp_path, map_time):
    original_path = write_clap_video(tmp_path / "a.mp4", 16, [1, 8, 14])
    path = remux_with_timestamps(
        original_path, tmp_path / "b.mkv", map_time, [VIDEO_STREAM, AUDIO_STREAM]
    )
    assert find_clap_times(path) == pytest.approx([1, 8, 14], abs=0.1)
    assert find_clap_times(path, start=12) == pytest.approx([14], abs=0.1)


@pytest.mark.parametrize("reset_stream", [VIDEO_STREAM, AUDIO_STREAM])
def test_a_timestamp_reset_in_only_one_stream_is_handled(tmp_path, reset_stream):
    original_path = write_clap_video(tmp_path / "a.ts", 12, [1, 8])
    all_streams = [VIDEO_STREAM, AUDIO_STREAM]
    first_half = remux_with_timestamps(
        original_path, tmp_path / "b.ts", lambda time: time if time < 6 else None, all_streams
    )
    second_half = remux_with_timestamps(
        original_path, tmp_path / "c.ts", lambda time: time if time >= 6 else None, all_streams
    )
    second_half = remux_with_timestamps(
        second_half, tmp_path / "d.ts", lambda time: time - 5, [reset_stream]
    )
    assert find_clap_times(
        concatenate_files(tmp_path / "both.ts", first_half, second_half)
    ) == pytest.approx([1, 8], abs=0.15)
