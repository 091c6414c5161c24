"""Demuxes a media file into packets on one continuous timeline, and detects truncation."""

import io
import math
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO, cast

import av
from av.container import InputContainer
from av.stream import Disposition

from speechdx.errors import MediaError
from speechdx.io.media.container import (
    FileSlice,
    MediaSource,
    get_source_name,
    open_binary,
    open_container,
)
from speechdx.io.media.framing import read_framing
from speechdx.io.media.headers import find_size_mismatch
from speechdx.io.media.timeline import VIDEO_TRACK_INDEX, Timeline

# For other formats FFmpeg estimates the duration from the bit rate, which hides truncation.
_FORMATS_WITH_DURATION = set("aiff ape asf au caf flac flv matroska mov mxf nistsphere wv".split())
_MAX_SHORTFALL_SECONDS = 0.5


@contextmanager
def open_demuxer(source: MediaSource) -> Iterator[Demuxer]:
    """Open `source`. FFmpeg errors inside the `with` block are also raised as `MediaError`."""
    name = get_source_name(source)
    with open_binary(source) as file:
        try:
            with closing(Demuxer(file, name)) as demuxer:
                yield demuxer
        except av.FFmpegError, OSError:
            raise MediaError(f"{name} is damaged or cut short.") from None


class Demuxer:
    """Reads one media file, or several ("parts") that were concatenated byte for byte.

    `iter_packets` updates `timeline`, `is_truncated`, `is_corrupt` and `declared_seconds`.
    """

    def __init__(self, file: BinaryIO, name: str) -> None:
        if not (size := file.seek(0, io.SEEK_END)):
            raise MediaError(f"{name} is empty.")
        self.name = name
        self._file = file
        self._framing = read_framing(file)
        self._byte_ranges = list(pairwise([0, *self._framing.part_offsets, size]))
        first_container = self._open_part(0)
        # Reused by the first `iter_packets`: opening a short file takes as long as decoding it.
        self._unread_container: InputContainer | None = first_container
        self.format = _get_format_name(first_container)
        self.header_seconds = float((first_container.duration or 0) / av.time_base)
        """0 if unknown. An estimate for some formats, and wrong if the timestamps jump."""
        self.has_declared_duration = (
            self.format in _FORMATS_WITH_DURATION and self.header_seconds > 0
        )
        video = _find_video_stream(first_container)
        self.has_video = video is not None
        self.video_start_time = (
            float((video.start_time or 0) * (video.time_base or 0)) if video else 0
        )
        self.audio_track_count = len(first_container.streams.audio)
        for part_index in range(1, len(self._byte_ranges)):
            with suppress(MediaError), self._open_part(part_index) as container:
                self.audio_track_count = max(self.audio_track_count, len(container.streams.audio))
        self.timeline = Timeline()
        self.is_truncated = self.is_corrupt = False
        self.declared_seconds = 0.0

    @property
    def is_concatenated(self) -> bool:
        return len(self._byte_ranges) > 1

    def close(self) -> None:
        if self._unread_container:
            self._unread_container.close()

    def iter_packets(
        self, track_index: int | None = None, *, seek_to: float | None = None
    ) -> Generator[av.Packet[Any]]:
        """Yield one track's packets, or all. Each part ends with an empty packet, for flushing."""
        self.timeline = Timeline()
        self.is_truncated = self.is_corrupt = False
        for part_index in range(len(self._byte_ranges)):
            try:
                container = self._unread_container or self._open_part(part_index)
            except MediaError:
                self.is_corrupt = True
                return
            self._unread_container = None
            self.timeline.part_index = part_index
            with container:
                if seek_to is not None:
                    with suppress(av.FFmpegError):  # A file with no index is read from its start.
                        container.seek(round(seek_to * av.time_base))
                yield from self._demux_part(container, part_index, track_index)
            if self.is_truncated or self.is_corrupt:
                return

    def measure_duration(self, max_seconds: float) -> float:
        """Return the seconds from the first packet to the last. Stop once over `max_seconds`."""
        start_time, seconds = None, 0.0
        with closing(self.iter_packets()) as packets:
            for packet in packets:
                if (time := get_packet_time(packet)) is not None:
                    start_time = time if start_time is None else start_time
                    seconds = max(seconds, time - start_time)
                if seconds > max_seconds:
                    break
        return seconds

    def _slice_part(self, part_index: int) -> BinaryIO:
        # FFmpeg falls back on the suffix when probing the content is inconclusive.
        name = f"recording{Path(self.name).suffix}"
        return cast(BinaryIO, FileSlice(self._file, name, *self._byte_ranges[part_index]))

    def _open_part(self, part_index: int) -> InputContainer:
        part = self._slice_part(part_index)
        options = {}
        if find_size_mismatch(part).has_excess_audio:
            options["ignore_length"] = "1"
        if self._framing.is_transport_stream:  # Concatenated streams may use different PIDs.
            options["merge_pmt_versions"] = "1"
        return open_container(part, self.name, options)

    def _demux_part(
        self, container: InputContainer, part_index: int, track_index: int | None
    ) -> Iterator[av.Packet[Any]]:
        track_indices = {stream.index: i for i, stream in enumerate(container.streams.audio)}
        if video := _find_video_stream(container):
            track_indices[video.index] = VIDEO_TRACK_INDEX
        time_bases = [float(stream.time_base or 1) for stream in container.streams]
        end_seconds, payload_offset = 0.0, None
        try:
            for packet in container.demux():
                payload_offset = packet.pos if payload_offset is None else payload_offset
                assert packet.stream is not None
                stream_index = packet.stream.index
                time_base = time_bases[stream_index]
                if packet.pts is not None:
                    end_seconds = max(
                        end_seconds, (packet.pts + (packet.duration or 0)) * time_base
                    )
                    if not packet.size:  # An empty packet would flush the decoder.
                        continue
                if (packet_track_index := track_indices.get(stream_index)) is not None:
                    self.timeline.adjust_timestamps(packet, packet_track_index, time_base)
                    if track_index is None or track_index == packet_track_index:
                        yield packet
        except av.FFmpegError:
            self.is_corrupt = True
        missing_fraction = find_size_mismatch(self._slice_part(part_index)).missing_fraction
        start, end = self._byte_ranges[part_index]
        declared_seconds = _get_declared_seconds(
            container, payload_bytes=end - start - (payload_offset or 0)
        )
        declared_seconds = max(declared_seconds, end_seconds / max(1 - missing_fraction, 1e-6))
        if self.timeline.discontinuity_times and not self.is_concatenated:
            declared_seconds = 0  # The declared duration is meaningless across a discontinuity.
        has_shortfall = declared_seconds - end_seconds > _MAX_SHORTFALL_SECONDS
        self.declared_seconds = (
            declared_seconds if has_shortfall and not self.is_concatenated else 0.0
        )
        self.is_truncated = has_shortfall or (
            self._framing.is_truncated and part_index == len(self._byte_ranges) - 1
        )


def get_packet_time(packet: av.Packet[Any]) -> float | None:
    return None if packet.pts is None else float(packet.pts * packet.time_base)


def _get_format_name(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


def _find_video_stream(container: InputContainer) -> av.VideoStream | None:
    """Return the first video stream that is not cover art or thumbnails."""
    still_flags = Disposition.attached_pic | Disposition.timed_thumbnails
    return next((s for s in container.streams.video if not s.disposition & still_flags), None)


def _get_declared_seconds(container: InputContainer, payload_bytes: int) -> float:
    """Return the duration in the header, or 0 if the format has no reliable one."""
    format_name = _get_format_name(container)
    seconds = float((container.duration or 0) / av.time_base)
    # An MP3 has a start time only if it has the Xing header, which also declares its duration.
    # For concatenated MP3s, FFmpeg estimates the duration from the size and bit rate instead.
    if format_name == "mp3" and container.start_time:
        estimated_seconds = (
            8 * payload_bytes / (container.streams.audio[0].codec_context.bit_rate or math.inf)
        )
        return seconds if seconds - estimated_seconds > _MAX_SHORTFALL_SECONDS else 0.0
    return seconds if format_name in _FORMATS_WITH_DURATION else 0.0
