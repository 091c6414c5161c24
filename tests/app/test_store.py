"""The data directory: permissions, migrations, durability and secure deletion."""

import random
import sqlite3
import stat
from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from app_support import (
    AUTH_HEADERS,
    TOKEN,
    add_patient,
    add_visit,
    assert_success,
    create_scored_visit,
    get_status_and_code,
    put_corrections,
    read_directory_bytes,
    wait_for_visit,
)
from speechdx import InputError
from speechdx_app.access import Authenticator
from speechdx_app.application import create_app
from speechdx_app.store.database import MIGRATIONS, Database
from speechdx_app.store.records import PatientDetails
from speechdx_app.store.store import Store
from speechdx_app.visit_service import VisitService
from support import DATA


def query(file, statement):
    with closing(sqlite3.connect(file)) as connection:
        return connection.execute(statement).fetchall()


@pytest.fixture
def v1_database(tmp_path):
    """A database in schema version 1. Never change its SQL dump."""
    file = tmp_path / "stored" / "visits.sqlite3"
    file.parent.mkdir()
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript((DATA / "formats" / "visits-1.sql").read_text())
    return file


def test_a_version_1_database_opens_with_all_its_data(v1_database, workers):
    service = VisitService(Store(v1_database.parent), *workers)
    app = create_app(service, Authenticator(TOKEN))
    with (
        closing(service.store),
        TestClient(app, "http://localhost/api/v1", headers=AUTH_HEADERS) as api,
    ):
        (patient,) = assert_success(api.post("/patients/search", json={"query": "sample"}))
        assert (patient["patient_id"], patient["birth_date"]) == ("P-17", "1950-03-02")
        unfinished_visit, scored_record = assert_success(
            api.get(f"/patients/{patient['id']}/visits")
        )
        assert (unfinished_visit["state"], unfinished_visit["gaps"]) == ("unfinished", [4.0])
        result = wait_for_visit(api, scored_record)["result"]
        assert result["transcript"]["words"][0]["text"] == "okapi"
        assert result["machine"]["transcript"]["words"][0]["text"] == "dog"
        assert api.get(f"http://localhost/screens/visits/{scored_record['id']}").status_code == 200
        assert api.get("/tasks/sandwich/picture").content == b"a picture"
        assert "machine" not in assert_success(put_corrections(api, scored_record))["result"]


def test_migrations_run_once_and_keep_every_row(v1_database):
    original_rows = query(v1_database, "SELECT record FROM visits")
    migrations = (
        *MIGRATIONS,
        "ALTER TABLE visits ADD note TEXT;",
        "UPDATE visits SET note = task;",
    )
    for _ in range(2):
        Database(v1_database, migrations).close()
    assert query(v1_database, "PRAGMA user_version") == [(len(migrations),)]
    assert query(v1_database, "SELECT record FROM visits WHERE note = task") == original_rows != []
    with pytest.raises(InputError, match="newer speechdx"):
        Database(v1_database)


def test_a_migration_that_fails_changes_nothing(v1_database):
    original_bytes = v1_database.read_bytes()
    with pytest.raises(InputError, match="left as it was"):
        Database(v1_database, (*MIGRATIONS, "DELETE FROM visits;", "not SQL;"))
    assert v1_database.read_bytes() == original_bytes


def test_a_locked_foreign_or_corrupt_data_directory_is_rejected(service: VisitService, tmp_path):
    with pytest.raises(InputError, match="Another speechdx server"):
        Store(service.store.directory.path)
    directory = tmp_path / "documents"
    directory.mkdir(0o755)
    (directory / "letter.txt").write_text("Dear colleague")
    with pytest.raises(InputError, match="holds other files"):
        Store(directory)
    assert stat.S_IMODE(directory.stat().st_mode) == 0o755
    (directory / "letter.txt").rename(directory / "visits.sqlite3")
    with pytest.raises(InputError, match="is damaged"):
        Store(directory)


def test_only_the_owner_can_open_anything(api, service: VisitService):
    create_scored_visit(api)
    paths = [service.store.directory.path, *service.store.directory.path.rglob("*")]
    assert len(paths) > 5 and [path for path in paths if path.stat().st_mode & 0o077] == []


