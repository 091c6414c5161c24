"""Output files are never lost, readable by other users, or replaced by another patient's."""

import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from filing_support import ANN, BOB, list_files, save_text, write_excerpt
from speechdx import OutputError, Screener, reports
from support import COMMAND, DATA, EXAMPLE, EXAMPLES

pytestmark = pytest.mark.slow

ALL_OUTPUT_FLAGS = ("--report", "pages", "--fhir", "fhir", "--csv", "all.csv")


def test_output_paths_mirror_the_input_paths(command):
    save_text("in/ann/visit.txt", ANN)
    save_text("in/bob/visit.txt", BOB)
    command("screen", "in", *ALL_OUTPUT_FLAGS)
    save_text("in/abe/visit.txt", BOB)
    save_text("in/abe/visit.cha", f"@Begin\n*PAR:\t{BOB}\n@End\n")
    command("screen", "in", *ALL_OUTPUT_FLAGS)
    pages = ["abe/visit.cha.html", "abe/visit.txt.html", "ann/visit.html", "bob/visit.html"]
    assert list_files("pages") == pages
    for output in ("pages/ann/visit.html", "fhir/ann/visit.json"):
        assert "in/ann/visit.txt" in Path(output).read_text()
    command("screen", "in/ann", "in/bob", "--report", "out.html")
    assert sorted(map(str, Path().glob("out*"))) == ["out-ann-visit.html", "out-bob-visit.html"]


@pytest.mark.parametrize("output", [("--report", "out.html"), ("--fhir", "out.json")])
@pytest.mark.parametrize(
    ("second_input", "text", "options", "is_replaced"),
    [
        ("p1/visit.txt", ANN, ("--patient-id", "A"), True),
        ("p1/visit.txt", f"{ANN} {BOB}", ("--patient-id", "A"), True),
        ("p2/visit.txt", ANN, ("--patient-id", "A"), False),
        ("p1/visit.txt", ANN, ("--patient-id", "B"), False),
        ("p1/visit.txt", BOB, ("--patient-id", "A", "--date", "2020-01-01"), False),
        ("p1/visit.txt", BOB, (), False),
        ("p2/visit.txt", BOB, ("--overwrite",), True),
    ],
)
def test_only_the_same_visit_replaces_an_output(
    command, output, second_input, text, options, is_replaced
):
    save_text("p1/visit.txt", ANN)
    command("screen", "p1/visit.txt", "--patient-id", "A", "--age", "71", *output)
    original_content = Path(output[1]).read_text()
    save_text(second_input, text)
    run = command("screen", second_input, *options, *output, status=0 if is_replaced else 2)
    assert (Path(output[1]).read_text() != original_content) == is_replaced
    assert "Information units" in run.out and (is_replaced or "--overwrite" in run.err)


def test_two_visits_of_one_patient_keep_a_row_each(command, rows):
    save_text("visit.txt", ANN)
    for date in ("2026-01-05", "2026-07-01", "2026-07-01"):
        run = command("screen", "visit.txt", "--patient-id", "A", "--date", date, "--csv", "a.csv")
    assert [row["date"] for row in rows("a.csv")] == ["2026-01-05", "2026-07-01"]
    assert "also keeps an earlier row" in run.err
    for text in (ANN, BOB):
        reports.write_csv([Screener().screen_text(text, patient_id="A")], "sdk.csv")
    assert len(rows("sdk.csv")) == 2


def test_a_reused_file_name_with_no_id_is_another_visit(command):
    for text, status in ((ANN, 0), (BOB, 2)):
        save_text("visit.txt", text)
        command("screen", "visit.txt", "--report", "pages", status=status)
    assert "stool</span>" in Path("pages/visit.html").read_text()


@pytest.mark.parametrize(
    "output", [("--report", "a.html"), ("--fhir", "a.json"), ("--csv", "a.csv")]
)
def test_replacing_an_unrelated_file_needs_overwrite(command, output):
    save_text("ann.txt", ANN)
    save_text(output[1], "path,label\nann.txt,control\n")
    command("screen", "ann.txt", *output, status=2)
    assert Path(output[1]).read_text().startswith("path,label")
    command("screen", "ann.txt", *output, "--overwrite")
    assert "not a diagnosis" in Path(output[1]).read_text()


