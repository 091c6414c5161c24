"""Decodes subsampled video frames: upright, with square pixels, and timed to match the audio."""

import math
from bisect import bisect_right
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from speechdx import limits
from speechdx.errors import LimitError
from speechdx.io.media.audio_track import find_audio_tracks
from speechdx.io.media.container import MediaSource
from speechdx.io.media.demuxer import get_packet_time, open_demuxer
from speechdx.io.media.timeline import VIDEO_TRACK_INDEX
from speechdx.types.transcript import Span

Pixels = NDArray[np.uint8]

# Frames are downscaled to this. The pose model reads only a 256-pixel crop of one person.
_MAX_SIDE_PIXELS = 640
# Some formats seek to the exact time instead of the preceding key frame.
_SEEK_MARGIN_SECONDS = 3
# B-frames put packets out of time order, but by less than this.
_MAX_REORDER_SECONDS = 2
# Bounds memory use for a video with few key frames.
_MAX_PENDING_PACKETS = 600
# FFmpeg seeks in these by bisecting the timestamps, which fails if they reset anywhere.
_FORMATS_WITHOUT_INDEX = {"mpeg", "mpegts"}


@dataclass(frozen=True, eq=False)
class RgbFrame:
    """`pixels` is [height, width, 3] RGB, in display orientation."""

    time: float
    pixels: Pixels


@dataclass(frozen=True)
class AudioSync:
    """Maps video timestamps to times in the decoded audio.

    `start_timestamp` maps to time 0. From `correction_timestamps[i]` on, add `delays[i]`.
    """

    start_timestamp: float
    allows_seeking: bool
    correction_timestamps: Sequence[float] = ()
    delays: Sequence[float] = ()

    def to_audio_time(self, timestamp: float) -> float:
        index = bisect_right(self.correction_timestamps, timestamp)
        return timestamp - self.start_timestamp + (self.delays[index - 1] if index else 0)


def read_audio_sync(source: MediaSource, end_time: float) -> AudioSync:
    """Decode the first audio track up to `end_time`. Without audio, time 0 is the video's start."""
    with open_demuxer(source) as demuxer:
        is_seekable = not demuxer.is_concatenated and demuxer.format not in _FORMATS_WITHOUT_INDEX
        tracks, _ = find_audio_tracks(demuxer)
        if not tracks:
            return AudioSync(demuxer.video_start_time, is_seekable)
        track, time = tracks[0], 0.0
        with closing(track.iter_frames()) as frames:
            for frame, gap in frames:
                time += gap + frame.samples / frame.sample_rate
                if time > end_time:
                    break
        return AudioSync(
            demuxer.video_start_time if track.start_timestamp is None else track.start_timestamp,
            is_seekable
            and not (demuxer.timeline.discontinuity_times or track.timestamp_corrections),
            [timestamp for timestamp, _ in track.timestamp_corrections],
            list(accumulate(seconds for _, seconds in track.timestamp_corrections)),
        )


def has_video(source: MediaSource) -> bool:
    with open_demuxer(source) as demuxer:
        return demuxer.has_video


def read_video_duration(source: MediaSource) -> float:
    """Return the duration. A browser's header has none, and a concatenated file's is wrong."""
    with open_demuxer(source) as demuxer:
        measured_seconds = demuxer.measure_duration(max_seconds=limits.MAX_MEDIA_SECONDS)
        return (
            measured_seconds
            if demuxer.timeline.discontinuity_times
            else demuxer.header_seconds or measured_seconds
        )


def read_video_frames(
    source: MediaSource,
    span: Span,
    rate: float,
    *,
    key_frames_only: bool = False,
    threads: int = 1,
    sync: AudioSync | None = None,
) -> Generator[RgbFrame]:
    """Yield the first frame in each 1/`rate` seconds of `span`, skipping corrupt frames.

    Pass `sync` when reading a file more than once, as computing it decodes the audio.
    """
    sync = sync or read_audio_sync(source, span.end)
    seek_to = None
    if sync.allows_seeking and span.start > _SEEK_MARGIN_SECONDS:
        seek_to = sync.start_timestamp + span.start - _SEEK_MARGIN_SECONDS
    with (
        open_demuxer(source) as demuxer,
        closing(demuxer.iter_packets(VIDEO_TRACK_INDEX, seek_to=seek_to)) as packets,
    ):
        decodable_packets = _prepare_decoders(packets, demuxer.name, threads)
        reformatter = VideoReformatter()
        last_slot, last_stream = -1, None
        for frame, stream in _decode_frames(
            _select_packets(decodable_packets, span, sync), span, rate, key_frames_only
        ):
            if frame.pts is None:
                continue
            if stream is not last_stream:
                last_stream, matrix = stream, _read_display_matrix(frame)
            time = sync.to_audio_time(float(frame.pts * (stream.time_base or 0)))
            slot = math.floor(_compute_slot_position(time, span, rate))
            if slot > last_slot and time < span.end:
                last_slot = slot
                yield RgbFrame(
                    time,
                    _apply_display_matrix(_scale_frame(frame, stream, reformatter), matrix),
                )


