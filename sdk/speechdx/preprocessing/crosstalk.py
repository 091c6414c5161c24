"""Crosstalk detection and speaker assignment, when the participant has a dedicated channel."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from speechdx.dsp.levels import (
    Mask,
    build_frame_mask,
    compute_frame_decibels,
    compute_rolling_max,
    convert_mask_to_spans,
    find_runs,
    mask_audio,
    to_frame_count,
)
from speechdx.io.media.mixing import mix_channels
from speechdx.types.audio import Audio, Floats
from speechdx.types.transcript import Span, Transcript, Word

# The participant's voice also reaches the examiner's microphone, and reverberates for this long.
_ECHO_SECONDS = 0.2
# Compare peak levels within this radius, because crosstalk is delayed and reverberant.
_PEAK_RADIUS_FRAMES = to_frame_count(0.13)
# A channel is active when its level is this far above its 10th percentile.
_ACTIVE_DECIBELS = 10
# The balance is the participant channel's level minus the other channels' level. Two speakers'
# balances differ by at least this much, which is more than a head turn causes.
_MIN_CONTRAST_DECIBELS = 12
# The balance of crosstalk is at most this far above the examiner's median balance.
_CROSSTALK_MARGIN_DECIBELS = 10
_MAX_GAIN_DIFFERENCE_DECIBELS = 22
_MIN_CORRELATION = 0.3
# The minimum duration for estimating a speaker's balance.
_MIN_TURN_FRAMES = to_frame_count(0.75)
_MIN_WORD_FRAMES = to_frame_count(0.2)


def find_crosstalk(audio: Audio, voiced: Sequence[Span]) -> list[Span]:
    """Return the spans in which the participant's channel contains only crosstalk."""
    is_voiced = build_frame_mask(voiced, audio)
    if audio.other_channels is None or not is_voiced.any():
        return []
    participant_levels, other_levels = (
        compute_frame_decibels(audio.samples),
        compute_frame_decibels(audio.other_channels),
    )
    peaks = (
        compute_rolling_max(decibels, _PEAK_RADIUS_FRAMES)
        for decibels in (participant_levels, other_levels)
    )
    is_crosstalk = is_voiced & _find_examiner_frames(*peaks, voiced=is_voiced)
    # The level of crosstalk correlates with its source. That of overlapping speech does not.
    if (
        is_crosstalk.sum() < _MIN_TURN_FRAMES
        or _compute_correlation(participant_levels[is_crosstalk], other_levels[is_crosstalk])
        < _MIN_CORRELATION
    ):
        return []
    return convert_mask_to_spans(_extend_to_turns(is_crosstalk, is_voiced), audio)


def mix_all_channels(audio: Audio) -> Audio:
    if audio.other_channels is None:
        return audio
    samples, _ = mix_channels(np.column_stack([audio.samples, audio.other_channels]))
    return Audio(samples, audio.start)


def extract_examiner_audio(audio: Audio, participant_speech: Sequence[Span]) -> Audio | None:
    """Return the other channels, muted during `participant_speech`, or None if there are none."""
    if audio.other_channels is None:
        return None
    echo_spans = (
        Span(span.start - _ECHO_SECONDS, span.end + _ECHO_SECONDS) for span in participant_speech
    )
    return mask_audio(Audio(audio.other_channels, audio.start), echo_spans)


def add_examiner_words(transcript: Transcript, examiner_words: Iterable[Word]) -> Transcript:
    words = [*transcript.words, *(replace(word, speaker="examiner") for word in examiner_words)]
    words.sort(key=lambda word: word.start or 0)
    return replace(transcript, words=tuple(words), speaker_method="channels")


def _find_examiner_frames(
    participant_levels: Floats, other_levels: Floats, *, voiced: Mask
) -> Mask:
    """Find frames with the examiner's balance. It is estimated, as channel gains may differ."""
    is_active: Mask = other_levels > np.quantile(other_levels, 0.1) + _ACTIVE_DECIBELS
    if min(is_active.sum(), voiced.sum()) < _MIN_TURN_FRAMES:
        return np.zeros_like(is_active)
    balance = participant_levels - other_levels
    min_balance = np.sort(balance[is_active])[_MIN_TURN_FRAMES - 1]
    max_balance = np.sort(balance[voiced])[-_MIN_TURN_FRAMES]
    is_examiner = is_active & (balance < (min_balance + max_balance) / 2)
    is_participant = voiced & (balance > (min_balance + max_balance) / 2)
    # A single speaker is the participant, unless no gain difference could explain the balance.
    threshold: float = -_MAX_GAIN_DIFFERENCE_DECIBELS
    if is_examiner.any() and is_participant.any():
        examiner_balance = float(np.median(balance[is_examiner]))
        contrast = float(np.median(balance[is_participant])) - examiner_balance
        # A participant who turns away also lowers the balance, but the other channels do not rise.
        other_level_increase = np.median(other_levels[is_examiner]) - np.median(
            other_levels[is_participant]
        )
        if contrast >= _MIN_CONTRAST_DECIBELS and other_level_increase > contrast / 4:
            threshold = examiner_balance + min(contrast / 2, _CROSSTALK_MARGIN_DECIBELS)
    return is_active & (balance < threshold)


def _extend_to_turns(is_crosstalk: Mask, voiced: Mask) -> Mask:
    """Extend crosstalk up to the participant's speech, to include its onset and reverberation."""
    is_participant = voiced & ~is_crosstalk
    for start, stop in find_runs(is_participant):
        if stop - start < _MIN_WORD_FRAMES and is_crosstalk[max(0, start - 1) : stop + 1].any():
            is_participant[start:stop] = False
    is_near_participant = (
        np.convolve(is_participant, np.ones(2 * _PEAK_RADIUS_FRAMES + 1), "same") > 0
    )
    is_examiner_turn = np.zeros_like(is_crosstalk)
    for start, stop in find_runs(~is_participant):
        is_examiner_turn[start:stop] = is_crosstalk[start:stop].sum() >= _MIN_WORD_FRAMES
    return is_examiner_turn & (voiced | ~is_near_participant)


def _compute_correlation(left: Floats, right: Floats) -> float:
    left, right = left - left.mean(), right - right.mean()
    return float(left @ right / (np.linalg.norm(left) * np.linalg.norm(right) + 1e-9))
