"""Resident memory over 200 screenings of different recordings, on one Screener."""

import argparse
from pathlib import Path

import psutil

from recordings import concatenate_recordings, extract_excerpts, find_recordings
from speechdx import Screener
from speechdx.types.audio import SAMPLE_RATE

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    clips = extract_excerpts(
        concatenate_recordings(find_recordings(parser.parse_args().directory)), 12, 200
    )
    screener = Screener(device="cpu", force=True)
    for count, clip in enumerate(clips, 1):
        screener.screen(clip[: (4 + count % 9) * SAMPLE_RATE], sample_rate=SAMPLE_RATE)
        if count % 25 == 0:
            print(
                f"{count} screenings: {psutil.Process().memory_info().rss / 1e6:.0f} MB", flush=True
            )
