"""Synthetic narratives in Portuguese and Spanish, from a manifest to a screening."""

import pytest

from corpus_support import read_rows, synthesize_speech, write_file, write_manifest
from speechdx import InputError, Result, Screener
from speechdx.bundle.format import open_bundle
from speechdx.io.transcripts.reading import read_transcript
from speechdx.io.transcripts.writing import write_transcript
from speechdx.nlp.parser import Parser
from speechdx.types.audio import SAMPLE_RATE
from speechdx.types.transcript import Transcript, split_words
from speechdx_training.fit.plan import make_plan

pytestmark = pytest.mark.slow

CONTROL_TEXT = "Um menino saiu de casa com o seu cachorro, e os dois foram até o rio para pescar"
PATIENT_TEXT = "Ahn tem essa coisa aqui e ele foi lá com aquela coisa, eu não lembro mais"
SPANISH_TEXT = "Eh un niño salió de casa con su perro, y fueron al río para pescar 3 peces"
ENGLISH_TEXT = "The boy left the house with his dog and they went to the river to catch some fish"


@pytest.fixture
def manifest(tmp_path):
    rows = []
    for number, label in enumerate(["control", "AD", "control", "MCI"] * 3 + ["Parkinson"]):
        text = CONTROL_TEXT if label == "control" else PATIENT_TEXT
        name = f"{number}.txt"
        write_file(tmp_path / name, f"{text}{' e depois' * number} {'zuleica' * (number == 1)}.")
        split = "test" if number in {8, 9} else "train"
        rows.append({"path": name, "label": label, "person": number, "split": split})
    return write_manifest(tmp_path / "manifest.csv", rows)


def test_portuguese_bundle_reproduces_its_test_split_scores(command, quick, manifest, tmp_path):
    bundle = tmp_path / "model"
    arguments = ("--task=narrative", "--language=pt", "-o", bundle, *quick)
    output = command("export", "--corpus", manifest, *arguments)
    assert "mci and controls" in output.out and "'Parkinson' is not a class" in output.err
    bundle_manifest = open_bundle(bundle).manifest
    assert (bundle_manifest.language, bundle_manifest.classes) == ("pt", ("control", "ad_or_mci"))
    assert list(bundle_manifest.folds) == ["fold-1", "fold-2"]
    assert not any(b"zuleica" in file.read_bytes() for file in bundle.rglob("*.*"))

    assert "The topic is not checked" in (bundle / "MODEL_CARD.md").read_text()
    output = Result.from_json(
        command("screen", tmp_path / "0.txt", "--model", bundle, "--json").out
    )
    assert (output.task, output.language) == ("narrative", "pt"), "the bundle knows both"
    error_output = command(
        "screen", tmp_path / "0.txt", "--model", bundle, "--task=cinderella", status=2
    )
    assert "--task narrative" in error_output.err

    screener = Screener("narrative", model=bundle)
    rows = read_rows(tmp_path / "model.run" / "predictions.csv")
    test_rows = [row for row in rows if row["split"] == "test"]
    assert len(test_rows) == 2
    for row in test_rows:
        result = screener.screen(tmp_path / row["file"], detail=True)
        assert (result.language, result.outcome) == ("pt", "unvalidated")
        assert result.model.scores["control"] == pytest.approx(float(row["control"]), abs=2e-4)
        assert any(result.detail.explanation.influence.values())
    assert [reason.code for reason in screener.screen_text(ENGLISH_TEXT).reasons] == [
        "wrong_language"
    ]
    with pytest.raises(InputError, match="is for Portuguese"):
        screener.screen_text(SPANISH_TEXT, language="es")


@pytest.mark.parametrize(
    ("settings", "patient_class", "patient_count", "control_count"),
    [
        ((), "ad_or_mci", 6, 6),
        (("patients=mci",), "mci", 3, 6),
        (("patients=parkinson, Alzheimer's",), "ad_or_parkinson", 4, 6),
        (("controls=MCI",), "ad", 3, 3),
    ],
)
def test_patients_and_controls_settings_select_labels(
    runtime, manifest, settings, patient_class, patient_count, control_count
):
    corpus = make_plan(runtime, manifest, task="narrative", assignments=settings).corpus
    labels = [entry.label for entry in corpus.entries]
    assert corpus.classes == ("control", patient_class)
    assert (labels.count(patient_class), labels.count("control")) == (patient_count, control_count)
    assert len(corpus.skipped) == 13 - patient_count - control_count


@pytest.mark.parametrize(
    ("task", "setting", "cause"),
    [
        ("narrative", "patients=ftd", "has the label 'ftd'"),
        ("narrative", "patients=control", "both"),
        ("narrative", "language=fr", "not 'fr'"),
        ("cinderella", "language=es", "English only"),
    ],
)
def test_invalid_label_or_language_setting_is_rejected(runtime, manifest, task, setting, cause):
    with pytest.raises(InputError, match=cause):
        make_plan(runtime, manifest, task=task, assignments=[setting])


def test_english_only_measures_are_omitted_for_spanish():
    screener = Screener(language="es")
    result = screener.screen_text(f"Examinadora: Cuénteme.\nPaciente: {SPANISH_TEXT}", age=70)
    assert (result.outcome, result.language, result.finding) == ("measured", "es", None)
    assert [warning.code for warning in result.warnings] == ["english_only"]
    assert result.transcript.text.endswith("tres peces")
    assert (result.measures["words"].value, result.measures["fillers"].value) == (16, 1)
    assert result.measures.keys().isdisjoint({"information_units", "idea_density", "mlu"})
    assert not any(measure.reference for measure in result.measures.values())
    assert Result.from_json(result.to_json()) == result


def test_portuguese_is_transcribed_and_um_is_not_a_filler(tmp_path):
    screener = Screener("narrative", language="pt")
    result = screener.screen(synthesize_speech(CONTROL_TEXT, "pt-br"), sample_rate=SAMPLE_RATE)
    hypothesis_words = {word.form for word in result.transcript.words if word.is_lexical}
    assert (
        len(hypothesis_words & set(CONTROL_TEXT.lower().split())) >= 8
        and "speech_rate" in result.measures
    )

    typed_transcript = screener.screen_text(f"{CONTROL_TEXT}. {PATIENT_TEXT}.").transcript
    assert [word.form for word in typed_transcript.words if word.is_filler] == ["ahn"]
    path = tmp_path / "story.cha"
    write_transcript(typed_transcript, path, source="story.wav", patient_id=None, date="2027-01-01")
    assert "@Languages:\tpor" in path.read_text() and "&-Ahn" in path.read_text()
    assert read_transcript(path).text == typed_transcript.text


def test_parsing_with_punctuation_changes_heads_but_not_tokens(runtime):
    transcript = Transcript(tuple(split_words("The boy falls. Water runs, Mother dries dishes.")))
    parser = runtime.load(Parser)
    tokens, punctuated_tokens = parser.parse(transcript), parser.parse(transcript, punctuation=True)
    assert [(token.word, token.text) for token in tokens] == [
        (token.word, token.text) for token in punctuated_tokens
    ]
    assert punctuated_tokens[3].starts_sentence and punctuated_tokens[2].head == 2
    assert [token.head for token in tokens] != [token.head for token in punctuated_tokens]
