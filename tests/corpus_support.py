"""Small corpora in each layout, with synthetic voices and the quirks of the real downloads."""

import csv
import shutil
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest

from speechdx.types.audio import SAMPLE_RATE
from support import encode_audio, make_silence, read_samples, write_wav

PROMPT = "Tell me everything you see."
PICTURE_DESCRIPTIONS = (
    "The boy is taking a cookie from the jar and the mother is washing the dishes",
    "Well there is a boy and a girl and the mother and some water there",
)
CINDERELLA_NARRATIVES = (
    "Cinderella went to the ball and the prince found her glass slipper on the stairs",
    "The girl and the prince and the shoe and the ball and then midnight",
)


@cache
def synthesize_speech(text, voice):
    if not shutil.which("espeak-ng"):
        pytest.skip("needs espeak-ng")
    with TemporaryDirectory() as directory:
        path = Path(directory) / "speech.wav"
        subprocess.run(["espeak-ng", "-v", voice, "-s", "160", "-w", path, text], check=True)
        return read_samples(path)


def write_recording(path, turns, number, *, audio=True):
    """Synthesize (speaker, text) `turns` into `path`, and return them with their times in ms."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not audio:
        path.write_bytes(path.name.encode())
        return [(*turn, 5000 * index, 5000 * index + 4000) for index, turn in enumerate(turns)]
    parts, timed_turns = [make_silence(0.2 + number / 100)], []
    for speaker, text in turns:
        start = sum(map(len, parts))
        parts += [
            synthesize_speech(text, "en-us" if speaker == "PAR" else "en+f3"),
            make_silence(0.6),
        ]
        times = (start * 1000 // SAMPLE_RATE, (start + len(parts[-2])) * 1000 // SAMPLE_RATE)
        timed_turns.append((speaker, text, *times))
    samples = np.concatenate(parts)
    encode_audio(path, "mp3", samples) if path.suffix == ".mp3" else write_wav(path, samples)
    return timed_turns


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def write_chat(path, turns, group="", *, corpus="Pitt", gems=None):
    """Write a CHAT file with a BOM, CRLF, a dependent tier and bullets on continuation lines."""
    lines = [
        "\ufeff@UTF8",
        "@Begin",
        "@Languages:\teng",
        "@Participants:\tPAR Participant, INV Investigator",
        f"@ID:\teng|{corpus}|PAR|67;|female|{group}||Participant|18||",
        f"@ID:\teng|{corpus}|INV|||||Investigator|||",
        f"@Media:\t{path.stem}, audio",
    ]
    for index, (speaker, text, start, end) in enumerate(turns):
        lines += [f"@G:\t{gems[index]}"] if index in (gems or {}) else []
        lines += [f"*{speaker}:\t{text.rstrip('.')} .", f"\t\x15{start}_{end}\x15", "%com:\tnote"]
    return write_file(path, "\r\n".join([*lines, "@End", ""]))


def _make_interview_turns(is_patient):
    return [("INV", PROMPT), ("PAR", PICTURE_DESCRIPTIONS[is_patient])]


def make_adresso_corpus(root, *, audio=True):
    """Write 4 training and 1 test person per class.

    Three more files cannot be used: one has no label, one has no participant and one is not audio.
    """
    base = root / "ADReSSo21" / "diagnosis"

    def add_person(split, group, name, number, turns):
        timed_turns = write_recording(
            base / split / "audio" / group / f"{name}.wav", turns, number, audio=audio
        )
        rows = [
            f'"{index}","{speaker}",{start},{end}'
            for index, (speaker, _, start, end) in enumerate(timed_turns)
        ]
        text = "\n".join(['"","speaker","begin","end"', *reversed(rows)])
        write_file(base / split / "segmentation" / group / f"{name}.csv", text)

    scores = ['"","adressfname","age","gender","mmse","dx"']
    for number in range(8):
        group = ("cn", "ad")[number % 2]
        add_person("train", group, f"adrso{number:03}", number, _make_interview_turns(number % 2))
        scores.append(f'"{number}","adrso{number:03}",{60 + number},"female",25,"{group}"')
    write_file(base / "train" / "adresso-train-mmse-scores.csv", "\n".join(scores))
    add_person("train", "ad", "adrso020", 20, [("INV", PROMPT)])
    write_file(base / "train" / "audio" / "ad" / "adrso021.wav", "not audio")
    write_file(base / "train" / "audio" / "ad" / "._adrso001.wav", "resource fork")
    for number in (1, 2, 3):
        add_person(
            "test-dist", "", f"adrsdt{number}", 10 + number, _make_interview_turns(number % 2)
        )
    write_file(base / "task1.csv", '"ID","Dx"\n"adrsdt1","ProbableAD"\n"adrsdt2","Control"\n')
    write_file(base / "task2.csv", '"ID","MMSE"\n"adrsdt1",18\n"adrsdt2",29\n')
    write_file(
        base.parent / "progression" / "train" / "audio" / "decline" / "adrsp003.wav", "other"
    )
    return base.parent


def make_adress_corpus(root, *, audio=True):
    """Write 4 training and 1 test person per class."""
    base = root / "ADReSS-IS2020-data"

    def add_person(split, group, number):
        path = base / split / "Full_wave_enhanced_audio" / group / f"S{number:03}.wav"
        timed_turns = write_recording(path, _make_interview_turns(number % 2), number, audio=audio)
        write_chat(base / split / "transcription" / group / f"S{number:03}.cha", timed_turns)

    for start_number, group in enumerate(("cc", "cd")):
        rows = ["ID   ; age; gender ;mmse"]
        for number in range(start_number, 8, 2):
            add_person("train", group, number)
            rows.append(f"S{number:03} ; {70 + number}; {'male' if number < 4 else 'female'} ;NA")
        write_file(base / "train" / f"{group}_meta_data.txt", "\r\n".join(rows))
    add_person("test", "", 10)
    add_person("test", "", 11)
    labels = "ID   ;age;gender;Label ;mmse\nS010 ; 63; 1; 0; 28\nS011 ; 55; 0; 1; 12\n"
    write_file(base / "test" / "meta_data_test.txt", labels)
    write_file(base / "train" / "Normalised_audio-chunks" / "cc" / "S000-1-0-4266.wav", "chunk")
    return base


def make_pitt_corpus(root, *, audio=True):
    """Write 4 people per class, one of them with two visits. Recordings are in a separate tree.

    Two more transcripts cannot be used: one has another diagnosis, and one is of another task.
    """
    base = root / "DementiaBank"
    visits = [(f"{index:03}-0", ("Control", "ProbableAD")[index % 2]) for index in range(8)]
    for number, (stem, group) in enumerate([*visits, ("001-1", "ProbableAD"), ("050-0", "Other")]):
        directory = Path("Pitt", "Control" if group == "Control" else "Dementia", "cookie")
        turns = _make_interview_turns(group != "Control")
        timed_turns = write_recording(
            base / "media" / directory / f"{stem}.mp3", turns, number, audio=audio
        )
        write_chat(base / directory / f"{stem}.cha", timed_turns, group)
    write_chat(base / "Pitt" / "Dementia" / "fluency" / "001-0.cha", timed_turns, "ProbableAD")
    write_file(base / "media" / "Pitt" / "Dementia" / "fluency" / "001-0.wav", "another task")
    return base


def make_aphasia_bank_corpus(root, *, audio=True):
    """Write 4 controls, 4 patients and 2 excluded people, in both directory layouts."""
    base = root / "AphasiaBank"
    files = {
        "Control/MSU/MSUC01a": "control",
        "Control/UMD/UMD01": "control",
        "Protocol/NEURAL/Control/101-1": "control",
        "Protocol/BU/Control/101-1": "control",
        "Aphasia/Adler/adler01a": "Broca",
        "Aphasia/Adler/adler01b": "Anomic",
        "Aphasia/Adler/adler02a": "Transmotor",
        "Protocol/NEURAL/PWA/101-1": "Wernicke",
        "Protocol/APROCSA/1554_T2": "Conduction",
        "Aphasia/Adler/adler03a": "Global",
        "Aphasia/Adler/adler04a": "Broca",
    }
    for number, (name, group) in enumerate(files.items()):
        turns = [
            ("PAR", "I like peanut butter."),
            ("INV", PROMPT),
            ("PAR", CINDERELLA_NARRATIVES[group != "control"]),
        ]
        timed_turns = write_recording(
            base / "media" / "English" / f"{name}.mp3", turns, number, audio=audio
        )
        gems = {0: "Sandwich", 1: "Cinderella_intro", 2: "Cat" if "04" in name else "CINDERELLA"}
        write_chat(base / "English" / f"{name}.cha", timed_turns, group, corpus="Site", gems=gems)
    return base


def write_manifest(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def make_text_corpus(directory, person_count=8):
    """Write short transcripts and their manifest, and return the manifest's path."""
    rows = []
    for number in range(person_count):
        write_file(
            directory / f"p{number}.txt",
            f"{PICTURE_DESCRIPTIONS[number % 2]}{' and so on' * (number // 2)}.",
        )
        label = ("control", "ad")[number % 2]
        rows.append({"path": f"p{number}.txt", "label": label, "person": f"p{number}"})
    return write_manifest(directory / "manifest.csv", rows)
