"""Confounds: properties of a recording, other than its language, that could leak the label."""

import numpy as np
from scipy.signal import welch

from speechdx.types.audio import SAMPLE_RATE, Audio
from speechdx.types.speech import SpeechSample
from speechdx.types.transcript import Span, merge_spans

_WINDOW_SAMPLES = 512
_BAND_EDGES_HZ = (0, 100, 200, 400, 800, 1600, 3200, 6400)
_FLOOR_POWER = 1e-14


def compute_confound_features(sample: SpeechSample) -> dict[str, list[float]]:
    """Return a feature vector for each confound that is measurable on `sample`."""
    words = sample.transcript.words
    examiner_word_count = sum(word.speaker == "examiner" for word in words)
    features = {
        "examiner speech": [
            float(np.log1p(examiner_word_count)),
            examiner_word_count / max(len(words), 1),
        ]
    }
    if sample.audio:
        features["duration"] = [sample.audio.duration]
        features["silent stretches"] = _compute_silence_features(
            sample.audio, merge_spans(sample.transcript.voiced)
        )
    elif word_spans := merge_spans(word.span for word in words if word.span):
        features["duration"] = [word_spans[-1].end - word_spans[0].start]
    return features


def _compute_silence_features(audio: Audio, speech_spans: list[Span]) -> list[float]:
    """Return the background noise's log power per octave band, then the non-speech fraction."""
    starts = [audio.start, *(span.end for span in speech_spans)]
    ends = [*(span.start for span in speech_spans), audio.start + audio.duration]
    silence = np.concatenate(
        [audio.slice_samples(Span(*gap)) for gap in zip(starts, ends, strict=True)]
    )
    padded_silence = np.pad(silence, (0, max(0, _WINDOW_SAMPLES - len(silence))))
    frequencies, power = welch(padded_silence, SAMPLE_RATE, nperseg=_WINDOW_SAMPLES, noverlap=0)
    band_powers = np.add.reduceat(power, np.searchsorted(frequencies, _BAND_EDGES_HZ))
    return [*np.log(band_powers + _FLOOR_POWER).tolist(), len(silence) / max(len(audio.samples), 1)]
