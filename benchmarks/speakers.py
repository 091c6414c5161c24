"""Measures how well diarization separates the main voice from the others.

Run: python benchmarks/speakers.py MEDIA tuning|held-out [--cache DIR]
MEDIA has speech/ (one speaker a clip) and dialog/ (with RTTM files).
Set thresholds on the tuning half only.
"""

import argparse
import json
import tempfile
import time
from dataclasses import asdict, dataclass, replace
from itertools import cycle, permutations
from pathlib import Path

import numpy as np

from speechdx.asr.registry import resolve_asr_settings
from speechdx.asr.streaming import StreamingTranscriber
from speechdx.asr.whisper.recognizer import WhisperRecognizer
from speechdx.diarization.voice_diarizer import VoiceDiarizer
from speechdx.io.media.audio import read_audio
from speechdx.preprocessing.vad import VoiceActivity
from speechdx.runtime.runtime import Runtime
from speechdx.types.options import Options
from speechdx.types.transcript import Span, Transcript, Word
from spliced_interviews import SELF_TALK, Clip, add_noise, apply_telephone_band, splice, split_clip


@dataclass(frozen=True)
class Split:
    """`voices` are spliced into interviews. They and `unpaired_voices` are also tested singly."""

    voices: tuple[str, ...]
    unpaired_voices: tuple[str, ...]
    dialogues: tuple[str, ...]


SPLITS = {
    "tuning": Split(
        voices=(
            "ami_FEE013",
            "ami_FEE016",
            "ami_MEE009",
            "ami_MEE014",
            "mfa_monologue",
            "read_libri_1688-142285",
            "read_libri_367-130732",
        ),
        unpaired_voices=(
            "mfa_acoustic_corpus",
            "mfa_acted_fillers",
            "mfa_cold_corpus",
            "mfa_cold_corpus3",
            "mfa_whispered",
        ),
        dialogues=("ami_ES2003ab", "group_ami_ES2004a"),
    ),
    "held-out": Split(
        voices=(
            "ami_FEE083",
            "ami_MEO069",
            "bank_caller_long_pauses",
            "read_libri_2033-164914",
            "read_libri_2609-156975",
            "read_libri_3080-5032",
        ),
        unpaired_voices=("read_libri_61-70968-0000",),
        dialogues=("ami_EN2009b", "bank_call", "bank_call_two_channel", "group_ami_EN2001a"),
    ),
}
EXAMINER_SHARES = (0.05, 0.1, 0.2, 0.3, 0.4)
# The agent talks most, but gives the instructions.
EXAMINERS = {"bank_call": "AGENT", "bank_call_two_channel": "AGENT"}
SEEDS = (2026, 2027, 2028)


@dataclass
class DiarizationStats:
    retained_count: int = 0
    participant_count: int = 0
    excluded_count: int = 0
    examiner_count: int = 0
    unsure: int = 0
    lost_silently: int = 0
    recordings: int = 0

    def add(self, truth, transcript):
        """`truth` is each word's real speaker, or None where that is not known."""
        pairs = [
            (expected, word.speaker) for expected, word in zip(truth, transcript.words, strict=True)
        ]
        self.retained_count += pairs.count(("participant", "participant"))
        self.participant_count += truth.count("participant")
        self.excluded_count += pairs.count(("examiner", "examiner"))
        self.examiner_count += truth.count("examiner")
        is_unsure = transcript.speaker_method == "unsure"
        lost_fraction = pairs.count(("participant", "examiner")) / max(
            1, truth.count("participant")
        )
        self.unsure += is_unsure
        self.lost_silently += lost_fraction > 0.05 and not is_unsure
        self.recordings += 1
        return self

    def __str__(self):
        def format_share(part, total):
            return f"{part / total:6.1%} of {total:<5}" if total else f"{'-':^15}"

        return (
            f"kept {format_share(self.retained_count, self.participant_count)} others left out "
            f"{format_share(self.excluded_count, self.examiner_count)} unsure "
            f"{self.unsure} of {self.recordings}, "
            f"and {self.lost_silently} lost over 5% with no warning"
        )


