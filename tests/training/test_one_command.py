"""End-to-end tests of `export --corpus`: from each corpus layout to a bundle and a screening."""

import json

import pytest

from aphasia_support import TINY_SETTINGS, write_tiny_encoder
from corpus_support import (
    PICTURE_DESCRIPTIONS,
    make_adress_corpus,
    make_adresso_corpus,
    make_aphasia_bank_corpus,
    make_pitt_corpus,
    read_rows,
)
from speechdx import Screener
from speechdx.bundle.format import open_bundle
from speechdx_training.fit.cache import load_arrays

pytestmark = pytest.mark.slow

ASR_OPTIONS = ("--set=asr_model=tiny.en", "--set=verbatim=false")


def read_evaluation(run):
    return json.loads((run / "evaluation.json").read_text())


def read_cached_words(run):
    return {form for file in run.glob("features/*.npz") for form in load_arrays(file)["forms"]}


def test_adresso(command, quick, tmp_path):
    root, bundle = make_adresso_corpus(tmp_path), tmp_path / "model"
    output = command(
        "export", "--corpus", root, "-o", bundle, *ASR_OPTIONS, *quick, "--set=speakers=corpus"
    )
    assert output.err.index("adrsdt3.wav: No table") < output.err.index("Reading the corpus")
    assert "adrso020.wav" in output.err and "no turn of the participant" in output.err
    assert "Skipped diagnosis/train/audio/ad/adrso021.wav" in output.err
    assert "Test split" in output.out and "30 of each are needed" in output.out
    rows = read_rows(tmp_path / "model.run" / "predictions.csv")
    assert [row["split"] for row in rows] == ["train"] * 8 + ["test"] * 2

    manifest = open_bundle(bundle).manifest
    assert (manifest.evidence, manifest.asr.model) == ("insufficient", "whisper-tiny.en")
    assert "TalkBank" in manifest.terms
    recording = next(root.rglob("adrsdt2.wav"))
    result = Screener(model=bundle).screen(recording, segments=next(root.rglob("adrsdt2.csv")))
    assert result.outcome == "unvalidated"
    assert result.transcript.asr_model == "whisper-tiny.en"
    assert "everything" not in [word.form for word in result.transcript.participant_words]
    assert result.model.scores["ad"] == pytest.approx(float(rows[-1]["ad"]), abs=2e-3)

    for file in bundle.rglob("*.*"):
        content = file.read_bytes()
        assert b"adrso0" not in content and str(tmp_path).encode() not in content


def test_adress_reports_word_errors_by_class(command, quick, tmp_path):
    bundle = tmp_path / "model"
    command(
        "export",
        "--corpus",
        make_adress_corpus(tmp_path),
        "-o",
        bundle,
        ASR_OPTIONS[0],
        "--preset=paper",
        *quick,
    )
    rates = read_evaluation(tmp_path / "model.run")["word_error_rates"]
    assert rates.keys() == {"control", "ad"} and rates["control"] < 0.5
    cached_words = read_cached_words(tmp_path / "model.run")
    assert "mother" in cached_words and "everything" not in cached_words
    assert not open_bundle(bundle).manifest.asr.verbatim
    assert Screener(model=bundle).screen_text(PICTURE_DESCRIPTIONS[0]).model.name == "model"


@pytest.mark.parametrize("transcripts", ["asr", "manual"])
def test_pitt(command, quick, tmp_path, transcripts):
    bundle, source = tmp_path / "model", f"--set=transcripts={transcripts}"
    command(
        "export", "--corpus", make_pitt_corpus(tmp_path), "-o", bundle, *ASR_OPTIONS, source, *quick
    )
    visits = read_rows(tmp_path / "model.run" / "predictions.csv")
    repeat_visits = [(row["fold"], row["first_visit"]) for row in visits if row["person"] == "001"]
    assert repeat_visits == [(repeat_visits[0][0], "true"), (repeat_visits[0][0], "false")]
    assert (open_bundle(bundle).manifest.asr is None) == (transcripts == "manual")
    assert Screener(model=bundle).screen_text(PICTURE_DESCRIPTIONS[0]).outcome == "unvalidated"


def test_aphasia_bank(command, runtime, tmp_path):
    root, bundle, run = make_aphasia_bank_corpus(tmp_path), tmp_path / "model", tmp_path / "run"
    write_tiny_encoder(runtime, tmp_path / "encoder")
    settings = TINY_SETTINGS | {"encoder": tmp_path / "encoder", "folds": 2, "epochs": 1}
    options = [f"--set={key}={value}" for key, value in settings.items()]
    command("export", "--corpus", root, "-o", bundle, "--run", run, *ASR_OPTIONS, *options)
    evaluation = read_evaluation(run)
    assert "prince" in read_cached_words(run) and not {"butter", "everything"} & read_cached_words(
        run
    )
    assert list(evaluation["by_modalities"]) == ["text + audio", "text"]
    metrics = evaluation["figures"]["Cross-validation"]
    assert [sum(row) for row in metrics["per_person"]["confusion"]] == [4, 1, 1, 2]
    assert [sum(row) for row in metrics["per_chunk"]["confusion"]] == [4, 2, 1, 2]
    assert str(tmp_path) not in (bundle / "MODEL_CARD.md").read_text()

    output = command("evaluate", run, "--baselines", "--ablations")
    for row in ("SVM", "random forest", "decision tree", "AdaBoost", "30 tokens", "\nsite"):
        assert row in output.out
    assert "'gesture alone' was left out" in output.out
    assert "300 keywords" in output.out and "does not record both sexes" in output.out
    card = (bundle / "MODEL_CARD.md").read_text()
    assert "| A diagnosis that is not one of the classes | 1 |" in card

    chat = next(root.rglob("UMD01.cha"))
    result = Screener("cinderella", model=bundle).screen(
        next(root.rglob("UMD01.mp3")), segments=chat
    )
    assert list(result.model.scores) == ["control", "fluent", "non_comprehension", "non_fluent"]
