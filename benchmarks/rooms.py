"""Mixes real voices with background speech, crosstalk and reverberation, and measures the removal.

python benchmarks/rooms.py ../shared/media

No recognizer runs. Each 0.3 s of speech gets a placeholder word, so the decisions depend only on
the audio.
"""

import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.signal import butter, fftconvolve, sosfilt

from speechdx.dsp.levels import (
    Mask,
    build_frame_mask,
    compute_frame_decibels,
    compute_rolling_max,
    mask_audio,
    to_frame_count,
)
from speechdx.io.media.audio import read_audio
from speechdx.measures.pauses import build_timeline, is_long_pause
from speechdx.preprocessing.background import find_low_level_speech
from speechdx.preprocessing.crosstalk import find_crosstalk
from speechdx.preprocessing.quality import check_recording
from speechdx.preprocessing.vad import VoiceActivity
from speechdx.runtime.runtime import Runtime
from speechdx.types.audio import SAMPLE_RATE, Audio, Floats
from speechdx.types.options import Options
from speechdx.types.transcript import Span, Transcript, Word

CLIP_SETS = {
    "tuned on": "ami_FEE013 ami_MEO069 mfa_acoustic_corpus read_libri_1688-142285 "
    "read_libri_3080-5032 read_libri_2609-156975",
    "held out": "ami_FEE083 ami_FEE016 ami_MEE014 read_libri_2033-164914 read_libri_367-130732 "
    "bank_caller_long_pauses",
}
RUNTIME = Runtime(device="cpu")


def to_gain(decibels: ArrayLike) -> Floats:
    return np.asarray(10 ** (np.asarray(decibels) / 20), np.float32)


def make_silence(seconds: float) -> Floats:
    return np.zeros(round(seconds * SAMPLE_RATE), np.float32)


def normalize_level(samples: Floats) -> Floats:
    """Scale so that the 90th percentile of the frame levels is -20 dBFS."""
    return samples * to_gain(-20 - np.quantile(compute_frame_decibels(samples), 0.9))


def load_speech(path: Path) -> Floats:
    """Load up to 30 s, starting at the first speech."""
    audio, _ = read_audio(path, Options())
    start = VoiceActivity(RUNTIME, audio).spans[0].start
    return normalize_level(audio.slice_samples(Span(start - 0.2, start + 30)))


def add_noise_floor(samples: Floats, seed: int = 0) -> Audio:
    noise = np.random.default_rng(seed).standard_normal(len(samples), np.float32)
    return Audio(samples + noise * to_gain(-75))


def add_reverberation(samples: Floats, seconds: float) -> Floats:
    """Add reverberation with an RT60 of `seconds` and a direct-to-reverberant ratio of 0 dB."""
    decay = to_gain(np.linspace(0, -60, round(seconds * SAMPLE_RATE)))
    response = np.random.default_rng(0).normal(size=len(decay)) * decay
    response /= np.linalg.norm(response)
    response[0] = 1
    return np.asarray(fftconvolve(samples, response)[: len(samples)] / np.sqrt(2), np.float32)


def simulate_radio(samples: Floats) -> Floats:
    muffled = sosfilt(butter(6, 3000, fs=SAMPLE_RATE, output="sos"), samples)
    return normalize_level(add_reverberation(muffled, 0.4))


def insert_pauses(samples: Floats) -> Floats:
    """Insert 4 s of silence after every 3 s or more of speech."""
    cuts = [0]
    for before, after in pairwise(VoiceActivity(RUNTIME, Audio(samples)).spans):
        cut = round((before.end + after.start) / 2 * SAMPLE_RATE)
        if cut - cuts[-1] > 3 * SAMPLE_RATE:
            cuts.append(cut)
    parts = np.split(samples, cuts[1:])
    return np.concatenate([segment for part in parts for segment in (part, make_silence(4))])


def make_placeholder_transcript(audio: Audio) -> Transcript:
    voiced = VoiceActivity(RUNTIME, audio).spans
    starts = [
        float(start) for span in voiced for start in np.arange(span.start, span.end - 0.2, 0.3)
    ]
    return Transcript(tuple(Word("word", start, start + 0.25) for start in starts), tuple(voiced))


def suppress_background(audio: Audio) -> Audio:
    transcript = make_placeholder_transcript(audio)
    candidate = find_low_level_speech(audio, transcript.voiced)
    background = candidate and candidate.find_background(
        RUNTIME, transcript.words, keep_words=False
    )
    return mask_audio(audio, background.spans) if background else audio


def count_long_pauses(audio: Audio) -> int:
    return sum(map(is_long_pause, build_timeline(make_placeholder_transcript(audio)).pauses))


def find_speech_frames(audio: Audio) -> Mask:
    return build_frame_mask(VoiceActivity(RUNTIME, audio).spans, audio)


def measure_retention(patient: Floats, processed: Audio) -> float:
    """Return the fraction of the patient's speech frames that were not silenced."""
    decibels = compute_frame_decibels(patient)
    is_sound = decibels > compute_rolling_max(decibels, to_frame_count(1)) - 20
    speech = find_speech_frames(add_noise_floor(patient)) & is_sound
    return float(np.mean(compute_frame_decibels(processed.samples)[speech] > -130))