def test_the_csv_gains_rows_and_keeps_columns_added_in_excel(command, rows):
    save_text("ann.txt", ANN)
    save_text("bob.txt", f"[0:01 - 0:09] {BOB}")
    command("screen", "ann.txt", "--csv", "all.csv")
    assert Path("all.csv").read_bytes().startswith(b"\xef\xbb\xbfsource,")
    (ann,) = rows("all.csv")
    excel_lines = (
        ";".join([*ann, "Notes"]),
        ";".join([*(f'"{cell}"' for cell in ann.values()), "café"]),
    )
    Path("all.csv").write_text("\r\n".join(excel_lines), encoding="cp1252")
    command("screen", "bob.txt", "--csv", "all.csv", "--overwrite")
    command("screen", "ann.txt", "--csv", "all.csv", "--age", "70")
    table = [
        (row["source"], row["age"], row["speaking_time"], row["Notes"]) for row in rows("all.csv")
    ]
    assert table == [("bob.txt", "", "8.0", ""), ("ann.txt", "70", "", "café")]


def test_writers_that_share_a_csv_lose_no_row(tmp_path, rows):
    result = Screener(device="cpu").screen_text(ANN)

    def write_row(index):
        extra_measures = {f"extra_{index}": result.measures["words"]}
        patient_result = replace(
            result, patient_id=str(index), measures={**result.measures, **extra_measures}
        )
        reports.write_csv([patient_result], tmp_path / "all.csv")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write_row, range(24)))
    table = rows(tmp_path / "all.csv")
    assert sorted(int(row["patient_id"]) for row in table) == list(range(24))
    assert {row[f"extra_{row['patient_id']}"] for row in table} == {"11"}


def test_the_sdk_does_not_replace_the_report_of_another_visit(tmp_path):
    screener = Screener(device="cpu")
    reports.write_html(screener.screen_text(ANN), tmp_path / "a.html")
    with pytest.raises(OutputError) as error:
        reports.write_html(screener.screen_text(BOB), tmp_path / "a.html")
    assert error.value.code == "would_overwrite"


def test_every_output_has_owner_only_permissions(command):
    write_excerpt("in/ann/visit.wav")
    save_text("out/old.cha", "")
    Path("out/old.cha").chmod(0o644)
    outputs = ("--report", "out/new/pages", "--fhir", "out/fhir", "--csv", "out/all.csv")
    command("screen", "in", "--asr-model", "tiny.en", *outputs)
    for name in ("old.cha", "a.txt", "a.TextGrid"):
        command("transcribe", "in", "--asr-model", "tiny.en", "-o", f"out/{name}", "--overwrite")
    assert len(list_files("out")) == 6
    assert [path for path in Path("out").rglob("*") if path.stat().st_mode & 0o077] == []


def test_one_outputs_failure_stops_no_other(command, rows):
    names = ["a" * 240, "b" * 251, "c"]
    for name in names:
        save_text(f"in/{name}.txt", ANN)
    Path("pages/c.html").mkdir(parents=True)
    command("screen", "in", *ALL_OUTPUT_FLAGS, status=2)
    assert (list_files("pages"), list_files("fhir")) == (
        [f"{names[0]}.html"],
        [f"{names[0]}.json", "c.json"],
    )
    assert len(rows("all.csv")) == 3


def test_control_characters_reach_no_output(command):
    save_text("in/a\x1b[31m\x07.txt", ANN)
    run = command("screen", "in", "--patient-id", "Łukasz\x00\x1b\x9b", *ALL_OUTPUT_FLAGS)
    outputs = [Path("all.csv"), *Path("pages").iterdir(), *Path("fhir").iterdir()]
    for text in (run.out, *(path.read_text() for path in outputs)):
        assert "Łukasz" in text
        assert [
            character
            for character in ("\x00", "\x07", "\x1b", "\x9b", "\\u00")
            if character in text
        ] == []


