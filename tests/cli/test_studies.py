"""Batch screening of a directory or a sheet writes one CSV row per input."""

import datetime
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filing_support import ANN, BOB, list_files, save_text, write_excerpt
from speechdx.batch import Visit
from speechdx.batch.sheets import read_sheet_visits
from speechdx.io.dates import parse_dates
from speechdx_cli.destinations import resolve_output_paths

TINY_MODEL_ARGS = ("--asr-model", "tiny.en")
HEADER = ["Path", "Patient ID", "Date", "Age", "Education", "Task", "Transcript", "Site", "words"]
CINDERELLA_TEXT = "The prince found the girl and her glass slipper at the ball."


def test_a_directory_is_transcribed_corrected_and_screened(command, rows):
    write_excerpt("visits/ann/visit.wav", 0)
    write_excerpt("visits/bob/visit.wav", 10)
    save_text("visits/bob/broken.wav", "RIFF")
    save_text("visits/typed.txt", BOB)
    for name in ("consent.pdf", ".hidden.txt", "~$typed.docx"):
        save_text(f"visits/{name}", "x")
    completed = command("transcribe", "visits", "-o", "visits", *TINY_MODEL_ARGS, status=2)
    assert "visits/bob/broken.wav" in completed.err
    ann = Path("visits/ann/visit.cha")
    ann.write_text(ann.read_text().replace("kitchen", "garden"))
    assert (
        "may hold corrections"
        in command("transcribe", "visits", "-o", "visits", *TINY_MODEL_ARGS, status=2).err
    )
    completed = command("screen", "visits", "--csv", "all.csv", status=2)
    assert "a transcript: visits/consent.pdf\n" in completed.err
    table = [(row["source"], row["origin"], row["reasons"]) for row in rows("all.csv")]
    assert table == [
        ("visits/ann/visit.wav", "checked", "simulated_model"),
        ("visits/bob/broken.wav", "", "bad_media"),
        ("visits/bob/visit.wav", "automatic", "simulated_model"),
        ("visits/typed.txt", "manual", "simulated_model"),
    ]
    assert rows("all.csv")[0]["information_units_exterior"] == "1"


def test_transcribing_a_directory_writes_one_transcript_per_recording(command, rows):
    write_excerpt("in/ann.wav", 0)
    write_excerpt("in/ann.flac", 10)
    write_excerpt("in/bob.wav", 10)
    command("transcribe", "in/bob.wav", "-o", "in/bob.txt", *TINY_MODEL_ARGS)
    save_text("in/README.txt", "Recordings of the pilot study.")
    assert "in/bob.txt exists" in command("transcribe", "in", "-o", "in", *TINY_MODEL_ARGS).err
    command("screen", "in", "--csv", "all.csv", "--report", "reports.2026")
    assert [row["source"] for row in rows("all.csv")] == ["in/ann.flac", "in/ann.wav", "in/bob.wav"]
    assert Path("reports.2026/bob.html").is_file()


def test_recording_with_two_transcripts_is_rejected(command):
    write_excerpt("in/a.wav")
    save_text("in/a.txt", ANN)
    save_text("in/A.srt", ANN)
    assert "A.srt and a.txt" in command("screen", "in", status=2).err


def write_csv(path, table, separator, encoding):
    lines = [separator.join(str(cell or "") for cell in row) for row in table]
    Path(path).write_text("\r\n".join(lines), encoding=encoding, newline="")


def write_workbook(path, table):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet("Visits")
    for row in table:
        sheet.append(row)
    workbook.save(path)


@pytest.mark.parametrize(
    ("name", "write_table"),
    [
        ("study.csv", lambda path, table: write_csv(path, table, ",", "utf-8-sig")),
        ("study.CSV", lambda path, table: write_csv(path, table, ";", "cp1252")),
        ("study.tsv", lambda path, table: write_csv(path, table, "\t", "utf-16")),
        ("study.xlsx", write_workbook),
    ],
)
def test_sheet_formats_and_encodings(command, rows, name, write_table):
    write_excerpt("study/audio/ann.wav")
    save_text("study/fixed/ann.txt", ANN)
    save_text("study/bob.txt", CINDERELLA_TEXT)
    visit_date = datetime.date(2025, 3, 4)
    table = [
        ["Memory study"],
        [],
        HEADER,
        ["audio\\ann.wav", 42, visit_date, 74, 12, None, "fixed/ann.txt", "Zürich", -3],
        [None] * 9,
        ["bob.txt", "0043", "25/03/2025", None, "NA", "Cinderella", None, "Bern", None],
        ["gone.wav", 44, visit_date, None, None, None, None, "Genève", None],
        ["bob.txt", 45, visit_date, "old", None, None, None, "Basel", None],
        [None, 46, None, None, None, None, None, "Chur", None],
        ["bob.txt", 47, None, None, None, "cat", None, "Sion", None],
    ]
    write_table(f"study/{name}", table)
    for _ in range(2):
        completed = command(
            "screen", f"study/{name}", "--csv", "all.csv", "--report", "pages", status=2
        )
    ann, bob, *failed_rows = rows("all.csv")
    columns = "patient_id date age education task information_units Site sheet_words".split()
    assert [ann[key] for key in columns] == [
        "42",
        str(visit_date),
        "74",
        "12",
        "cookie-theft",
        "4",
        "Zürich",
        "-3",
    ]
    assert [bob[key] for key in columns] == [
        "0043",
        "2025-03-25",
        "",
        "",
        "cinderella",
        "",
        "Bern",
        "",
    ]
    assert (ann["information_units_stool"], ann["information_units_girls_action"]) == ("1", "0")
    assert ann["versions"].startswith("speechdx 0.") and "gated_gat starter" in ann["models"]
    assert [
        (row["patient_id"], row["outcome"], row["reasons"], row["Site"]) for row in failed_rows
    ] == [
        ("44", "error", "unreadable_file", "Genève"),
        ("45", "error", "bad_input", "Basel"),
        ("46", "error", "bad_input", "Chur"),
        ("47", "error", "bad_option", "Sion"),
    ]
    assert "age is 'old'" in failed_rows[1]["error"] and "4 of 6 inputs failed" in completed.err
    assert len(completed.out.splitlines()) == len(list_files("pages")) == 2


