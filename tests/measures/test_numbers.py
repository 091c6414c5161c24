"""Numbers written in digits are counted as their spoken words."""

import re
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from measure_support import make_dialogue, measure_transcript
from speechdx import Screener
from speechdx.io.transcripts.text import parse_text
from speechdx.nlp.numbers import spell_numbers


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("4.5 feet", "four point five feet"),
        ("$2.50 or £1", "two dollars fifty or one pound"),
        ("in 1955, or the 1950s", "in nineteen fifty five, or the nineteen fifties"),
        ("1,200 or 35%", "one thousand two hundred or thirty five percent"),
        ("the 21st, at 3:30pm", "the twenty first, at three thirty pm"),
        ("a 10-year-old", "a ten-year-old"),
        ("007 and B12", "zero zero seven and B twelve"),
    ],
)
def test_numbers_are_spelled_as_spoken(text, expected):
    assert spell_numbers(text) == expected


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.text("0123456789.,:$% sth½٣", max_size=30))
def test_spelled_text_contains_no_digits(text):
    assert not re.search(r"\d", spell_numbers(text))


def test_a_decimal_point_or_a_title_ends_no_utterance(runtime):
    transcript = parse_text("Mrs. Lee's boy is 4.5 feet tall.")
    measures = measure_transcript(runtime, transcript, "cookie-theft")
    assert measures["words"].value == measures["mlu"].value == 9
    assert len(make_dialogue("It is 4.5 feet.").split_utterances()) == 1


@pytest.mark.parametrize("number", ["35", "thirty five", "Thirty-five"])
def test_a_number_counts_the_same_however_it_is_typed(number):
    assert [word.form for word in parse_text(f"{number} boys").words] == ["thirty", "five", "boys"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng")
def test_recognized_numbers_are_timed_words(tmp_path):
    text = "The boy is ten years old. The cookies cost two dollars and fifty cents."
    subprocess.run(["espeak-ng", "-s", "140", "-w", tmp_path / "a.wav", text], check=True)
    words = Screener(device="cpu").screen(tmp_path / "a.wav", speaker="all").transcript.words
    assert [word.form for word in words[-5:]] == ["two", "dollars", "and", "fifty", "cents"]
    assert all(word.span for word in words)
