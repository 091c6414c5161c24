"""Training reads corpus entries through the screening pipeline."""

import json
import shutil
import sys

import pytest

from corpus_support import (
    PICTURE_DESCRIPTIONS,
    PROMPT,
    make_adress_corpus,
    make_adresso_corpus,
    make_pitt_corpus,
    write_chat,
    write_file,
    write_recording,
)
from speechdx.asr.registry import resolve_asr_settings
from speechdx.diarization.turns import assign_turns
from speechdx.errors import InputError, MissingExtraError
from speechdx.io.transcripts.segments import read_segments
from speechdx.loading import load_input
from speechdx.types.options import Options
from speechdx.types.transcript import Transcript, Word
from speechdx_training.corpora.corpus import Corpus, Entry
from speechdx_training.corpora.discovery import read_corpus
from speechdx_training.data.records import EntryReader
from speechdx_training.fit.run_directory import Run
from support import DATA, make_silence, write_wav


def make_reader(runtime, task="cookie-theft", *, uses_asr=True, **options):
    corpus = Corpus(root=".", layout="", task=task, entries=(), recognised=uses_asr)
    return EntryReader(
        runtime, corpus, resolve_asr_settings("tiny.en", verbatim=False), None, **options
    )


def test_corpus_turns_are_opt_in_and_invalid_rows_are_skipped(runtime, tmp_path):
    path = tmp_path / "visit.wav"
    turns = write_recording(path, [("INV", PROMPT), ("PAR", PICTURE_DESCRIPTIONS[0])], 0)
    rows = [f"{speaker},{start},{end}" for speaker, _, start, end in turns]
    invalid_rows = ["PAR,900,400", "PAR,3000000,3001000"]
    segments_path = write_file(
        tmp_path / "visit.csv", "\n".join(["speaker,begin,end", *rows, *invalid_rows])
    )
    entry = Entry(path=path, label="control", person="a", segments=segments_path)
    assert make_reader(runtime).read(entry).transcript.speaker_method in {"voices", "unsure"}
    transcript = make_reader(runtime, corpus_turns=True).read(entry).transcript
    participant_forms = {word.form for word in transcript.participant_words}
    assert transcript.speaker_method == "segments"
    assert "mother" in participant_forms and "everything" not in participant_forms

    end_ms = turns[-1][-1]
    write_file(
        segments_path, "\n".join(["speaker,begin,end", rows[0], f"PAR,{end_ms - 100},{end_ms}"])
    )
    warnings = make_reader(runtime, corpus_turns=True).read(entry).warnings
    assert "outside_segments" in [warning.code for warning in warnings]


def test_segments_table_with_mostly_invalid_rows_is_rejected(tmp_path):
    segments_path = write_file(tmp_path / "a.csv", "speaker,begin,end\nPAR,0,900\nPAR,x,1\nPAR,9,1")
    with pytest.raises(InputError, match="line 3"):
        read_segments(segments_path, skip_bad_rows=True)


def test_speech_excluded_from_a_chat_file_is_not_assigned_to_the_participant(tmp_path):
    lines = [
        ("PAR", "the boy", 0, 2000),
        ("INV", "www", 2000, 3000),
        ("PAR", "is that enough . [+ exc]", 3000, 4000),
        ("PAR", "the girl", 4000, 5000),
        ("PAR", "has no bullet", 7, 7),
        ("PAR", "the sink", 11000, 12000),
        ("PAR", "the end", 20000, 21000),
    ]
    chat = write_chat(tmp_path / "visit.cha", lines)
    write_file(chat, chat.read_bytes().decode().replace("\t\x157_7\x15\r\n", ""))
    write_wav(tmp_path / "visit.wav", make_silence(22))
    turns = load_input(tmp_path / "visit.wav", Options(segments=chat), "cookie-theft").turns
    hypothesis = Transcript(
        tuple(Word("a", start, start + 0.3) for start in (1, 2.1, 3.5, 4.5, 8, 16))
    )
    transcript, (warning,) = assign_turns(hypothesis, turns)
    assert [word.speaker[0] for word in transcript.words] == list("peeppe")
    assert warning.code == "outside_segments"
    assert "1 of 6 words, the first at 16.0 s" in warning.message
    assert not assign_turns(Transcript(hypothesis.words[:-1]), turns)[1]
    participant_turns = [turn for turn in turns if turn.speaker == "participant"]
    assert assign_turns(hypothesis, participant_turns)[1][0].is_note