def test_an_id_that_is_merged_over_two_visits_belongs_to_both(command, rows):
    workbook = openpyxl.Workbook()
    for row in (["patient", "file"], ["P1", "ann.txt"], [None, "bob.txt"]):
        workbook.active.append(row)
    workbook.active.merge_cells("A2:A3")
    workbook.save("study.xlsx")
    save_text("ann.txt", ANN)
    save_text("bob.txt", BOB)
    command("screen", "study.xlsx", "--csv", "all.csv")
    assert [row["patient_id"] for row in rows("all.csv")] == ["P1", "P1"]


def test_workbook_with_codebook_and_zero_padded_ids(command, rows):
    save_text("a.txt", ANN)
    save_text("b.txt", BOB)
    workbook = openpyxl.Workbook()
    workbook.active.append(["File", "The name of the recording"])
    visits = workbook.create_sheet("Visits")
    visits["B2"], visits["C2"], visits["D2"] = "Transcript file", "Participant number", "Test date"
    for row, (name, number_format) in enumerate([("a.txt", "0000"), ("b.txt", '"P-"000')], start=3):
        visits[f"B{row}"], visits[f"C{row}"], visits[f"D{row}"] = name, 42, "2026-03-04"
        visits[f"C{row}"].number_format = number_format
    workbook.save("study.xlsx")
    command("screen", "study.xlsx", "--csv", "all.csv")
    actual = [(row["source"], row["patient_id"], row["date"]) for row in rows("all.csv")]
    assert actual == [("a.txt", "0042", "2026-03-04"), ("b.txt", "P-042", "2026-03-04")]


def test_several_visit_worksheets_are_rejected(command):
    workbook = openpyxl.Workbook()
    for sheet, extra_headings in (
        (workbook.active, []),
        (workbook.create_sheet("Visit 2"), ["age"]),
    ):
        sheet.append(["file", *extra_headings])
        sheet.append(["a.txt"])
    workbook.save("study.xlsx")
    assert "several worksheets" in command("screen", "study.xlsx", status=2).err


def test_a_corrected_transcript_is_preferred_where_there_is_one(tmp_path):
    save_text(
        tmp_path / "a.csv", "audio,transcript,corrected transcript\na.wav,a.txt,\nb.wav,b.txt,c.txt"
    )
    visits = read_sheet_visits(tmp_path / "a.csv")
    assert [visit.options["transcript"].name for visit in visits] == ["a.txt", "c.txt"]


def test_ragged_row_does_not_affect_other_rows(command, rows):
    save_text("a.txt", ANN)
    save_text("b.txt", BOB)
    save_text("study.csv", "audio,transcript,site\n,a.txt,North, upper\n,b.txt,South\n")
    completed = command("screen", "study.csv", "--csv", "all.csv", status=2)
    assert "line 2 has more cells" in completed.err and "change nothing: site" in completed.err
    assert [row["outcome"] for row in rows("all.csv")] == ["error", "unvalidated"]


def test_failed_row_is_replaced_once_its_file_exists(command, rows):
    save_text("study.csv", "path\nann.txt\nbob.txt\n")
    save_text("ann.txt", ANN)
    command("screen", "study.csv", "--csv", "all.csv", status=2)
    save_text("bob.txt", BOB)
    command("screen", "study.csv", "--csv", "all.csv")
    assert [row["information_units"] for row in rows("all.csv")] == ["4", "5"]
    assert (
        "also an input"
        in command("screen", "study.csv", "--csv", "study.csv", "--overwrite", status=2).err
    )


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (["03/04/2025"], [None]),
        (["03/04/2025", "25/03/2025"], ["2025-04-03", "2025-03-25"]),
        (["3/4/25", "3/25/25", ""], ["2025-03-04", "2025-03-25", None]),
        (["3/4/2025", "3/25/2025", "25/3/2025"], [None, "2025-03-25", "2025-03-25"]),
        (["2025/03/04 09:30", "4th March 2025", "Mar 4, 2025", "04-MAR-25"], ["2025-03-04"] * 4),
        (["2 May", "45720", "2025-02-30"], [None] * 3),
    ],
)
def test_ambiguous_dates_are_resolved_by_column_or_none(column, expected):
    assert parse_dates(column) == expected


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.lists(
        st.lists(
            st.sampled_from(["a", "A", "a-1", "a-a", "a.txt", "a.wav"]), min_size=1, max_size=3
        ),
        min_size=2,
        max_size=6,
    )
)
def test_no_two_inputs_share_an_output(parts):
    visits = [Visit(Path("in", *path), Path("in")) for path in parts]
    for output in (Path("pages"), Path("out.html")):
        paths = resolve_output_paths(visits, output, [".html"])
        assert len({str(path).casefold() for path in paths}) == len(visits)
