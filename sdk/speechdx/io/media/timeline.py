"""Maps the timestamps of all tracks to one continuous timeline, removing resets and jumps."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import av

# The track index of the video stream. Audio tracks are indexed from 0.
VIDEO_TRACK_INDEX = -1

# A longer gap in every track is a timestamp jump rather than packet loss.
_MAX_GAP_SECONDS = 45
# A timestamp that precedes all of a track's recent packets by more than this is a reset.
# Comparing with several packets ignores a single outlier.
_MAX_OVERLAP_SECONDS = 0.5
_AUDIO_HISTORY_LENGTH = 16
_VIDEO_HISTORY_LENGTH = 2
# The maximum time difference between packets that are adjacent in the file.
_MAX_INTERLEAVE_SECONDS = 10


@dataclass
class _Segment:
    """A run of packets with continuous timestamps, to which `offset` seconds are added."""

    offset: float
    part_index: int
    is_audio_aligned: bool = False


@dataclass
class _TrackState:
    """`recent_starts` has the start times of the latest packets; `end` is the last one's end."""

    segment: _Segment
    recent_starts: deque[float]
    end: float = 0.0


class Timeline:
    """Concatenates segments. All tracks share a segment's offset, so they stay synchronized."""

    def __init__(self) -> None:
        self.discontinuity_times: list[float] = []
        """The times at which a track switched to another segment."""
        self.removed_jump_times: list[float] = []
        """The times at which a forward jump was removed from the audio."""
        self.part_index = 0
        """The index of the concatenated file that is being read. The demuxer sets it."""
        self._last_segment = _Segment(0.0, part_index=0, is_audio_aligned=True)
        self._tracks: dict[int, _TrackState] = {}
        self._last_time = 0.0

    def adjust_timestamps(self, packet: av.Packet[Any], track_index: int, time_base: float) -> None:
        """Offset the packet's PTS and DTS in place. `time_base` is in seconds per tick."""
        track = self._tracks.get(track_index)
        # Video frames are stored out of presentation order, so only the DTS is monotonic.
        ticks, pts = packet.dts, packet.pts
        if ticks is None:
            ticks = pts if track is None or track.segment.part_index != self.part_index else None
        elif pts is not None and abs(pts - ticks) * time_base > _MAX_INTERLEAVE_SECONDS:
            ticks = pts  # FFmpeg extrapolated the DTS from before a jump.
        # Packets that an edit list removes are flagged as discarded, and overlap the others.
        if ticks is not None and not packet.is_discard:
            track = self._advance_track(
                track_index, ticks * time_base, (packet.duration or 0) * time_base
            )
        if track and (offset_ticks := round(track.segment.offset / time_base)):
            packet.pts, packet.dts = (
                None if timestamp is None else _clamp_ticks(timestamp + offset_ticks)
                for timestamp in (packet.pts, packet.dts)
            )

    def _advance_track(self, track_index: int, timestamp: float, duration: float) -> _TrackState:
        if (track := self._tracks.get(track_index)) is None:
            history_length = (
                _VIDEO_HISTORY_LENGTH if track_index == VIDEO_TRACK_INDEX else _AUDIO_HISTORY_LENGTH
            )
            track = _TrackState(self._last_segment, deque(maxlen=history_length), self._last_time)
        time = timestamp + track.segment.offset
        if track.segment.part_index != self.part_index or self._has_restarted(track, time):
            self._assign_segment(track, track_index, timestamp)
        elif self._has_jumped(track, time):
            self._assign_segment(track, track_index, timestamp)
            if track_index != VIDEO_TRACK_INDEX and track.recent_starts:
                self.removed_jump_times.append(track.end)
        self._tracks[track_index] = track
        self._last_time = time = timestamp + track.segment.offset
        if not duration and track.recent_starts:
            duration = max(0, time - track.recent_starts[-1])
        track.recent_starts.append(time)
        # MP4 writes a jump as the duration of the packet before it.
        track.end = time + (duration if duration < _MAX_GAP_SECONDS else 0)
        return track

    def _has_restarted(self, track: _TrackState, time: float) -> bool:
        limit = time + _MAX_OVERLAP_SECONDS
        return bool(track.recent_starts) and limit < track.end and limit < min(track.recent_starts)

    def _has_jumped(self, track: _TrackState, time: float) -> bool:
        limit = time - _MAX_GAP_SECONDS
        if not self._tracks or (track.recent_starts and limit <= track.end):
            return False
        return all(limit > state.end for state in self._tracks.values())

    def _assign_segment(self, track: _TrackState, track_index: int, timestamp: float) -> None:
        """Move `track` to the latest segment if another track started it, else to a new one."""
        is_near = (
            abs(timestamp + self._last_segment.offset - self._last_time) < _MAX_INTERLEAVE_SECONDS
        )
        if (
            track.segment is self._last_segment
            or self._last_segment.part_index != self.part_index
            or not is_near
        ):
            self._last_segment = _Segment(track.end - timestamp, self.part_index)
        track.segment = self._last_segment
        # Derive the offset from the audio, so that concatenation inserts no silence.
        if track_index != VIDEO_TRACK_INDEX and not self._last_segment.is_audio_aligned:
            end_times = (
                state.end for index, state in self._tracks.items() if index != VIDEO_TRACK_INDEX
            )
            self._last_segment.offset = max(end_times, default=track.end) - timestamp
            self._last_segment.is_audio_aligned = True
        self.discontinuity_times.append(timestamp + self._last_segment.offset)


def _clamp_ticks(ticks: int) -> int:
    """Keep a corrupt timestamp within int64."""
    return max(-(2**62), min(ticks, 2**62))
