"""Benchmark inputs of fixed durations, cut from any directory of recordings."""

import wave
from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np

from speechdx.batch import find_visits
from speechdx.batch.directories import is_recording
from speechdx.io.media.audio import read_audio
from speechdx.types.audio import SAMPLE_RATE, Floats
from speechdx.types.options import Options

VIDEO_RATE = 30


def find_recordings(directory: Path) -> list[Path]:
    return [visit.source for visit in find_visits([directory])[0] if is_recording(visit.source)]


def concatenate_recordings(recordings: list[Path]) -> Floats:
    """All recordings end to end, each at the same peak level."""
    clips = [read_audio(path, Options())[0].samples for path in recordings]
    return np.concatenate([clip * (0.7 / np.abs(clip).max()) for clip in clips])


def extract_excerpts(speech: Floats, seconds: int, count: int) -> list[Floats]:
    """Evenly spaced excerpts, which wrap round at the end."""
    starts = np.linspace(0, len(speech), count, endpoint=False).astype(int)
    return [speech.take(start + np.arange(seconds * SAMPLE_RATE), mode="wrap") for start in starts]


def write_wav(path: Path, samples: Floats) -> Path:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())
    return path


def write_video(path: Path, video_source: Path, samples: Floats) -> Path:
    """Write 720p H.264 at 30 fps: the frames of `video_source`, looped over `samples`."""
    with av.open(str(video_source)) as source:
        frames = islice(source.decode(video=0), 20 * VIDEO_RATE)
        video_frames = [frame.reformat(1280, 720, "yuv420p") for frame in frames]
    with av.open(str(path), "w") as output:
        video = output.add_stream("h264", VIDEO_RATE, {"preset": "veryfast", "g": "60"})
        video.width, video.height = 1280, 720
        audio = output.add_stream("aac", SAMPLE_RATE, layout="mono")
        count = len(samples) * VIDEO_RATE // SAMPLE_RATE
        for index, video_frame in enumerate(islice(cycle(video_frames), count)):
            video_frame.pts, video_frame.time_base = index, Fraction(1, VIDEO_RATE)
            video_frame.pict_type = av.video.frame.PictureType.NONE
            output.mux(video.encode(video_frame))
        audio_frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        audio_frame.sample_rate, audio_frame.pts = SAMPLE_RATE, 0
        output.mux([*video.encode(None), *audio.encode(audio_frame), *audio.encode(None)])
    return path
