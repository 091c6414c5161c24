"""A visit that was filed under the wrong patient can be moved."""

from app_support import (
    add_patient,
    add_visit,
    assert_success,
    create_scored_visit,
    get_status_and_code,
    put_corrections,
)


def put_patient(api, visit, patient):
    body = {"revision": visit["revision"], "patient": patient["id"]}
    return api.put(f"/visits/{visit['id']}/patient", json=body)


def test_a_moved_visit_keeps_its_corrections_and_is_ranked_for_the_new_patient(api):
    wrong_patient = add_patient(api)
    right_patient = add_patient(api, birth_date="1960-01-01", education=16)
    corrections = {"words": [{"word": 0, "text": "aardvark"}]}
    visit = assert_success(
        put_corrections(api, create_scored_visit(api, wrong_patient), **corrections)
    )
    moved_visit = assert_success(put_patient(api, visit, right_patient))
    expected = assert_success(
        put_corrections(api, create_scored_visit(api, right_patient), **corrections)
    )["result"]
    for key in ("patient_id", "age", "education", "finding", "measures", "corrections"):
        assert moved_visit["result"][key] == expected[key]
    assert moved_visit["result"]["finding"] != visit["result"]["finding"]
    assert moved_visit["result"]["machine"]["patient_id"] == right_patient["patient_id"]

    assert_success(api.delete(f"/patients/{wrong_patient['id']}"))
    listed_visits = assert_success(api.get(f"/patients/{right_patient['id']}/visits"))
    assert visit["id"] in {listed_visit["id"] for listed_visit in listed_visits}


def test_an_invalid_move_changes_nothing(api):
    visit = add_visit(api, task="animal-fluency", date="2020-01-01")
    unborn_patient = add_patient(api, birth_date="2021-01-01")
    assert get_status_and_code(put_patient(api, visit, unborn_patient))[1] == "bad_request"
    assert get_status_and_code(put_patient(api, visit, {"id": "0" * 32}))[1] == "not_found"
    stale_visit = {**visit, "revision": 0}
    assert get_status_and_code(put_patient(api, stale_visit, add_patient(api)))[1] == "stale"
    assert assert_success(api.get(f"/visits/{visit['id']}"))["patient"] == visit["patient"]
