"""Detects whispered speech, which both speaker models mistake for another speaker."""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speechdx.types.audio import SAMPLE_RATE, Floats

_FRAME_SAMPLES = 640
_FFT_SAMPLES = 1024
_PITCH_BINS = slice(6, 80)  # About 90 to 1,250 Hz.
_PITCH_LAGS = slice(SAMPLE_RATE // 400, SAMPLE_RATE // 65)  # A pitch of 400 down to 65 Hz.
_MIN_PERIODICITY = 0.3
_MIN_PITCHED_FRAMES = 3
_MAX_PITCHED_FRACTION = 1 / 3


def is_whispered(phrases: Iterable[Floats]) -> bool:
    """Return whether most of the samples are in phrases that have no pitch."""
    is_pitched, lengths = zip(
        *((_has_pitch(samples), len(samples)) for samples in phrases), strict=True
    )
    return bool(np.average(is_pitched, weights=lengths) < _MAX_PITCHED_FRACTION)


def _has_pitch(samples: Floats) -> bool:
    """Test by autocorrelation. False for a whisper, a cough, or speech in heavy noise."""
    frames = sliding_window_view(samples, _FRAME_SAMPLES)[:: _FRAME_SAMPLES // 2]
    window = np.hanning(_FRAME_SAMPLES).astype(np.float32)
    spectra = np.abs(np.fft.rfft(frames * window, _FFT_SAMPLES))[:, : _PITCH_BINS.stop]
    spectra[:, : _PITCH_BINS.start] = 0
    correlation = np.fft.irfft(spectra, _FFT_SAMPLES)
    peaks = correlation[:, _PITCH_LAGS] / (correlation[:, :1] + 1e-20)
    return bool((peaks.max(axis=1) > _MIN_PERIODICITY).sum() >= _MIN_PITCHED_FRAMES)
