"""A workbook that is oversized or damaged raises an error, and never aborts the process."""

import zipfile

import openpyxl
import pytest

from speechdx.errors import InputError, LimitError
from speechdx.io.tables.workbook import read_workbook


def save_workbook(path, last_cell):
    workbook = openpyxl.Workbook()
    workbook.active["A1"], workbook.active[last_cell] = "path", "x"
    workbook.save(path)
    return path


def save_ods(path, repeat_count):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            '<office:document-content><table:table table:name="Visits">'
            f'<table:table-row table:number-rows-repeated="{repeat_count}">'
            f'<table:table-cell table:number-columns-repeated="{repeat_count}" '
            'office:value-type="float" office:value="7"/>'
            "</table:table-row></table:table></office:document-content>",
        )
    return path


@pytest.mark.parametrize("name", ["a.xlsx", "a.xlsm"])
@pytest.mark.parametrize("last_cell", ["XFD1048576", "Z1000000", "J900000", "XFD100"])
def test_distant_cell_is_rejected(tmp_path, name, last_cell):
    with pytest.raises(LimitError, match="stray cells"):
        read_workbook(save_workbook(tmp_path / name, last_cell))


def test_empty_rows_are_skipped_and_counted(tmp_path):
    sheets = read_workbook(save_workbook(tmp_path / "a.xlsx", "B5000"))
    assert sheets == {"Sheet": [(1, ["path", ""]), (5000, ["", "x"])]}


def test_repeated_ods_cells_are_limited(tmp_path):
    sheets = read_workbook(save_ods(tmp_path / "a.ods", 2))
    assert sheets == {"Visits": [(1, ["7", "7"]), (2, ["7", "7"])]}
    with pytest.raises(LimitError):
        read_workbook(save_ods(tmp_path / "a.ods", 9000))


def test_uncompressed_size_is_limited(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", "A2")
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 51 * 1024**2)
    with pytest.raises(LimitError):
        read_workbook(path)


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls", "a.ods"])
def test_damaged_workbook_is_rejected(tmp_path, name):
    (tmp_path / name).write_bytes(b"\xd0\xcf\x11\xe0" + bytes(600))
    with pytest.raises(InputError, match="is damaged"):
        read_workbook(tmp_path / name)
