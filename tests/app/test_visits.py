"""Patients and visits, through the API."""

import csv
import io
import json
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from app_support import (
    ANIMAL_LIST,
    add_patient,
    add_visit,
    assert_success,
    create_scored_visit,
    get_status_and_code,
    put_corrections,
    wait_for_visit,
)
from speechdx import Result
from speechdx.io.transcripts.reading import parse_document
from speechdx_app import example
from speechdx_app.pages.messages import format_for_page
from speechdx_app.rescoring import Rescorer
from support import EXAMPLE, EXAMPLES, ROOT

MARKUP = '=1+1<script>alert("x")</script>\'; DROP TABLE visits; --'


def get_animal_count(visit):
    return visit["result"]["measures"]["animals"]["value"]


def put_options(api, visit, discard=False, **changes):
    body = {"revision": visit["revision"], "options": {**visit["options"], **changes}}
    return api.put(f"/visits/{visit['id']}/options", json={**body, "discard_corrections": discard})


def test_patients_are_found_by_any_part_and_in_any_spelling(api):
    first_patient = add_patient(
        api, patient_id="MRN-1", name="Siobhán O'Neil", birth_date="1941-05-06"
    )
    second_patient = add_patient(api, patient_id="MRN-10", name="100% Neil")

    def search_ids(query):
        return [
            entry["id"]
            for entry in assert_success(api.post("/patients/search", json={"query": query}))
        ]

    for query in ("oneil, SIOBHAN", "o\u2019neil", "1941-05"):
        assert search_ids(query) == [first_patient["id"]]
    assert (search_ids("%"), search_ids("_"), search_ids(MARKUP)) == (
        [second_patient["id"]],
        [],
        [],
    )
    assert search_ids("mrn-1") == [first_patient["id"], second_patient["id"]], (
        "an exact ID comes first"
    )
    assert get_status_and_code(api.post("/patients", json={"patient_id": " mrn-1 "})) == (
        409,
        "conflict",
    )


@pytest.mark.parametrize(
    "details", [{"patient_id": " "}, {"birth_date": "2999-01-01"}, {"birth_date": "0049-03-02"}]
)
def test_invalid_patient_details_are_rejected(api, details):
    response = api.post("/patients", json={"patient_id": "7", **details})
    assert (
        get_status_and_code(response) == (422, "bad_request")
        and next(iter(details)) in response.text
    )


def test_a_correction_keeps_the_machine_result_and_can_be_undone(api):
    visit = create_scored_visit(api)
    changed_visit = assert_success(
        put_corrections(api, visit, words=[{"word": 0, "text": "okapi, aardvark, tapir"}])
    )
    assert get_animal_count(changed_visit) > get_animal_count(visit)
    assert changed_visit["result"]["machine"] == visit["result"]
    assert changed_visit["summary"]["score"] == f"Animals {get_animal_count(changed_visit)}"
    restored_result = assert_success(put_corrections(api, changed_visit))["result"]
    assert {**restored_result, "provenance": None} == {**visit["result"], "provenance": None}


def test_a_corrected_result_is_decoded_once(api, page_client, monkeypatch):
    visit, decode = create_scored_visit(api), Mock(wraps=Result.from_json)
    monkeypatch.setattr(Result, "from_json", decode)
    assert_success(put_corrections(api, visit, words=[{"word": 0, "text": "okapi"}]))
    assert "okapi" in page_client.get(f"/screens/visits/{visit['id']}").text
    assert_success(api.get(f"/visits/{visit['id']}"))
    assert decode.call_count == 1


def test_one_of_two_concurrent_corrections_is_rejected_as_stale(api, monkeypatch):
    visit, barrier, apply_corrections = (
        create_scored_visit(api),
        threading.Barrier(2),
        Rescorer.apply_corrections,
    )

    def apply_after_barrier(*arguments):
        barrier.wait(10)
        return apply_corrections(*arguments)

    monkeypatch.setattr(Rescorer, "apply_corrections", apply_after_barrier)
    with ThreadPoolExecutor(2) as pool:
        changes = ([{"word": word, "text": "okapi"}] for word in (0, 1))
        responses = pool.map(lambda words: put_corrections(api, visit, words=words), changes)
    saved_response, rejected_response = sorted(responses, key=lambda response: response.status_code)
    assert get_status_and_code(rejected_response) == (409, "stale")
    assert wait_for_visit(api, visit)["result"] == assert_success(saved_response)["result"]
    assert (
        get_status_and_code(put_corrections(api, visit))
        == get_status_and_code(put_options(api, visit))
        == (409, "stale")
    )


