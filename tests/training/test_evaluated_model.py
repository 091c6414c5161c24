"""End-to-end tests from synthetic transcripts to an evaluated bundle and screening outcomes."""

import json
import shutil

import numpy as np
import pytest

from corpus_support import read_rows, write_file, write_manifest
from speechdx import Screener
from speechdx.bundle.format import open_bundle
from speechdx.model_store.store import get_default_home
from speechdx_export.bundling import export_bundle
from speechdx_training.fit.plan import make_plan
from speechdx_training.fit.run_directory import open_run
from speechdx_training.simulate.speaker import read_source_texts
from speechdx_training.study import train
from support import run_command

SMALL_SETTINGS = ("folds=3", "epochs=8", "hidden=16", "mlp_hidden=16", "learning_rate=0.005")
TRAIN_COUNT, UNSEEN_COUNT = 70, 16
VAGUE_WORDS = ("thing", "um", "that", "something", "there")


def train_and_evaluate(runtime, manifest, run, *settings, bundle=None):
    with open_run(run, create=True) as opened_run:
        study = train(
            runtime, make_plan(runtime, manifest, assignments=SMALL_SETTINGS + settings), opened_run
        )
        evaluation = study.evaluate()
        study.save(evaluation)
        if bundle:
            export_bundle(study, evaluation, bundle)
    return evaluation


@pytest.fixture(scope="module")
def work_directory(runtime, tmp_path_factory):
    work_directory = tmp_path_factory.mktemp("evaluated")
    rng, rows = np.random.default_rng(0), []
    for number, text in enumerate(read_source_texts("cookie-theft")[: TRAIN_COUNT + UNSEEN_COUNT]):
        words = text.split()[:24]
        if is_patient := number % 2:
            words = [rng.choice(VAGUE_WORDS) if rng.random() < 0.4 else word for word in words]
        path = write_file(
            work_directory / "in" / f"{number}.txt", " ".join([*words, "boy, cookie jar."])
        )
        rows.append(
            {
                "path": f"in/{path.name}",
                "label": ("control", "ad")[is_patient],
                "person": f"patient{number:03}",
                "sex": "FM"[number // 2 % 2],
                "mmse": 29 - 10 * is_patient - number % 3,
            }
        )
    write_file(work_directory / "in" / "sparse.txt", "Boy. Um. Water.")
    sparse_row = {"path": "in/sparse.txt", "label": "ad", "person": "sparse", "sex": "F", "mmse": 5}
    rows_with_age = [
        {**row, "age": (64 if row["label"] == "control" else 68) + number % 13}
        for number, row in enumerate([*rows[:TRAIN_COUNT], sparse_row])
    ]
    write_manifest(work_directory / "fresh.csv", rows[TRAIN_COUNT:])
    train_and_evaluate(
        runtime,
        write_manifest(work_directory / "corpus.csv", rows_with_age),
        work_directory / "run",
        bundle=work_directory / "model",
    )
    return work_directory


def test_large_corpus_gives_an_evaluated_bundle_that_screens_unseen_people(work_directory):
    manifest = open_bundle(work_directory / "model").manifest
    assert (manifest.evidence, manifest.evaluated_modalities) == ("evaluated", (("text",),))
    assert manifest.thresholds.sensitive == manifest.thresholds.specific, "expected one threshold"
    screener = Screener(model=work_directory / "model")
    outcomes = {"control": [], "ad": []}
    for row in read_rows(work_directory / "fresh.csv"):
        result = screener.screen(work_directory / row["path"])
        outcomes[row["label"]].append(result.outcome)
    assert outcomes["control"].count("typical") >= 5 and outcomes["ad"].count("atypical") >= 5
    for name in ("information_units", "semantic_density", "cooccurrence_density"):
        assert result.measures[name].reference.group == "35 controls of model"


def test_reported_rates_include_rejected_people(work_directory):
    rows = read_rows(work_directory / "run" / "predictions.csv")
    patients = [row["outcome"] for row in rows if row["label"] == "ad"]
    controls = [row["outcome"] for row in rows if row["label"] == "control"]
    assert patients.count("not_scored") == 1
    reported_metrics = open_bundle(work_directory / "model").manifest.validation
    assert reported_metrics.sensitivity == pytest.approx(patients.count("atypical") / 36, abs=1e-4)
    assert reported_metrics.specificity == pytest.approx(controls.count("typical") / 35, abs=1e-4)


def test_result_reports_evaluation_rates_and_severity(command, work_directory):
    evaluation = json.loads(command("evaluate", work_directory / "run", "--json").out)
    row = read_rows(work_directory / "fresh.csv")[1]
    result = Screener(model=work_directory / "model").screen(work_directory / row["path"])
    reported_metrics = result.to_dict()["model"]["validation"]["rates"]["atypical"]
    rates = evaluation["figures"]["Cross-validation"]["overall"]["rates"]
    for name, estimate in rates["atypical"].items():
        assert reported_metrics[name] == pytest.approx(estimate, abs=1e-4)
    severity = result.model.severity
    assert severity.low <= int(row["mmse"]) <= severity.high < 29


def test_model_card_audits_confounds_and_has_no_person_ids(work_directory):
    card = (work_directory / "model" / "MODEL_CARD.md").read_text()
    assert "### Confounds" in card and "Sex alone" not in card
    assert "| age 70 to 79 |" in card and "| female |" in card
    assert "high-risk" in card and "human attributes" in card
    assert (work_directory / "model" / "performance.png").stat().st_size < 50_000
    assert not any(
        b"patient0" in file.read_bytes() for file in (work_directory / "model").rglob("*.*")
    )


def test_external_validation_matches_screening(command, work_directory, tmp_path):
    arguments = (
        "evaluate",
        work_directory / "model",
        work_directory / "fresh.csv",
        "--predictions",
    )
    output = command(*arguments, tmp_path / "scores.csv", "--json")
    assert json.loads(output.out)["figures"]["Whole corpus"]["overall"]["auc"]["value"] > 0.9
    first_row = read_rows(tmp_path / "scores.csv")[0]
    result = Screener(model=work_directory / "model").screen(
        work_directory / "in" / first_row["file"]
    )
    assert result.outcome == first_row["outcome"]
    assert result.model.scores["ad"] == pytest.approx(float(first_row["ad"]), abs=1e-4)
    assert (
        "not a predictions file" in command(*arguments, work_directory / "fresh.csv", status=2).err
    )


def test_install_needs_no_torch_and_can_be_undone(work_directory, tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "models").symlink_to(get_default_home() / "models")
    monkeypatch.setenv("SPEECHDX_HOME", str(tmp_path / "home"))
    for package in ("torch", "sklearn", "jiwer", "matplotlib"):
        write_file(
            tmp_path / "absent" / f"{package}.py", f"raise ModuleNotFoundError(name='{package}')"
        )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "absent"))
    assert (
        "setup --use-starter cookie-theft"
        in run_command("export", work_directory / "model", "--install").stdout
    )
    assert Screener().screen(work_directory / "in" / "sparse.txt", force=True).model.name == "model"
    process = run_command("train", work_directory / "corpus.csv", "-o", tmp_path / "run")
    assert process.returncode == 2 and '".[train]"' in process.stderr
    assert run_command("setup", "--use-starter", "cookie-theft").returncode == 0
    assert not (tmp_path / "home" / "bundles" / "cookie-theft").exists()


