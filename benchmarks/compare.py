"""Compares speechdx with other tools, on the same Whisper weights and threads, in one run.

Takes any directory of recordings. NAME.txt beside a recording is its verbatim reference.
"""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from backends import BACKENDS
from recordings import (
    concatenate_recordings,
    extract_excerpts,
    find_recordings,
    write_video,
    write_wav,
)
from speechdx.runtime.runtime import get_default_thread_count
from timing import (
    BackendProcess,
    build_backend_command,
    compute_word_error_rate,
    count_fillers,
    time_process,
)

TRANSCRIPT = Path(__file__).parents[1] / "examples" / "cookie_theft.txt"
CLI = Path(sys.executable).with_name("speechdx")
# For each case: the seconds in an excerpt, and the number of excerpts that give the median.
LENGTHS = {"20 s": (20, 3), "90 s": (90, 5), "15 min": (900, 1)}
CASES = ["20 s", "90 s", "transcript", "directory", "15 min", "cold"]
TRANSCRIPTION_ONLY = ("faster-whisper", "openvino")

Rows = dict[str, dict[str, str]]


def benchmark_warm(
    names: list[str], threads: int, warm_up: Path, cases: dict[str, list[Path]]
) -> Rows:
    rows: Rows = {name: {} for name in names}
    with ExitStack() as stack:
        processes = {
            name: stack.enter_context(BackendProcess(name, threads, warm_up)) for name in names
        }
        for case, files in cases.items():
            eligible_names = [
                n for n in names if case != "transcript" or not n.startswith(TRANSCRIPTION_ONLY)
            ]
            timings_by_file = [
                [processes[name].run(file) for name in eligible_names] for file in files
            ]
            for name, timings in zip(
                eligible_names, zip(*timings_by_file, strict=True), strict=True
            ):
                seconds = (sum if case == "directory" else median)(
                    timing.seconds for timing in timings
                )
                rows[name][case] = f"{seconds:.2f} s"
                if case == "directory":
                    rows[name] |= measure_accuracy(files, [timing.text for timing in timings])
                    rows[name]["peak so far"] = f"{processes[name].peak_gb:.2f} GB"
                samples_text = " ".join(f"{timing.seconds:.2f}" for timing in timings)
                print(f"{case}, {name}: {samples_text}", file=sys.stderr)
    return {name: row | {"peak": f"{processes[name].peak_gb:.2f} GB"} for name, row in rows.items()}


def measure_accuracy(files: list[Path], texts: list[str]) -> dict[str, str]:
    pairs = [
        (file.with_suffix(".txt").read_text(encoding="utf-8"), text)
        for file, text in zip(files, texts, strict=True)
        if file.with_suffix(".txt").exists()
    ]
    if not pairs:
        return {}
    reference_count, hypothesis_count, match_count = count_fillers(*zip(*pairs, strict=True))
    return {
        "WER": f"{compute_word_error_rate(*zip(*pairs, strict=True)):.1%}",
        "fillers": f"{match_count} of {reference_count}, {hypothesis_count - match_count} false",
    }


def benchmark_cold(names: list[str], threads: int, recording: Path) -> Rows:
    def time_command(command: list[object], repeat_count: int) -> str:
        return f"{median(time_process(command) for _ in range(repeat_count)):.2f} s"

    screen = [CLI, "screen", "--force", "--device", "cpu", "--threads", threads]
    rows = {
        "speechdx CLI": {
            "90 s": time_command([*screen, recording], 3),
            "transcript": time_command([*screen, TRANSCRIPT], 3),
            "--help": time_command([CLI, "--help"], 5),
        }
    }
    for name in (name for name in names if not name.startswith("speechdx")):
        command = build_backend_command(name, threads)
        rows[name] = {"90 s": time_command([*command, recording], 1)}
        if name == "papers-recipe":
            rows[name]["transcript"] = time_command([*command, TRANSCRIPT], 1)
    return rows


def print_table(title: str, rows: Rows) -> None:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    print(f"\n| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(row.get(column, '') for column in columns)} |", flush=True)


def main() -> None:
    names = [name for name in BACKENDS if name != "speechdx-cinderella"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--video", type=Path, help="a person on video, to loop for 3 minutes")
    parser.add_argument("--threads", type=int, default=get_default_thread_count())
    parser.add_argument("--contenders", nargs="*", choices=names, default=names)
    parser.add_argument("--cases", nargs="*", choices=CASES, default=CASES)
    options = parser.parse_args()

    recordings = find_recordings(options.directory)
    speech = concatenate_recordings(recordings)
    print(f"{len(recordings)} recordings, {len(speech) / 16_000:.0f} s; {options.threads} threads")
    with tempfile.TemporaryDirectory() as temp_directory:
        cases = {
            case: [
                write_wav(Path(temp_directory, f"{case} {index}.wav"), samples)
                for index, samples in enumerate(extract_excerpts(speech, *size))
            ]
            for case, size in LENGTHS.items()
        }
        cases |= {"directory": recordings, "transcript": [TRANSCRIPT] * 5}
        warm_up = cases["20 s"][0]
        if selected_cases := {case: cases[case] for case in options.cases if case in cases}:
            print_table(
                "Warm", benchmark_warm(options.contenders, options.threads, warm_up, selected_cases)
            )
        if "cold" in options.cases:
            print_table(
                "Cold", benchmark_cold(options.contenders, options.threads, cases["90 s"][0])
            )
        if options.video:
            (samples,) = extract_excerpts(speech, 180, 1)
            audio_path = write_wav(Path(temp_directory, "sound.wav"), samples)
            video = write_video(Path(temp_directory, "video.mp4"), options.video, samples)
            video_cases = {"sound track": [audio_path] * 3, "video": [video] * 3}
            rows = benchmark_warm(
                ["speechdx-cinderella"], options.threads, options.video, video_cases
            )
            print_table("Warm, 3 min", rows)


if __name__ == "__main__":
    main()
