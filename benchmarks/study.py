"""Time `speechdx screen SHEET` on simulated transcripts, beside a warm Screener on the same files.

The command's time includes starting up and writing the CSV. Its memory is read every second.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from speechdx import Screener
from speechdx_training.simulate.corpus import simulate_corpus


def time_warm_sdk(transcripts: list[Path]) -> float:
    screener = Screener(device="cpu")
    screener.screen(transcripts[0])
    start_time = time.perf_counter()
    for transcript in transcripts:
        screener.screen(transcript)
    return time.perf_counter() - start_time


def time_command(sheet: Path, table: Path) -> tuple[float, list[float]]:
    """Return the command's duration, and samples of its resident memory in megabytes."""
    program = Path(sys.executable).with_name("speechdx")
    command = [program, "screen", sheet, "--csv", table, "--device", "cpu"]
    start_time, megabytes = time.perf_counter(), []
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                megabytes.append(process.memory_info().rss / 1e6)
                process.wait(1)
    return time.perf_counter() - start_time, megabytes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    with tempfile.TemporaryDirectory() as temp_directory:
        directory = Path(temp_directory, "study")
        simulate_corpus("cookie-theft", directory, speakers=parser.parse_args().count)
        transcripts = sorted(directory.glob("speaker_*.txt"))
        sheet, table = directory / "sheet.csv", directory / "results.csv"
        rows = (f"{path.name},{path.stem}\n" for path in transcripts)
        sheet.write_text("path,patient_id\n" + "".join(rows))
        sdk_seconds_before = time_warm_sdk(transcripts)
        seconds, megabytes = time_command(sheet, table)
        sdk_seconds_after = time_warm_sdk(transcripts)
        row_count = len(table.read_text(encoding="utf-8-sig").splitlines()) - 1
    ratio = seconds / ((sdk_seconds_before + sdk_seconds_after) / 2)
    print(f"Warm SDK: {sdk_seconds_before:.1f} s before and {sdk_seconds_after:.1f} s after")
    print(f"The command: {seconds:.1f} s for {row_count} rows, {ratio:.2f} times as long")
    quarters = (megabytes[len(megabytes) * quarter // 4] for quarter in (1, 2, 3))
    print("Memory at each quarter:", *map(round, quarters), f"MB; peak {max(megabytes):.0f} MB")
