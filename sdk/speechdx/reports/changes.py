"""Describes a clinician's corrections. All output formats share this text."""

from collections.abc import Iterator

from speechdx.reports import formatting
from speechdx.types.corrections import WordChange
from speechdx.types.result import Result
from speechdx.types.transcript import Word


def summarize_changes(result: Result) -> str:
    """Give the number of corrections and the uncorrected score. Empty without corrections."""
    if not (result.machine and result.corrections):
        return ""
    counts = {"word": len(result.corrections.words), "item": len(list(describe_ticks(result)))}
    count_phrases = [
        f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items() if count
    ]
    if not count_phrases:
        return ""
    text = f"The clinician changed {' and '.join(count_phrases)}."
    if main_measure := formatting.get_main_measure(result.machine):
        finding = f" ({result.machine.finding.level})" if result.machine.finding else ""
        text += f" Before that: {formatting.format_inline(main_measure)}{finding}."
    return text


def list_changes(result: Result) -> list[str]:
    if not (result.machine and result.corrections):
        return []
    words = result.machine.transcript.words
    word_changes = sorted(result.corrections.words, key=lambda change: change.word)
    return [
        *(describe_word_change(words[change.word], change) for change in word_changes),
        *describe_ticks(result),
    ]


def describe_word_change(word: Word, change: WordChange) -> str:
    parts = []
    if change.text is not None:
        parts.append(f"retyped as “{change.text}”" if change.text.strip() else "removed")
    if change.speaker:
        parts.append(f"given to the {formatting.SPEAKERS[change.speaker].lower()}")
    time_text = "" if word.start is None else f" at {formatting.format_clock(word.start)}"
    return f"“{word.text}”{time_text} {', and '.join(parts) or 'confirmed'}"


def describe_ticks(result: Result) -> Iterator[str]:
    for measure in result.measures.values():
        for item in measure.items:
            if item.by_clinician:
                yield f"“{item.name}” {'ticked' if item.status == 'found' else 'unticked'}"
