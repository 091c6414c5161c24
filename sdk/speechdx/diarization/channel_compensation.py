"""Compares and equalizes the channel conditions (noise and bandwidth) of two groups of phrases.

One speaker can resemble two if the noise is intermittent or the microphone is sometimes muffled.
"""

import numpy as np

from speechdx.diarization.clustering import Mask
from speechdx.types.audio import SAMPLE_RATE, Floats

_HIGH_BAND_HERTZ = 4500
# Two speakers in one room differ by less than these limits.
_MAX_NOISE_RISE_DECIBELS = 10
_MAX_HIGH_BAND_LOSS_DECIBELS = 20
_FLOOR_QUANTILE = 0.1
# The ratio of a stationary noise's mean band power to its `_FLOOR_QUANTILE` quantile.
_NOISE_TO_FLOOR_RATIO = 1.8
_MIN_POWER = 1e-7


def has_degraded_channel(frames: Floats, reference_frames: Floats) -> bool:
    """Return whether `frames` is much noisier or more muffled. Both are [frames, samples]."""
    (floor, brightness), (reference_floor, reference_brightness) = (
        _measure_high_band(frames),
        _measure_high_band(reference_frames),
    )
    return (
        floor - reference_floor > _MAX_NOISE_RISE_DECIBELS
        or reference_brightness - brightness > _MAX_HIGH_BAND_LOSS_DECIBELS
    )


def _measure_high_band(frames: Floats) -> tuple[float, float]:
    """Return the high band's noise floor and its fraction of the total power, both in dB."""
    power = np.square(np.abs(np.fft.rfft(frames * np.hanning(frames.shape[1]))))
    is_high_band = np.fft.rfftfreq(frames.shape[1], 1 / SAMPLE_RATE) > _HIGH_BAND_HERTZ
    high_band_power = power[:, is_high_band].sum(axis=1) + 1e-12
    floor, brightness = (
        np.quantile(high_band_power, _FLOOR_QUANTILE),
        high_band_power.sum() / (power.sum() + 1e-12),
    )
    return float(10 * np.log10(floor)), float(10 * np.log10(brightness))


def match_channels(mel: Floats, speaker_mask: Mask) -> Floats:
    """Degrade the phrases in and outside `speaker_mask` to the worse spectrum and noise of the two.

    `mel` is power, as [frames, phrases, bands]. Each band is matched independently.
    """
    groups = (speaker_mask, ~speaker_mask)
    floors = np.stack(
        [np.quantile(mel[:, group], _FLOOR_QUANTILE, axis=(0, 1)) for group in groups]
    )
    speech_spectra = np.stack(
        [
            _compute_mean_spectrum(mel[:, group] - floor)
            for group, floor in zip(groups, floors, strict=True)
        ]
    )
    gains = speech_spectra.min(axis=0) / speech_spectra
    noise = ((floors * gains).max(axis=0) - floors * gains) * _NOISE_TO_FLOOR_RATIO
    group_indices = (~speaker_mask).astype(np.intp)
    return np.asarray(mel * gains[group_indices] + noise[group_indices], np.float32)


def _compute_mean_spectrum(mel: Floats) -> Floats:
    """Use the geometric mean over phrases, which is robust to a few from another speaker."""
    spectrum: Floats = np.exp(np.log(mel.mean(axis=0).clip(0) + _MIN_POWER).mean(axis=0))
    return spectrum
