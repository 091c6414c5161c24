import json
import re

import numpy as np
import pytest
import torch

from speechdx.tasks.discourse.cookie_theft.tagger import TAGS
from speechdx_training.simulate.sampling import Sampler
from speechdx_training.units.descriptions import generate_descriptions
from speechdx_training.units.examples import ACTION_MARKS, read_examples
from speechdx_training.units.fitting import fit_tagger
from speechdx_training.units.network import save_graph
from speechdx_training.units.passages import (
    TEXTS_DIRECTORY,
    choose_wording,
    parse_marked_words,
    read_passages,
)
from support import DATA

PASSAGE_FILES = sorted(TEXTS_DIRECTORY.glob("*.txt"))


def test_tagger_fits_its_passages_and_its_onnx_export_matches(runtime, tmp_path):
    path = tmp_path / "passages.txt"
    path.write_text("the boy is falling/F.\n{I once fell.}\n^well.\n")
    examples = list(read_examples(runtime, path, tmp_path / "cache"))
    tagger = fit_tagger(examples, seed=0, epochs=80)
    save_graph([tagger], tmp_path / "tagger.onnx")
    session = runtime.load_cpu_session(tmp_path / "tagger.onnx")
    for example in examples:
        probabilities = session.run(
            {"embeddings": example.embeddings, "clues": example.indicators}
        )["probabilities"]
        with torch.no_grad():
            logits = tagger(
                *(torch.from_numpy(x)[:, None] for x in (example.embeddings, example.indicators))
            )
        np.testing.assert_allclose(probabilities, logits[:, 0, : len(TAGS)].sigmoid(), atol=1e-4)
        is_supervised = example.weights[:, : len(TAGS)] >= 1
        assert (
            np.mean((probabilities.round() == example.targets[:, : len(TAGS)])[is_supervised])
            > 0.98
        )


def test_descriptions_are_generated_without_an_opening_line():
    descriptions = generate_descriptions(
        ["a stool."], Sampler(np.random.default_rng(0)), round_count=20
    )
    assert len(list(descriptions)) == 20


@pytest.mark.parametrize("path", PASSAGE_FILES, ids=lambda path: path.stem)
def test_passage_markup_is_valid(path):
    rng = Sampler(np.random.default_rng(0))
    for passage in read_passages(path):
        text = choose_wording(passage, rng)
        assert not re.search(r"[()|]", text), passage
        assert re.fullmatch(r"(\{\})*", re.sub(r"[^{}]", "", text)), passage
        marks = "".join(word.marks for word in parse_marked_words(text))
        assert set(marks.upper()) <= {*ACTION_MARKS, "X"}, passage


def test_passages_share_no_10_gram_with_held_out_descriptions():
    def extract_ngrams(text):
        forms = [word.form for word in parse_marked_words(text)]
        return {tuple(forms[index : index + 10]) for index in range(len(forms) - 9)}

    rng = Sampler(np.random.default_rng(0))
    passages = [choose_wording(line, rng) for path in PASSAGE_FILES for line in read_passages(path)]
    training_ngrams = set().union(*map(extract_ngrams, passages))
    for path in (DATA / "held_out").glob("units_*.json"):
        for case in json.loads(path.read_bytes()):
            assert not training_ngrams & extract_ngrams(case["text"]), case["id"]
