"""The finding comes first in every output, and the notes say no more than the result does."""

import csv
import json
from dataclasses import replace

import pytest
from fhir.resources.R4B.bundle import Bundle

from report_support import APHASIA, EVALUATED, STARTER, make_interview, make_result
from speechdx import InputError, Result, Screener, reports
from speechdx.reports import summary
from speechdx.types.transcript import Transcript
from speechdx_cli.result_view import print_result
from support import DATA


@pytest.fixture(scope="module")
def cinderella_result(runtime):
    return make_result(runtime, make_interview("cinderella", automatic=False), task="cinderella")


@pytest.fixture(scope="module")
def cookie_theft_result(runtime):
    return make_result(runtime, make_interview())


def render_terminal_text(result, capsys):
    print_result(result)
    return " ".join(capsys.readouterr().out.split())


def write_and_read_fhir(result, directory):
    reports.write_fhir(result, directory / "a.json", overwrite=True)
    Bundle.model_validate_json(text := (directory / "a.json").read_text("utf-8"))
    return json.loads(text)["entry"]


def test_the_terminal_has_the_finding_first_and_a_starter_last(cinderella_result, capsys):
    text = render_terminal_text(cinderella_result, capsys)
    parts = (
        cinderella_result.finding.text,
        "Check",
        "Words that most healthy",
        "Demonstration",
        "0.83",
    )
    positions = [text.index(part) for part in parts]
    assert positions == sorted(positions)


def test_a_score_with_no_finding_is_not_called_normal(cookie_theft_result, capsys):
    text = render_terminal_text(cookie_theft_result, capsys)
    assert text.index("Not ranked: information units") < text.index(
        cookie_theft_result.no_finding.message
    )
    assert "give animal fluency too" in text
    assert "neither good news nor bad" in reports.family_note(cookie_theft_result)


def test_an_evaluated_models_outcome_is_never_last(cookie_theft_result, cinderella_result, capsys):
    for result in (
        replace(cookie_theft_result, outcome="atypical", model=EVALUATED),
        replace(cinderella_result, outcome="atypical", model=APHASIA),
    ):
        text = render_terminal_text(result, capsys)
        assert text.index("Atypical") < text.index("Model scores") < text.index("Measures")
        assert "Atypical" in reports.chart_note(result)
        assert "more like that of patients" in reports.family_note(result)


def test_fhir_opens_with_the_finding_and_flags_only_a_final_one(cinderella_result, tmp_path):
    report, finding, _, core_lexicon, *_ = (
        entry["resource"] for entry in write_and_read_fhir(cinderella_result, tmp_path)
    )
    assert report["conclusion"].startswith(f"Finding: expected. {cinderella_result.finding.text}")
    assert finding["valueCodeableConcept"]["coding"][0]["code"] == "expected"
    assert core_lexicon["interpretation"][0]["coding"][0]["code"] == "N"
    unchecked = replace(
        cinderella_result, finding=replace(cinderella_result.finding, provisional=True)
    )
    core_lexicon = write_and_read_fhir(unchecked, tmp_path)[3]["resource"]
    assert core_lexicon["interpretation"] == [{"text": "Expected (provisional)"}]


def test_a_withheld_finding_replaces_the_one_that_was_filed(
    cinderella_result, cookie_theft_result, tmp_path
):
    before = write_and_read_fhir(cinderella_result, tmp_path)[1]
    after = write_and_read_fhir(
        replace(cinderella_result, finding=None, no_finding=cookie_theft_result.no_finding),
        tmp_path,
    )[1]
    assert after["request"] == before["request"]
    assert after["resource"]["dataAbsentReason"]["text"] == cookie_theft_result.no_finding.message


def test_the_csv_has_the_finding_before_the_outcome(
    cinderella_result, cookie_theft_result, tmp_path
):
    reports.write_csv([cinderella_result, cookie_theft_result], tmp_path / "a.csv")
    first, second = csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert list(first)[4:7] == ["finding", "finding_percentile", "outcome"]
    assert (first["finding"], first["finding_text"]) == ("expected", cinderella_result.finding.text)
    assert (second["finding"], second["no_finding"]) == ("", "no_norm")


def test_the_notes_leave_a_starter_out(cinderella_result):
    note = reports.chart_note(cinderella_result)
    assert "P-0042" in note and cinderella_result.finding.text in note and "clipped" in note
    for text in (note, reports.family_note(cinderella_result)):
        assert "imulated" not in text and "diagnos" in text
    assert "percentile" not in reports.family_note(cinderella_result)


def test_the_notes_do_not_describe_a_rejection_as_normal(runtime):
    rejected_result = make_result(runtime, Transcript(()), outcome="not_scored", model=STARTER)
    assert "not a normal result" in reports.chart_note(rejected_result)
    assert "does not mean that all is well" in reports.family_note(rejected_result)


def test_a_result_from_before_findings_is_still_reported(tmp_path, capsys):
    stored_result = Result.from_json((DATA / "formats" / "result-1.json").read_text())
    reports.write_html(stored_result, tmp_path / "a.html")
    for text in (
        render_terminal_text(stored_result, capsys),
        (tmp_path / "a.html").read_text("utf-8"),
    ):
        assert "stored before speechdx gave findings" in text
    assert "dataAbsentReason" in write_and_read_fhir(stored_result, tmp_path)[1]["resource"]


def test_a_finding_reopens_and_must_have_its_measure(cinderella_result):
    assert Result.from_json(cinderella_result.to_json()).finding == cinderella_result.finding
    with pytest.raises(InputError, match="measure that it lacks"):
        Result.from_json(replace(cinderella_result, measures={}).to_json())


@pytest.mark.slow
def test_a_finding_leads_even_when_the_speech_is_too_short_for_the_model():
    result = Screener("cinderella").screen_text("Cinderella. Uh. Shoe. Prince. Yeah.")
    headlines = [statement.headline for statement in summary.build_statements(result)]
    assert headlines == ["Finding: low", "Not scored by the model"]
    assert "could not be scored" not in reports.family_note(result)
    assert "core lexicon 3 of 94" in reports.chart_note(result)
