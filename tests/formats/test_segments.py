import openpyxl
import pytest

from speechdx.errors import InputError
from speechdx.io.transcripts.segments import read_rttm_file_id, read_segments
from speechdx.types.transcript import Span, Turn
from transcript_files import RTTM, SEGMENTS, save_text

TURNS = [
    Turn(Span(0, 2.15), "examiner"),
    Turn(Span(2.4, 11.875), "participant"),
    Turn(Span(12.5, 13.25), "examiner"),
    Turn(Span(14, 31.5), "participant"),
]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", SEGMENTS),
        ("a.csv", "\ufeff" + SEGMENTS.replace(",", ";").replace("\n", "\r\n;;;\r\n")),
        ("a.tsv", "Turns of visit 1\n\n" + SEGMENTS.replace(",", "\t").upper()),
        ("a.csv", SEGMENTS.replace("11875", '"11,875"').replace("2400", "2400.0")),
        (
            "a.csv",
            "End (ms), Speaker,Start\n31500,par,14000\n2150,INV,0\n11875,PAR,2400\n13250,IN2,12500",
        ),
        ("a.rttm", RTTM),
        ("a.RTTM", ";; a comment\n" + RTTM.replace(" ", "\t")),
    ],
)
def test_supported_segment_formats(tmp_path, name, text):
    assert read_segments(save_text(tmp_path, name, text)) == TURNS


def test_ambiguous_labels_require_speaker(tmp_path):
    path = save_text(tmp_path, "a.rttm", RTTM.replace("INV", "A").replace("PAR", "B"))
    with pytest.raises(InputError, match=r"'A', 'B'.*`speaker`"):
        read_segments(path)
    assert read_segments(path, speaker="b") == TURNS


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "speaker,begin,end\nPAR,2.4,11.9\nPAR,14,31.5", "look like seconds"),
        ("a.csv", SEGMENTS.replace("2400", "soon"), "line 3 has 'soon'"),
        ("a.csv", SEGMENTS.replace("2400", "nan"), "line 3"),
        ("a.csv", SEGMENTS.replace("2400", "99000"), "line 3"),
        ("a.csv", SEGMENTS.replace("PAR", "INV"), "no turn of the participant"),
        ("a.csv", SEGMENTS.replace("begin", "when"), "speaker, begin and end"),
        ("a.rttm", RTTM.replace("visit", "other", 1), "second recording"),
        ("a.rttm", "SPEAKER visit 1 0.5", "line 1"),
    ],
)
def test_invalid_segments_are_rejected(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read_segments(save_text(tmp_path, name, text))


def test_an_excel_sheet(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [("Speaker", "Begin", "End"), ("INV", 0, 2150), ("PAR", 2400, 11875.0)]:
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    assert read_segments(tmp_path / "a.xlsx") == TURNS[:2]


@pytest.mark.parametrize(
    ("name", "text", "expected_file_id"),
    [
        ("a.rttm", RTTM, "visit"),
        ("a.rttm", RTTM.replace("visit", "<NA>"), None),
        ("a.csv", SEGMENTS, None),
    ],
)
def test_rttm_file_id(tmp_path, name, text, expected_file_id):
    assert read_rttm_file_id(save_text(tmp_path, name, text)) == expected_file_id