class Benchmark:
    def __init__(self, media, split, cache):
        self._runtime = Runtime(device="cpu")
        self._diarizer = VoiceDiarizer(self._runtime)
        self._media = media
        self._split = split
        self._cache = cache
        self._cpu_seconds = self._audio_seconds = 0.0

    def evaluate_dialogues(self):
        """The participant is the voice that speaks for longest, unless that is an examiner's."""
        for name in self._split.dialogues:
            path = self._media / "dialog" / f"{name}.flac"
            clip, turns = self._load_clip(path), _read_rttm(path.with_suffix(".rttm"))
            voices = (voice for voice in turns if voice != EXAMINERS.get(name))
            main_voice = max(voices, key=lambda voice: sum(span.duration for span in turns[voice]))
            truth = [_get_reference_role(word, turns, main_voice) for word in clip.transcript.words]
            print(f"{name:40}{DiarizationStats().add(truth, self._diarize(clip))}")

    def evaluate_interviews(self):
        """Each voice interviews each of the others."""
        clips = [self._load_speech_clip(name) for name in self._split.voices]
        shares = cycle(EXAMINER_SHARES)
        for draw, seed in enumerate(SEEDS, 1):
            rng, stats_by_condition = (
                np.random.default_rng(seed),
                {"no prompts": DiarizationStats(), "prompts": DiarizationStats()},
            )
            for pair in permutations(clips, 2):
                interview = splice(*pair, next(shares), rng)
                truth = [word.speaker for word in interview.words]
                for stats, clip in zip(
                    stats_by_condition.values(), self._to_clips(interview), strict=True
                ):
                    stats.add(truth, self._diarize(clip))
            for condition, stats in stats_by_condition.items():
                print(f"{f'spliced, draw {draw}, {condition}':40}{stats}")

    def evaluate_single_speakers(self):
        total = DiarizationStats()
        for name in (*self._split.voices, *self._split.unpaired_voices):
            transcript = self._diarize(self._load_speech_clip(name))
            truth = ["participant"] * len(transcript.words)
            total.add(truth, transcript)
            print(f"{name:40}{DiarizationStats().add(truth, transcript)}")
        print(f"{'all single speakers':40}{total}")

    def evaluate_changed_voices(self):
        """One speaker, a quarter of whose speech sounds different. No word should be left out."""
        rng, stats_by_condition, pairs = np.random.default_rng(SEEDS[0]), {}, []
        for name in self._split.voices:
            first, last = split_clip(self._load_speech_clip(name))
            pairs += [
                ("at another level", first, last),
                ("in noise", first, add_noise(last, rng)),
                ("by telephone", first, apply_telephone_band(last)),
            ]
        if "mfa_whispered" in self._split.unpaired_voices:
            for name in ("mfa_acoustic_corpus", "mfa_cold_corpus", "mfa_cold_corpus3"):
                pairs.append(
                    (
                        "whispered",
                        self._load_speech_clip(name),
                        self._load_speech_clip("mfa_whispered"),
                    )
                )
        for change, original, changed in pairs:
            clip, _ = self._to_clips(splice(original, changed, 0.25, rng, SELF_TALK))
            truth = ["participant"] * len(clip.transcript.words)
            stats_by_condition.setdefault(change, DiarizationStats()).add(
                truth, self._diarize(clip)
            )
        for change, stats in stats_by_condition.items():
            print(f"{'one voice, by turns ' + change:40}{stats}")

    def print_cost(self):
        real_time_factor = self._cpu_seconds / self._audio_seconds
        print(
            f"processor time: {real_time_factor:.2%} of real time; threads: "
            f"{self._runtime.threads}\n"
        )
        self._cpu_seconds = self._audio_seconds = 0.0

    def _diarize(self, clip):
        start_time = time.process_time()
        transcript, _ = self._diarizer.diarize(clip.audio, clip.transcript)
        self._cpu_seconds += time.process_time() - start_time
        self._audio_seconds += clip.audio.duration
        return transcript

    def _to_clips(self, interview):
        """The interview with its own words and with its scripted ones, without speaker labels."""
        voiced = tuple(VoiceActivity(self._runtime, interview.audio).spans)
        return [
            Clip(interview.audio, Transcript(_remove_labels(words), voiced))
            for words in (interview.words, interview.scripted)
        ]

    def _load_speech_clip(self, name):
        return self._load_clip(self._media / "speech" / f"{name}.flac")

    def _load_clip(self, path):
        audio, cached = read_audio(path, Options())[0], self._cache / f"{path.stem}.json"
        if not cached.is_file():
            cached.write_text(json.dumps(asdict(self._transcribe(audio))))
        saved = json.loads(cached.read_text())
        words = tuple(Word(**word) for word in saved["words"])
        return Clip(audio, Transcript(words, tuple(Span(**span) for span in saved["voiced"])))

    def _transcribe(self, audio):
        recognizer = self._runtime.load(WhisperRecognizer, resolve_asr_settings())
        transcriber = StreamingTranscriber(self._runtime, recognizer, check_language=False)
        transcriber.feed(audio.samples)
        return transcriber.finish().transcript


def _remove_labels(words):
    return tuple(replace(word, speaker="participant") for word in words)


def _read_rttm(path):
    turns = {}
    for line in path.read_text().splitlines():
        _, _, _, start, length, _, _, name, *_ = line.split()
        turns.setdefault(name, []).append(Span(float(start), float(start) + float(length)))
    return turns


def _get_reference_role(word, turns, participant):
    """The word's real speaker. None if nobody speaks at that time, or several people do."""
    names = {
        name
        for name, spans in turns.items()
        if any(word.span.compute_overlap(s) > 0 for s in spans)
    }
    if len(names) != 1:
        return None
    return "participant" if participant in names else "examiner"


PARTS = {
    "dialogues": Benchmark.evaluate_dialogues,
    "interviews": Benchmark.evaluate_interviews,
    "single_speakers": Benchmark.evaluate_single_speakers,
    "changed_voices": Benchmark.evaluate_changed_voices,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("media", type=Path)
    parser.add_argument("half", choices=SPLITS)
    parser.add_argument("--cache", type=Path, help="a directory that caches the transcripts")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=list(PARTS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temp_directory:
        split, cache = SPLITS[arguments.half], arguments.cache or Path(temp_directory)
        benchmark = Benchmark(arguments.media, split, cache)
        for part in arguments.only:
            PARTS[part](benchmark)
            benchmark.print_cost()
