"""Bundles and caches identify their recognizer by content hash, not by name."""

import shutil

import pytest

from bundle_support import make_evaluated_bundle
from corpus_support import (
    PICTURE_DESCRIPTIONS,
    make_text_corpus,
    write_file,
    write_manifest,
    write_recording,
)
from measure_support import make_timed_transcript
from speechdx import Screener
from speechdx.asr.whisper.models import identify_weights
from speechdx.bundle.format import AsrUsed
from speechdx.io.transcripts.writing import write_transcript
from speechdx.model_store.store import ModelStore
from speechdx.types.transcript import Transcript
from speechdx_export.bundling import export_bundle
from speechdx_training.fit import extraction
from speechdx_training.fit.plan import make_plan
from speechdx_training.fit.run_directory import open_run
from speechdx_training.study import train
from support import EXAMPLE

QUICK_SETTINGS = ("folds=0", "epochs=1", "hidden=4", "mlp_hidden=4", "refusals=false")
PERSON_NUMBERS = range(8)


def copy_tiny_whisper(runtime, directory, *, retrained=False):
    directory.mkdir(parents=True)
    for name in ("model.bin", "config.json", "vocabulary.json", "tokenizer.json"):
        shutil.copy(runtime.store.get_directory("whisper-tiny.en") / name, directory)
    if retrained:
        with (directory / "model.bin").open("ab") as weights:
            weights.write(b"\0")
    return directory


def train_and_export(runtime, manifest, directory, *settings):
    with open_run(directory / "run", create=True) as run:
        study = train(
            runtime, make_plan(runtime, manifest, assignments=QUICK_SETTINGS + settings), run
        )
        return study, export_bundle(study, study.evaluate(), directory / "bundle")


def write_numbered_manifest(directory, suffix):
    rows = [{"path": f"{n}{suffix}", "label": ("control", "ad")[n % 2]} for n in PERSON_NUMBERS]
    write_manifest(directory / "manifest.csv", rows)
    return directory / "manifest.csv"


def test_whisper_is_identified_by_weights_and_not_by_directory_name(runtime, tmp_path):
    modified_copy = copy_tiny_whisper(runtime, tmp_path / "whisper-tiny.en", retrained=True)
    renamed_copy = copy_tiny_whisper(runtime, tmp_path / "my-copy")
    assert identify_weights(runtime.store, str(renamed_copy), None) == "whisper-tiny.en"
    asr = AsrUsed(model="whisper-tiny.en", verbatim=True)
    bundle = make_evaluated_bundle(tmp_path / "bundle", asr=asr)
    result = Screener(model=bundle, asr_model=modified_copy, device="cpu").screen(EXAMPLE, end=10)
    assert [reason.code for reason in result.reasons] == ["other_asr_model"]


def test_bundled_whisper_keeps_its_name_if_the_store_has_the_same_weights(runtime, tmp_path):
    copy = copy_tiny_whisper(runtime, tmp_path / "copy")
    name = identify_weights(ModelStore(tmp_path / "empty store"), str(copy), None)
    bundle = make_evaluated_bundle(tmp_path / "bundle", asr=AsrUsed(model=name, verbatim=True))
    copy.rename(bundle / name)
    assert name.startswith("whisper-local-")
    assert Screener(model=bundle, device="cpu").screen(EXAMPLE, end=10).outcome == "typical"


def test_bundle_includes_a_custom_whisper(runtime, tmp_path):
    custom_model = copy_tiny_whisper(runtime, tmp_path / "own", retrained=True)
    for number in PERSON_NUMBERS:
        write_recording(
            tmp_path / f"{number}.wav", [("PAR", PICTURE_DESCRIPTIONS[number % 2])], number
        )
    _, bundle = train_and_export(
        runtime, write_numbered_manifest(tmp_path, ".wav"), tmp_path, f"asr_model={custom_model}"
    )
    shutil.rmtree(custom_model)
    transcript = (
        Screener(model=bundle.directory, device="cpu").transcribe(EXAMPLE, end=5).transcript
    )
    assert AsrUsed.from_transcript(transcript) == bundle.manifest.asr
    assert bundle.manifest.asr.model.startswith("whisper-local-")
    assert "kitchen" in transcript.text


@pytest.mark.slow
def test_released_bundle_opens_if_its_whisper_is_missing(tmp_path):
    bundle = make_evaluated_bundle(
        tmp_path / "bundle", asr=AsrUsed(model="my-whisper", verbatim=True)
    )
    result = Screener(model=bundle, device="cpu").screen(EXAMPLE, end=10)
    assert [reason.code for reason in result.reasons] == ["other_asr_model"]


@pytest.mark.parametrize(
    ("settings", "asr", "skipped_count"),
    [((), AsrUsed(model="whisper-base", verbatim=True), 1), (("checked=true",), None, 0)],
)
def test_unchecked_transcripts_count_as_asr_output(runtime, tmp_path, settings, asr, skipped_count):
    for number in PERSON_NUMBERS:
        words = make_timed_transcript((f"{PICTURE_DESCRIPTIONS[number % 2]} {number}", 0, 5)).words
        hypothesis = Transcript(words, origin="automatic", asr_model="whisper-base")
        path = tmp_path / f"{number}.txt"
        write_transcript(
            hypothesis, path, source=f"{number}.wav", patient_id=None, date="2026-01-05"
        )
    manifest = write_numbered_manifest(tmp_path, ".txt")
    write_file(tmp_path / "typed.txt", PICTURE_DESCRIPTIONS[0])
    write_file(manifest, manifest.read_text() + "typed.txt,control\n")
    study, bundle = train_and_export(runtime, manifest, tmp_path, *settings)
    assert (bundle.manifest.asr, len(study.training.skipped)) == (asr, skipped_count)


def test_feature_cache_key_depends_on_the_code_and_the_models(runtime, tmp_path, monkeypatch):
    make_text_corpus(tmp_path)
    plan = make_plan(runtime, tmp_path / "manifest.csv", assignments=QUICK_SETTINGS)

    def compute_key():
        extractor = extraction.FeatureExtractor(runtime, plan, tmp_path / "features")
        return extractor.extract_record(plan.corpus.entries[0], "the same file").key

    keys = [compute_key(), compute_key()]
    monkeypatch.setattr(extraction, "compute_software_fingerprint", lambda: "another")
    keys.append(compute_key())
    monkeypatch.setattr(runtime.store, "read_file_hashes", lambda name: {"weights": "reconverted"})
    keys.append(compute_key())
    assert keys[0] == keys[1] and len(set(keys)) == 3