def test_changing_a_patient_updates_results_and_keeps_corrections(api):
    patient = add_patient(api, birth_date=None)
    visit = create_scored_visit(api, patient, date="2026-03-01")
    assert visit["result"]["no_finding"]["code"] == "age_needed"
    corrected_visit = assert_success(
        put_corrections(api, visit, words=[{"word": 0, "text": "okapi"}])
    )
    change = {"revision": 1, "patient_id": "P-2", "birth_date": "1950-03-02", "education": 12}
    assert_success(api.put(f"/patients/{patient['id']}", json=change))
    result = wait_for_visit(api, visit)["result"]
    for version in (result, result["machine"]):
        assert (version["patient_id"], version["age"]) == ("P-2", 75) and version["finding"]
    assert result["corrections"] == corrected_visit["result"]["corrections"]
    assert get_status_and_code(api.put(f"/patients/{patient['id']}", json=change)) == (409, "stale")


def test_a_correction_made_while_a_patient_is_rescored_neither_waits_nor_is_lost(api, monkeypatch):
    patient = add_patient(api)
    visit, apply_patient_details = create_scored_visit(api, patient), Rescorer.apply_patient_details

    def apply_after_correction(*arguments):
        monkeypatch.undo()
        pool.submit(put_corrections, api, visit, words=[{"word": 0, "text": "okapi"}]).result(10)
        return apply_patient_details(*arguments)

    monkeypatch.setattr(Rescorer, "apply_patient_details", apply_after_correction)
    with ThreadPoolExecutor(1) as pool:
        change = {"revision": 1, "patient_id": "P-2", "education": 8}
        assert_success(api.put(f"/patients/{patient['id']}", json=change))
    result = wait_for_visit(api, visit)["result"]
    assert (result["education"], result["transcript"]["words"][0]["text"]) == (8, "okapi")


def test_a_visit_keeps_a_task_and_a_date_that_new_options_leave_out(api):
    visit = create_scored_visit(api, date="2020-01-05")
    change = {"revision": visit["revision"], "options": {"force": True}}
    changed_visit = assert_success(api.put(f"/visits/{visit['id']}/options", json=change))
    assert changed_visit["options"] == {**visit["options"], "force": True}


def test_options_that_change_the_words_need_consent_and_a_failure_loses_nothing(api):
    visit = assert_success(
        put_corrections(api, create_scored_visit(api), words=[{"word": 0, "text": "okapi"}])
    )
    visit = assert_success(put_options(api, visit, date="2020-01-05", force=True))
    assert (visit["result"]["age"], visit["result"]["date"]) == (69, "2020-01-05")
    assert get_status_and_code(put_options(api, visit, task="narrative")) == (
        409,
        "has_corrections",
    )
    failed_visit = wait_for_visit(
        api, assert_success(put_options(api, visit, discard=True, channel=2))
    )
    assert (failed_visit["result"], failed_visit["options"]) == (visit["result"], visit["options"])
    assert failed_visit["error"]["code"] == "bad_option"
    rescreened_visit = wait_for_visit(
        api, assert_success(put_options(api, failed_visit, discard=True, task="narrative"))
    )
    assert (rescreened_visit["result"]["task"], rescreened_visit["error"]) == ("narrative", None)
    assert "corrections" not in rescreened_visit["result"]


def test_a_recording_that_fails_is_kept_for_other_options(api):
    visit = create_scored_visit(api, file=EXAMPLE, task="cookie-theft", start=900)
    assert (visit["state"], visit["error"]["code"]) == ("failed", "bad_media")
    second_upload = {"file": ("other.txt", b"dog")}
    assert get_status_and_code(
        api.put(f"/visits/{visit['id']}/recording", files=second_upload)
    ) == (
        409,
        "conflict",
    )
    visit = wait_for_visit(api, assert_success(put_options(api, visit, start=None, end=10)))
    assert visit["state"] == "scored"
    assert len(api.get(f"/visits/{visit['id']}/audio").content) == 44 + 10 * 32_000


def test_a_correction_gives_the_same_result_after_cache_eviction(api, service):
    visit = create_scored_visit(api, file=EXAMPLE, task="cinderella", end=10, force=True)
    change = {"words": [{"word": 3, "text": ""}], "checked": True}
    cached_visit = assert_success(put_corrections(api, visit, **change))
    service.rescorer.cache_detail(service.store.get_visit(visit["id"]), None)
    assert "audio/mpeg" in api.get(f"/visits/{visit['id']}/files/report").text
    uncached_visit = assert_success(put_corrections(api, cached_visit, **change))
    assert uncached_visit["result"]["model"]["modalities"] == ["text", "audio"]
    assert {**uncached_visit["result"], "provenance": 0} == {
        **cached_visit["result"],
        "provenance": 0,
    }