def evaluate_radio(pairs: list[tuple[Floats, Floats]], decibels: float) -> str:
    detected_count = expected_count = 0
    retention = []
    for index, (patient, other) in enumerate(pairs):
        paused_speech = insert_pauses(patient)
        background_samples = np.resize(
            simulate_radio(other) if index % 2 else other, len(paused_speech)
        )
        processed = suppress_background(
            add_noise_floor(paused_speech + background_samples * to_gain(decibels))
        )
        true_count = count_long_pauses(add_noise_floor(paused_speech))
        detected_count, expected_count = (
            detected_count + min(count_long_pauses(processed), true_count),
            expected_count + true_count,
        )
        retention.append(measure_retention(paused_speech, processed))
    return (
        f"{detected_count} of {expected_count} long pauses, {np.mean(retention):.1%} of the "
        "patient kept"
    )


def generate_low_level_cases(patient: Floats, other: Floats) -> Iterator[tuple[str, Floats]]:
    progress = np.linspace(0, 1, len(patient))
    is_third_quarter = (progress > 0.5) & (progress < 0.75)
    distant_speech = add_reverberation(patient, 0.5) * to_gain(-23)
    first, second = np.array_split(patient * to_gain(-25), 2)
    prompts = np.array_split(other[: 8 * SAMPLE_RATE], 2)
    gap = make_silence(0.5)
    yield "fades by 35 dB", patient * to_gain(-35 * progress)
    yield (
        "each 4 s fades by 28 dB",
        patient * to_gain(-28 * (progress * len(patient) / SAMPLE_RATE % 4 / 4) ** 2),
    )
    yield "a quarter is 25 dB down", patient * to_gain(-25 * is_third_quarter)
    yield (
        "a quarter is far from the microphone",
        np.where(is_third_quarter, distant_speech, patient),
    )
    yield (
        "25 dB under the examiner",
        np.concatenate([prompts[0], gap, first, gap, prompts[1], gap, second]),
    )


def evaluate_crosstalk(
    pairs: list[tuple[Floats, Floats]], decibels: float, channel_gain: float
) -> str:
    residuals, retention = [], []
    for patient, other in pairs:
        turns = [other[: 4 * SAMPLE_RATE], patient[: 8 * SAMPLE_RATE]] * 2
        patient_track, examiner = (
            np.concatenate(
                [
                    part
                    for index, turn in enumerate(turns)
                    for part in (turn * (index % 2 == side), make_silence(0.5))
                ]
            )
            for side in (1, 0)
        )
        patient_channel = add_noise_floor(
            patient_track + add_reverberation(examiner, 0.4) * to_gain(decibels)
        ).samples
        examiner_channel = add_noise_floor(
            examiner + add_reverberation(patient_track, 0.4) * to_gain(decibels), 1
        ).samples
        audio = Audio(patient_channel * to_gain(channel_gain), other_channels=examiner_channel)
        processed = mask_audio(audio, find_crosstalk(audio, VoiceActivity(RUNTIME, audio).spans))
        residuals.append(
            np.mean(find_speech_frames(processed)[find_speech_frames(add_noise_floor(examiner))])
        )
        retention.append(measure_retention(patient_track, processed))
    return (
        f"{1 - np.mean(residuals):.1%} of it left out, {np.mean(retention):.1%} of the patient kept"
    )


def has_reverberation_warning(audio: Audio) -> bool:
    warnings = check_recording(audio, VoiceActivity(RUNTIME, audio).spans)
    return any(warning.code == "reverberation" for warning in warnings)


def main() -> None:
    for title, names in CLIP_SETS.items():
        paths = [Path(sys.argv[1]) / "speech" / f"{name}.flac" for name in names.split()]
        voices = [load_speech(path) for path in paths]
        pairs = [
            (voice, voices[index - step]) for step in (1, 2) for index, voice in enumerate(voices)
        ]
        print(title)
        for decibels in (-15, -20, -25, -30):
            print(f"  radio at {decibels} dB: {evaluate_radio(pairs, decibels)}")
        for decibels, channel_gain in ((-30, 0), (-10, 0), (-15, 20), (-15, -20)):
            print(
                f"  bleed at {decibels} dB, gain {channel_gain} dB: "
                f"{evaluate_crosstalk(pairs, decibels, channel_gain)}"
            )
        retention: dict[str, list[float]] = {}
        for patient, other in pairs[: len(voices)]:
            for kind, samples in generate_low_level_cases(patient, other):
                processed = suppress_background(add_noise_floor(samples))
                retention.setdefault(kind, []).append(measure_retention(samples, processed))
        for kind, shares in retention.items():
            print(f"  {kind}: {shares.count(1)} of {len(shares)} whole, {np.mean(shares):.1%} kept")
        for seconds in (0.3, 0.5, 0.8):
            count = sum(
                has_reverberation_warning(add_noise_floor(add_reverberation(voice, seconds)))
                for voice in voices
            )
            print(f"  echo of {seconds} s: {count} of {len(voices)} warned")


if __name__ == "__main__":
    main()
