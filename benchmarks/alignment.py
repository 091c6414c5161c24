"""Forced alignment against reference word times, and its cost on long recordings.

python benchmarks/alignment.py ../shared/media [MINUTES ...]
"""

import json
import resource
import sys
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from speechdx.alignment.forced_alignment import align_transcript
from speechdx.alignment.word_times import assign_word_times
from speechdx.io.media.audio import read_audio
from speechdx.preprocessing.vad import VoiceActivity
from speechdx.runtime.runtime import Runtime
from speechdx.types.audio import Audio
from speechdx.types.options import Options
from speechdx.types.transcript import Span, Transcript, Word

CLIP_SETS = {
    "tuned on": "ami_FEE013 ami_MEO069 ami_MEE009 mfa_acoustic_corpus mfa_cold_corpus",
    "held out": "ami_FEE016 ami_FEE083 ami_MEE014 mfa_cold_corpus3",
}

Seconds = NDArray[np.float64]


def load_clips(media: Path, names: list[str]) -> tuple[Audio, Transcript, Seconds]:
    """Return the concatenated clips, their words without times, and the reference start times."""
    clips, words, starts, offset = [], [], [], 0.0
    for name in names:
        audio, _ = read_audio(media / "speech" / f"{name}.flac", Options())
        reference = json.loads((media / "speech" / f"{name}.words.json").read_text())
        clips.append(audio.samples)
        words += [Word(word["word"]) for word in reference]
        starts += [offset + word["start"] for word in reference]
        offset += audio.duration
    return Audio(np.concatenate(clips)), Transcript(tuple(words)), np.array(starts)


def summarize_errors(errors: Seconds) -> str:
    return (
        f"{len(errors)} words, median {1000 * np.median(errors):.0f} ms, "
        f"{np.mean(errors <= 0.1):.0%} within 100 ms, {np.mean(errors <= 0.25):.0%} within 250 ms"
    )


def compute_start_errors(words: tuple[Word, ...], starts: Seconds) -> Seconds:
    errors: Seconds = np.abs(np.array([word.start for word in words]) - starts)
    return errors


def report_accuracy(runtime: Runtime, media: Path) -> None:
    for title, names in CLIP_SETS.items():
        aligned_errors, estimated_errors = [], []
        for name in names.split():
            audio, untimed, starts = load_clips(media, [name])
            aligned = align_transcript(runtime, untimed, VoiceActivity(runtime, audio)).transcript
            estimated_words, _ = assign_word_times(
                untimed, aligned.voiced, Span(0, audio.duration), None
            )
            aligned_errors.append(compute_start_errors(aligned.words, starts))
            estimated_errors.append(compute_start_errors(estimated_words, starts))
        print(f"{title}, aligned: {summarize_errors(np.concatenate(aligned_errors))}")
        print(f"{title}, without the model: {summarize_errors(np.concatenate(estimated_errors))}")


def report_cost(runtime: Runtime, media: Path, minutes: float) -> None:
    names = " ".join(CLIP_SETS.values()).split()
    clip_count = round(len(names) * 60 * minutes / load_clips(media, names)[0].duration)
    audio, untimed, starts = load_clips(
        media, [names[index % len(names)] for index in range(clip_count)]
    )
    start_time = time.process_time()
    aligned = align_transcript(runtime, untimed, VoiceActivity(runtime, audio)).transcript
    seconds = time.process_time() - start_time
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{audio.duration:.0f} s of audio: {seconds:.1f} s of CPU time, peak {megabytes:.0f} MB; "
        f"{summarize_errors(compute_start_errors(aligned.words, starts))}"
    )


def main() -> None:
    runtime, media = Runtime(device="cpu"), Path(sys.argv[1])
    report_accuracy(runtime, media)
    for minutes in sys.argv[2:]:
        report_cost(runtime, media, float(minutes))


if __name__ == "__main__":
    main()
