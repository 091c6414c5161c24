"""A results CSV keeps its rows, whatever another program did to it."""

import csv

import pytest

from speechdx import limits
from speechdx.errors import OutputError
from speechdx.reports.spreadsheet import ResultTable

FINGERPRINT = "speechdx-visit" + "-x" * 6


def add_row(path, patient_id, *, overwrite=False):
    with ResultTable(path, overwrite=overwrite) as table:
        table.add({"source": "a.txt", "patient_id": patient_id, "visit_stamp": "none"})


def read_patient_ids(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [row["patient_id"] for row in csv.DictReader(file)]


@pytest.fixture
def results_path(tmp_path):
    add_row(tmp_path / "all.csv", "Zoë")
    return tmp_path / "all.csv"


@pytest.mark.parametrize("overwrite", [False, True])
def test_windows_1252_row_among_utf_8_rows_is_kept(results_path, overwrite):
    results_path.write_bytes(results_path.read_bytes() + "b.txt,Nuñez\r\n".encode("cp1252"))
    add_row(results_path, "P3", overwrite=overwrite)
    assert read_patient_ids(results_path) == ["Zoë", "Nuñez", "P3"]


def test_utf_16_table_is_kept(results_path):
    results_path.write_text(results_path.read_text("utf-8-sig"), "utf-16")
    add_row(results_path, "P2", overwrite=True)
    assert read_patient_ids(results_path) == ["Zoë", "P2"]


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(
    ("edit_content", "message"),
    [
        (lambda content: content + b"b.txt,P2\r\n" * 1000, "is larger than"),
        (lambda content: content + b"b.txt,\x81\r\n", "Line 3 is neither"),
        (lambda content: content + b'b.txt,"P2\r\nc.txt,P3\r\n', "not valid CSV"),
        (lambda content: b"Pilot study\r\n" + content, "first line"),
        (
            lambda content: content.replace(b"warnings", b"notes") + FINGERPRINT.encode(),
            "first line",
        ),
    ],
)
def test_unreadable_table_is_never_overwritten(
    results_path, monkeypatch, edit_content, message, overwrite
):
    monkeypatch.setattr(limits, "MAX_RESULTS_FILE_BYTES", 5000)
    content = edit_content(results_path.read_bytes())
    results_path.write_bytes(content)
    with pytest.raises(OutputError, match=message) as error:
        add_row(results_path, "P9", overwrite=overwrite)
    assert "overwrite=" not in str(error.value)
    assert results_path.read_bytes() == content
