"""A clinician's corrections. Word indices refer to the uncorrected (`machine`) transcript."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import Annotated

from pydantic import Field

from speechdx.types.transcript import Speaker, Word

WordIndex = Annotated[int, Field(ge=0)]


@dataclass(frozen=True)
class WordChange:
    """A word that was edited, removed or assigned to the other speaker."""

    word: WordIndex
    """The index of the word in the uncorrected transcript."""
    text: str | None = None
    """The replacement: one or more words, or "" to remove the word. Null keeps the word."""
    speaker: Speaker | None = None
    """The correct speaker. Null keeps the speaker."""


@dataclass(frozen=True)
class Tick:
    """A clinician's override: with `counts` the item earns its point, and without it none."""

    name: str
    """The item's name: an information unit, a core word or an answer in a word list."""
    counts: bool = True
    word: WordIndex | None = None
    """For an answer in a word list, which may be repeated: the index of its first word in the
    uncorrected transcript. Null selects the first answer with that name."""


@dataclass(frozen=True)
class Corrections:
    """All of a clinician's changes to one result."""

    words: tuple[WordChange, ...] = ()
    ticks: tuple[Tick, ...] = ()
    checked: bool = False
    """The whole transcript was verified. Otherwise an automatic transcript stays provisional."""

    def __bool__(self) -> bool:
        return bool(self.words or self.ticks or self.checked)

    def map_to_original_indices(self, corrected_words: Iterable[Word]) -> list[int]:
        """Return the index in the uncorrected transcript of each of `corrected_words`."""
        changed_indices = {change.word for change in self.words}
        unchanged_indices = (index for index in count() if index not in changed_indices)
        return [
            next(unchanged_indices) if word.corrects is None else word.corrects
            for word in corrected_words
        ]
