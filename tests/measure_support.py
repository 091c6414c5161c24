"""Builds transcripts with two speakers or with word times, and computes their measures."""

from dataclasses import replace

from speechdx.nlp.parser import Parser
from speechdx.scoring.assessment import assess
from speechdx.tasks.registry import get_task
from speechdx.types.speech import SpeechSample
from speechdx.types.transcript import Span, Transcript, split_words


def make_dialogue(*turns):
    """Turns that start with "E:" are the examiner's."""
    return Transcript(
        tuple(
            word
            for turn in turns
            for word in split_words(
                turn.removeprefix("E:"), "examiner" if turn.startswith("E:") else "participant"
            )
        )
    )


def make_timed_transcript(*turns, voiced=None):
    """Each turn is (text, start, end). Its words have equal durations.

    `voiced` is a list of (start, end). By default, each whole turn is voiced.
    """
    words = []
    for text, start, end in turns:
        turn_words = make_dialogue(text).words
        word_seconds = (end - start) / len(turn_words)
        words += [
            replace(
                word, start=start + index * word_seconds, end=start + (index + 1) * word_seconds
            )
            for index, word in enumerate(turn_words)
        ]
    spans = [turn[1:] for turn in turns] if voiced is None else voiced
    return Transcript(tuple(words), tuple(Span(*span) for span in spans))


def as_automatic(transcript):
    """Mark a transcript as unchecked output of Whisper."""
    return replace(
        transcript, origin="automatic", speaker_method="voices", asr_model="whisper-small"
    )


def assess_transcript(runtime, transcript, task):
    """Assess a transcript for a `Task`, without a trained model."""
    parse = runtime.load(Parser).parse(transcript)
    tags = runtime.load(task.load_tagger).tag(transcript, parse) if task.load_tagger else None
    return assess(task, SpeechSample("text", transcript, tags=tags), parse)


def measure_transcript(runtime, transcript, task):
    return dict(assess_transcript(runtime, transcript, get_task(task)).measures)


def get_item_names(measure, status="found"):
    return {item.name for item in measure.items if item.status == status}
