"""Reads the model-written, model-labeled passages in `texts/`. Its README defines the markup."""

import re
from dataclasses import dataclass
from pathlib import Path

from speechdx.types.transcript import Speaker, split_words
from speechdx_training.simulate.sampling import Sampler

TEXTS_DIRECTORY = Path(__file__).with_name("texts")
OPENING_PREFIX = "^"

_CHOICE = re.compile(r"\(([^()]*)\)")
_TOKEN = re.compile(r"[{}]|[EP]:|[^\s{}]+")
_MARKS = re.compile(r"/([A-Za-z]+)")
_SPEAKERS: dict[str, Speaker] = {"E:": "examiner", "P:": "participant"}


@dataclass(frozen=True)
class MarkedWord:
    form: str
    speaker: Speaker = "participant"
    marks: str = ""
    is_aside: bool = False
    ends_sentence: bool = False


def read_passages(path: Path) -> list[str]:
    lines = path.read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def choose_wording(passage: str, sampler: Sampler) -> str:
    """Replace each "(this|that)" with one of its choices, the innermost first."""
    while _CHOICE.search(passage):
        passage = _CHOICE.sub(lambda choice: sampler.choose(choice[1].split("|")), passage)
    return passage


def parse_marked_words(passage: str) -> list[MarkedWord]:
    words = []
    speaker: Speaker = "participant"
    is_aside = False
    for token in _TOKEN.findall(passage):
        if token in _SPEAKERS:
            speaker = _SPEAKERS[token]
        elif token in {"{", "}"}:
            is_aside = token == "{"
        else:
            marks = "".join(_MARKS.findall(token))
            words += [
                MarkedWord(word.form, speaker, marks, is_aside, word.ends_utterance)
                for word in split_words(_MARKS.sub("", token))
            ]
    return words
