"""A damaged database is detected at the start, and restored from the server's backup."""

import sqlite3
import stat
from contextlib import closing

import pytest

from app_support import read_directory_bytes
from speechdx import InputError
from speechdx_app.errors import ApiError
from speechdx_app.store.records import PatientDetails
from speechdx_app.store.store import Store
from support import DATA

PAGE_BYTES = 4096


@pytest.fixture
def database(tmp_path):
    """The released sample database, after one start and stop."""
    path = tmp_path / "visits.sqlite3"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript((DATA / "formats" / "visits-1.sql").read_text())
    Store(tmp_path).close()
    return path


def dump_rows(path):
    with closing(sqlite3.connect(path)) as connection:
        return list(connection.iterdump())


def test_any_zeroed_page_is_detected_and_restored(database):
    content, expected_rows = database.read_bytes(), dump_rows(database)
    for offset in range(0, len(content), PAGE_BYTES):
        damaged_content = content[:offset] + bytes(PAGE_BYTES) + content[offset + PAGE_BYTES :]
        database.write_bytes(damaged_content)
        with pytest.raises(InputError, match=r"damaged.*--restore"):
            Store(database.parent)
        assert database.read_bytes() == damaged_content
        Store(database.parent, restore=True).close()
        assert dump_rows(database) == expected_rows
    assert stat.S_IMODE(database.stat().st_mode) == 0o600


@pytest.mark.parametrize("is_deleted", [False, True])
def test_an_empty_or_missing_database_does_not_start_an_empty_clinic(database, is_deleted):
    expected_rows = dump_rows(database)
    later_visit = database.parent / "recordings" / "0123"
    later_visit.mkdir(parents=True)
    database.unlink() if is_deleted else database.write_bytes(b"")
    with pytest.raises(InputError, match="--restore"):
        Store(database.parent)
    with closing(Store(database.parent, restore=True)) as store:
        assert str(later_visit) in store.restore_message
    assert dump_rows(database) == expected_rows and later_visit.exists()


def test_an_empty_database_beside_recordings_is_rejected_without_a_backup(tmp_path):
    (tmp_path / "visits.sqlite3").touch()
    (tmp_path / "recordings" / "0123").mkdir(parents=True)
    with pytest.raises(InputError, match="has no backup"):
        Store(tmp_path)
    with pytest.raises(InputError, match="no intact backup"):
        Store(tmp_path, restore=True)


def test_an_intact_database_is_never_replaced(database):
    with pytest.raises(InputError, match="is intact"):
        Store(database.parent, restore=True)
    with closing(sqlite3.connect(database)) as other_program:
        other_program.execute("BEGIN EXCLUSIVE")
        with pytest.raises(InputError, match="is intact"):
            Store(database.parent, restore=True)


def test_damage_while_running_does_not_reach_the_backup(database):
    expected_rows = dump_rows(database)
    with closing(Store(database.parent)) as store, database.open("r+b") as file:
        store.add_patient(PatientDetails(patient_id="P-2"))
        file.seek(PAGE_BYTES)
        file.write(bytes(PAGE_BYTES))
    assert dump_rows(database.with_name("visits.backup.sqlite3")) == expected_rows


def test_a_damaged_database_rejects_a_deletion_and_keeps_its_backup(database):
    with closing(Store(database.parent)) as store:
        patient = store.add_patient(PatientDetails(patient_id="P-2"))
        store._execute("UPDATE results SET compressed_json = zeroblob(100)")
        with pytest.raises(ApiError, match="damaged"):
            store.delete([], patient)
    Store(database.parent, restore=True).close()


def test_a_deletion_reaches_the_backup_and_the_damaged_database(database):
    with closing(Store(database.parent)) as store:
        patient = store.add_patient(PatientDetails(patient_id="UNIQUE-ID-1"))
    database.write_bytes(bytes(100) + database.read_bytes()[100:])
    with closing(Store(database.parent, restore=True)) as store:
        assert b"UNIQUE-ID-1" in store.directory.damaged_database_path.read_bytes()
        store.delete([], patient)
        assert b"UNIQUE-ID-1" not in read_directory_bytes(database.parent)
        assert stat.S_IMODE(store.directory.backup_path.stat().st_mode) == 0o600
