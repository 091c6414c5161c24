"""Simulates timestamps, pose and acoustics for each token.

Speakers vary far more within a group than between groups, so pose and voice are weak evidence.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from speechdx.measures.pauses import LONG_PAUSE_SECONDS, PAUSE_SECONDS
from speechdx.tasks.discourse.cinderella.chunks import LONG_PAUSE, PAUSE, Signal, Tokens
from speechdx.types.transcript import Word
from speechdx_training.simulate.sampling import Sampler

Float64Array = NDArray[np.float64]


@dataclass(frozen=True)
class SpeakerProfile:
    """How one group typically speaks and gestures.

    `word_gesture_rate` is the probability of a gesture on a word, and `hesitation_gesture_rate` on
    a filler, word fragment or pause. `hemiparesis_rate` is the probability that the right arm does
    not move, and `pause_rate` that a pause precedes a word.
    """

    seconds_per_word: float
    word_gesture_rate: float
    hesitation_gesture_rate: float
    gesture_size: float
    hemiparesis_rate: float
    pitch_range: float
    pause_rate: float


PROFILES = {
    "control": SpeakerProfile(0.35, 0.12, 0.1, 0.8, 0.0, 1.0, 0.12),
    "fluent": SpeakerProfile(0.58, 0.15, 0.5, 0.9, 0.15, 0.95, 0.2),
    "non_comprehension": SpeakerProfile(0.48, 0.25, 0.2, 0.4, 0.1, 1.15, 0.12),
    "non_fluent": SpeakerProfile(0.9, 0.3, 0.5, 1.1, 0.7, 0.65, 0.35),
}
# The probability that a speaker gets a random group's profile, regardless of the label.
_RANDOM_PROFILE_RATE = 0.5

# Rounded from two real people's videos, in shoulder widths: the face, then shoulders, elbows,
# wrists and three points on each hand, left before right.
_FACE = [(0.0, -0.55, -1.5)]
_FACE += [(side * x, -0.64, -1.35) for side in (1, -1) for x in (0.06, 0.09, 0.13)]
_FACE += [(0.18, -0.6, -0.45), (-0.18, -0.6, -0.45), (0.07, -0.43, -1.15), (-0.07, -0.43, -1.15)]
_RESTING_ARM = [(0.5, 0, 0), (0.72, 0.7, 0), (0.65, 1.15, -0.7)]
_RESTING_ARM += [(0.68, 1.3, -0.9), (0.6, 1.28, -1.0), (0.58, 1.22, -0.8)]
_HAND_RAISE_OFFSET = np.array([-0.35, -1.0, -2.0])
_JOINT_MOTION_WEIGHTS = np.array([0, 0.25, 0.85, 1, 1, 0.9])
_TRACKING_NOISE = np.array([0.02, 0.025, 0.13])

# Each eGeMAPS descriptor's (mean, between-speaker SD, within-speaker SD), measured on eight real
# voices.
_DESCRIPTOR_STATISTICS = np.array(
    [
        *[(0.47, 0.17, 0.15), (-19, 6.4, 4.9), (28, 6.7, 5.6), (-0.005, 0.012, 0.02)],
        *[(-0.0085, 0.0054, 0.0083), (0.29, 0.066, 0.18), (26, 8.5, 7.8), (16, 5.8, 7)],
        *[(20, 7.2, 8.7), (4.8, 3.8, 6.9), (27, 2.9, 3.1), (0.029, 0.0033, 0.026)],
        *[(1.5, 0.3, 0.77), (2.4, 1.4, 5.2), (4.9, 5.8, 4.1), (30, 8.4, 6)],
        *[(350, 100, 130), (175, 42, 77), (-5.5, 4.7, 5.1), (1700, 87, 340)],
        *[(430, 69, 110), (-28, 7.5, 6.7), (2950, 160, 350), (480, 57, 99), (-35, 9.4, 6.1)],
    ]
)
_LOUDNESS_INDEX, _PITCH_INDEX = 0, 10
_NONNEGATIVE_INDICES = [0, 5, 11, 12, 16, 17]
_BETWEEN_SPEAKER_STD_SCALE = 1.6


def add_signals(forms: Sequence[str], label: str, rng: np.random.Generator) -> Tokens:
    """Add simulated pauses, timestamps, pose and acoustics to a speaker's words."""
    sampler = Sampler(rng)
    profile = PROFILES[
        sampler.choose(list(PROFILES)) if sampler.draw_bool(_RANDOM_PROFILE_RATE) else label
    ]
    forms, durations = zip(*_iter_timed_tokens(sampler, profile, forms), strict=True)
    is_pause = np.isin(forms, (PAUSE, LONG_PAUSE))
    is_hesitation = is_pause | np.array([not Word(form).is_lexical for form in forms])
    ends = np.cumsum(durations)
    spans = np.stack([ends - durations, ends], axis=1)
    is_visible = np.ones(len(forms), bool)
    # Some speakers are out of frame for parts of the recording.
    if sampler.draw_bool(0.25):
        is_visible = _generate_ar1_noise(rng, (len(forms),), 0.95) > rng.uniform(-1.5, 0.8)
    pose = _simulate_pose(sampler, profile, is_hesitation) * is_visible[:, None]
    acoustics = _simulate_acoustics(sampler, profile, len(forms))
    signals = {
        "audio": Signal(acoustics.astype(np.float32), ~is_pause),
        "gesture": Signal(pose.astype(np.float32), is_visible),
    }
    return Tokens(tuple(forms), spans.astype(np.float32), signals)


