"""Time, peak memory and accuracy."""

import json
import os
import select
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import jiwer
import psutil
from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

from speechdx.types.transcript import split_words


@dataclass(frozen=True)
class Timing:
    seconds: float
    text: str


def build_backend_command(name: str, threads: int) -> list[str]:
    python = os.environ["OPENVINO_PYTHON"] if name == "openvino" else sys.executable
    return [python, str(Path(__file__).with_name("backends.py")), name, str(threads)]


class BackendProcess:
    """A benchmarked backend, kept loaded in its own process.

    Backends alternate on each file, so that background load affects them equally.
    `peak_gb` is the memory of the process and its children, sampled every 50 ms.
    """

    def __init__(self, name: str, threads: int, warm_up: Path) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._process = psutil.Popen(build_backend_command(name, threads), text=True, **pipes)
        self.peak_gb = 0.0
        self.run(warm_up)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def run(self, path: Path) -> Timing:
        print(path, file=self._process.stdin, flush=True)
        while not select.select([self._process.stdout], [], [], 0.05)[0]:
            with suppress(psutil.Error):
                processes = [self._process, *self._process.children()]
                self.peak_gb = max(
                    self.peak_gb, sum(process.memory_info().rss for process in processes) / 1e9
                )
        if not (line := self._process.stdout.readline()):
            raise SystemExit(f"Failed: {' '.join(self._process.args)} {path}")
        return Timing(**json.loads(line))


def time_process(command: Sequence[object]) -> float:
    start_time = time.perf_counter()
    process = subprocess.run([str(part) for part in command], capture_output=True, text=True)
    # Exit code 3 is a screening that ended `not_scored`.
    if process.returncode not in {0, 3}:
        raise SystemExit(process.stderr)
    return time.perf_counter() - start_time


def compute_word_error_rate(references: Sequence[str], texts: Sequence[str]) -> float:
    """Both sides first go through Whisper's English normaliser, which removes fillers."""
    normalize = EnglishTextNormalizer({})
    return jiwer.wer([*map(normalize, references)], [*map(normalize, texts)])


def count_fillers(references: Sequence[str], texts: Sequence[str]) -> tuple[int, int, int]:
    """Count the fillers in `references`, those in `texts`, and those that match."""

    def mark_fillers(text: str) -> str:
        return " ".join("<um>" if word.is_filler else word.form for word in split_words(text))

    aligned = jiwer.process_words([*map(mark_fillers, references)], [*map(mark_fillers, texts)])
    matched = sum(
        words[chunk.ref_start_idx : chunk.ref_end_idx].count("<um>")
        for words, chunks in zip(aligned.references, aligned.alignments, strict=True)
        for chunk in chunks
        if chunk.type == "equal"
    )
    reference_count, hypothesis_count = (
        sum(words.count("<um>") for words in side)
        for side in (aligned.references, aligned.hypotheses)
    )
    return reference_count, hypothesis_count, matched
