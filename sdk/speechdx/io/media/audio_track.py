"""Decodes one audio track, and positions its frames by their timestamps."""

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing

import av
import numpy as np

from speechdx import limits
from speechdx.errors import LimitError, MediaError
from speechdx.io.media.demuxer import Demuxer
from speechdx.io.media.resampling import MAX_CHANNELS, validate_sample_rate
from speechdx.types.audio import SAMPLE_RATE, Floats
from speechdx.types.transcript import Span

# For other formats FFmpeg synthesizes timestamps, which are wrong after a sample rate change.
_FORMATS_WITH_TIMESTAMPS = set("asf flac flv matroska mov mpeg mpegts nut ogg".split())
# These may declare no duration, but a truncated last packet fails to decode.
_FORMATS_WITH_VALIDATED_PACKETS = {"aac", "flac", "flv"}
# A timestamp overrides the sample count only if they differ by more than this...
_MAX_JITTER_SECONDS = 0.1
# ...for this long, which filters out jitter.
_LOOKAHEAD_SECONDS = 2
# A timestamp step smaller than one packet is clock drift, not packet loss.
_MIN_PACKET_SECONDS = 0.009
# Decoders trim up to this much at each end of a file, leaving a gap between concatenated files.
_CODEC_PADDING_SECONDS = 0.4
_MAX_BAD_PACKETS = 2
# Metadata tags, at the end of an MP3 or between concatenated ones, are demuxed as bad packets.
_TAG_PREFIXES = (b"ID3", b"TAG", b"APETAGEX")


class AudioTrack:
    """The attributes are updated during decoding. Timestamps are in seconds."""

    def __init__(self, demuxer: Demuxer, index: int) -> None:
        self.demuxer = demuxer
        self.index = index
        self.start_timestamp: float | None = None
        """The timestamp of the recording's time 0. Defaults to that of the track's first frame."""
        self.gaps: list[Span] = []
        """The spans in which packets are missing."""
        self.timestamp_corrections: list[tuple[float, float]] = []
        """(timestamp, seconds) pairs: from `timestamp` on, add `seconds` to get audio time."""
        self.bad_packet_count = 0
        self.ends_mid_packet = False

    @property
    def removed_jump_times(self) -> list[float]:
        return [
            timestamp - (self.start_timestamp or 0)
            for timestamp in self.demuxer.timeline.removed_jump_times
        ]

    @property
    def is_corrupt(self) -> bool:
        return self.bad_packet_count > _MAX_BAD_PACKETS

    def read_first_timestamp(self) -> float | None:
        """Return None if no frame can be decoded."""
        with closing(self._decode_frames()) as frames:
            return next((timestamp or 0.0 for _, timestamp in frames), None)

    def iter_blocks(self) -> Generator[Floats]:
        """Yield [frames, channels] at 16 kHz, from time 0. The channel count may vary."""
        resampler, input_format = _create_resampler(), None
        with closing(self.iter_frames()) as frames:
            for frame, gap in frames:
                frame_format = (frame.sample_rate, frame.format.name, frame.layout.name)
                if gap or frame_format != input_format:
                    yield from _resample_frame(resampler, None)
                    validate_sample_rate(frame.sample_rate)
                    resampler, input_format = _create_resampler(), frame_format
                    # A broadcast array takes no memory, however long the gap.
                    gap_samples = round(min(gap, limits.MAX_MEDIA_SECONDS) * SAMPLE_RATE)
                    yield np.broadcast_to(np.float32(0), (gap_samples, 1))
                yield from _resample_frame(resampler, frame)
        yield from _resample_frame(resampler, None)

    def iter_frames(self) -> Generator[tuple[av.AudioFrame, float]]:
        """Yield each frame and the seconds of silence before it. No frame is dropped."""
        time = 0.0
        # Lag is a frame's timestamp minus the duration decoded before it: constant in a valid file.
        baseline_lag = previous_lag = None
        with closing(self._iter_with_lookahead()) as windows:
            for frame, timestamp, lags in windows:
                lag, gap = lags[0], 0.0
                if baseline_lag is None or previous_lag is None:
                    self.start_timestamp = (
                        timestamp if self.start_timestamp is None else self.start_timestamp
                    )
                    baseline_lag, gap = lag, max(0.0, timestamp - self.start_timestamp)
                elif change := _measure_persistent_change(lags, baseline_lag):
                    baseline_lag += change
                    if self._is_gap(change, lag - previous_lag, timestamp):
                        gap = change
                        self.gaps.append(Span(time, time + gap))
                    else:
                        self.timestamp_corrections.append((timestamp, -change))
                previous_lag = lag
                time += gap + frame.samples / frame.sample_rate
                yield frame, gap

    def _is_gap(self, change: float, step: float, timestamp: float) -> bool:
        """Whether packets were dropped. `step` is the part of the lag `change` at this frame."""
        if change < 0 or step < _MIN_PACKET_SECONDS:
            return False  # An overlap, or drift.
        if (
            self.timestamp_corrections
            and abs(change - self.timestamp_corrections[-1][1]) < _MIN_PACKET_SECONDS
        ):
            return False  # The change only reverses the previous overlap.
        discontinuity_times = self.demuxer.timeline.discontinuity_times
        is_near_discontinuity = any(
            abs(timestamp - time) < _CODEC_PADDING_SECONDS for time in discontinuity_times
        )
        return not (is_near_discontinuity and change < _CODEC_PADDING_SECONDS)

    def _iter_with_lookahead(self) -> Generator[tuple[av.AudioFrame, float, deque[float]]]:
        """Yield each frame, its timestamp, and the lags of it and of the frames just after it."""
        has_timestamps = self.demuxer.format in _FORMATS_WITH_TIMESTAMPS
        pending_frames: deque[tuple[av.AudioFrame, float]] = deque()
        lags: deque[float] = deque()
        decoded_seconds = lag = 0.0
        with closing(self._decode_frames()) as frames:
            for frame, timestamp in frames:
                if timestamp is not None and (has_timestamps or not decoded_seconds):
                    lag = timestamp - decoded_seconds
                pending_frames.append((frame, decoded_seconds))
                lags.append(lag)
                decoded_seconds += frame.samples / frame.sample_rate
                while (
                    decoded_seconds - pending_frames[0][1] > _LOOKAHEAD_SECONDS
                    and len(pending_frames) > 1
                ):
                    oldest_frame, frame_start = pending_frames.popleft()
                    yield oldest_frame, frame_start + lags[0], lags
                    lags.popleft()
        for oldest_frame, frame_start in pending_frames:
            yield oldest_frame, frame_start + lags[0], lags
            lags.popleft()

    def _decode_frames(self) -> Generator[tuple[av.AudioFrame, float | None]]:
        """Yield (frame, timestamp). Corruption does not raise: it may follow the requested span."""
        self.bad_packet_count = 0
        can_detect_truncation = not self.demuxer.has_declared_duration and (
            self.demuxer.format in _FORMATS_WITH_VALIDATED_PACKETS
        )
        stream, time_base = None, 0.0
        with closing(self.demuxer.iter_packets(self.index)) as packets:
            for packet in packets:
                if packet.stream is not stream:
                    stream = packet.stream
                    time_base = float(stream.time_base or 0) if stream is not None else 0.0
                if stream is None or stream.codec_context is None:
                    self.bad_packet_count = _MAX_BAD_PACKETS + 1
                    return
                try:
                    frames = packet.decode()
                except av.FFmpegError:
                    if not bytes(packet).startswith(_TAG_PREFIXES):
                        self.bad_packet_count += 1
                        self.ends_mid_packet = can_detect_truncation
                    if self.is_corrupt:
                        return
                    continue
                for frame in frames:
                    self.ends_mid_packet = False
                    if frame.samples and frame.sample_rate:
                        yield frame, None if frame.pts is None else frame.pts * time_base


