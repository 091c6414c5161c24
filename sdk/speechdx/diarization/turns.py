"""Assigns speakers to words from a supplied list of turns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from speechdx.errors import OptionError
from speechdx.types.notice import Notice
from speechdx.types.transcript import Span, Speaker, Transcript, Turn, Word

# A word farther than this from every turn is not the participant's. The limit is lower if only the
# participant's turns are listed, because the examiner may speak immediately next to them.
_MAX_GAP_SECONDS = 1.0
_MAX_GAP_WITHOUT_EXAMINER_SECONDS = 0.25
_MAX_WORD_SECONDS = 1.0


def assign_turns(transcript: Transcript, turns: Sequence[Turn]) -> tuple[Transcript, list[Notice]]:
    """Label each word with the speaker of the turn that it overlaps most, or of a nearby turn.

    A word outside every turn is labeled "examiner" and reported. The notice is only a note if
    `turns` lists only the participant.
    """
    matches = list(_match_words_to_turns(transcript.words, turns))
    words = tuple(
        replace(word, speaker=turn.speaker if turn else "examiner") for word, turn in matches
    )
    transcript = replace(transcript, words=words, speaker_method="segments")
    if not (unmatched_words := [word for word, turn in matches if turn is None]):
        return transcript, []
    message = (
        f"Left out, as they lie outside every turn of the segments: {len(unmatched_words)} of "
        f"{len(words)} words, the first at {unmatched_words[0].start:.1f} s. If they are the "
        "participant's, add turns."
    )
    notice = Notice(
        "outside_segments" if _has_examiner_turn(turns) else "examiner_left_out", message
    )
    return transcript, [notice]


def _match_words_to_turns(
    words: Sequence[Word], turns: Sequence[Turn]
) -> Iterator[tuple[Word, Turn | None]]:
    # Shortest first, so that a word inside two turns goes to the shorter, more specific one.
    turns = sorted(turns, key=lambda turn: turn.span.duration)
    starts, ends = np.array([(turn.span.start, turn.span.end) for turn in turns]).T
    max_gap = _MAX_GAP_SECONDS if _has_examiner_turn(turns) else _MAX_GAP_WITHOUT_EXAMINER_SECONDS
    for word in words:
        if word.span is None:
            raise OptionError("`segments` needs a recording, or a transcript with times.")
        overlaps = np.minimum(ends, word.span.end) - np.maximum(starts, word.span.start)
        yield word, None if overlaps.max() < -max_gap else turns[int(overlaps.argmax())]


def _has_examiner_turn(turns: Sequence[Turn]) -> bool:
    return any(turn.speaker == "examiner" for turn in turns)


def infer_untimed_turns(words: Sequence[Word]) -> list[Turn]:
    """Return a turn for each run of untimed words: the gap between the adjacent timed words.

    It is the participant's if any word of the run is. At least one of `words` must have times.
    """
    runs = [list(run) for _, run in groupby(words, key=lambda word: word.span is None)]
    turns = []
    for index, run in enumerate(runs):
        if run[0].span:
            continue
        start = runs[index - 1][-1].end if index else None
        end = runs[index + 1][0].start if index + 1 < len(runs) else None
        max_duration = _MAX_WORD_SECONDS * len(run)
        start = max(0, (end or 0) - max_duration) if start is None else start
        end = start + max_duration if end is None else end
        is_participant = any(word.speaker == "participant" for word in run)
        speaker: Speaker = "participant" if is_participant else "examiner"
        if start < end:
            turns.append(Turn(Span(start, end), speaker))
    return turns
