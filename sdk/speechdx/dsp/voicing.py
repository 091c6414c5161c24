"""Measures the fraction of speech that has a pitch. It is near 0 for whispered speech."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speechdx.types.audio import SAMPLE_RATE, Floats

_FRAME_SAMPLES = 768
_HOP_SAMPLES = 256
_FFT_SAMPLES = 2048
_BINS = slice(12, 192)  # About 90 to 1,500 Hz.
_LAGS = slice(SAMPLE_RATE // 400, SAMPLE_RATE // 70)
# Dividing by a moving average over about 300 Hz removes the formants, which can mimic a pitch.
_ENVELOPE_BINS = 41
_MIN_PERIODICITY = 0.25


def compute_pitched_fraction(samples: Floats) -> float:
    """Return the fraction of frames with harmonics, among those at or above the median level."""
    frames = sliding_window_view(samples, _FRAME_SAMPLES)[::_HOP_SAMPLES]
    spectra = np.abs(np.fft.rfft(frames * np.hanning(_FRAME_SAMPLES), _FFT_SAMPLES))[:, _BINS]
    levels = spectra.sum(axis=1)
    spectra = spectra[levels >= np.median(levels)]
    padded = np.pad(spectra, ((0, 0), (_ENVELOPE_BINS // 2,) * 2), "reflect")
    envelopes = sliding_window_view(padded, _ENVELOPE_BINS, axis=1).mean(axis=2)
    harmonic_spectra = np.pad(spectra / (envelopes + 1e-12) - 1, ((0, 0), (_BINS.start, 0)))
    periodicity = (
        np.fft.rfft(harmonic_spectra, _FFT_SAMPLES).real[:, _LAGS].max(axis=1) / spectra.shape[1]
    )
    return float(np.mean(periodicity > _MIN_PERIODICITY))
