"""Validation of a visit's file and date, and patient search."""

import datetime
import io
import zipfile
from dataclasses import replace

import pytest

from app_support import (
    ANIMAL_LIST,
    add_patient,
    add_visit,
    assert_success,
    create_scored_visit,
    get_status_and_code,
    put_corrections,
)
from speechdx.types.transcript import Span
from speechdx_app import source_files
from speechdx_app.options import VisitOptions
from speechdx_app.store.records import PatientDetails
from speechdx_app.store.store import Store
from support import EXAMPLE, ROOT

PHOTO = (ROOT / "docs" / "report.png").read_bytes()


def test_an_unknown_suffix_is_dropped():
    assert source_files.anonymize_filename("Ann.Lee") == "recording"


def test_a_file_without_speech_data_is_rejected_and_not_stored(api, service):
    visit = add_visit(api)
    for upload in (
        ("a.png", PHOTO),
        ("a.txt", PHOTO),
        ("a.wav", b""),
        ("a.txt", b""),
        ("a.pdf", b"%PDF-1.7\n"),
        ("visit.json", b"{}"),
    ):
        response = api.put(f"/visits/{visit['id']}/recording", files={"file": upload})
        assert get_status_and_code(response) == (422, "unreadable_file"), upload[0]
    assert assert_success(api.get(f"/visits/{visit['id']}")) == visit
    assert service.store.directory.list_visit_ids() == set()
    assert list(service.store.directory.upload_directory.iterdir()) == []
    source_files.validate_upload(EXAMPLE, VisitOptions(start=900))


@pytest.mark.parametrize("is_from_earlier_release", [False, True])
def test_an_uploads_name_is_in_no_export(api, service, tmp_path, is_from_earlier_release):
    upload = ANIMAL_LIST.copy(tmp_path / "Zelda Quill.txt")
    visit = service.store.get_visit(create_scored_visit(api, file=upload)["id"])
    if is_from_earlier_release:
        source_path = service.store.find_source_path(visit)
        source_path.rename(source_path.with_name(upload.name))
        result = replace(service.load_result(visit), source=upload.name)
        service.store.save_visit(visit, result, source=upload.name)
    archive = zipfile.ZipFile(io.BytesIO(api.get(f"/visits/{visit.id}/export").content))
    assert len(archive.namelist()) == 8
    for name in archive.namelist():
        assert b"Zelda" not in name.encode() + archive.read(name)


def test_search_transliterates_the_names_of_stored_patients(tmp_path):
    names = {"soren": "Søren", "lukasz": "Łukasz", "thordur": "Þórður", "saether": "Sæther"}
    store = Store(tmp_path / "data")
    for index, name in enumerate(names.values()):
        store.add_patient(PatientDetails(patient_id=str(index), name=name))
    store._execute("UPDATE patients SET folded_text = 'outdated'")
    store.close()
    store = Store(tmp_path / "data")
    for query, name in names.items():
        for spelling in (query, name):
            assert [patient.name for patient in store.find_patients(spelling)] == [name]
    store.close()


@pytest.mark.parametrize(
    "date", [datetime.date(26, 3, 1), datetime.date.today() + datetime.timedelta(2)]
)
def test_an_implausible_date_is_rejected_unless_already_stored(api, service, date):
    patient = add_patient(api, birth_date=None)
    visit, options = add_visit(api, patient), {"date": str(date)}
    for response in (
        api.post(f"/patients/{patient['id']}/visits", json=options),
        api.put(f"/visits/{visit['id']}/options", json={"revision": 1, "options": options}),
        api.post("/screenings", data=options, files={"file": ("a.txt", b"dog")}),
    ):
        assert get_status_and_code(response) == (422, "bad_request") and str(date) in response.text
    service.store.save_visit(service.store.get_visit(visit["id"]), options=VisitOptions(date=date))
    change = {"revision": 2, "options": {"force": True}}
    assert_success(api.put(f"/visits/{visit['id']}/options", json=change))


def test_a_missing_recording_is_reported(api, service):
    visit = service.store.get_visit(create_scored_visit(api)["id"])
    result = service.load_result(visit)
    transcript = replace(result.transcript, voiced=(Span(0, 1),))
    visit = service.store.save_visit(visit, replace(result, transcript=transcript))
    service.rescorer.cache_detail(visit, None)
    service.store.find_source_path(visit).unlink()
    response = put_corrections(api, dict(visit), checked=True)
    assert get_status_and_code(response) == (404, "not_found")
    assert "recording is missing" in response.text
    assert b"MISSING-RECORDING.txt" in api.get(f"/visits/{visit.id}/export").content