def test_visits_are_compared_in_date_order(api):
    patient = add_patient(api)
    later_visit, earlier_visit = (
        create_scored_visit(api, patient, date=day) for day in ("2026-09-01", "2026-03-01")
    )
    assert_success(
        put_corrections(api, earlier_visit, words=[{"word": 0, "text": "okapi, tapir, dog"}])
    )
    path = f"/patients/{patient['id']}"
    comparison = assert_success(api.get(f"{path}/comparison", params={"task": "animal-fluency"}))
    assert comparison["changes"]["animals"]["lost"] == ["okapi", "tapir"]
    assert [entry["id"] for entry in assert_success(api.get(f"{path}/visits"))] == [
        later_visit["id"],
        earlier_visit["id"],
    ]
    other_task_response = api.get(f"{path}/comparison", params={"task": "sandwich"})
    assert get_status_and_code(other_task_response) == (422, "not_comparable")


def test_an_export_is_complete_and_escapes_user_text(api, service):
    service.identifier_system = "https://clinic.example/mrn"
    patient = add_patient(api, patient_id=MARKUP)
    visit = assert_success(
        put_corrections(
            api, create_scored_visit(api, patient), words=[{"word": 0, "text": "okapi"}]
        )
    )
    response = api.get(f"/patients/{patient['id']}/export")
    assert "script" not in response.headers["content-disposition"]
    archive = zipfile.ZipFile(io.BytesIO(response.content))

    def read_entry(suffix):
        (name,) = (name for name in archive.namelist() if name.endswith(suffix))
        return archive.read(name).decode("utf-8-sig")

    stem = visit["id"][:6]
    assert json.loads(read_entry("patient.json")) == patient
    assert json.loads(read_entry(f"{stem}.json")) == visit["result"]
    assert read_entry("transcript.txt") == ANIMAL_LIST.read_text()
    assert parse_document(read_entry(".cha")).transcript.words[0].text == "okapi"
    assert next(csv.DictReader(io.StringIO(read_entry(".csv"))))["patient_id"] == f"'{MARKUP}"
    assert "<script>alert" not in read_entry(".html")
    assert service.identifier_system in read_entry(".fhir.json")
    for suffix in (".html", ".csv", ".fhir.json"):
        assert "The clinician changed 1 word" in read_entry(suffix)


def test_every_screen_escapes_user_text(api, page_client):
    patient = add_patient(api, patient_id=MARKUP, name=MARKUP)
    create_scored_visit(api, patient)
    visit = assert_success(
        put_corrections(api, create_scored_visit(api, patient), words=[{"word": 0, "text": MARKUP}])
    )
    failed_visit = create_scored_visit(api, patient, speaker=MARKUP)
    empty_visit = add_visit(api, patient)
    patient_path = f"/patients/{patient['id']}"
    paths = [
        "/patients",
        patient_path,
        f"{patient_path}/details",
        f"{patient_path}/tasks",
        f"{patient_path}/tasks/sandwich",
    ]
    paths += [f"/visits/{entry['id']}" for entry in (visit, failed_visit, empty_visit)]
    for path in (*paths, f"/visits/{visit['id']}/paper"):
        screen = page_client.get(f"/screens{path}").text
        assert "&lt;script&gt;" in screen and "<script" not in screen, path


def test_a_clinics_picture_is_kept_for_its_task(api):
    image, path = (ROOT / "docs" / "report.png").read_bytes(), "/tasks/cat-rescue/picture"
    svg_response = api.put(path, content=b"<svg/>", headers={"Content-Type": "image/svg+xml"})
    assert get_status_and_code(svg_response) == (422, "bad_request")
    assert_success(api.put(path, content=image, headers={"Content-Type": "image/png"}))
    assert api.get(path).content == image
    assert [
        entry["name"] for entry in assert_success(api.get("/tasks")) if entry["has_picture"]
    ] == ["cat-rescue"]
    assert_success(api.delete(path))
    assert get_status_and_code(api.get(path)) == (404, "not_found")


def test_the_example_is_the_one_in_the_manual():
    packaged_path = example.files("speechdx_app") / "example.ogg"
    assert packaged_path.read_bytes() == (EXAMPLES / "animal_fluency.ogg").read_bytes()


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("If they are right, add `force=True`.", "choose “Score anyway”. <button"),
        ("It sounds like <b>: use `task='sandwich'`.", "&lt;b&gt;: choose “Task: Sandwich"),
        ("Give it as `age`.", "Add the date of birth"),
    ],
)
def test_page_messages_name_form_labels_instead_of_keywords(message, expected):
    assert expected in format_for_page(message)