def test_the_fhir_transaction_is_idempotent_and_has_systems_and_units(command):
    def get_resources(*options):
        command("screen", "ann.txt", "--fhir", "a.json", "--overwrite", *options)
        bundle = json.loads(Path("a.json").read_text())
        assert bundle["type"] == "transaction"
        for entry in bundle["entry"]:
            (identifier,) = entry["resource"]["identifier"]
            token = f"{identifier['system']}%7C{identifier['value']}"
            search = f"{entry['resource']['resourceType']}?identifier={token}"
            assert entry["request"] == {"method": "PUT", "url": search}
        return {entry["request"]["url"]: entry["resource"] for entry in bundle["entry"]}

    save_text("ann.txt", f"[0:01 - 0:09] {ANN}")
    resources = get_resources(
        "--patient-id", "7", "--identifier-system", "https://clinic.example/mrn"
    )
    repeated_resources = get_resources(
        "--patient-id", "7", "--identifier-system", "https://clinic.example/mrn"
    )
    assert resources.keys() == repeated_resources.keys() and len(resources) > 10
    for other_options in (("--patient-id", "8"), ("--patient-id", "7", "--date", "2020-01-01")):
        assert (
            not get_resources(
                *other_options, "--identifier-system", "https://clinic.example/mrn"
            ).keys()
            & resources.keys()
        )
    assert {resource["subject"]["identifier"]["system"] for resource in resources.values()} == {
        "https://clinic.example/mrn"
    }
    units = {
        resource["valueQuantity"]["code"]
        for resource in resources.values()
        if "valueQuantity" in resource
    }
    assert units == {"1", "s", "{words}/min"}


def test_a_closed_pipe_and_a_narrow_encoding_stop_no_output(tmp_path, monkeypatch, rows):
    monkeypatch.chdir(tmp_path)
    save_text("in/Łukasz.txt", ANN)
    save_text("in/bob.txt", BOB)
    run = subprocess.run(
        [COMMAND, "screen", "in"],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert (run.returncode, b"ukasz.txt" in run.stdout) == (0, True)
    with subprocess.Popen(
        [COMMAND, "screen", "in", *ALL_OUTPUT_FLAGS], stdout=subprocess.PIPE
    ) as process:
        process.stdout.close()
    assert (process.returncode, len(rows("all.csv")), len(list_files("pages"))) == (0, 2, 2)


@pytest.mark.parametrize(
    ("signal_name", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGKILL", -9)]
)
def test_an_interrupted_batch_keeps_completed_outputs(tmp_path, rows, signal_name, status):
    with subprocess.Popen(
        [COMMAND, "screen", EXAMPLES / "cinderella.txt", EXAMPLE, *ALL_OUTPUT_FLAGS],
        cwd=tmp_path,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if "Transcribing" in line)
        process.send_signal(getattr(signal, signal_name))
        assert "Traceback" not in process.stderr.read()
    assert (process.returncode, len(rows(tmp_path / "all.csv"))) == (status, 1)
    assert list_files(tmp_path) == ["all.csv", "fhir/cinderella.json", "pages/cinderella.html"]


def test_report_continues_after_an_invalid_file(command, rows):
    for name in ("a", "b", "day-1"):
        save_text(f"{name}.txt", ANN)
    save_text("day.json", command("screen", "a.txt", "b.txt", "--json").out)
    save_text("day-1.json", command("screen", "day-1.txt", "--json").out)
    save_text("bad.json", "{}")
    command("report", "day.json", "bad.json", "day-1.json", *ALL_OUTPUT_FLAGS, status=2)
    assert list_files("pages") == ["a.html", "b.html", "day-1.html"]
    assert [row["outcome"] == "error" for row in rows("all.csv")] == [False, False, True, False]


def test_the_terminal_says_what_a_clinician_changed(command):
    corrected_path = DATA / "formats" / "result-1-corrected.json"
    stdout = command("report", corrected_path).out
    assert "Before that: animals 3 (low)" in stdout and "“cat” unticked" in stdout
    save_text("later.json", corrected_path.read_text().replace("2026-03-09", "2026-11-30"))
    assert command("compare", corrected_path, "later.json").out.count("manual, with changes") == 2
