"""Fuzz tests: reading a corrupt file either returns valid words or raises InputError."""

import random
import re
import time
from contextlib import suppress

import pytest

from speechdx.alignment.word_times import assign_word_times
from speechdx.errors import InputError, LimitError
from speechdx.io.transcripts.chat import parse_chat, read_chat_header
from speechdx.io.transcripts.reading import is_transcript, read_transcript
from speechdx.io.transcripts.segments import read_segments
from speechdx.io.transcripts.writing import write_transcript
from speechdx.types.transcript import Span, split_words
from transcript_files import (
    DIALOGUE,
    INTERVIEW,
    RTTM,
    SEGMENTS,
    SRT,
    VTT,
    build_chat,
    save_docx,
    save_text,
    save_textgrid,
)

SAMPLES = {"a.cha": INTERVIEW, "a.txt": DIALOGUE, "a.csv": SEGMENTS, "a.rttm": RTTM}
SAMPLES |= {"a.srt": SRT, "a.vtt": VTT}
INSERTIONS = [
    *'[]()<>&+*%@:;|_"\t\n\r\0\x15é語\u2028-0',
    *("[x 9]", "[: a]", "[* p]", "@G:", "@Eg", "\n*PAR:", "1e999", "nan", "9" * 30, "12:00"),
]
MUTATION_COUNT = 400


def apply_mutations(data, rng):
    for _ in range(rng.randint(1, 4)):
        offset, source_offset = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        fragment = rng.choice(INSERTIONS).encode() if rng.random() < 0.95 else rng.randbytes(2)
        data = rng.choice(
            [
                data[:offset] + fragment + data[offset:],
                data[:offset] + fragment + data[offset + 1 :],
                data[:offset] + data[offset + rng.randint(1, 20) :],
                data[:offset] + data[source_offset : source_offset + 40] + data[offset:],
            ]
        )
    return data[: rng.randrange(len(data))] if rng.random() < 0.1 else data


def read_and_check(path):
    if not is_transcript(path):
        assert all(0 <= turn.span.start <= turn.span.end for turn in read_segments(path))
        return
    if path.suffix == ".cha":
        read_chat_header(path)
    transcript = read_transcript(path, gem="cookie")
    for word in transcript.words:
        assert [token.text for token in split_words(word.text)] == [word.text]
        assert word.span is None or 0 <= word.start <= word.end
    timed_words, _ = assign_word_times(transcript, [Span(0, 5), Span(7, 13)], Span(0, 14), None)
    assert all(0 <= word.start <= word.end for word in timed_words)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [*SAMPLES, "written.cha", "written.txt", "written.TextGrid", "visit.docx"]
)
def test_seeded_mutations_raise_only_input_errors(tmp_path, capfd, name):
    path = save_text(tmp_path, name, SAMPLES.get(name, ""))
    if name.endswith(".docx"):
        save_docx(tmp_path, f"<p><t>{DIALOGUE}</t></p>")
    elif name not in SAMPLES:
        write_transcript(parse_chat(INTERVIEW), path, source="a", patient_id="7", date="2026-03-09")
    original, rng, success_count = path.read_bytes(), random.Random(name), 0
    for _ in range(MUTATION_COUNT):
        path.write_bytes(apply_mutations(original, rng))
        with suppress(InputError):
            read_and_check(path)
            success_count += 1
    assert 0 < success_count < MUTATION_COUNT
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "fragment", [*' [(<a1.+↫"\t', "0:", " Patient:", ". A", "1,", "<v ", "\nA B", "\n1 ->"]
)
@pytest.mark.parametrize("name", ["a.txt", "a.cha", "a.csv", "a.srt", "a.vtt"])
def test_long_repetition_does_not_hang(tmp_path, name, fragment):
    repeated_text = f"x {fragment * (60_000 // len(fragment))}x: y"
    text = (
        build_chat(f"*PAR:\t{repeated_text}")
        if name == "a.cha"
        else re.sub("tipping|2400|runs", repeated_text, SAMPLES[name])
    )
    start_time = time.process_time()
    with suppress(InputError):
        read_and_check(save_text(tmp_path, name, text))
    assert time.process_time() - start_time < 3


def test_deeply_nested_chat_groups_are_rejected():
    def build_nested_chat(depth):
        return build_chat("*PAR:\t" + "<" * depth + "a" + "> [/] " * depth + "boy .")

    assert len(parse_chat(build_nested_chat(20)).words) == 2
    with pytest.raises(InputError, match="Line 8 has <groups> nested more than 20 deep"):
        parse_chat(build_nested_chat(21))


@pytest.mark.parametrize("name", ["a.cha", "a.txt", "a.srt", "a.vtt", "a.TextGrid"])
def test_overlong_word_is_rejected(tmp_path, name):
    word = "a" * 201
    if name in SAMPLES:
        path = save_text(tmp_path, name, SAMPLES[name].replace("boy", word))
    else:
        path = save_textgrid(tmp_path, {"words": [(1, 2, word)]})
    with pytest.raises(LimitError, match="more than 200 characters"):
        read_transcript(path)


@pytest.mark.parametrize(
    ("version", "message"), [("9" * 100, "newer speechdx"), ("9" * 5000, "200 characters")]
)
def test_oversized_format_version_is_rejected(tmp_path, version, message):
    text = f"# Format: {version}\n# Written by speechdx.\nA boy falls."
    with pytest.raises(InputError, match=message):
        read_transcript(save_text(tmp_path, "a.txt", text))


@pytest.mark.parametrize(("word_count", "message"), [(100_001, "words"), (10**6, "characters")])
def test_oversized_chat_is_rejected_before_parsing(monkeypatch, word_count, message):
    monkeypatch.setattr("pylangacq.CHAT", None)
    with pytest.raises(LimitError, match=rf"There are \d{{6,}} {message}"):
        parse_chat(build_chat("*PAR:\t" + "a " * word_count))