def find_audio_tracks(demuxer: Demuxer) -> tuple[list[AudioTrack], list[AudioTrack]]:
    """Return (decodable, undecodable) tracks. All use the earliest track's start as time 0."""
    if demuxer.audio_track_count > MAX_CHANNELS:
        raise LimitError(f"{demuxer.name} has more than {MAX_CHANNELS} sound tracks, the limit.")
    tracks = [AudioTrack(demuxer, index) for index in range(demuxer.audio_track_count)]
    if len(tracks) < 2:
        return tracks, []
    starts = {
        track: timestamp
        for track in tracks
        if (timestamp := track.read_first_timestamp()) is not None
    }
    if not starts:
        raise make_undecodable_error(demuxer)
    for track in starts:
        track.start_timestamp = min(starts.values())
    return list(starts), [
        track for track in tracks if track.bad_packet_count and track not in starts
    ]


def make_undecodable_error(demuxer: Demuxer) -> MediaError:
    return MediaError(f"The sound in {demuxer.name} is damaged, or its format cannot be decoded.")


def _measure_persistent_change(lags: deque[float], baseline_lag: float) -> float:
    """Return `lags[0] - baseline_lag`, limited to what persists, or 0 if it is only jitter."""
    change = lags[0] - baseline_lag
    if (
        change > _MAX_JITTER_SECONDS
        and (min_change := min(lags) - baseline_lag) > _MAX_JITTER_SECONDS
    ):
        return min_change
    if change < -_MAX_JITTER_SECONDS and max(lags) - baseline_lag < -_MAX_JITTER_SECONDS:
        return change
    return 0.0


def _create_resampler() -> av.AudioResampler:
    # Half-second blocks have less per-call overhead than packets, and give the same samples.
    return av.AudioResampler("flt", rate=SAMPLE_RATE, frame_size=SAMPLE_RATE // 2)


def _resample_frame(resampler: av.AudioResampler, frame: av.AudioFrame | None) -> Iterator[Floats]:
    for block in resampler.resample(frame):
        yield np.asarray(block.to_ndarray(), np.float32).reshape(block.samples, -1)
