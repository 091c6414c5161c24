"""Loads real animal lists and synthesizes recordings of them, for `animals.py`."""

import csv
import hashlib
import wave
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from piper import PiperVoice
from scipy.signal import resample_poly

SAMPLE_RATE = 16_000
VOICES = {
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "john": "en/en_US/john/medium/en_US-john-medium.onnx",
    "cori": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}
# (instruction, its example animal or None). A language model wrote these and `REMARKS`.
INSTRUCTIONS = [
    ("Name as many animals as you can in one minute. Ready? Go.", None),
    (
        "I want you to tell me all the animals you can think of. Any kind will do, for example "
        "a rabbit. You have sixty seconds, starting now.",
        "rabbit",
    ),
    ("Now for animals. How many different ones can you say in a minute? Please begin.", None),
]
REMARKS = ["Um.", "Uh.", "Let me think.", "What else is there?", "Oh, this is hard.", "Um."]
_RECORDED_SECONDS = 70
_MIN_GAP_FOR_REMARK_SECONDS = 3.5


@dataclass(frozen=True)
class AnimalList:
    name: str
    entries: list[str]
    seconds: list[float]
    """The time of each entry. Empty if the list is untimed."""


def read_lists(directory: Path, split: str) -> list[AnimalList]:
    """`split` is "tuning" (the even-indexed lists of each file) or "held-out" (the odd-indexed)."""
    lists = []
    for stem, id_column in (("timed", "SID"), ("lifespan", "id")):
        rows_by_person = defaultdict(list)
        with (directory / f"{stem}.csv").open(encoding="utf-8") as table:
            for row in csv.DictReader(table):
                rows_by_person[row[id_column]].append(row)
        for name, rows in list(rows_by_person.items())[split != "tuning" :: 2]:
            seconds = [float(row["time"]) for row in rows if "time" in row]
            entries = [row["entry"].replace("_", " ").lower() for row in rows]
            lists.append(AnimalList(f"{stem}-{name}", entries, seconds))
    return lists


def synthesize_recording(
    animal_list: AnimalList, seed: int, directory: Path
) -> tuple[Path, set[str]]:
    """Return the recording's path and the entries that start in time, excluding the example.

    `seed` selects the two voices and the instruction. An untimed list gets increasing gaps.
    Piper slurs many isolated words, so they are harder to recognize than clear speech.
    """
    rng = np.random.default_rng(seed)
    voices = list(VOICES)
    patient, examiner = voices[seed % 3], voices[(seed + 1 + seed // 3 % 2) % 3]
    instruction, example = INSTRUCTIONS[(seed + seed // 3) % 3]
    gaps = 1 + rng.exponential(np.linspace(0.5, 2, len(animal_list.entries)))
    times = animal_list.seconds or (_RECORDED_SECONDS * np.cumsum(gaps) / gaps.sum()).tolist()

    track = np.concatenate(
        [np.zeros(SAMPLE_RATE), _synthesize_phrase(examiner, instruction, directory)]
    )
    window_start, expected_entries = len(track) / SAMPLE_RATE, set()

    def append_phrase(voice: str, text: str, seconds: float) -> float:
        nonlocal track
        silence_seconds = max(0.15, window_start + seconds - len(track) / SAMPLE_RATE)
        track = np.concatenate([track, np.zeros(int(silence_seconds * SAMPLE_RATE))])
        start = len(track) / SAMPLE_RATE - window_start
        track = np.concatenate([track, _synthesize_phrase(voice, text, directory)])
        return start

    for entry, seconds in zip(animal_list.entries, times, strict=True):
        if seconds > _RECORDED_SECONDS:
            break
        if (
            window_start + seconds - len(track) / SAMPLE_RATE > _MIN_GAP_FOR_REMARK_SECONDS
            and rng.random() < 0.6
        ):
            append_phrase(patient, str(rng.choice(REMARKS)), seconds - 2.5)
        if append_phrase(patient, f"{entry.capitalize()}.", seconds) < 60:
            expected_entries.add(entry)
    append_phrase(examiner, "Okay, stop there. Thank you.", _RECORDED_SECONDS + 1)
    path = directory / f"{animal_list.name}-{patient}.wav"
    _write_wav(path, track + rng.normal(0, 0.002, len(track)))
    return path, expected_entries - {example}


def _synthesize_phrase(voice: str, text: str, directory: Path) -> np.ndarray:
    """Piper is slow and nondeterministic, so each phrase is cached in `directory`."""
    cache_path = (
        directory / "phrases" / f"{voice}-{hashlib.sha256(text.encode()).hexdigest()[:16]}.npy"
    )
    if not cache_path.exists():
        piper = _load_voice(voice)
        samples = np.concatenate([chunk.audio_float_array for chunk in piper.synthesize(text)])
        samples = resample_poly(samples, SAMPLE_RATE, piper.config.sample_rate)
        audible_indices = np.flatnonzero(np.abs(samples) > 0.01)
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        np.save(cache_path, 0.5 * samples[audible_indices[0] : audible_indices[-1] + 1])
    return np.load(cache_path)


@cache
def _load_voice(voice: str) -> PiperVoice:
    model, config = (
        hf_hub_download("rhasspy/piper-voices", VOICES[voice] + suffix) for suffix in ("", ".json")
    )
    return PiperVoice.load(model, config)


def _write_wav(path: Path, samples: np.ndarray) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