def test_a_video_without_mediapipe_stops_training(runtime, media, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mediapipe", None)
    words = write_file(tmp_path / "words.txt", "Cinderella went to the ball.")
    video = media / "video" / "gestures_dubbed.mp4"
    entry = Entry(path=video, label="control", person="a", transcript=words)
    monkeypatch.setattr("speechdx.alignment.forced_alignment.load_ctc_model", lambda _: None)
    with pytest.raises(MissingExtraError, match=r"'video' extra.*modalities=text\+audio"):
        make_reader(runtime, "cinderella", uses_asr=False).read(entry)
    assert (
        make_reader(runtime, "cinderella", uses_asr=False, gesture=False).read(entry).pose is None
    )


def test_clinical_scores_are_read_from_each_layout(tmp_path):
    def read_scores(root):
        return {entry.path.stem: entry.severity for entry in read_corpus(root).entries}

    assert read_scores(make_pitt_corpus(tmp_path, audio=False))["001-0"] == {"MMSE": 18}
    adresso_scores, adress_scores = (
        read_scores(make_corpus(tmp_path, audio=False))
        for make_corpus in (make_adresso_corpus, make_adress_corpus)
    )
    assert (adresso_scores["adrso001"], adresso_scores["adrsdt2"]) == ({"MMSE": 25}, {"MMSE": 29})
    assert (adress_scores["S000"], adress_scores["S011"]) == ({}, {"MMSE": 12})
    chat = write_chat(
        tmp_path / "bank/a01a.cha",
        [("PAR", "a", 0, 1)],
        "Broca",
        corpus="X",
        gems={0: "Cinderella"},
    )
    write_file(chat, chat.read_bytes().decode().replace("|18||", "|16|61.5|"))
    (entry,) = read_corpus(chat.parent).entries
    assert (entry.education, entry.severity) == (16, {"WAB-AQ": 61.5})


def test_manifest_gives_education_scores_and_skip_kinds(tmp_path):
    write_file(tmp_path / "a.txt", "a")
    header = "path,label,Education (years),MMSE,WAB-AQ\n"
    rows = 'a.txt,ad,12,NA,"61,5"\na.txt,Vascular,,,\na.txt,,,,\nb.txt,ad,,,\n'
    corpus = read_corpus(write_file(tmp_path / "manifest.csv", header + rows))
    assert [(item.education, item.severity) for item in corpus.entries] == [(12, {"WAB-AQ": 61.5})]
    assert [item.kind for item in corpus.skipped] == ["other_diagnosis", "no_label", "missing"]
    assert not corpus.names_people
    with pytest.raises(InputError, match="MMSE is '99'"):
        read_corpus(write_file(tmp_path / "manifest.csv", header + "a.txt,ad,12,99,"))


def test_run_from_release_0_1_0_is_migrated(tmp_path):
    run = Run(shutil.copytree(DATA / "formats" / "run-1", tmp_path / "run"))
    assert run.load_training().plan.corpus.names_people
    run_json = json.loads((run.directory / "run.json").read_text())
    note = "There is no 'person' column, so each row counts as a different person."
    run_json["training"]["plan"]["corpus"] |= {"notes": [note], "recognised": True}
    run_json["training"]["records"][0]["segments"] = "a.csv"
    skipped = [{"path": "b.txt", "reason": "It has no label."}]
    run_json["training"]["skipped"] = run_json["training"]["plan"]["corpus"]["skipped"] = skipped
    write_file(run.directory / "run.json", json.dumps(run_json))
    training = run.load_training()
    assert not training.plan.corpus.names_people
    assert [record.facts.has_supplied_turns for record in training.records[:2]] == [True, False]
    assert training.skipped[0].kind == training.plan.corpus.skipped[0].kind == "not_recorded"
