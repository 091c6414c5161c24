"""Simulates poor recording conditions from clean speech."""

import numpy as np
from scipy.signal import fftconvolve, istft, stft

from speechdx.dsp.levels import compute_frame_decibels
from speechdx.types.audio import SAMPLE_RATE
from support import read_samples


def to_gain(decibels):
    return np.float32(10) ** (np.asarray(decibels, np.float32) / 20)


def load_normalized_speech(path, seconds, start=0):
    """Load part of a recording, with its loud frames normalized to -20 dBFS."""
    samples = read_samples(path)[round(start * SAMPLE_RATE) :][: round(seconds * SAMPLE_RATE)]
    return samples * to_gain(-20 - np.quantile(compute_frame_decibels(samples), 0.9))


def add_noise_floor(samples, seed=0):
    return samples + np.random.default_rng(seed).standard_normal(len(samples), "f4") * to_gain(-75)


def add_reverberation(samples, seconds):
    """Add reverberation with a direct-to-reverberant ratio of 0 dB and an RT60 of `seconds`."""
    envelope = to_gain(np.linspace(0, -60, round(seconds * SAMPLE_RATE)))
    impulse_response = np.random.default_rng(0).normal(size=len(envelope)) * envelope
    impulse_response /= np.linalg.norm(impulse_response)
    impulse_response[0] = 1
    return (fftconvolve(samples, impulse_response)[: len(samples)] / 2).astype(np.float32)


def simulate_whispering(samples):
    """Return noise shaped by the spectral envelope of `samples`."""
    cepstra = np.fft.irfft(np.log(abs(stft(samples)[2]) + 1e-7), axis=0)
    cepstra[24:-23] = 0
    envelopes = np.exp(np.fft.rfft(cepstra, axis=0).real)
    envelopes[:5] /= 10
    noise = stft(np.random.default_rng(0).normal(size=len(samples)))[2]
    shaped_noise = istft(envelopes * noise)[1][: len(samples)]
    return (shaped_noise * samples.std() / shaped_noise.std()).astype(np.float32)
