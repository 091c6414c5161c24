"""With ASR on a GPU, training reads several recordings concurrently."""

import threading
from types import SimpleNamespace

import pytest

from speechdx.errors import DeviceError, InputError
from speechdx.types.progress import ignore_progress
from speechdx_training.data.records import Record, read_entries


@pytest.fixture
def entries(tmp_path):
    for number, text in enumerate(["a", "b", "a", "bad", "c"]):
        (tmp_path / str(number)).write_text(text)
    return [SimpleNamespace(path=path) for path in sorted(tmp_path.iterdir())]


def test_records_and_skipped_files_keep_their_order(entries):
    last_was_read = threading.Event()

    def read_entry(entry, _):
        text = entry.path.read_text()
        if text == "bad":
            raise InputError("It is bad.")
        if text == "c":
            last_was_read.set()
        assert text != "a" or last_was_read.wait(60)
        return Record.model_construct(path=entry.path)

    records, skipped = read_entries(entries, read_entry, ignore_progress, worker_count=3)
    assert [record.path.name for record in records] == ["0", "1", "4"]
    assert [(item.path.name, item.kind) for item in skipped] == [
        ("2", "duplicate"),
        ("3", "unreadable"),
    ]


def test_a_failing_gpu_stops_the_training(entries):
    def read_entry(*_):
        raise DeviceError("The GPU is gone.")

    with pytest.raises(DeviceError):
        read_entries(entries, read_entry, ignore_progress, worker_count=3)
