"""Times a whole screening on each GPU route that this machine has, on 90 s and on 15 minutes.

The baseline for CUDA is batched faster-whisper with word times, on the same GPU and weights. For
WebGPU it is speechdx on two CPU cores. `SPEECHDX_ASR_MODEL` selects the Whisper model.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from compare import LENGTHS, print_table
from recordings import concatenate_recordings, extract_excerpts, find_recordings, write_wav
from speechdx.asr.registry import get_default_model
from speechdx.runtime import gpu
from speechdx.runtime.runtime import get_default_thread_count
from timing import BackendProcess, compute_word_error_rate

CASES = ("90 s", "15 min")
CPU_BASELINE = "speechdx"
# For each device: its baseline, and the target speed-up over that baseline.
TARGETS = {
    "cuda": ("faster-whisper-cuda", 2),
    "tensorrt": ("faster-whisper-cuda", 2),
    "webgpu": (CPU_BASELINE, 5),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="any recordings, such as examples/")
    parser.add_argument("--devices", nargs="*", choices=TARGETS, help="default: all that can run")
    parser.add_argument("--cases", nargs="*", choices=LENGTHS, default=CASES)
    parser.add_argument("--threads", type=int, default=get_default_thread_count())
    options = parser.parse_args()

    devices = []
    for device in options.devices or TARGETS:
        missing = gpu.find_missing_requirement(device)
        print(f"{device}: {missing or gpu.describe_device(device)}")
        devices += [] if missing else [device]
    if not devices:
        raise SystemExit("No GPU route can run here.")
    print(f"{get_default_model()}, {options.threads} threads")

    speech = concatenate_recordings(find_recordings(options.directory))
    names = [name for device in devices for name in (TARGETS[device][0], f"speechdx-{device}")]
    with tempfile.TemporaryDirectory() as temp_directory:
        cases = {
            case: [
                write_wav(Path(temp_directory, f"{case} {index}.wav"), samples)
                for index, samples in enumerate(extract_excerpts(speech, *LENGTHS[case]))
            ]
            for case in options.cases
        }
        # One at a time, as they would otherwise share the GPU's memory.
        timings = {
            name: time_backend(name, options.threads, cases) for name in dict.fromkeys(names)
        }

    rows = {
        name: {case: f"{seconds:.2f} s" for case, (seconds, _) in by_case.items()}
        for name, by_case in timings.items()
    }
    for device in devices:
        name, (baseline, goal) = f"speechdx-{device}", TARGETS[device]
        for case, (seconds, texts) in timings[name].items():
            baseline_seconds, baseline_texts = timings[baseline][case]
            difference_rate = compute_word_error_rate(baseline_texts, texts)
            rows[name][case] += (
                f": {baseline_seconds / seconds:.2f}x, {difference_rate:.0%} of words differ"
            )
        rows[name]["goal"] = f"{goal}x {baseline}"
    print_table("Warm", rows)


def time_backend(
    name: str, threads: int, cases: dict[str, list[Path]]
) -> dict[str, tuple[float, list[str]]]:
    """For each case, the median seconds and the texts."""
    warm_up = next(iter(cases.values()))[0]
    with BackendProcess(name, 2 if name == CPU_BASELINE else threads, warm_up) as backend:
        runs = {case: [backend.run(file) for file in files] for case, files in cases.items()}
    return {
        case: (median(timing.seconds for timing in timings), [timing.text for timing in timings])
        for case, timings in runs.items()
    }


if __name__ == "__main__":
    main()
