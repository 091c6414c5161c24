"""Training runs resume and repeat exactly, and a failure leaves earlier files intact."""

import errno
import json
import shutil

import pytest
from safetensors import SafetensorError

from corpus_support import make_text_corpus, write_file
from speechdx.bundle.format import open_bundle
from speechdx_export import graph_export
from speechdx_training.fit.run_directory import open_run
from speechdx_training.models.fitted_gat import FittedGat
from speechdx_training.recipes.cookie_theft import RECIPE
from support import DATA


@pytest.fixture
def corpus(tmp_path):
    return make_text_corpus(tmp_path / "corpus")


@pytest.fixture
def export(command, quick, corpus, tmp_path):
    arguments = ("export", "--corpus", corpus, "-o", tmp_path / "model", *quick)
    return lambda *extra_arguments, **options: command(*arguments, *extra_arguments, **options)


@pytest.fixture
def spy(monkeypatch):
    """Record a function's calls, and raise `error` on call number `failing_call`."""

    def install_spy(owner, name, error=None, failing_call=1):
        original, calls = getattr(owner, name), []

        def call_and_record(*arguments, **options):
            calls.append(arguments)
            if error and len(calls) == failing_call:
                raise error
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, call_and_record)
        return calls

    return install_spy


def read_files(directory):
    return {str(file): file.read_bytes() for file in directory.rglob("*") if file.is_file()}


def test_an_interrupted_run_resumes_to_the_same_bundle(export, command, spy, tmp_path):
    export("--run", tmp_path / "unbroken")
    expected = read_files(tmp_path / "model")
    extractions = spy(RECIPE, "extract", KeyboardInterrupt, failing_call=5)
    fits = spy(RECIPE, "fit", KeyboardInterrupt, failing_call=2)
    for _ in range(2):
        assert "repeat the command to resume" in export(status=130).err
        assert read_files(tmp_path / "model") == expected
    assert "did not finish" in command("evaluate", tmp_path / "model.run", status=2).err
    # A killed process cannot clean up, so it would leave these temporary directories.
    temp_directories = [
        tmp_path / "model.run/models/.0.1.partial",
        tmp_path / ".model.0123abcd.partial",
    ]
    for temp_directory in temp_directories:
        write_file(temp_directory / "half", "")
    export()
    assert (len(extractions), len(fits)) == (8 + 1, 2 + 1)
    assert not any(temp_directory.exists() for temp_directory in temp_directories)
    actual = read_files(tmp_path / "model")
    assert all(actual[name] == expected[name] for name in actual if name.endswith((".onnx", ".md")))
    assert "patient data" in (tmp_path / "model.run" / "README.txt").read_text()


def test_only_changed_or_corrupt_features_are_recomputed(export, spy, corpus, tmp_path):
    export()
    extractions = spy(RECIPE, "extract")
    write_file(next((tmp_path / "model.run" / "features").iterdir()), "PK cut short")
    export("--set=dropout=0.1")
    assert len(extractions) == 1
    write_file(corpus.with_name("p0.txt"), "The mother is drying a plate while the sink runs over.")
    export()
    assert len(extractions) == 2
    assert len(list((tmp_path / "model.run" / "models").iterdir())) == 2


@pytest.mark.parametrize(
    ("owner", "name", "error"),
    [
        (FittedGat, "save", SafetensorError("I/O error: No space left on device")),
        (graph_export, "write_probes", OSError(errno.ENOSPC, "No space left on device")),
    ],
)
def test_a_full_disk_leaves_the_earlier_run_and_bundle(
    export, command, spy, tmp_path, owner, name, error
):
    export()
    before = read_files(tmp_path / "model")
    spy(owner, name, error)
    output = export("--set=seed=1", status=2)
    assert "No space left on device" in output.err and "to resume" in output.err
    assert read_files(tmp_path / "model") == before
    assert not list(tmp_path.rglob("*.partial"))
    command("export", tmp_path / "model.run", "-o", tmp_path / "other")
    assert open_bundle(tmp_path / "other").manifest.name == "other"


def test_output_that_is_an_input_or_an_unrelated_directory_is_rejected(
    command, export, corpus, tmp_path
):
    write_file(tmp_path / "thesis" / "chapter.txt", "years of work")
    before = read_files(tmp_path)
    for output_path in (corpus, corpus.parent, tmp_path, tmp_path / "thesis", corpus / "below"):
        command("train", corpus, "-o", output_path, "--set=folds=2", status=2)
        command("export", "--corpus", corpus, "-o", output_path, "--set=folds=2", status=2)
    assert "would replace" in export("--run", tmp_path / "model" / "run", status=2).err
    assert read_files(tmp_path) == before
    export()
    command("export", tmp_path / "model.run", "-o", tmp_path / "model.run", status=2)
    write_file(tmp_path / "model" / "my notes.txt", "keep")
    assert "contains my notes.txt" in export(status=2).err


