"""View models for the correction editor: the machine's words and items, with the corrections."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from speechdx import Corrections, Result, Word
from speechdx.integration import (
    Item,
    MarkedWord,
    Measure,
    Speaker,
    describe_word_change,
    join_words,
)


@dataclass(frozen=True)
class EditableWord:
    """One word of the uncorrected transcript, and the words that currently replace it."""

    index: int
    original: Word
    current: Sequence[MarkedWord]
    speaker: Speaker
    change: str
    """A description of the clinician's change, or "" if there is none."""

    @property
    def text(self) -> str:
        words = [marked_word.word for marked_word in self.current]
        return join_words(words).removesuffix(words[-1].punctuation) if words else ""

    @property
    def punctuation(self) -> str:
        return self.current[-1].word.punctuation if self.current else ""

    @property
    def marks(self) -> list[str]:
        return (
            sorted({mark for marked_word in self.current for mark in marked_word.marks})
            if self.current
            else ["removed"]
        )

    @property
    def pause(self) -> float:
        return self.current[0].pause if self.current else 0


@dataclass(frozen=True)
class Checkbox:
    """The checkbox of a scored item. `word_index` distinguishes an open-ended list's responses."""

    item: Item
    word_index: int | None
    is_doubtful: bool


def build_lines(
    result: Result, turns: Sequence[tuple[Speaker, list[MarkedWord]]]
) -> list[list[EditableWord]]:
    """Split the report's `turns` into lines, at each utterance end or change of speaker."""
    corrections = result.corrections or Corrections()
    changes_by_index = {change.word: change for change in corrections.words}
    marked_words = [word for _, turn in turns for word in turn]
    words_by_index = defaultdict(list)
    indices = corrections.map_to_original_indices(result.transcript.words)
    for index, marked_word in zip(indices, marked_words, strict=True):
        words_by_index[index].append(marked_word)
    word_lines: list[list[EditableWord]] = []
    for index, word in enumerate((result.machine or result).transcript.words):
        change = changes_by_index.get(index)
        speaker = (change and change.speaker) or word.speaker
        if (
            not word_lines
            or word_lines[-1][-1].original.ends_utterance
            or word_lines[-1][-1].speaker != speaker
        ):
            word_lines.append([])
        description = describe_word_change(word, change) if change else ""
        word_lines[-1].append(
            EditableWord(index, word, words_by_index[index], speaker, description)
        )
    return word_lines


def build_checkboxes(result: Result, measure: Measure) -> list[Checkbox]:
    indices = (result.corrections or Corrections()).map_to_original_indices(result.transcript.words)
    doubtful_spans = {item.words for item in measure.items if item.status == "doubtful"}
    return [
        Checkbox(
            item,
            indices[item.words[0]] if measure.open_ended else None,
            item.words in doubtful_spans,
        )
        for item in measure.items
        if item.status != "doubtful"
    ]
