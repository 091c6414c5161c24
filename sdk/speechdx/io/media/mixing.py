"""Downmixes channels and audio tracks to mono."""

from collections.abc import Sequence

import numpy as np

from speechdx.types.audio import SAMPLE_RATE, Floats
from speechdx.types.notice import Notice

# Codecs delay the same signal by different amounts, which would cause an echo in the mix.
_MAX_DELAY_SAMPLES = SAMPLE_RATE // 4
_ALIGNMENT_WINDOW_SAMPLES = 8 * SAMPLE_RATE
# Tracks with a higher normalized cross-correlation contain the same signal.
_MIN_DUPLICATE_CORRELATION = 0.5


def mix_channels(frames: Floats, unit: str = "channel") -> tuple[Floats, list[Notice]]:
    """Average the non-silent channels, or use only the loudest if they cancel each other."""
    if frames.shape[1] == 1:
        return np.ascontiguousarray(frames[:, 0]), []
    energies = np.einsum("fc,fc->c", frames, frames, dtype=np.float64)
    is_active = energies >= energies.max() * 1e-4  # Within 40 dB of the loudest.
    downmix: Floats = np.einsum("fc,c->f", frames, (is_active / is_active.sum()).astype(np.float32))
    # The sum of uncorrelated channels has their total energy. Under half of it means cancellation.
    energy_of_sum = np.einsum("f,f", downmix, downmix, dtype=np.float64) * is_active.sum() ** 2
    if energy_of_sum >= energies.sum() / 2:
        return downmix, []
    loudest_index = int(energies.argmax())
    message = f"The {unit}s cancel each other, so only {unit} {loudest_index + 1} was used."
    return frames[:, loudest_index].copy(), [Notice("opposite_phase", message)]


def mix_tracks(tracks: Sequence[Floats]) -> tuple[Floats, list[Notice]]:
    """Mix [frames, channels] tracks with equal weight, regardless of their channel counts.

    A track that duplicates another is aligned with it but not dropped, as it may add content.
    """
    mono_tracks: list[Floats] = []
    warnings = []
    for track in tracks:
        mono, notices = mix_channels(track)
        mono_tracks.append(_align_track(mono, mono_tracks))
        warnings += notices
    downmix, notices = mix_channels(
        stack_channels([mono[:, None] for mono in mono_tracks]), "track"
    )
    return downmix, warnings + notices


def stack_channels(tracks: Sequence[Floats]) -> Floats:
    """Concatenate the tracks along the channel axis, padding shorter tracks with silence."""
    if len(tracks) == 1:
        return tracks[0]
    length = max(map(len, tracks))
    return np.hstack([np.pad(track, ((0, length - len(track)), (0, 0))) for track in tracks])


def _align_track(samples: Floats, references: Sequence[Floats]) -> Floats:
    """Match the delay and polarity of `samples` to the first reference with the same signal."""
    if not references or not samples.any():
        return samples
    windows = {
        start_index: samples[start_index : start_index + _ALIGNMENT_WINDOW_SAMPLES]
        for start_index in range(0, len(samples), _ALIGNMENT_WINDOW_SAMPLES)
    }
    start_index = max(windows, key=lambda start_index: float(np.linalg.norm(windows[start_index])))
    loudest_window = windows[start_index].astype(np.float64)
    for reference in references:
        search_region = _slice_with_padding(
            reference,
            start_index - _MAX_DELAY_SAMPLES,
            len(loudest_window) + 2 * _MAX_DELAY_SAMPLES,
        )
        spectrum = np.fft.rfft(search_region.astype(np.float64))
        spectrum *= np.fft.rfft(loudest_window, len(search_region)).conj()
        correlation = np.fft.irfft(spectrum, len(search_region))[: 2 * _MAX_DELAY_SAMPLES + 1]
        peak_index = int(np.abs(correlation).argmax())
        norm_product = np.linalg.norm(loudest_window) * np.linalg.norm(search_region)
        if abs(correlation[peak_index]) > _MIN_DUPLICATE_CORRELATION * norm_product:
            aligned_samples = _slice_with_padding(
                samples, _MAX_DELAY_SAMPLES - peak_index, len(samples)
            )
            return aligned_samples if correlation[peak_index] > 0 else -aligned_samples
    return samples


def _slice_with_padding(samples: Floats, start_index: int, length: int) -> Floats:
    """Return `length` samples from `start_index`, with zeros for indices out of range."""
    left_padding = min(max(0, -start_index), length)
    part = samples[max(0, start_index) : max(0, start_index + length)]
    return np.pad(part, (left_padding, length - left_padding - len(part)))
