"""Importing exported ZIP files."""

import io
import json
import zipfile
from unittest.mock import Mock

import pytest

from app_support import (
    add_patient,
    add_visit,
    assert_success,
    create_scored_visit,
    get_status_and_code,
    put_corrections,
    read_directory_bytes,
)
from speechdx_app import limits
from speechdx_app.store.store import Store


def post_archive(api, members, **params):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return api.post("/imports", content=content.getvalue(), params=params)


@pytest.fixture
def deleted_export(api):
    """A corrected visit, and the members of its deleted patient's export."""
    patient = add_patient(api, patient_id="P-1", name="Ann Lee")
    add_visit(api, patient)
    visit = create_scored_visit(api, patient)
    visit = assert_success(put_corrections(api, visit, words=[{"word": 0, "text": "okapi"}]))
    archive = zipfile.ZipFile(io.BytesIO(api.get(f"/patients/{patient['id']}/export").content))
    assert_success(api.delete(f"/patients/{patient['id']}"))
    return visit, {name: archive.read(name) for name in archive.namelist()}


def test_import_keeps_corrections_and_is_idempotent(api, service, deleted_export):
    visit, members = deleted_export
    assert assert_success(post_archive(api, members))["imported_count"] == 2
    imported_visit = assert_success(api.get(f"/visits/{visit['id']}"))
    assert {**imported_visit, "revision": 0} == {**visit, "revision": 0}
    edited_visit = assert_success(put_corrections(api, imported_visit))
    source_path = service.store.find_source_path(service.store.get_visit(visit["id"]))
    source_path.unlink()
    assert assert_success(post_archive(api, members)) == {
        "patient": visit["patient"],
        "imported_count": 0,
        "skipped_count": 2,
        "restored_recording_count": 1,
    }
    assert list(source_path.parent.iterdir()) == [source_path]
    assert assert_success(api.get(f"/visits/{visit['id']}")) == edited_visit


def test_an_equal_patient_id_requires_confirmation(api, deleted_export):
    visit, members = deleted_export
    patient = add_patient(api, patient_id="p-1", name="Bo Ray", education=16)
    response = post_archive(api, members)
    assert get_status_and_code(response) == (409, "conflict")
    assert "Ann Lee" in response.text and "Bo Ray" in response.text
    assert assert_success(api.get(f"/patients/{patient['id']}/visits")) == []
    assert assert_success(post_archive(api, members, same_patient=True))["patient"] == patient["id"]
    result = assert_success(api.get(f"/visits/{visit['id']}"))["result"]
    assert (result["education"], result["corrections"]) == (16, visit["result"]["corrections"])


@pytest.mark.parametrize("filename", ["Zelda Quill.txt", "../../Zelda.txt"])
def test_an_export_with_the_original_file_name_is_imported(api, tmp_path, deleted_export, filename):
    visit, members = deleted_export
    members = {
        name.replace("transcript.txt", filename): data.replace(b"transcript.txt", filename.encode())
        for name, data in members.items()
    }
    assert_success(post_archive(api, {**members, "../Zelda": b"", "/Zelda": b""}))
    assert b"Zelda" not in read_directory_bytes(tmp_path)
    assert assert_success(api.get(f"/visits/{visit['id']}"))["result"] == visit["result"]
    assert len(list(tmp_path.rglob("transcript.txt"))) == 1


def test_a_failed_import_stores_nothing(api, service, deleted_export, monkeypatch):
    visit, members = deleted_export
    record_name = next(name for name in members if name.endswith("visit.json"))
    record = json.dumps({**json.loads(members[record_name]), "id": "../other"})
    for response in (
        api.post("/imports", content=b"not a ZIP file"),
        post_archive(api, {"notes.txt": b""}),
        post_archive(api, {**members, record_name: record}),
        post_archive(api, {**members, "patient.json": b"{"}),
    ):
        assert get_status_and_code(response) == (422, "bad_request")
    monkeypatch.setattr(Store, "save_visit", Mock(side_effect=OSError(28, "disk full")))
    assert not post_archive(api, members).is_success
    monkeypatch.setattr(limits, "MAX_IMPORT_JSON_BYTES", 1000)
    assert get_status_and_code(post_archive(api, members)) == (413, "over_limit")
    assert assert_success(api.get("/patients")) == []
    assert visit["id"].encode() not in read_directory_bytes(
        service.store.directory.path / "recordings"
    )


def test_startup_deletes_the_recordings_of_an_interrupted_import(tmp_path):
    store = Store(tmp_path / "data")
    store.directory.mark_import("a" * 32)
    store.close()
    store = Store(tmp_path / "data")
    store.close()
    assert store.directory.list_visit_ids() == set()
