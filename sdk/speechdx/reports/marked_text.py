"""The report's transcript: speaker turns whose words are marked with their checklist items."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby

from speechdx.measures.pauses import Timeline, is_long_pause
from speechdx.reports.formatting import is_long_checklist
from speechdx.types.result import Measure
from speechdx.types.transcript import Speaker, Transcript, Word


@dataclass(frozen=True)
class MarkedWord:
    """A word with its display attributes.

    `marks` are CSS classes, such as "found" or "filler". `earned` lists the checklist items that it
    matches. `pause` is the duration of a long pause before it, or 0.
    """

    word: Word
    marks: list[str]
    earned: list[str]
    pause: float


def build_marked_turns(
    transcript: Transcript, measures: Mapping[str, Measure], timeline: Timeline
) -> list[tuple[Speaker, list[MarkedWord]]]:
    marks: defaultdict[int, set[str]] = defaultdict(set)
    item_names = defaultdict(list)
    for measure in measures.values():
        for item in measure.items:
            # A long checklist would mark half of the text, so mark only each item's first word.
            marked_words = item.words[:1] if is_long_checklist(measure) else item.words
            for index in marked_words:
                marks[index].add(item.status)
                item_names[index].append(item.name)
    for index, word in enumerate(transcript.words):
        if word.has_low_confidence:
            marks[index].add("doubtful")
        if word.overlapped:
            marks[index].add("overlapped")
        if word.corrects is not None:
            marks[index].add("corrected")
        if not word.is_lexical:
            marks[index].add("filler")
    pauses = _find_preceding_long_pauses(transcript, timeline)
    words = (
        MarkedWord(word, sorted(marks[index]), item_names[index], pauses.get(index, 0))
        for index, word in enumerate(transcript.words)
    )
    return [
        (speaker, list(turn))
        for speaker, turn in groupby(words, lambda marked: marked.word.speaker)
    ]


def _find_preceding_long_pauses(transcript: Transcript, timeline: Timeline) -> dict[int, float]:
    """Map the index of the first word after each long pause's midpoint to the pause's seconds."""
    starts = sorted(
        (word.start, index)
        for index, word in enumerate(transcript.words)
        if word.start is not None and word.speaker == "participant"
    )
    pauses: defaultdict[int, float] = defaultdict(float)
    for pause in filter(is_long_pause, timeline.pauses):
        next_index = bisect_right(starts, (pause.start + pause.duration / 2, 0))
        if next_index < len(starts):
            pauses[starts[next_index][1]] += pause.duration
    return pauses
