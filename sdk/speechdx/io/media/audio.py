"""Converts a media file or in-memory samples to 16 kHz mono audio, and reports data loss."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress

import numpy as np
from numpy.typing import ArrayLike

from speechdx import limits
from speechdx.errors import LimitError, MediaError, OptionError
from speechdx.io.media.audio_track import AudioTrack, find_audio_tracks, make_undecodable_error
from speechdx.io.media.container import MediaSource
from speechdx.io.media.demuxer import Demuxer, open_demuxer
from speechdx.io.media.mixing import mix_channels, mix_tracks, stack_channels
from speechdx.io.media.resampling import Resampler, as_frames, validate_sample_rate
from speechdx.types.audio import SAMPLE_RATE, Audio, Floats
from speechdx.types.notice import Notice
from speechdx.types.options import Options
from speechdx.types.transcript import Span

# Far above full scale, and low enough that squaring cannot overflow.
_MAX_AMPLITUDE = 1e10
_BLOCK_FRAMES = 65_536

# Subtracted from the suggested `end`, as the last packet of a truncated file may decode as noise.
_TRUNCATION_MARGIN_SECONDS = 0.3
# A shorter loss neither counts as a pause nor hides a word.
_MIN_MISSING_SECONDS = 0.2


def read_audio(source: MediaSource, options: Options) -> tuple[Audio, list[Notice]]:
    with open_demuxer(source) as demuxer:
        if not demuxer.audio_track_count:
            raise MediaError(f"{demuxer.name} has no sound track.")
        _validate_duration(demuxer, options)
        tracks, skipped_tracks = find_audio_tracks(demuxer)
        requested_span = Span(options.start or 0, options.end or limits.MAX_MEDIA_SECONDS)
        parts, end_times = [], []
        for track in tracks:
            with closing(track.iter_blocks()) as blocks:
                part, seconds = _select_span(blocks, options)
            parts.append(part)
            end_times.append(seconds)
        validate_ending(tracks, end_times, requested_span)
    audio, warnings = _combine_tracks(parts, demuxer.name, options)
    return audio, [
        *warnings,
        *build_loss_warnings(tracks, requested_span),
        *map(build_skipped_track_warning, skipped_tracks),
    ]


def convert_samples(
    samples: ArrayLike, sample_rate: float, options: Options
) -> tuple[Audio, list[Notice]]:
    frames = as_frames(samples)
    resampler = Resampler(validate_sample_rate(sample_rate), frames.shape[1])

    def iter_blocks() -> Iterator[Floats]:
        if not frames.size:
            return
        for start_index in range(0, len(frames), _BLOCK_FRAMES):
            yield resampler.push(frames[start_index : start_index + _BLOCK_FRAMES])
        yield resampler.flush()

    part, _ = _select_span(iter_blocks(), options)
    return _combine_tracks([part], "the recording", options)


def select_channel(frames: Floats, channel: int | None) -> Floats:
    """Return the 1-based `channel`, or all channels if it is None."""
    if channel is None:
        return frames
    if channel > frames.shape[1]:
        raise OptionError(f"There is no channel {channel}: the audio has {frames.shape[1]}.")
    return frames[:, channel - 1 : channel]


def to_mono(frames: Floats, channel: int | None, start: float = 0.0) -> tuple[Audio, list[Notice]]:
    """Select `channel`, or downmix if it is None. Unselected channels go to `other_channels`."""
    samples, warnings = mix_channels(select_channel(frames, channel))
    if channel is None or frames.shape[1] == 1:
        return Audio(samples, start), warnings
    other_channels, _ = mix_channels(np.delete(frames, channel - 1, axis=1))
    return Audio(samples, start, other_channels), warnings


def _validate_duration(demuxer: Demuxer, options: Options) -> None:
    """Raise `LimitError` before decoding if the recording is too long."""

    def check_limits(seconds: float) -> None:
        if seconds > limits.MAX_MEDIA_SECONDS:
            hours = limits.MAX_MEDIA_SECONDS // 3600
            raise LimitError(f"{demuxer.name} is longer than {hours} hours, the limit.")
        limits.check_scored_seconds(min(seconds, options.end or math.inf) - (options.start or 0))

    with suppress(LimitError):
        check_limits(demuxer.header_seconds)
        return
    # The header's duration includes timestamp jumps, so measure the packets before rejecting.
    check_limits(demuxer.measure_duration(max_seconds=limits.MAX_MEDIA_SECONDS))


def _select_span(blocks: Iterable[Floats], options: Options) -> tuple[Floats, float]:
    """Return the frames from `options.start` to `options.end`, and the audio's end time.

    The end time is infinite if decoding stopped at `options.end`.
    """
    start_index = round((options.start or 0) * SAMPLE_RATE)
    end_index = round((options.end or limits.MAX_MEDIA_SECONDS) * SAMPLE_RATE)
    parts, position, channel_count = [], 0, 1
    for block in blocks:
        part = block[max(0, start_index - position) : end_index - position]
        if len(part):
            parts.append(part)
        position += len(block)
        channel_count = max(channel_count, block.shape[1])
        limits.check_scored_seconds((min(position, end_index) - start_index) / SAMPLE_RATE)
        if position >= end_index:
            break
    expanded_parts = [
        part if part.shape[1] == channel_count else _expand_channels(part, channel_count)
        for part in parts
    ]
    frames = np.concatenate(expanded_parts or [np.zeros((0, channel_count), np.float32)])
    return frames, math.inf if position >= end_index else position / SAMPLE_RATE


def _expand_channels(frames: Floats, channel_count: int) -> Floats:
    """Handle a mid-stream layout change: copy mono to every channel, and zero-pad other layouts."""
    if frames.shape[1] == 1:
        return np.broadcast_to(frames, (len(frames), channel_count))
    return np.pad(frames, ((0, 0), (0, channel_count - frames.shape[1])))


def _combine_tracks(
    tracks: Sequence[Floats], name: str, options: Options
) -> tuple[Audio, list[Notice]]:
    if not any(map(len, tracks)):
        start_clause = f" after {options.start:g} s" if options.start else ""
        raise MediaError(f"There is no audio in {name}{start_clause}.")
    for frames in tracks:
        peak = max(frames.max(initial=0), -frames.min(initial=0))
        if np.isnan(peak) or peak >= _MAX_AMPLITUDE:
            raise MediaError(f"{name} is damaged: some of its samples are NaN or far too large.")
    start = round((options.start or 0) * SAMPLE_RATE) / SAMPLE_RATE
    if options.channel or len(tracks) == 1:
        return to_mono(stack_channels(tracks), options.channel, start)
    samples, warnings = mix_tracks(tracks)
    return Audio(samples, start), warnings


def validate_ending(tracks: Sequence[AudioTrack], end_times: Sequence[float], span: Span) -> None:
    """Raise `MediaError` if the file is truncated or corrupt within `span`.

    `end_times` has the time at which each track ended, or infinity if it covered the whole span.
    """
    demuxer, decoded_seconds = tracks[0].demuxer, max(end_times)
    for track, end in zip(tracks, end_times, strict=True):
        if track.is_corrupt and not end:
            raise make_undecodable_error(demuxer)
        if track.is_corrupt and end < math.inf:
            raise MediaError(f"{demuxer.name} is damaged at {end:.0f} s.")
    if decoded_seconds == math.inf:
        return
    if demuxer.is_truncated or tracks[0].ends_mid_packet:
        raise _make_truncation_error(demuxer.name, decoded_seconds, demuxer.declared_seconds, span)
    if demuxer.is_corrupt:
        raise MediaError(f"{demuxer.name} is damaged at {decoded_seconds:.0f} s.")


def build_loss_warnings(tracks: Sequence[AudioTrack], span: Span) -> list[Notice]:
    messages = []
    for track in tracks:
        gaps = [gap for gap in track.gaps if span.start < gap.end and gap.start < span.end]
        if (missing_seconds := sum(gap.duration for gap in gaps)) >= _MIN_MISSING_SECONDS:
            messages.append(
                f"The recorder dropped {missing_seconds:.1f} s of sound, first at "
                f"{gaps[0].start:.1f} s. That time counts as silence, and any words in it are lost."
            )
        if jump_times := [
            time for time in track.removed_jump_times if span.start < time < span.end
        ]:
            messages.append(
                f"The recording's clock jumps ahead at {jump_times[0]:.1f} s, as when recorders "
                "are paused or files are joined. The time between counts as no pause."
            )
    return [Notice("microphone", message) for message in dict.fromkeys(messages)]


def build_skipped_track_warning(track: AudioTrack) -> Notice:
    return Notice(
        "track_left_out",
        f"Sound track {track.index + 1} cannot be decoded, and was left out. An iPhone adds such "
        "a track with the same sound. Otherwise, check that the transcript is complete.",
    )


def _make_truncation_error(
    name: str, decoded_seconds: float, declared_seconds: float, span: Span
) -> MediaError:
    length = (
        f"{decoded_seconds:.1f} of {declared_seconds:.1f} s"
        if declared_seconds > decoded_seconds
        else f"only its first {decoded_seconds:.1f} s"
    )
    end = round(decoded_seconds - _TRUNCATION_MARGIN_SECONDS, 1)
    advice = f", or screen what is there with `end={end:.1f}`" if end > span.start else ""
    return MediaError(
        f"{name} is cut short: it holds {length}. Copy it again{advice}.", "cut_short"
    )
