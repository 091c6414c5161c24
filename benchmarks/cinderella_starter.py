"""Score the held-out Cinderella retellings, alone and beside recordings of real people.

The retellings are model-written, so this does not measure clinical accuracy. The videos and voices
are unrelated to the retellings: their features are repeated to match each retelling's length.
"""

import argparse
import sys
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np

from speechdx import Screener
from speechdx.bundle.defaults import get_starter_directory
from speechdx.bundle.format import open_bundle
from speechdx.runtime.runtime import Runtime
from speechdx.tasks.discourse.cinderella import TASK

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from aphasia_support import extract_real_acoustics, extract_real_pose, score_with_signals
from support import MEDIA, read_held_out_texts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=get_starter_directory("cinderella"))
    bundle = parser.parse_args().model
    screener = Screener("cinderella", model=bundle, force=True)
    results = [
        (label, screener.screen_text(text)) for label, text in read_held_out_texts("cinderella")
    ]
    correct_count = 0
    for label, result in results:
        scores = {name.removeprefix("simulated_"): p for name, p in result.model.scores.items()}
        correct_count += max(scores, key=scores.get) == label
        print(f"{label:18} {result.outcome:12}", *(f"{score:.2f}" for score in scores.values()))
    print(f"{correct_count} of {len(results)} typed as intended")

    runtime = Runtime()
    model = TASK.load_model(runtime, open_bundle(bundle))
    videos = [MEDIA / "video" / f"{name}.mp4" for name in ("gestures_dubbed", "seated_silent")]
    poses = [extract_real_pose(runtime, video) for video in videos]
    voices = [extract_real_acoustics(words) for words in sorted(MEDIA.glob("speech/*.words.json"))]
    texts = [[word.form for word in result.transcript.words] for _, result in results]
    matches_by_label = defaultdict(list)
    for (label, _), forms in zip(results, texts, strict=True):
        for pose, voice in product(poses, voices):
            top_index = score_with_signals(model, forms, gesture=pose, audio=voice).argmax()
            matches_by_label[label].append(list(scores)[top_index] == label)
    for label, matches in matches_by_label.items():
        print(
            f"{label}: {sum(matches)} of {len(matches)} as intended beside a real video and voice"
        )
    for name, signals in (("gesture", poses), ("audio", voices)):
        score_ranges = [
            np.ptp(
                [score_with_signals(model, forms, **{name: signal}) for signal in signals], axis=0
            ).max()
            for forms in texts
        ]
        print(f"Real {name} moves a retelling's score by up to {max(score_ranges):.2f}")


if __name__ == "__main__":
    main()
