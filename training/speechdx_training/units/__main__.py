"""Train the unit tagger on `texts/`, and write its ONNX model. `make tagger` runs this."""

import argparse
from pathlib import Path

from speechdx.runtime.runtime import Runtime
from speechdx.tasks.discourse.cookie_theft.tagger import TAGGER_FILE
from speechdx_training.units.examples import read_examples
from speechdx_training.units.fitting import fit_tagger
from speechdx_training.units.network import save_graph
from speechdx_training.units.passages import TEXTS_DIRECTORY


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=TAGGER_FILE)
    parser.add_argument(
        "--cache", type=Path, default=Path("build/tagger"), help="The embedding cache directory."
    )
    parser.add_argument("--taggers", type=int, default=3, help="The ensemble size.")
    parser.add_argument("--epochs", type=int, default=16)
    options = parser.parse_args()
    runtime = Runtime(device="cpu")
    paths = sorted(TEXTS_DIRECTORY.glob("*.txt"))
    examples = [
        example for path in paths for example in read_examples(runtime, path, options.cache)
    ]
    word_count = sum(len(example.indicators) for example in examples)
    print(f"{len(examples)} descriptions, {word_count} words")
    taggers = [fit_tagger(examples, seed, options.epochs) for seed in range(options.taggers)]
    save_graph(taggers, options.output)


if __name__ == "__main__":
    main()
