"""Recording quality checks. Each failed check gives a warning with advice."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechdx.dsp.levels import (
    build_frame_mask,
    compute_frame_decibels,
    split_frames,
    to_frame_count,
)
from speechdx.types.audio import SAMPLE_RATE, Audio, Floats
from speechdx.types.notice import Notice, WarningCode
from speechdx.types.transcript import Span, Transcript

_FRAME_SAMPLES = 512
# The checks use an evenly spaced subsample of at most this many frames.
_MAX_FRAMES = 500
_MIN_FRAMES = 16
_SPEECH_HERTZ = (300, 3400)
_TREBLE_HERTZ = (4500, 7000)

# Resampling and lossy coding add ripple to clipped peaks, so samples near the peak count too.
_CLIPPING_PEAK_RATIO = 0.85
_MAX_CLIPPED_FRACTION = 0.012
# Speech level in dBFS, signal-to-noise ratio, and treble power relative to the speech band.
_MIN_LEVEL_DECIBELS = -52
_MIN_SNR_DECIBELS = 12
_MIN_TREBLE_DECIBELS = -38
# The 95th percentile of level decay in 64 ms, and its ratio to that of level attack in 128 ms.
_MIN_DECAY_DECIBELS = 10
_MIN_DECAY_TO_ATTACK_RATIO = 0.6
_DECAY_FRAMES, _ATTACK_FRAMES = to_frame_count(0.064), to_frame_count(0.128)
_REVERB_CHECK_SECONDS = 120
_MIN_REVERB_FRAMES = to_frame_count(3)
_MAX_UNTRANSCRIBED_FRACTION = 0.25
_MAX_UNTRANSCRIBED_SECONDS = 3

_ADVICE: dict[WarningCode, str] = {
    "clipping": "The recording is so loud that it is distorted. Lower the microphone's gain or "
    "move it further away, and record again.",
    "low_level": "The recording is very quiet, so soft words may be lost. Check that the right "
    "microphone is on, and move it closer or raise its gain.",
    "heavy_noise": "Background noise is nearly as loud as the speech, so words and pauses may be "
    "wrong. Record in a quieter room, with the microphone closer.",
    "reverberation": "The room echoes, so short pauses are missed and the others seem shorter. "
    "Move the microphone closer, or record in a room with soft furnishings.",
    "telephone_bandwidth": "The recording has telephone quality, so sounds such as 's' and 'f' are "
    "easily misheard. Record in the room, at 16 kHz or more, and not through a Bluetooth headset.",
}


def check_recording(audio: Audio, voiced: Sequence[Span]) -> list[Notice]:
    """Return the audio quality warnings. With too little speech, only the level is checked."""
    all_frames = split_frames(audio.samples)
    speech_frames = split_frames(
        np.concatenate([audio.samples[:0], *map(audio.slice_samples, voiced)])
    )
    faults: dict[WarningCode, bool] = {}
    if len(speech_frames) >= _MIN_FRAMES and all_frames.any():
        spectra = _compute_spectra(speech_frames)
        power = _compute_band_power(spectra, _SPEECH_HERTZ)
        level = _to_decibels(np.quantile(power, 0.9))
        # Exclude digital silence from the noise estimate: it comes from editing, not the room.
        nonzero_frames = all_frames[_select_subsample(np.flatnonzero(all_frames.any(axis=1)))]
        noise = np.quantile(
            _compute_band_power(_compute_spectra(nonzero_frames), _SPEECH_HERTZ), 0.1
        )
        treble = _to_decibels(_compute_band_power(spectra, _TREBLE_HERTZ).sum()) - _to_decibels(
            power.sum()
        )
        faults = {
            "clipping": _compute_clipped_fraction(speech_frames) > _MAX_CLIPPED_FRACTION,
            "low_level": level < _MIN_LEVEL_DECIBELS,
            "heavy_noise": level - _to_decibels(noise) < _MIN_SNR_DECIBELS,
            "reverberation": _is_reverberant(audio, voiced),
            "telephone_bandwidth": treble < _MIN_TREBLE_DECIBELS,
        }
    elif len(all_frames):
        max_power = np.einsum("fs,fs->f", all_frames, all_frames).max() / _FRAME_SAMPLES
        faults = {"low_level": _to_decibels(max_power) < _MIN_LEVEL_DECIBELS}
    return [Notice(code, _ADVICE[code]) for code, is_present in faults.items() if is_present]


def is_noisy(audio: Audio, voiced: Sequence[Span]) -> bool:
    return any(warning.code == "heavy_noise" for warning in check_recording(audio, voiced))


def has_untranscribed_speech(transcript: Transcript) -> bool:
    """Return whether much of the speech that the VAD detected has no words."""
    voiced_seconds = sum(span.duration for span in transcript.voiced)
    untranscribed_seconds = sum(span.duration for span in transcript.find_untranscribed_spans())
    return untranscribed_seconds > max(
        _MAX_UNTRANSCRIBED_SECONDS, _MAX_UNTRANSCRIBED_FRACTION * voiced_seconds
    )


def _is_reverberant(audio: Audio, voiced: Sequence[Span]) -> bool:
    """Reverberation slows a sound's decay but not its attack. Noise slows both."""
    span = Span(voiced[0].start, voiced[0].start + _REVERB_CHECK_SECONDS)
    # The first difference emphasizes high frequencies, which decay fastest.
    treble = Audio(np.diff(audio.slice_samples(span)), span.start)
    decibels, is_speech = compute_frame_decibels(treble.samples), build_frame_mask(voiced, treble)
    decays = (decibels[:-_DECAY_FRAMES] - decibels[_DECAY_FRAMES:])[is_speech[:-_DECAY_FRAMES]]
    attacks = (decibels[_ATTACK_FRAMES:] - decibels[:-_ATTACK_FRAMES])[is_speech[_ATTACK_FRAMES:]]
    if len(attacks) < _MIN_REVERB_FRAMES:
        return False
    decay, attack = np.quantile(decays, 0.95), np.quantile(attacks, 0.95)
    return bool(decay < min(_MIN_DECAY_DECIBELS, _MIN_DECAY_TO_ATTACK_RATIO * attack))


def _select_subsample(frames: NDArray[Any]) -> NDArray[Any]:
    return frames[:: math.ceil(len(frames) / _MAX_FRAMES)]


def _compute_spectra(frames: Floats) -> Floats:
    """Return power spectra of a subsample of `frames`. A row sums to its frame's mean square."""
    window = np.hanning(_FRAME_SAMPLES).astype(np.float32)
    power = np.square(np.abs(np.fft.rfft(_select_subsample(frames) * window)))
    scaled: Floats = power * (2 / (_FRAME_SAMPLES * np.square(window).sum()))
    return scaled


def _compute_band_power(spectra: Floats, hertz: tuple[int, int]) -> Floats:
    low, high = (edge * _FRAME_SAMPLES // SAMPLE_RATE for edge in hertz)
    power: Floats = spectra[:, low:high].sum(axis=1)
    return power


def _to_decibels(power: float | np.floating) -> float:
    return float(10 * np.log10(power + 1e-20))


def _compute_clipped_fraction(frames: Floats) -> float:
    magnitudes = np.abs(_select_subsample(frames))
    return float(np.mean(magnitudes > _CLIPPING_PEAK_RATIO * np.quantile(magnitudes, 0.999)))
