"""Time `speechdx export --corpus`, then compare our fitting with a plain PyG training loop.

The corpus is simulated, and both loops get the same features. Peak memory is read as Linux
reports it.
"""

import argparse
import csv
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from sklearn.metrics import roc_auc_score
from torch.nn import functional
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GATConv, global_mean_pool

from speechdx.io.transcripts.reading import read_transcript
from speechdx.nlp.parser import Parser
from speechdx.runtime.runtime import Runtime
from speechdx.tasks.discourse.cookie_theft.graphs import VIEWS
from speechdx.tasks.discourse.cookie_theft.tagger import UnitTagger
from speechdx.types.speech import SpeechSample
from speechdx_training.fit.recipe import Example
from speechdx_training.models.fitted_gat import (
    GatSettings,
    build_training_graphs,
    count_control_pairs,
)
from speechdx_training.recipes.cookie_theft import RECIPE
from speechdx_training.simulate.corpus import simulate_corpus

Split = Sequence[Sequence[Example]]


class ReferenceGat(torch.nn.Module):
    """The same network, written in the style of PyG's tutorials."""

    def __init__(self) -> None:
        super().__init__()
        self.views = torch.nn.ModuleDict({view: GATConv(768, 128, heads=2) for view in VIEWS})
        self.rest = GatSettings().build_network(768)
        del self.rest.convolutions

    def forward(self, batch: Data) -> torch.Tensor:
        pooled = [
            global_mean_pool(functional.elu(layer(batch.x, batch[f"{view}_index"])), batch.batch)
            for view, layer in self.views.items()
        ]
        return self.rest.classify(self.rest.fuse(torch.stack(pooled, dim=1))[0])


def fit_reference(split: Split, epochs: int) -> tuple[int, list[float]]:
    """Return the number of epochs run, and the scores of the test set."""
    settings = GatSettings()
    norms = count_control_pairs(settings, split[0])
    train, validation, test = (
        [
            Data(
                x=graphs.nodes,
                y=torch.tensor([0.1 + 0.8 * label]),
                **{f"{view}_index": edges for view, edges in graphs.views.items()},
            )
            for graphs, label in build_training_graphs(settings, part, norms, torch.device("cpu"))
        ]
        for part in split
    )
    torch.manual_seed(0)
    network = ReferenceGat()
    optimizer = torch.optim.Adam(network.parameters(), 1e-3, weight_decay=0.003)
    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=5)
    loss = functional.binary_cross_entropy_with_logits
    for _ in range(epochs):
        network.train()
        for batch in DataLoader(train, 8, shuffle=True):
            optimizer.zero_grad()
            loss(network(batch), batch.y).backward()
            optimizer.step()
        network.eval()
        with torch.no_grad():
            scheduler.step(sum(loss(network(b), b.y).item() for b in DataLoader(validation, 8)))
    return epochs, [score for batch in DataLoader(test, 8) for score in network(batch).tolist()]


def fit_speechdx(split: Split, epochs: int) -> tuple[int, list[float]]:
    train, validation, test = split
    progress_updates = []
    recipe = RECIPE(Runtime(device="cpu"), {"epochs": epochs})
    fitted = recipe.fit(train, validation, seed=0, progress=progress_updates.append)
    return len(progress_updates), [chunks[0, 1] for chunks in fitted.predict(test)]


def time_export(manifest: Path, epochs: int) -> None:
    command = [Path(sys.executable).with_name("speechdx"), "export", "--corpus", manifest]
    options = ["-o", manifest.parents[1] / "bundle", "--device", "cpu", "--set", f"epochs={epochs}"]
    start_time = time.perf_counter()
    subprocess.run([*command, *options], check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - start_time
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024**2
    print(f"export --corpus (features, 5 stacked folds, export): {seconds:.0f} s, {peak:.2f} GB")


def read_examples(runtime: Runtime, manifest: Path) -> list[Example]:
    recipe, examples = RECIPE(runtime, {}), []
    for row in csv.DictReader(manifest.read_text(encoding="utf-8").splitlines()):
        transcript = read_transcript(manifest.parent / row["path"])
        parse = runtime.load(Parser).parse(transcript)
        tags = runtime.load(UnitTagger).tag(transcript, parse)
        features = recipe.extract(SpeechSample(row["path"], transcript, tags=tags), parse)
        examples.append(Example(row["person"], recipe.classes.index(row["label"]), features))
    return examples


def split_fold(examples: Sequence[Example], fold: int) -> Split:
    """Return the training, validation and test examples of `fold`, out of five."""
    people = sorted({example.person for example in examples})
    test = set(people[fold::5])
    validation = set([person for person in people if person not in test][::5])
    parts = (set(people) - test - validation, validation, test)
    return [[example for example in examples if example.person in part] for part in parts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=237)
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--folds", type=int, default=1, help="how many of the 5 to fit both ways")
    arguments = parser.parse_args()
    runtime = Runtime(device="cpu")
    torch.set_num_threads(runtime.threads)
    print(f"{arguments.people} simulated speakers, {runtime.threads} threads")
    with tempfile.TemporaryDirectory() as directory:
        corpus = Path(directory) / "corpus"
        manifest = simulate_corpus(
            "cookie-theft", corpus, speakers=arguments.people, runtime=runtime
        )
        time_export(manifest, arguments.epochs)
        examples = read_examples(runtime, manifest)
    for fold in range(arguments.folds):
        split, timings = split_fold(examples, fold), []
        for name, fit in (("speechdx", fit_speechdx), ("plain PyG", fit_reference)):
            fit(split, 1)  # A warm-up, so that torch's lazy imports are not timed.
            start_time = time.perf_counter()
            epochs, scores = fit(split, arguments.epochs)
            seconds = time.perf_counter() - start_time
            timings.append((seconds, seconds / epochs))
            auc = roc_auc_score([example.label for example in split[2]], scores)
            print(
                f"fold {fold + 1}, {name:9}: {seconds:6.1f} s, {epochs:3} epochs, "
                f"{seconds / epochs:.3f} s an epoch, AUC {auc:.2f}"
            )
        fit_speedup, epoch_speedup = (
            reference / actual for actual, reference in zip(*timings, strict=True)
        )
        print(
            f"fold {fold + 1}, speed-up : {fit_speedup:.1f}x a fit, {epoch_speedup:.1f}x an epoch"
        )


if __name__ == "__main__":
    main()
