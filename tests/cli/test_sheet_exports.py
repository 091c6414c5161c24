"""Sheets as REDCap and Qualtrics export them."""

import openpyxl
import pytest

from filing_support import save_text
from speechdx.batch.sheets import read_sheet_visits
from speechdx.errors import InputError

OPTION_NAMES = ("patient_id", "date", "age", "education")


def read_visits(tmp_path, *lines):
    save_text(tmp_path / "a.csv", "\n".join(lines))
    return read_sheet_visits(tmp_path / "a.csv")


def get_options(visits):
    assert [visit.error for visit in visits] == [None] * len(visits)
    return [tuple(map(visit.options.get, OPTION_NAMES)) for visit in visits]


@pytest.mark.parametrize(
    "header",
    [
        "Study ID,Assessment date,Age,Education (yrs),Transcript",
        "Record ID,Date of session,Age (in years),Years of schooling,File",
    ],
)
def test_heading_synonyms(tmp_path, header):
    visits = read_visits(tmp_path, header, "7,2025-05-06,68,14,a.txt")
    assert get_options(visits) == [("7", "2025-05-06", 68, 14)]


def test_visits_inherit_from_the_enrollment_event(tmp_path):
    visits = read_visits(
        tmp_path,
        "record_id,redcap_event_name,age,education,visit_date,transcript_file,site",
        "1,enrollment_arm_1,68,14,2023-01-10,,North",
        "1,visit_1_arm_1,,,2023-02-01,a.txt,",
        "1,visit_2_arm_1,,,2025-02-01,b.txt,",
        "2,enrollment_arm_1,80,12,,,South",
        "2,visit_1_arm_1,,,2023-03-01,c.txt,",
        "2,visit_2_arm_1,83,,2025-03-01,d.txt,",
        "2,visit_2_arm_1,,,2025-04-01,,",
    )
    assert get_options(visits[:4]) == [
        ("1", "2023-02-01", 68, 14),
        ("1", "2025-02-01", 70, 14),
        ("2", "2023-03-01", 80, 12),
        ("2", "2025-03-01", 83, 12),
    ]
    assert [visit.columns["site"] for visit in visits[:4]] == ["North"] * 2 + ["South"] * 2
    assert "Name a recording" in str(visits[4].error)


def test_repeating_instrument_inherits_from_its_event(tmp_path):
    visits = read_visits(
        tmp_path,
        "record_id,redcap_event_name,redcap_repeat_instrument,mrn,age,visit_date,audio_file",
        "1,baseline_arm_1,,M9,68,2023-01-10,",
        "1,baseline_arm_1,speech,,,,a.wav",
    )
    assert get_options(visits) == [("M9", "2023-01-10", 68, None)]


@pytest.mark.parametrize(
    "names", ["ResponseId,Q1,Q2,Q3,Q4", "ResponseId,participant_id,Q2,education,transcript"]
)
def test_qualtrics_header_rows(tmp_path, names):
    labels = "Response ID,Participant ID,Age,Years of education,Transcript file"
    import_ids = ",".join(f'"{{""ImportId"":""QID{index}""}}"' for index in range(5))
    data = "R_1,7,68,14,a.txt"
    expected = [("7", None, 68, 14)]
    assert get_options(read_visits(tmp_path, names, labels, import_ids, data)) == expected
    workbook = openpyxl.Workbook()
    for line in (names, labels, data):
        workbook.active.append(line.split(","))
    workbook.save(tmp_path / "a.xlsx")
    assert get_options(read_sheet_visits(tmp_path / "a.xlsx")) == expected


@pytest.mark.parametrize("column", ["age", "education"])
@pytest.mark.parametrize("values", [["3"], ["1", "6.0", "NA"], ["0", "8", "99", "-9"]])
def test_category_codes_are_rejected(tmp_path, column, values):
    with pytest.raises(InputError, match=f"category codes.*rename it to {column}_years"):
        read_visits(tmp_path, f"path,{column}", *(f"a.txt,{value}" for value in values))


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["path,education_years", "a.txt,4", "b.txt,6"], [4, 6]),
        (["path,education", "a.txt,4", "b.txt,12"], [4, 12]),
        (["path,education,Education (yrs)", "a.txt,4,16"], [16]),
    ],
)
def test_years_of_education_are_read(tmp_path, lines, expected):
    assert [visit.options["education"] for visit in read_visits(tmp_path, *lines)] == expected
