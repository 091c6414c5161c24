"""Score the held-out Cookie Theft texts, and compare some of them with their spoken forms.

The texts are model-written and the voice is synthetic (Piper), so this does not measure clinical
accuracy. Piper's output is random, so the spoken scores differ slightly from run to run.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from sklearn.metrics import roc_auc_score

from speechdx import Result, Screener

ROOT = Path(__file__).parents[1]
sys.path += [str(ROOT / "examples"), str(ROOT / "tests")]

import make_recordings  # noqa: E402

from support import read_held_out_texts  # noqa: E402


def get_impaired_score(result: Result) -> float:
    return result.model.scores["simulated_impaired"]


def compare_text_and_audio(screener: Screener, recording: Path) -> None:
    text_score, audio_score = (
        get_impaired_score(screener.screen(recording.with_suffix(s))) for s in (".txt", ".wav")
    )
    gap = abs(text_score - audio_score)
    print(
        f"{recording.stem:14} text {text_score:.2f}, spoken {audio_score:.2f}, gap {gap:.2f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="starter")
    parser.add_argument("--spoken", type=int, default=5, help="how many impaired texts to speak")
    arguments = parser.parse_args()
    screener = Screener(model=arguments.model, force=True)
    texts = read_held_out_texts("cookie_theft")
    scores = [(label, get_impaired_score(screener.screen_text(text))) for label, text in texts]
    for group in ("control", "impaired"):
        print(f"{group:14}", *sorted(f"{value:.2f}" for label, value in scores if label == group))
    auc = roc_auc_score([label == "impaired" for label, _ in scores], [s for _, s in scores])
    print(f"AUC {auc:.2f}")
    for kind, text in read_held_out_texts("cookie_theft_hard"):
        print(f"{kind:14} {get_impaired_score(screener.screen_text(text)):.2f}")
    compare_text_and_audio(screener, ROOT / "examples" / "cookie_theft.wav")
    impaired = [text for label, text in texts if label == "impaired"]
    with tempfile.TemporaryDirectory() as directory:
        make_recordings.EXAMPLES_DIRECTORY = Path(directory)
        for seed, text in enumerate(impaired[: arguments.spoken]):
            name = f"impaired_{seed + 1}"
            Path(directory, f"{name}.txt").write_text(text, encoding="utf-8")
            make_recordings.write_narrative(name, "ljspeech", seed)
            compare_text_and_audio(screener, Path(directory, f"{name}.wav"))


if __name__ == "__main__":
    main()
