"""Whisper's input features."""

import numpy as np

from speechdx.dsp.mel import compute_mel_power
from speechdx.types.audio import Floats


def compute_log_mel(samples: Floats, bands: int) -> Floats:
    """Return the [bands, frames] log-mel spectrogram, its top 80 dB scaled to about -1 to 1."""
    log_power = np.log10(np.maximum(compute_mel_power(samples, bands), 1e-10))
    scaled: Floats = (np.maximum(log_power, log_power.max() - 8) + 4) / 4
    return scaled