def test_shuffled_labels_score_at_chance(runtime, work_directory, tmp_path):
    rows = read_rows(work_directory / "corpus.csv")
    labels = np.random.default_rng(0).permutation([row["label"] for row in rows])
    shuffled_rows = [{**row, "label": label} for row, label in zip(rows, labels, strict=True)]
    run = shutil.copytree(work_directory / "run", tmp_path / "run")
    manifest = write_manifest(work_directory / "shuffled.csv", shuffled_rows)
    evaluation = train_and_evaluate(runtime, manifest, run, bundle=tmp_path / "model")
    assert 0.35 < evaluation.figures["Cross-validation"].overall.auc.value < 0.65
    bundle_manifest = open_bundle(tmp_path / "model").manifest
    assert (bundle_manifest.evidence, bundle_manifest.thresholds, bundle_manifest.validation) == (
        "insufficient",
        None,
        None,
    )


def test_repeat_visits_do_not_leak_across_folds(runtime, tmp_path):
    # Labels are not alternated, as the odd and even texts happen to differ in their words.
    rows, labels = [], np.random.default_rng(0).permutation(["control", "ad"] * 20)
    for person, text in enumerate(read_source_texts("cookie-theft")[:40]):
        for visit, filler in enumerate(("Um", "Well", "So")):
            path = write_file(
                tmp_path / f"{person}-{visit}.txt", " ".join([filler, *text.split()[:16]])
            )
            rows.append({"path": path.name, "label": labels[person], "person": person})

    def compute_cross_validated_auc(rows):
        manifest = write_manifest(tmp_path / "manifest.csv", rows)
        settings = ("refusals=false", "dropout=0", "epochs=15")
        evaluation = train_and_evaluate(runtime, manifest, tmp_path / "run", *settings)
        return evaluation.figures["Cross-validation"].overall.auc.value

    assert compute_cross_validated_auc(rows) < 0.68
    assert compute_cross_validated_auc([{**row, "person": row["path"]} for row in rows]) > 0.8, (
        "the leak should be there"
    )
