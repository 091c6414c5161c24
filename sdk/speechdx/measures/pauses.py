"""The participant's speech and pauses. Pauses come from the VAD: word times include silence."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from math import inf

from speechdx.types.result import Measure
from speechdx.types.transcript import Span, Transcript, Turn, merge_spans

PAUSE_SECONDS = 0.25
LONG_PAUSE_SECONDS = 2.0

# Times are rounded to milliseconds, so a difference can fall just below a threshold.
_TOLERANCE_SECONDS = 1e-6
# Voice activity without words is speech if it is longer than a cough and close to other speech.
_MIN_PHRASE_SECONDS = 1.0
_MAX_GAP_SECONDS = 10.0


@dataclass(frozen=True)
class Timeline:
    """`turns` are the participant's, and are partitioned into `speech` and `pauses`.

    No field includes the silence before or after an examiner's turn. Without a recording,
    `speech` and `pauses` are empty.
    """

    turns: tuple[Span, ...]
    speech: tuple[Span, ...]
    pauses: tuple[Span, ...]
    examiner: tuple[Span, ...]

    @property
    def seconds(self) -> float:
        return sum(turn.duration for turn in self.turns)


def build_timeline(transcript: Transcript) -> Timeline:
    turns = _find_turns(transcript)
    examiner_spans = merge_spans(turn.span for turn in turns if turn.speaker == "examiner")
    if not transcript.voiced:
        participant_spans = merge_spans(
            turn.span for turn in turns if turn.speaker == "participant"
        )
        return Timeline(tuple(participant_spans), (), (), tuple(examiner_spans))

    starts = [span.start for span in transcript.voiced]
    ends = [span.end for span in transcript.voiced]
    speech_by_turn: list[list[Span]] = []
    for index, turn in enumerate(turns):
        if turn.speaker == "examiner":
            continue
        # A VAD span may extend into the examiner's turn, so it is clipped at the examiner's words.
        min_start = min(turn.span.start, turns[index - 1].span.end) if index else -inf
        max_end = max(turn.span.end, turns[index + 1].span.start) if index + 1 < len(turns) else inf
        overlap_slice = slice(
            bisect_right(ends, turn.span.start), bisect_left(starts, turn.span.end)
        )
        spans = (
            Span(max(span.start, min_start), min(span.end, max_end))
            for span in transcript.voiced[overlap_slice]
        )
        if speech := merge_spans(spans, PAUSE_SECONDS - _TOLERANCE_SECONDS):
            speech_by_turn.append(speech)
    return Timeline(
        turns=tuple(
            merge_spans(Span(speech[0].start, speech[-1].end) for speech in speech_by_turn)
        ),
        speech=tuple(merge_spans(span for speech in speech_by_turn for span in speech)),
        pauses=tuple(
            Span(before.end, after.start)
            for speech in speech_by_turn
            for before, after in pairwise(speech)
        ),
        examiner=tuple(examiner_spans),
    )


def is_long_pause(pause: Span) -> bool:
    return pause.duration >= LONG_PAUSE_SECONDS - _TOLERANCE_SECONDS


def compute_pause_measures(speech_timeline: Timeline) -> dict[str, Measure]:
    if not (speech_timeline.speech and speech_timeline.seconds):
        return {}
    durations = [pause.duration for pause in speech_timeline.pauses]
    measures = {
        "pauses": Measure(f"Pauses ({PAUSE_SECONDS:g} s or more)", len(durations)),
        "long_pauses": Measure(
            f"Long pauses ({LONG_PAUSE_SECONDS:g} s or more)",
            sum(map(is_long_pause, speech_timeline.pauses)),
        ),
        "pause_rate": Measure(
            "Pause rate", 60 * len(durations) / speech_timeline.seconds, "per min"
        ),
        "pause_fraction": Measure(
            "Share of time in pauses", sum(durations) / speech_timeline.seconds
        ),
    }
    if durations:
        measures["mean_pause"] = Measure("Mean pause", sum(durations) / len(durations), "s")
    return measures


def _find_turns(transcript: Transcript) -> list[Turn]:
    """Return the runs of timed words by one speaker. Overlapping speech is sorted by start time."""
    timed_words = [Turn(span, word.speaker) for word in transcript.words if (span := word.span)]
    timed_words.sort(key=lambda word: word.span.start)
    # A manual transcript may omit the examiner, so its untranscribed speech is left unassigned.
    if timed_words and transcript.origin != "manual":
        timed_words += _assign_unrecognized_speech(transcript, timed_words)
        timed_words.sort(key=lambda word: word.span.start)
    turns = []
    for speaker, run in groupby(timed_words, key=lambda word: word.speaker):
        spans = [word.span for word in run]
        turns.append(Turn(Span(spans[0].start, max(span.end for span in spans)), speaker))
    return turns


def _assign_unrecognized_speech(transcript: Transcript, words: Sequence[Turn]) -> list[Turn]:
    """Assign each phrase without words to the nearest speaker within `_MAX_GAP_SECONDS`."""
    phrases = merge_spans(transcript.find_untranscribed_spans(), PAUSE_SECONDS)
    unassigned_spans = [span for span in phrases if span.duration >= _MIN_PHRASE_SECONDS]
    gaps = [
        min((-span.compute_overlap(word.span), word.speaker) for word in words)
        for span in unassigned_spans
    ]
    assigned_turns = []
    while unassigned_spans and (min_gap := min(gaps))[0] <= _MAX_GAP_SECONDS:
        index = gaps.index(min_gap)
        turn = Turn(unassigned_spans.pop(index), gaps.pop(index)[1])
        assigned_turns.append(turn)
        gaps = [
            min(gap, (-span.compute_overlap(turn.span), turn.speaker))
            for span, gap in zip(unassigned_spans, gaps, strict=True)
        ]
    return assigned_turns
