"""The 25 eGeMAPS low-level descriptors, averaged over each word."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechdx.types.audio import SAMPLE_RATE, Audio, Floats
from speechdx.types.inference_cache import InferenceCache
from speechdx.types.transcript import Span, merge_spans

DESCRIPTOR_COUNT = 25

_HOP_SAMPLES = SAMPLE_RATE // 100
# A frame's pitch is computed over 60 ms from its start, and its spectrum over the first 20 ms.
_PITCH_WINDOW_HOPS = 6
# The offset from a frame's start to its nominal center.
_CENTER_OFFSET_HOPS = 2
_BLOCK_HOPS = 500
_TARGET_RMS = 0.05
_SILENCE_RMS = 1e-7
_GAIN_TOLERANCE_DB = 0.5
# Cuts off at about 40 Hz, below the voice range. Subtracting its output gives a high-pass filter.
_LOW_PASS_KERNEL = np.hanning(401) / np.hanning(401).sum()
_PADDING_SAMPLES = len(_LOW_PASS_KERNEL) // 2


def extract_span_acoustics(
    audio: Audio,
    spans: Sequence[Span],
    uncorrected_spans: Sequence[Span] = (),
    cache: InferenceCache | None = None,
) -> Floats:
    """Return [spans, 25] descriptor means, in the order of afx-audio's `EGEMAPS_LLD_NAMES`.

    The gain is normalized first, so loudness is relative to the speaker's median level.
    The last 15 descriptors are means over voiced frames, and zero for a span with none.
    `uncorrected_spans` are the spans before a clinician's word corrections.
    """
    cache = cache or InferenceCache()
    frames = np.full((len(audio.samples) // _HOP_SAMPLES, DESCRIPTOR_COUNT), np.nan, np.float32)
    ranges = [_get_frame_range(audio, span) for span in spans]
    # Analyze only the frames inside words, in blocks. These spans are in frames, not seconds.
    runs = merge_spans(
        (Span(hops.start, hops.stop) for hops in ranges if hops), max_gap=_PITCH_WINDOW_HOPS
    )
    blocks = [
        range(start, min(start + _BLOCK_HOPS, int(run.end)))
        for run in runs
        for start in range(int(run.start), int(run.end), _BLOCK_HOPS)
    ]
    gain = _compute_gain(audio, ranges, cache)
    if uncorrected_spans and uncorrected_spans != spans:
        # Keep the previous gain if it is within tolerance, so that cached blocks stay valid.
        previous_gain = _compute_gain(
            audio, [_get_frame_range(audio, span) for span in uncorrected_spans], cache
        )
        gain = (
            previous_gain if abs(20 * np.log10(gain / previous_gain)) < _GAIN_TOLERANCE_DB else gain
        )
    for block in blocks:
        frames[block.start : block.stop] = _extract_block(audio, block, gain, cache)
    means = np.zeros((len(spans), DESCRIPTOR_COUNT), np.float32)
    for mean, hops in zip(means, ranges, strict=True):
        values = frames[hops.start : hops.stop]
        is_finite = np.isfinite(values)
        mean[:] = values.sum(axis=0, where=is_finite) / np.maximum(is_finite.sum(axis=0), 1)
    return means


def _get_frame_range(audio: Audio, span: Span) -> range:
    """Return the frames centered in `span`: at least one, unless it lies outside the audio."""
    start, end = (
        round((time - audio.start) * SAMPLE_RATE / _HOP_SAMPLES) - _CENTER_OFFSET_HOPS
        for time in (span.start, span.end)
    )
    frame_count = len(audio.samples) // _HOP_SAMPLES
    stop = min(max(end, start + 1), frame_count)
    return range(max(start, 0), max(stop, 0))


def _compute_gain(audio: Audio, ranges: Sequence[range], cache: InferenceCache) -> float:
    """Scale the median word to `_TARGET_RMS`. The median is robust to coughs and knocks."""
    levels = [
        _compute_rms(_get_padded_samples(audio, hops.start, hops.stop), cache)
        for hops in ranges
        if hops
    ]
    audible_levels = [level for level in levels if level > _SILENCE_RMS]
    return _TARGET_RMS / float(np.median(audible_levels)) if audible_levels else 1.0


def _compute_rms(samples: Floats, cache: InferenceCache) -> float:
    def compute_level() -> NDArray[Any]:
        signal = _apply_high_pass(samples)
        return np.array(np.sqrt(np.dot(signal, signal) / len(signal)))

    return float(cache.get_or_compute("level", samples, compute_level))


def _extract_block(audio: Audio, block: range, gain: float, cache: InferenceCache) -> Floats:
    # Spectral flux and smoothing use neighboring frames, so context is analyzed and then dropped.
    context_hops = min(_CENTER_OFFSET_HOPS, block.start)
    samples = _get_padded_samples(
        audio, block.start - context_hops, block.stop + _PITCH_WINDOW_HOPS
    )
    descriptors = cache.get_or_compute(
        f"eGeMAPS at {gain!r}", samples, lambda: _extract_egemaps(gain * _apply_high_pass(samples))
    )
    return descriptors[context_hops : context_hops + len(block)]


def _extract_egemaps(signal: NDArray[np.float64]) -> Floats:
    from afx_audio.extractors.egemaps import extract_egemaps_lld

    with np.errstate(all="ignore"):
        descriptors: Floats = extract_egemaps_lld(signal, SAMPLE_RATE)["egemaps_lld"].T
    return descriptors


def _get_padded_samples(audio: Audio, start_hop: int, end_hop: int) -> Floats:
    """Return the samples, with the padding on each side that `_apply_high_pass` consumes."""
    indices = np.arange(
        start_hop * _HOP_SAMPLES - _PADDING_SAMPLES, end_hop * _HOP_SAMPLES + _PADDING_SAMPLES
    )
    return audio.samples.take(indices, mode="clip")


def _apply_high_pass(samples: Floats) -> NDArray[np.float64]:
    """Remove handling noise and DC offset, which can have far more energy than the voice."""
    signal = samples.astype(np.float64)
    # Not FFT convolution: its rounding noise changes the descriptors of digital silence.
    low_frequencies = np.convolve(signal, _LOW_PASS_KERNEL, "valid")
    filtered: NDArray[np.float64] = signal[_PADDING_SAMPLES:-_PADDING_SAMPLES] - low_frequencies
    return filtered
