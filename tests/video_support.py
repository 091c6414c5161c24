"""Builds video files and malformed recordings for the tests."""

from fractions import Fraction

import av
import numpy as np

MILLISECOND = Fraction(1, 1000)


def write_video(
    path, frames, times=None, *, codec="libx264", rate=4, rotation=0, mirrored=False,
    pixel_aspect=None, audio_start=None, options=None, muxer_options=None,
):  # fmt: skip
    """`rotation` is the counterclockwise angle by which a player must rotate the stored frames."""
    times = np.arange(len(frames)) / rate if times is None else times
    with av.open(path, "w", options=muxer_options) as container:
        video = container.add_stream(codec, rate=rate)
        video.codec_context.height, video.codec_context.width = frames[0].shape[:2]
        if codec == "libx264":
            video.codec_context.options = options or {"preset": "ultrafast", "crf": "18"}
            video.codec_context.time_base = MILLISECOND
        if rotation or mirrored:
            video.set_display_rotation(rotation, hflip=mirrored)
        if pixel_aspect:
            video.codec_context.sample_aspect_ratio = pixel_aspect
        if audio_start is not None:
            audio = container.add_stream("pcm_s16le", rate=8000, layout="mono")
            silence = np.zeros((1, round((times[-1] + 0.25 - audio_start) * 8000)), np.int16)
            block = av.AudioFrame.from_ndarray(silence, "s16", "mono")
            block.sample_rate, block.time_base = 8000, Fraction(1, 8000)
            block.pts = round(audio_start * 8000)
            container.mux(audio.encode(block))
        for pixels, time in zip(frames, times, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts, frame.time_base = round(time * 1000), MILLISECOND
            container.mux(video.encode(frame))
        container.mux(video.encode(None))
    return path


def write_tracks(path, tracks, *, codec="flac", muxer_options=None, format_name=None):
    """Each track is (samples, rate[, start]), with samples shaped [frames] or [frames, 2]."""
    with av.open(str(path), "w", format_name, options=muxer_options) as container:
        layouts = ["mono" if samples.ndim == 1 else "stereo" for samples, *_ in tracks]
        streams = [
            container.add_stream(codec, rate=rate, layout=layout)
            for (_, rate, *_), layout in zip(tracks, layouts, strict=True)
        ]
        packets = []
        for stream, layout, (samples, rate, *start) in zip(streams, layouts, tracks, strict=True):
            packets += _encode_audio(stream, layout, samples, rate, sum(start))
        container.mux(sorted(packets, key=_get_dts_seconds))
    return path


def write_clap_video(path, seconds, claps, *, start=0, muxer_options=None):
    """Write a black video with a quiet tone, white and loud for 0.25 s at each time in `claps`."""

    def is_clap(times):
        return np.any([(clap <= times) & (times < clap + 0.25) for clap in claps], axis=0)

    audio_samples = generate_tone(seconds, rate=48_000) * np.where(
        is_clap(np.arange(seconds * 48_000) / 48_000), 1, 0.05
    )
    with av.open(str(path), "w", options=muxer_options) as container:
        video = container.add_stream("libx264", rate=20, width=64, height=48)
        video.codec_context.options = {
            "preset": "veryfast",
            "g": "20",
            "bf": "2",
            "b_strategy": "0",
        }
        audio = container.add_stream("aac", rate=48_000, layout="mono")
        packets = _encode_audio(audio, "mono", audio_samples, 48_000, start)
        for index, is_white in enumerate(is_clap(np.arange(seconds * 20) / 20)):
            pixels = np.full((48, 64, 3), 255 * is_white, np.uint8)
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = index + 20 * start
            packets += video.encode(frame)
        container.mux(sorted(packets + video.encode(None), key=_get_dts_seconds))
    return path


def remux_with_timestamps(source, target, map_time, stream_indices=(0,)):
    """Copy a file. `map_time` retimes each packet of `stream_indices`; None drops the packet."""
    with av.open(str(source)) as input_container, av.open(str(target), "w") as output_container:
        streams = [
            output_container.add_stream_from_template(stream) for stream in input_container.streams
        ]
        packets = []
        for packet in input_container.demux():
            if not packet.size:
                continue
            if packet.stream.index in stream_indices:
                if (time := map_time(_get_dts_seconds(packet))) is None:
                    continue
                shift = round(time / packet.time_base) - packet.dts
                packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
            packet.stream = streams[packet.stream.index]
            packets.append(packet)
        output_container.mux(sorted(packets, key=_get_dts_seconds))
    return target


def concatenate_files(target, *paths):
    target.write_bytes(b"".join(path.read_bytes() for path in paths))
    return target


def generate_tone(seconds, hertz=440, rate=16_000):
    times = np.arange(round(seconds * rate)) / rate
    return (0.4 * np.sin(2 * np.pi * hertz * times)).astype(np.float32)


def _get_dts_seconds(packet):
    return float(packet.dts * packet.time_base)


def _encode_audio(stream, layout, samples, rate, start):
    packets = []
    for start_index in range(0, len(samples), rate // 50):
        block = samples[start_index : start_index + rate // 50].astype(np.float32).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(block, "flt", layout)
        frame.sample_rate, frame.time_base = rate, Fraction(1, rate)
        frame.pts = round(start * rate) + start_index
        packets += stream.encode(frame)
    return packets + stream.encode(None)