def _iter_timed_tokens(
    sampler: Sampler, profile: SpeakerProfile, forms: Sequence[str]
) -> Iterator[tuple[str, float]]:
    """Yield each word, and any pause before it, with its duration in seconds."""
    rng = sampler.rng
    word_seconds = profile.seconds_per_word * rng.lognormal(0, 0.2)
    pause_rate = profile.pause_rate * rng.lognormal(0, 0.5)
    for index, form in enumerate(forms):
        if index and sampler.draw_bool(pause_rate):
            seconds = PAUSE_SECONDS + word_seconds * rng.lognormal(0, 0.9)
            yield (LONG_PAUSE if seconds >= LONG_PAUSE_SECONDS else PAUSE), seconds
        yield form, min(0.6, 0.8 * word_seconds * rng.lognormal(-0.1, 0.45))


def _simulate_pose(
    sampler: Sampler, profile: SpeakerProfile, is_hesitation: NDArray[np.bool_]
) -> Float64Array:
    rng, token_count = sampler.rng, len(is_hesitation)
    sway = 0.03 * _generate_ar1_noise(rng, (token_count, 1, 3), 0.9)
    face = np.array(_FACE) + rng.normal(0, (0.1, 0.12, 0.3), 3) + sway
    gesture_rate = np.where(
        is_hesitation, profile.hesitation_gesture_rate, profile.word_gesture_rate
    )
    strokes = rng.random(token_count) < gesture_rate * rng.lognormal(0, 0.7)
    amplitude = np.minimum(np.convolve(strokes, [1, 0.7, 0.3])[:token_count], 1.2)
    size = profile.gesture_size * rng.lognormal(0, 0.4)
    arms = []
    for side in (1, -1):
        arm_gain = (
            0 if side < 0 and sampler.draw_bool(profile.hemiparesis_rate) else rng.uniform(0.2, 1.2)
        )
        rest_position = rng.uniform(-0.1, 0.8) * _HAND_RAISE_OFFSET + rng.normal(
            0, (0.25, 0.15, 0.4), 3
        )
        jitter = rng.normal(0, (0.3, 0.3, 0.4), (token_count, 3))
        hand = rest_position + (arm_gain * size * amplitude)[:, None] * (
            _HAND_RAISE_OFFSET + jitter
        )
        arm = np.array(_RESTING_ARM) + _JOINT_MOTION_WEIGHTS[:, None] * hand[:, None]
        arm[:, 1] += rng.normal(0, (0.08, 0.18, 0.4), 3)
        arms.append(arm * (side, 1, 1))
    body = np.concatenate([face, np.stack(arms, axis=2).reshape(token_count, -1, 3)], axis=1)
    body += rng.normal(0, _TRACKING_NOISE, body.shape[1:])
    body += rng.normal(0, _TRACKING_NOISE * rng.uniform(0.2, 1.2), body.shape)
    # A random camera: slightly tilted, off to one side, and with its own scale of depth.
    camera = np.diag([1, rng.uniform(0.85, 1.25), rng.uniform(0.6, 1.4)])
    camera[0, 1:] = rng.normal(0, (0.1, 0.4))
    pose: Float64Array = (body @ camera).reshape(token_count, -1)
    return pose


def _simulate_acoustics(
    sampler: Sampler, profile: SpeakerProfile, token_count: int
) -> Float64Array:
    rng = sampler.rng
    mean, between_std, within_std = _DESCRIPTOR_STATISTICS.T
    variability = rng.lognormal(0, 0.25, len(mean))
    variability[[_LOUDNESS_INDEX, _PITCH_INDEX]] *= profile.pitch_range
    speaker_mean = rng.normal(mean, _BETWEEN_SPEAKER_STD_SCALE * between_std)
    values: Float64Array = speaker_mean + within_std * variability * _generate_ar1_noise(
        rng, (token_count, len(mean)), 0.3
    )
    values[:, _NONNEGATIVE_INDICES] = np.abs(values[:, _NONNEGATIVE_INDICES])
    # A word with no voiced frame has no pitch or formants; in a hoarse voice that is most words.
    unvoiced_share = rng.uniform(0, 1 if sampler.draw_bool(0.15) else 0.12)
    values[rng.random(token_count) < unvoiced_share, _PITCH_INDEX:] = 0
    return values


def _generate_ar1_noise(
    rng: np.random.Generator, shape: tuple[int, ...], correlation: float
) -> Float64Array:
    """Generate unit-variance AR(1) noise with this `correlation` between adjacent tokens."""
    noise = rng.standard_normal(shape)
    for index in range(1, len(noise)):
        noise[index] = correlation * noise[index - 1] + np.sqrt(1 - correlation**2) * noise[index]
    return noise
