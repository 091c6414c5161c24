"""A result belongs to one patient and one visit, from the input to every output."""

import json
from pathlib import Path

import pytest

from filing_support import ANN, BOB, save_text, write_excerpt
from speechdx import Screener
from support import EXAMPLES, encode_audio, read_held_out_texts, read_samples

TINY_MODEL = ("--asr-model", "tiny.en")


@pytest.mark.parametrize(
    "option", [("--patient-id", "42"), ("--age", "70"), ("--date", "2026-01-02")]
)
def test_a_per_visit_option_is_rejected_for_several_visits(command, option):
    save_text("visits/ann.txt", ANN)
    command("screen", "visits", *option)
    save_text("visits/bob.txt", BOB)
    output = command("screen", "visits", *option, status=2)
    assert (output.out, f"{option[0]} describes one visit" in output.err) == ("", True)


@pytest.mark.parametrize("suffix", ["cha", "txt", "TextGrid"])
def test_a_transcript_preserves_the_patient_id_and_date(command, rows, suffix):
    write_excerpt("visit.wav")
    visit = ("--patient-id", "P-17", "--date", "2025-03-04")
    command("transcribe", "visit.wav", "-o", f"fixed.{suffix}", *visit, *TINY_MODEL)
    command("transcribe", f"fixed.{suffix}", "-o", "converted.cha")
    for inputs in (["visit.wav", "--transcript", f"fixed.{suffix}"], ["converted.cha"]):
        command("screen", *inputs, "--csv", "a.csv", "--fhir", "a.json", "--overwrite")
        report = json.loads(Path("a.json").read_text())["entry"][0]["resource"]
        fhir_identity = (report["subject"]["identifier"]["value"], report["effectiveDateTime"])
        row = rows("a.csv")[-1]
        assert fhir_identity == (row["patient_id"], row["date"]) == ("P-17", "2025-03-04")
    mismatch = command("screen", f"fixed.{suffix}", "--patient-id", "P-18", status=2)
    assert "is patient P-17's, not P-18's" in mismatch.err


def test_a_transcript_is_rejected_for_another_recording_but_not_a_transcoded_copy(command):
    write_excerpt("ann/visit.wav", 0)
    write_excerpt("bob/visit.wav", 20)
    write_excerpt("other.wav", 0)
    encode_audio("visit.mp3", "mp3", read_samples(Path("ann/visit.wav")) / 4)
    command("transcribe", "ann/visit.wav", "-o", "ann.cha", *TINY_MODEL)
    for option in ("--transcript", "--segments"):
        name_mismatch = command("screen", "other.wav", option, "ann.cha", status=2)
        assert "made for the recording visit.wav, not for other.wav" in name_mismatch.err
        assert (
            "sounds different"
            in command("screen", "bob/visit.wav", option, "ann.cha", status=2).err
        )
    command("screen", "visit.mp3", "--transcript", "ann.cha")
    command("screen", "ann/visit.wav", "--transcript", "ann.cha", "--start", "2.3")


@pytest.mark.parametrize(
    ("option", "name", "content", "expected_message"),
    [
        ("--segments", "s.csv", "speaker,begin,end\nPAR,0,4000\nPAR,60000,70000\n", "ends at 10 s"),
        ("--segments", "s.rttm", "SPEAKER bob 1 0 9 <NA> <NA> PAR <NA> <NA>\n", "recording bob"),
        (
            "--transcript",
            "s.cha",
            f"@Begin\n@Media:\tbob, audio\n*PAR:\t{ANN}\n@End\n",
            "recording bob",
        ),
    ],
)
def test_third_party_files_for_another_recording_are_rejected(
    command, option, name, content, expected_message
):
    write_excerpt("ann.wav")
    save_text(name, content)
    assert expected_message in command("screen", "ann.wav", option, name, status=2).err


@pytest.mark.slow
def test_a_text_header_gives_the_id_and_only_an_unambiguous_date():
    screener = Screener(device="cpu")
    unambiguous_result = screener.screen_text(f"Patient ID: 17\nDate: 2 May 2024\n\n{ANN}")
    assert (
        unambiguous_result.patient_id,
        unambiguous_result.date,
        unambiguous_result.warnings,
    ) == ("17", "2024-05-02", ())
    ambiguous_result = screener.screen_text(f"Date: 02/05/2024\n\n{ANN}", patient_id=42)
    assert (ambiguous_result.patient_id, ambiguous_result.warnings[0].code) == (
        "42",
        "date_unclear",
    )


def test_speaker_and_channel_are_mutually_exclusive(command):
    write_excerpt("a.wav")
    assert (
        "--speaker" in command("screen", "a.wav", "--channel", "1", "--speaker", "2", status=2).err
    )


def test_a_long_visit_suggests_the_task_span(command):
    small_talk = [text for _, text in read_held_out_texts("unrelated")]
    turns = [*small_talk[:4], (EXAMPLES / "cookie_theft.txt").read_text().strip(), *small_talk[4:]]
    lines = [
        f"[{3 * index}:00 - {3 * index + 1}:00] Patient: {turn}" for index, turn in enumerate(turns)
    ]
    save_text("visit.txt", "\n".join(lines))
    stdout = " ".join(command("screen", "visit.txt").out.split())
    assert "--start 720 --end 78" in stdout or "--start 720 --end 77" in stdout
    span_result = json.loads(
        command("screen", "visit.txt", "--start", "720", "--end", "780", "--json").out
    )
    assert (span_result["warnings"], span_result["measures"]["words"]["value"]) == ([], 160)


def test_two_parts_of_a_recording_with_no_id_may_be_two_patients(command):
    write_excerpt("clinic.wav", seconds=20)
    command("screen", "clinic.wav", "--end", "10", "--report", "a.html")
    output = command("screen", "clinic.wav", "--start", "10", "--report", "a.html", status=2)
    assert "another visit" in output.err


def test_a_date_that_differs_from_the_transcript_gives_a_warning(command):
    save_text("ann.txt", f"Date: 2024-05-02\n\n{ANN}")
    for date, expected in (("2024-05-02", False), ("2024-06-01", True)):
        result = json.loads(command("screen", "ann.txt", "--date", date, "--json").out)
        assert result["date"] == date
        assert ("but ann.txt is dated 2024-05-02" in str(result["warnings"])) == expected


def test_rescoring_an_undated_visit_updates_its_record_on_a_server(command):
    def get_request_urls(*options):
        command("screen", "ann.wav", "--patient-id", "7", "--fhir", "a.json", *options)
        return {
            entry["request"]["url"] for entry in json.loads(Path("a.json").read_text())["entry"]
        }

    write_excerpt("ann.wav")
    original_urls = get_request_urls()
    command("transcribe", "ann.wav", "-o", "ann.cha")
    assert get_request_urls("--transcript", "ann.cha") == original_urls
