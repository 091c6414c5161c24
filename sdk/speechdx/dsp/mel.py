"""The mel power spectrogram."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speechdx.types.audio import SAMPLE_RATE, Floats

HOP_SAMPLES = 160
_FFT_SAMPLES = 400


def compute_mel_power(samples: Floats, bands: int) -> Floats:
    """Return [bands, frames] power: 25 ms frames, a 10 ms hop, and Slaney's mel scale."""
    padded = np.pad(samples, _FFT_SAMPLES // 2, mode="reflect")
    frames = sliding_window_view(padded, _FFT_SAMPLES)[::HOP_SAMPLES][:-1]
    spectrum = np.fft.rfft(frames * np.hanning(_FFT_SAMPLES + 1)[:-1].astype(np.float32))
    power = np.ascontiguousarray((spectrum.real**2 + spectrum.imag**2).T)
    # Sum per band: a matrix product would start BLAS threads outside the thread budget.
    return np.stack(
        [(weights * power[bins]).sum(axis=0) for bins, weights in _build_mel_filters(bands)]
    )


@cache
def _build_mel_filters(bands: int) -> list[tuple[slice, Floats]]:
    """Return each band's FFT bins and triangular weights."""
    # Slaney's scale is linear up to 1 kHz, which is 15 mels, and logarithmic above.
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / step, bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15)))
    hertz = np.fft.rfftfreq(_FFT_SAMPLES, 1 / SAMPLE_RATE)
    filters = []
    for low, center, high in sliding_window_view(edges, 3):
        bins = slice(*np.searchsorted(hertz, [low, high]))
        weights = np.interp(hertz[bins], [low, center, high], [0, 2 / (high - low), 0])
        filters.append((bins, weights[:, None].astype(np.float32)))
    return filters
