import csv
import json
import subprocess
import sys
from dataclasses import replace

import pytest
from fhir.resources.R4B.bundle import Bundle

from report_support import APHASIA, EVALUATED, STARTER, make_interview, make_result
from speechdx.errors import OutputError
from speechdx.reports import formatting, write_html
from speechdx.reports.fhir import write_fhir
from speechdx.reports.spreadsheet import write_csv
from speechdx.types.result import DISCLAIMER
from speechdx.types.transcript import Transcript


@pytest.fixture(scope="module")
def results(runtime):
    cinderella_transcript = make_interview("cinderella", automatic=False)
    return {
        "starter": make_result(runtime, make_interview()),
        "evaluated": make_result(runtime, make_interview(), outcome="atypical", model=EVALUATED),
        "unlike": make_result(runtime, make_interview(), model=EVALUATED),
        "forced": make_result(
            runtime, cinderella_transcript, task="cinderella", outcome="not_scored", model=EVALUATED
        ),
        "aphasia": make_result(
            runtime, cinderella_transcript, task="cinderella", outcome="atypical", model=APHASIA
        ),
        "silent": make_result(runtime, Transcript(()), outcome="not_scored", model=None),
    }


def write_and_read_fhir(result, directory):
    write_fhir(result, directory / "out.json", overwrite=True)
    text = (directory / "out.json").read_text("utf-8")
    Bundle.model_validate_json(text)
    return json.loads(text)


def get_observations(bundle):
    resources = [entry["resource"] for entry in bundle["entry"][1:]]
    return {resource["code"]["coding"][0]["code"]: resource for resource in resources}


def write_and_read_csv(results, directory):
    (directory / "out.csv").unlink(missing_ok=True)
    write_csv(results, directory / "out.csv")
    with (directory / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_each_bundle_is_valid_and_its_report_lists_its_observations(results, tmp_path):
    for result in results.values():
        bundle = write_and_read_fhir(result, tmp_path)
        report, *observation_entries = bundle["entry"]
        assert report["resource"]["resourceType"] == "DiagnosticReport"
        assert report["resource"]["result"] == [
            {"reference": entry["fullUrl"]} for entry in observation_entries
        ]
        assert DISCLAIMER in report["resource"]["conclusion"]
        assert list(get_observations(bundle)) == ["finding", "screening_outcome", *result.measures]
        for resource in (entry["resource"] for entry in bundle["entry"]):
            assert resource["status"] == "preliminary"
            assert resource["effectiveDateTime"] == result.date
            assert resource["subject"]["identifier"]["value"] == "P-0042"


@pytest.mark.parametrize("patient_id", [None, "", " "])
def test_a_bundle_with_no_patient_has_no_subject(results, tmp_path, patient_id):
    bundle = write_and_read_fhir(replace(results["starter"], patient_id=patient_id), tmp_path)
    assert "subject" not in bundle["entry"][0]["resource"]


@pytest.mark.parametrize("name", ["starter", "unlike", "forced", "evaluated"])
def test_scores_are_filed_only_with_a_screening_outcome(results, tmp_path, name):
    for output in (
        write_and_read_fhir(results[name], tmp_path),
        write_and_read_csv([results[name]], tmp_path),
    ):
        assert (str(STARTER.scores["simulated_control"]) in str(output)) == (name == "evaluated")


def test_only_a_matching_norm_is_filed_with_limits(results, tmp_path):
    core_lexicon = get_observations(write_and_read_fhir(results["aphasia"], tmp_path))[
        "core_lexicon"
    ]
    measure = results["aphasia"].measures["core_lexicon"]
    assert core_lexicon["valueQuantity"] == {
        "value": measure.value,
        "unit": "of 94",
        "system": "http://unitsofmeasure.org",
        "code": "1",
    }
    assert core_lexicon["referenceRange"][0]["low"]["value"] == 37.2
    ratio = get_observations(write_and_read_fhir(results["starter"], tmp_path))["idea_density"]
    assert list(ratio["referenceRange"][0]) == ["text"]
    assert ratio["note"][0] == {"text": formatting.PROVISIONAL}
    assert (
        "referenceRange"
        not in get_observations(write_and_read_fhir(results["forced"], tmp_path))["core_lexicon"]
    )


def test_the_csv_has_a_row_for_each_result(results, tmp_path):
    rows = dict(zip(results, write_and_read_csv(results.values(), tmp_path), strict=True))
    for name, result in results.items():
        facts = [rows[name][key] for key in ("patient_id", "date", "outcome", "disclaimer")]
        assert facts == ["P-0042", result.date, result.outcome, DISCLAIMER]
        assert all(
            float(rows[name][key]) == measure.value for key, measure in result.measures.items()
        )
    assert (rows["aphasia"]["aphasia_type"], rows["starter"]["core_lexicon"]) == ("fluent", "")


@pytest.mark.parametrize("text", ["=cmd()", "+1", "-1+1", "@SUM(A1)", "\t=cmd()", " =cmd()"])
def test_a_formula_stays_text_in_the_csv(results, tmp_path, text):
    (row,) = write_and_read_csv(
        [replace(results["starter"], source=text, patient_id=text)], tmp_path
    )
    assert row["source"] == row["patient_id"] == f"'{text}".replace("\t", " ")


def test_odd_names_survive_filing(results, tmp_path):
    unusual_result = replace(results["starter"], source="bad\udcff.wav", patient_id='Zoë "Z",\n<b>')
    assert (
        write_and_read_csv([unusual_result], tmp_path)[0]["patient_id"] == unusual_result.patient_id
    )
    subject = write_and_read_fhir(unusual_result, tmp_path)["entry"][0]["resource"]["subject"]
    assert subject["identifier"]["value"] == unusual_result.patient_id


@pytest.mark.parametrize("write", [write_html, write_fhir])
def test_a_path_that_cannot_be_written_is_a_named_error(results, tmp_path, write):
    with pytest.raises(OutputError):
        write(results["silent"], tmp_path)


@pytest.mark.parametrize(
    ("percentile", "expected"),
    [(2.5, (5, "<")), (5, (5, None)), (40, (40, None)), (97.5, (95, ">="))],
)
def test_a_percentile_in_a_tail_is_filed_as_a_bound(results, tmp_path, percentile, expected):
    result = results["aphasia"]
    measure = replace(result.measures["core_lexicon"], percentile=percentile)
    bundle = write_and_read_fhir(replace(result, measures={"core_lexicon": measure}), tmp_path)
    quantity = get_observations(bundle)["core_lexicon"]["component"][0]["valueQuantity"]
    assert (quantity["value"], quantity.get("comparator")) == expected


def test_percentiles_numbers_and_class_labels_are_formatted():
    ranks = [formatting.format_percentile(rank) for rank in (0, 5, 11, 22, 53, 95)]
    assert ranks == ["below 5th", "5th", "11th", "22nd", "53rd", "95th or above"]
    numbers = [formatting.format_number(value) for value in (19, 156.4, 14.52, 0.838, 0.0123)]
    assert numbers == ["19", "156", "14.5", "0.84", "0.012"]
    assert formatting.format_class_label("simulated_non_fluent") == "Simulated non-fluent aphasia"


def test_importing_reports_loads_no_heavy_library():
    check = "import sys, speechdx.reports; assert not {'jinja2', 'av', 'spacy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
