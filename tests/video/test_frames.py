import io
from fractions import Fraction

import av
import numpy as np
import pytest

from speechdx import limits
from speechdx.errors import LimitError
from speechdx.io.media.video import has_video, read_video_duration, read_video_frames
from speechdx.types.transcript import Span
from support import EXAMPLES
from video_support import write_video

FULL_SPAN = Span(0, 1000)
B_FRAMES = {"preset": "veryfast", "g": "60", "bf": "3", "b_strategy": "0", "sc_threshold": "0"}


def draw_time_bars(times):
    """Return frames that encode their own time, as a bar of 8 pixels per second."""
    frames = np.zeros((len(times), 16, 128, 3), np.uint8)
    for frame, time in zip(frames, times, strict=True):
        frame[:, : round(8 * time)] = 255
    return frames


def read_time_bars(decoded_frames):
    return [(frame.pixels[8, :, 1] > 127).sum() / 8 for frame in decoded_frames]


def make_marked_frame():
    frame = np.zeros((48, 64, 3), np.uint8)
    frame[:16, :16] = 255
    return frame


@pytest.mark.parametrize("quarter_turns", [0, 1, 2, 3])
def test_a_rotation_tag_is_applied(tmp_path, quarter_turns):
    path = write_video(
        tmp_path / "a.mp4",
        [np.rot90(make_marked_frame(), -quarter_turns)] * 2,
        rotation=90 * quarter_turns,
    )
    assert np.array_equal(
        next(read_video_frames(path, FULL_SPAN, 4)).pixels > 127, make_marked_frame() > 127
    )


def test_a_mirror_tag_is_not_treated_as_a_rotation(tmp_path):
    path = write_video(tmp_path / "a.mp4", [make_marked_frame()[:, ::-1]] * 2, mirrored=True)
    assert np.array_equal(
        next(read_video_frames(path, FULL_SPAN, 4)).pixels > 127, make_marked_frame() > 127
    )


def test_pixels_are_made_square(tmp_path):
    path = write_video(
        tmp_path / "a.mp4", [make_marked_frame()[:, ::2]] * 2, pixel_aspect=Fraction(2)
    )
    assert next(read_video_frames(path, FULL_SPAN, 4)).pixels.shape == (48, 64, 3)


def test_a_varying_frame_rate_is_resampled_by_timestamp(tmp_path):
    times = np.r_[np.arange(0, 3, 1 / 60), np.arange(3, 8, 1 / 8)]
    path = write_video(tmp_path / "a.mp4", draw_time_bars(times), times, rate=30, options=B_FRAMES)
    decoded_frames = list(read_video_frames(path, FULL_SPAN, 4))
    assert [frame.time for frame in decoded_frames] == pytest.approx(np.arange(32) / 4, abs=0.02)
    assert read_time_bars(decoded_frames) == pytest.approx(np.arange(32) / 4, abs=0.13)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.ts", "libx264"), ("a.avi", "mpeg4")],
)
def test_only_the_requested_span_is_read(tmp_path, name, codec):
    frames = draw_time_bars(np.arange(0, 14, 1 / 30))
    path = write_video(tmp_path / name, frames, codec=codec, rate=30, options=B_FRAMES)
    decoded_frames = list(read_video_frames(path, Span(9, 11), 4))
    assert [frame.time for frame in decoded_frames] == pytest.approx(
        np.arange(9, 11, 0.25), abs=0.04
    )
    assert read_time_bars(decoded_frames) == pytest.approx(np.arange(9, 11, 0.25), abs=0.13)


def test_a_late_start_is_reached_by_seeking(tmp_path):
    class CountingReader(io.BytesIO):
        count = 0

        def read(self, size):
            self.count += len(data := super().read(size))
            return data

    noise = np.random.default_rng(0).integers(0, 255, (600, 64, 64, 3), np.uint8)
    options = {"preset": "ultrafast", "g": "4", "crf": "10"}
    file = CountingReader(write_video(tmp_path / "a.mp4", noise, options=options).read_bytes())
    assert len(list(read_video_frames(file, Span(100, 102), 4))) == 8
    assert file.count < len(file.getvalue()) / 4


def test_time_starts_at_the_first_audio_sample(tmp_path):
    path = write_video(tmp_path / "a.mkv", draw_time_bars(np.arange(24) / 4), audio_start=2)
    decoded_frames = list(read_video_frames(path, FULL_SPAN, 1))
    assert [frame.time for frame in decoded_frames] == pytest.approx([0, 1, 2, 3])
    assert read_time_bars(decoded_frames) == pytest.approx([2, 3, 4, 5])


def test_a_recording_with_no_declared_duration_is_measured(tmp_path):
    path = write_video(
        tmp_path / "a.mkv", draw_time_bars(np.arange(21) / 4), muxer_options={"live": "1"}
    )
    with av.open(path) as container:
        assert container.duration is None
    assert read_video_duration(path) == pytest.approx(5)


def test_a_frame_over_the_pixel_limit_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FRAME_PIXELS", 32 * 32)
    with pytest.raises(LimitError, match="64 x 48"):
        next(
            read_video_frames(write_video(tmp_path / "a.mp4", [make_marked_frame()]), FULL_SPAN, 4)
        )


def test_cover_art_is_not_video(tmp_path):
    path = tmp_path / "a.mp3"
    with av.open(path, "w") as container:
        audio = container.add_stream("mp3", rate=16_000, layout="mono")
        cover = container.add_stream("png", width=64, height=48, pix_fmt="rgb24")
        container.mux(cover.encode(av.VideoFrame.from_ndarray(make_marked_frame(), "rgb24")))
        container.mux(cover.encode(None))
        block = av.AudioFrame.from_ndarray(np.zeros((1, 16_000), np.int16), "s16", "mono")
        block.sample_rate = 16_000
        container.mux(audio.encode(block) + audio.encode(None))
    with av.open(path) as container:
        assert container.streams.video
    assert not has_video(path)
    assert not has_video(EXAMPLES / "cinderella.wav")
    assert has_video(write_video(tmp_path / "a.mp4", [make_marked_frame()]))


@pytest.mark.parametrize(
    "name", ["hevc_10bit.mov", "mpeg4.avi", "rotated_portrait.mov", "vp8.webm"]
)
def test_real_formats_give_evenly_spaced_frames(media, name):
    times = [
        frame.time
        for frame in read_video_frames(media / "formats" / f"video_{name}", Span(0, 4), 4)
    ]
    assert times == pytest.approx(np.arange(16) / 4, abs=0.04)