def test_unreadable_and_duplicate_files_are_skipped(export, spy, corpus):
    make_text_corpus(corpus.parent, person_count=12)
    shutil.copy(corpus.with_name("p0.txt"), corpus.with_name("p2.txt"))
    corpus.with_name("p3.txt").write_bytes(b"\xff\xfe\x00")
    spy(RECIPE, "extract", ZeroDivisionError("unforeseen"), failing_call=2)
    output = export().err
    assert "p2.txt: It repeats p0.txt" in output and "Skipped p3.txt" in output
    assert "p1.txt: ZeroDivisionError" in output


def test_without_folds_there_is_one_fit_and_no_evidence(export, command, spy, tmp_path):
    fits = spy(RECIPE, "fit")
    assert "not cross-validated" in export("--set=folds=0").out
    assert [(len(train), len(validation)) for _, train, validation in fits] == [(6, 2)]
    assert open_bundle(tmp_path / "model").manifest.evidence == "insufficient"
    assert "no folds" in command("evaluate", tmp_path / "model.run", "--seeds=2", status=2).err


def test_simulated_corpus_is_labeled_in_the_output_and_the_bundle(command, quick, tmp_path):
    command("simulate", "-o", tmp_path / "corpus", "--speakers=10")
    output = command("export", "--corpus", tmp_path / "corpus", "-o", tmp_path / "model", *quick)
    assert "not clinical accuracy" in output.out
    manifest = open_bundle(tmp_path / "model").manifest
    assert manifest.classes == ("simulated_control", "simulated_impaired")
    assert (manifest.evidence, manifest.thresholds, manifest.references) == ("simulated", None, {})


def test_ablations_baselines_and_seeds(command, quick, corpus, spy, tmp_path):
    command("train", corpus, "-o", tmp_path / "run", *quick)
    fits = spy(RECIPE, "fit")
    arguments = ("evaluate", tmp_path / "run", "--ablations", "--baselines", "--seeds=2")
    evaluation = json.loads(command(*arguments, "--json").out)
    comparisons, paired = evaluation["comparisons"], evaluation["paired"]
    members = ["network alone", "word use alone", "clinical measures alone"]
    assert list(comparisons) == [
        "full model",
        *members,
        *RECIPE.ablations,
        "measures, logistic regression",
    ]
    assert "over 2 seeds" in command(*arguments).out
    assert len(fits) == 2 * (1 + 2 * (len(members) + len(RECIPE.ablations)))
    for name, reference in (
        ("word use alone", "full model"),
        ("w/o gated fusion", "network alone"),
    ):
        model_auc, reference_auc = (
            comparisons[model]["Cross-validation"]["AUC"]["mean"] for model in (name, reference)
        )
        gain = paired[name]["Cross-validation"]["auc_gain"]
        assert gain["low"] <= gain["value"] == pytest.approx(model_auc - reference_auc)


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("--set=folds", "KEY=VALUE"),
        ("--set=folds=1", "2 or more"),
        ("--set=fold=3", "no setting 'fold'"),
        ("--set=dropout=2", "dropout=2"),
        ("--set=asr_model=huge", "'huge'"),
        ("--set=folds=5", "at least 5 controls"),
        ("--set=transcripts=asr", "no recording"),
        ("--preset=best", "no preset 'best'"),
    ],
)
def test_invalid_settings_fail_before_the_run_is_created(export, tmp_path, argument, cause):
    assert cause in export(argument, status=2).err
    assert not (tmp_path / "model.run").exists()


def test_run_of_format_1_opens_and_a_newer_format_is_rejected(command, tmp_path):
    directory = shutil.copytree(DATA / "formats" / "run-1", tmp_path / "run")
    with open_run(directory) as run:
        training = run.load_training()
        assert "Another command" in command("evaluate", directory, status=2).err
    assert (training.plan.corpus.task, training.plan.settings.folds) == ("cookie-theft", 2)
    assert training.records[1].label == "ad" and training.records[1].facts.measures
    write_file(directory / "run.json", '{"format": 2, "training": []}')
    assert "newer format 2" in command("evaluate", directory, status=2).err
    write_file(directory / "run.json", '{"format": 1, "train')
    assert "is damaged" in command("evaluate", directory, status=2).err


def test_run_in_an_existing_directory_has_owner_only_permissions(tmp_path):
    directory = tmp_path / "run"
    directory.mkdir()
    directory.chmod(0o755)
    with open_run(directory, create=True):
        assert [
            path for path in (directory, *directory.rglob("*")) if path.stat().st_mode & 0o077
        ] == []