def test_a_deletion_leaves_no_trace_and_keeps_other_patients(
    api, service: VisitService, monkeypatch
):
    # Simulate a disk that is too full for VACUUM.
    monkeypatch.setattr(Database, "vacuum_if_pending", lambda _: None)
    directory = service.store.directory
    deleted_patient, other_patient = (
        add_patient(api, name=name) for name in ("Quillfeather", "Thistlewood")
    )
    visit = assert_success(
        put_corrections(
            api, create_scored_visit(api, deleted_patient), words=[{"word": 0, "text": "okapi"}]
        )
    )
    ((compressed_json,),) = query(directory.database_path, "SELECT compressed_json FROM results")
    other_visit = create_scored_visit(
        api, other_patient, file=DATA / "formats" / "transcript-2.txt", task="narrative"
    )
    traces = [
        b"Quillfeather",
        b"quillfeather",
        compressed_json[-60:],
        compressed_json[900:960],
    ]
    traces += [
        text.encode()
        for text in (deleted_patient["id"], deleted_patient["patient_id"], visit["id"])
    ]
    assert all(trace in read_directory_bytes(directory.path) for trace in traces)
    assert_success(api.delete(f"/patients/{deleted_patient['id']}"))
    assert [trace for trace in traces if trace in read_directory_bytes(directory.path)] == []
    assert wait_for_visit(api, other_visit) == other_visit and service.store.find_source_path(
        service.store.get_visit(other_visit["id"])
    )


def test_vacuum_erases_stale_copies_of_deleted_rows(service: VisitService):
    rng, store = random.Random(17), service.store
    # secure_delete rarely misses a moved row. Disable it, so that VACUUM alone is tested.
    store._execute("PRAGMA secure_delete = OFF")
    with store.transaction():
        names = [f"name{rng.getrandbits(48):x}" + "x" * rng.randrange(150) for _ in range(400)]
        patients = [store.add_patient(PatientDetails(patient_id=name, name=name)) for name in names]
    deleted_patients = rng.sample(patients, 25)
    for patient in deleted_patients:
        service.delete_patient(patient.id)
    remaining_bytes = read_directory_bytes(store.directory.path)
    assert [
        patient for patient in patients if patient.name[:16].encode() not in remaining_bytes
    ] == [patient for patient in patients if patient in deleted_patients]


def test_a_row_deleted_before_a_kill_is_erased_at_the_next_start(v1_database):
    with closing(sqlite3.connect(v1_database)) as connection:
        connection.executescript("PRAGMA secure_delete = OFF; DELETE FROM pictures;")
    assert b"a picture" in v1_database.read_bytes()
    Store(v1_database.parent).close()
    assert b"a picture" not in v1_database.read_bytes()


def test_a_start_vacuums_only_after_an_interrupted_deletion(tmp_path, monkeypatch):
    file = tmp_path / "visits.sqlite3"
    with closing(Store(tmp_path)) as store, monkeypatch.context() as patch:
        # Simulate a kill between the deletion's commit and its VACUUM.
        patch.setattr(Database, "vacuum_if_pending", lambda _: None)
        store._execute("PRAGMA secure_delete = OFF")
        store.delete([], store.add_patient(PatientDetails(patient_id="Quillfeather")))
    assert b"Quillfeather" in file.read_bytes()
    Store(tmp_path).close()
    vacuumed_bytes = file.read_bytes()
    assert b"Quillfeather" not in vacuumed_bytes
    Store(tmp_path).close()
    assert file.read_bytes() == vacuumed_bytes


def test_a_stored_birth_date_is_not_validated_against_today(api, service: VisitService):
    patient = add_patient(api)
    service.store._execute(
        "UPDATE patients SET record = replace(record, '1950-03-02', '1890-03-02')"
    )
    assert assert_success(api.get("/patients")) == [{**patient, "birth_date": "1890-03-02"}]


def test_deleting_a_visit_cancels_its_queued_screening(api, service: VisitService):
    visit = add_visit(api, task="animal-fluency")
    with service.queue.suspend_jobs(lambda: True):
        assert_success(
            api.put(f"/visits/{visit['id']}/recording", files={"file": ("a.txt", b"dog")})
        )
        assert_success(api.delete(f"/visits/{visit['id']}"))
    service.queue.submit(lambda _: None).future.result()
    assert visit["id"].encode() not in read_directory_bytes(service.store.directory.path)


def test_a_full_database_reports_disk_full_and_loses_nothing(api, service: VisitService):
    visit, empty_visit = create_scored_visit(api), add_visit(api, task="animal-fluency")
    service.store._execute("PRAGMA max_page_count = 1")
    long_text = " ".join(f"{random.Random(seed).getrandbits(64):x}" for seed in range(150))
    assert get_status_and_code(
        put_corrections(api, visit, words=[{"word": 0, "text": long_text}])
    ) == (
        507,
        "disk_full",
    )
    assert wait_for_visit(api, visit) == visit
    assert_success(
        api.put(
            f"/visits/{empty_visit['id']}/recording", files={"file": ("a.txt", long_text.encode())}
        )
    )
    assert wait_for_visit(api, empty_visit)["error"]["code"] == "disk_full"
    service.store._execute("PRAGMA max_page_count = 100000")
    assert (
        wait_for_visit(api, assert_success(api.post(f"/visits/{empty_visit['id']}/finish")))[
            "state"
        ]
        == "scored"
    )
