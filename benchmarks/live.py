"""How long `finish()` takes after 90 s fed in real time, and whether a long session keeps up.

The session is used as `speechdx record` uses it with a 16 kHz microphone: drafts are on, audio
arrives in blocks of 0.1 s, and `words` is read after each block.
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np

from recordings import concatenate_recordings, extract_excerpts, find_recordings, write_wav
from speechdx import Result, Screener
from speechdx.io.media.audio import read_audio
from speechdx.types.audio import SAMPLE_RATE, Floats
from speechdx.types.options import Options

BLOCK_SAMPLES = SAMPLE_RATE // 10


def run_session(
    screener: Screener, samples: Floats, speed: float
) -> tuple[Result, dict[str, float]]:
    """Feed a session at `speed` times real time. Returns its result, and timings in seconds."""
    with screener.start(SAMPLE_RATE) as session:
        start_time, backlog, slowest_feed = time.perf_counter(), 0.0, 0.0
        for offset in range(0, len(samples), BLOCK_SAMPLES):
            time.sleep(
                max(
                    0,
                    start_time
                    + (offset + BLOCK_SAMPLES) / SAMPLE_RATE / speed
                    - time.perf_counter(),
                )
            )
            feed_time = time.perf_counter()
            session.feed(samples[offset : offset + BLOCK_SAMPLES])
            len(session.words)  # `record` shows this count beside its level meter.
            slowest_feed = max(slowest_feed, time.perf_counter() - feed_time)
            backlog = max(backlog, session.backlog_seconds / speed)
        stop_time = time.perf_counter()
        result = session.finish()
    finish_seconds = time.perf_counter() - stop_time
    return result, {
        "finish": finish_seconds,
        "largest backlog": backlog,
        "slowest feed": slowest_feed,
    }


def format_timings(seconds: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.3f} s" for name, value in seconds.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--long-speed", type=float, default=1, help="feed the 15 minutes faster")
    parser.add_argument("--pause", type=float, default=0, help="seconds of silence before Stop")
    options = parser.parse_args()
    speech = concatenate_recordings(find_recordings(options.directory))
    screener = Screener(device="cpu", force=True)
    screener.warm_up()
    with tempfile.TemporaryDirectory() as temp_directory:
        clips = enumerate(extract_excerpts(speech, 90, 5))
        pause = (0, round(options.pause * SAMPLE_RATE))
        files = [
            write_wav(Path(temp_directory, f"{index}.wav"), np.pad(clip, pause))
            for index, clip in clips
        ]
        finish_durations = []
        for file in files:
            live_result, seconds = run_session(screener, read_audio(file, Options())[0].samples, 1)
            file_result = screener.screen(file)
            is_same = (live_result.transcript, live_result.outcome) == (
                file_result.transcript,
                file_result.outcome,
            )
            finish_durations.append(seconds["finish"])
            print(f"90 s: {format_timings(seconds)}; same as the file: {is_same}", flush=True)
    print(f"Median finish: {median(finish_durations):.2f} s")
    _, seconds = run_session(screener, extract_excerpts(speech, 900, 1)[0], options.long_speed)
    print(f"15 min at {options.long_speed:g} x real time: {format_timings(seconds)}")


if __name__ == "__main__":
    main()
