"""The interval in which answers count."""

import re
from collections.abc import Sequence

from speechdx.tasks.word_lists.answers import Answer
from speechdx.tasks.word_lists.phrases import split_phrases
from speechdx.types.speech import SpeechSample
from speechdx.types.transcript import Word

# Score sheets and measures divide a timed response window into bins of this duration.
BIN_SECONDS = 15
# If the first answer comes this early, assume that the recording started with the stopwatch.
_MAX_FIRST_ANSWER_SECONDS = 5
_STOP_SIGNAL = re.compile(
    r"(?<!n't )(?<!not )(?<!to )(?<!say )\bstop\b|\btime('?s| is) up\b|^time$"
)


def find_response_window(
    sample: SpeechSample, instruction: range, answers: Sequence[Answer], limit_seconds: int | None
) -> tuple[float | None, int]:
    """Return the window's start in seconds, and the index of the first late word.

    If the task is untimed or the words have no times, the start is None and "Stop" ends the window.
    """
    words = sample.transcript.words
    times = [time for answer in answers if (time := words[answer.start_index].start) is not None]
    start = words[instruction.stop - 1].end if instruction else None
    if start is None and times and limit_seconds:
        is_from_zero = times[0] <= _MAX_FIRST_ANSWER_SECONDS or times[-1] < limit_seconds
        start = sample.start if sample.start is not None else 0 if is_from_zero else times[0]
    if start is None or limit_seconds is None or (answers and not times):
        return None, _find_stop_signal(words, answers)
    indices = range(instruction.stop, len(words))
    late_indices = (
        index for index in indices if (words[index].start or 0) >= start + limit_seconds
    )
    return start, next(late_indices, len(words))


def compute_available_seconds(
    sample: SpeechSample, start: float, limit_seconds: int, answers: Sequence[Answer]
) -> float:
    """Return the time from `start` to the limit, the end of the audio or the examiner's "Stop"."""
    words, end_times = sample.transcript.words, [start + limit_seconds]
    if sample.audio:
        end_times.append(sample.audio.start + sample.audio.duration)
    if (index := _find_stop_signal(words, answers[-1:])) < len(words):
        previous, signal = words[index - 1 : index + 1]
        # A typed line without a timestamp inherits the span of the line above.
        is_inherited = signal.guessed_within and signal.guessed_within == previous.guessed_within
        if signal.end is not None and not is_inherited:
            end_times.append(signal.end)
    return max(0, min(end_times) - start)


def find_ambiguous_stop(words: Sequence[Word], answers: Sequence[Answer]) -> int:
    """Return the index of the first isolated "time" after `answers[0]`, or `len(words)`.

    Without an examiner label, that word is either a stop signal or the participant's remark.
    """
    answer_index = answers[0].start_index if answers else len(words)
    indices = (phrase.start for phrase in split_phrases(words) if len(phrase) == 1)
    return next((i for i in indices if i > answer_index and words[i].form == "time"), len(words))


def _find_stop_signal(words: Sequence[Word], answers: Sequence[Answer]) -> int:
    """Return the index of the examiner's first "Stop" after `answers[0]`, or `len(words)`."""
    answer_index = answers[0].start_index if answers else len(words)
    for phrase in split_phrases(words):
        is_candidate = phrase.start > answer_index and words[phrase.start].speaker == "examiner"
        if is_candidate and _STOP_SIGNAL.search(" ".join(words[index].form for index in phrase)):
            return phrase.start
    return len(words)