def _prepare_decoders(
    packets: Iterable[av.Packet[Any]], name: str, threads: int
) -> Iterator[av.Packet[Any]]:
    """Yield the packets that have a decoder, and configure each concatenated file's decoder."""
    stream = None
    for packet in packets:
        if packet.stream is None or packet.stream.codec_context is None:
            continue
        if packet.stream is not stream:
            stream = packet.stream
            _prepare_decoder(stream, name, threads)
        yield packet


def _prepare_decoder(stream: av.VideoStream, name: str, threads: int) -> None:
    decoder = stream.codec_context
    if decoder.width * decoder.height > limits.MAX_FRAME_PIXELS:
        side = math.isqrt(limits.MAX_FRAME_PIXELS)
        raise LimitError(
            f"The picture in {name} is {decoder.width} x {decoder.height}; the limit is "
            f"{side} x {side} pixels. Save the video at a lower resolution."
        )
    # Checking the header is not enough, as the frame size can change mid-stream.
    decoder.options = {"max_pixels": str(limits.MAX_FRAME_PIXELS)}
    decoder.thread_type, decoder.thread_count = "AUTO", threads


def _compute_slot_position(time: float, span: Span, rate: float) -> float:
    """Convert `time` to slots since `span.start`. Each slot lasts 1/`rate` s and gives a frame."""
    # Some formats round their times to a millisecond.
    return (time - span.start + 1e-3) * rate


def _select_packets(
    packets: Iterable[av.Packet[Any]], span: Span, sync: AudioSync
) -> Iterator[tuple[av.Packet[Any], float | None]]:
    """Yield (packet, time) from the last key frame before `span` to just after its end."""
    pending_packets: list[tuple[av.Packet[Any], float | None]] = []
    has_started = False
    for packet in packets:
        timestamp = get_packet_time(packet)
        time = None if timestamp is None else sync.to_audio_time(timestamp)
        has_started = has_started or (
            time is not None and time >= span.start - _MAX_REORDER_SECONDS
        )
        if not (has_started or packet.size):  # A concatenated file ends before the span.
            pending_packets.clear()
            continue
        if not has_started and packet.is_keyframe:
            pending_packets.clear()
        pending_packets.append((packet, time))
        if has_started or len(pending_packets) > _MAX_PENDING_PACKETS:
            yield from pending_packets
            pending_packets.clear()
        if time is not None and time > span.end + _MAX_REORDER_SECONDS:
            flush_packet = av.Packet()
            flush_packet.stream = packet.stream
            yield flush_packet, None
            return


def _decode_frames(
    packets: Iterable[tuple[av.Packet[Any], float | None]],
    span: Span,
    rate: float,
    key_frames_only: bool,
) -> Iterator[tuple[av.VideoFrame, av.VideoStream]]:
    """Decode the packets, skipping frames that no slot needs."""
    last_key_slot = None
    for packet, time in packets:
        stream = packet.stream
        assert stream is not None
        slot, slot_fraction = None, 0.0
        if time is not None:
            slot, slot_fraction = divmod(_compute_slot_position(time, span, rate), 1)
        if key_frames_only and packet.size:
            if not packet.is_keyframe or slot == last_key_slot:
                continue
            last_key_slot = slot
        is_first_in_slot = slot_fraction < rate / float(stream.average_rate or rate)
        # Any other frame is decoded only if it is a reference for later ones.
        stream.codec_context.skip_frame = "DEFAULT" if is_first_in_slot else "NONREF"
        with suppress(av.FFmpegError):
            for frame in packet.decode():
                yield frame, stream


def _scale_frame(
    frame: av.VideoFrame, stream: av.VideoStream, reformatter: VideoReformatter
) -> Pixels:
    display_width = frame.width * float(stream.sample_aspect_ratio or 1)
    scale = min(1, _MAX_SIDE_PIXELS / max(display_width, frame.height))
    width, height = (max(1, round(side * scale)) for side in (display_width, frame.height))
    scaled_frame = reformatter.reformat(frame, width, height, "rgb24", interpolation="AREA")
    return np.asarray(scaled_frame.to_ndarray(), np.uint8)


def _read_display_matrix(frame: av.VideoFrame) -> NDArray[np.int32]:
    """Return the 2 x 2 rotation and flip. `frame.rotation` reports a mirror as 180 degrees."""
    side_data = frame.side_data.get("DISPLAYMATRIX")
    if side_data is None:
        return np.eye(2, dtype=np.int32)
    return np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)[:2, :2]


def _apply_display_matrix(pixels: Pixels, matrix: NDArray[np.int32]) -> Pixels:
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        pixels, matrix = pixels.swapaxes(0, 1), matrix[::-1]
    x_step, y_step = (-1 if sign < 0 else 1 for sign in matrix.diagonal())
    return np.ascontiguousarray(pixels[::y_step, ::x_step])
