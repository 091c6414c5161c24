"""Storing a result as JSON, reopening it, and reporting it without rescoring."""

import ast
import json
import os
import re
from importlib.resources import files
from pathlib import Path

import pytest

import speechdx
from speechdx import InputError, Result, Screener
from speechdx.types.schema import build_result_schema
from speechdx_cli.messages import format_for_cli
from support import DATA, EXAMPLE, EXAMPLES, run_command

STORED = json.loads((DATA / "formats" / "result-1.json").read_text())
TEXT = (EXAMPLES / "cookie_theft.txt").read_text()


@pytest.fixture(scope="module")
def screener():
    return Screener(model="starter", asr_model="tiny.en", device="cpu")


@pytest.fixture(scope="module")
def audio_result(screener):
    return screener.screen(
        EXAMPLE, end=20, patient_id="7", date="2026-03-04", age=74, education=9.5
    )


@pytest.mark.slow
def test_a_result_reopens_whole(screener, audio_result):
    sound_error = screener.screen_text("@Begin\n*PAR:\ta tookie [: cookie] [* p:n] .\n@End\n")
    for result in (audio_result, sound_error, screener.screen_text(TEXT)):
        reopened = Result.from_json(result.to_json())
        assert (reopened, reopened.to_json()) == (result, result.to_json())
    assert (audio_result.date, audio_result.age, audio_result.education, audio_result.language) == (
        "2026-03-04",
        74,
        9.5,
        "en",
    )


@pytest.mark.slow
def test_the_visits_date_is_the_option_or_else_the_header_or_else_now(screener):
    dated = f"@Begin\n@Date:\t09-MAR-2021\n*PAR:\t{TEXT}@End\n"
    assert screener.screen_text(dated, date="2020-05-06").date == "2020-05-06"
    assert screener.screen_text(dated).date == "2021-03-09"
    undated = screener.screen_text(TEXT)
    assert undated.date[:10] == undated.provenance.screened_at[:10]


@pytest.mark.parametrize(
    "options",
    [
        {"date": "03/04/2026"},
        {"age": -1},
        {"age": 1951},
        {"age": "old"},
        {"education": float("nan")},
    ],
)
def test_an_impossible_visit_is_refused(screener, options):
    with pytest.raises(InputError) as error:
        screener.screen_text(TEXT, **options)
    assert error.value.code == "bad_option"


@pytest.mark.slow
def test_provenance_lists_only_the_stages_that_ran(screener, audio_result):
    text_provenance = screener.screen_text(TEXT).provenance
    assert (list(text_provenance.devices), text_provenance.asr_engine) == (
        ["tagging", "parsing", "text_encoder", "gated_gat"],
        None,
    )
    assert audio_result.provenance.models["transcription"] == "whisper-tiny.en"
    assert audio_result.provenance.asr_engine == "onnxruntime"
    assert "ctranslate2" not in audio_result.provenance.versions
    ctranslate2_screener = Screener(asr_model="tiny.en", asr_engine="ctranslate2", device="cpu")
    provenance = ctranslate2_screener.screen(EXAMPLE, end=3, speaker="all").provenance
    assert (provenance.asr_engine, "speakers" in provenance.devices) == ("ctranslate2", False)


@pytest.mark.slow
def test_an_installed_spacy_package_does_not_replace_the_pinned_one(tmp_path):
    (tmp_path / "en_core_web_sm.py").write_text("raise RuntimeError('the wrong pipeline')")
    process = run_command(
        "screen",
        EXAMPLES / "cookie_theft.txt",
        "--json",
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
    )
    assert json.loads(process.stdout)["provenance"]["models"]["parsing"] == "en_core_web_sm 3.8.0"


def test_an_old_result_that_was_not_scored_reopens_without_ranges():
    assert STORED["measures"]["idea_density"]["reference"]
    reopened = Result.from_json(json.dumps(STORED | {"outcome": "not_scored"}))
    assert not any(measure.reference for measure in reopened.measures.values())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "cannot be read"),
        ("[]", "cannot be read"),
        ('{"resourceType": "Bundle"}', "cannot be read"),
        (json.dumps(STORED | {"schema": 2}), "newer"),
        (json.dumps(STORED | {"outcome": "normal"}), "damaged at 'outcome'"),
        (json.dumps(STORED | {"date": "yesterday"}), "damaged at 'date'"),
        (json.dumps(STORED | {"transcript": {"words": []}}), "words that its transcript lacks"),
    ],
)
def test_what_is_not_a_result_is_refused(text, cause):
    with pytest.raises(InputError, match=cause) as error:
        Result.from_json(text)
    assert error.value.code == "bad_result"


@pytest.mark.slow
def test_report_writes_stored_results_with_no_models(audio_result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPEECHDX_HOME", str(tmp_path / "empty"))
    Path("new.json").write_text(audio_result.to_json() + "\n")
    Path("old.json").write_text(json.dumps(STORED, indent=2))
    process = run_command("report", "new.json", "old.json", "--report", "pages", "--csv", "all.csv")
    assert process.returncode == 0, process.stderr
    assert "age 74, 9.5 years of schooling, 2026-03-04" in " ".join(process.stdout.split())
    assert 'id="timeline"' in Path("pages/new.html").read_text()
    assert len(Path("all.csv").read_text().splitlines()) == 3
    assert not Path("empty").exists()


def test_the_shipped_schema_is_the_one_that_the_types_give():
    shipped = json.loads((files("speechdx") / "result.schema.json").read_text())
    assert shipped == build_result_schema(), "run `make schema`"
    assert "speakers_unsure" in shipped["$defs"]["Notice"]["properties"]["code"]["enum"]


def test_no_message_of_the_sdk_names_a_flag():
    offending_strings = [
        (file.name, node.value)
        for file in Path(speechdx.__file__).parent.rglob("*.py")
        # That file runs pip, which has flags of its own.
        if file.name != "sources.py"
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Constant) and re.search(r"--(?!help)[a-z]", str(node.value))
    ]
    assert offending_strings == []


def test_the_command_names_flags_in_place_of_keywords():
    message = "Use `speaker='all'`, `asr_model` or `checked=True`. Run `speechdx setup`."
    expected = "Use --speaker all, --asr-model or --checked. Run `speechdx setup`."
    assert format_for_cli(message) == expected
