"""Assigns each answer a status, and computes the measures of a list."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from statistics import fmean

from speechdx.measures.checklist import apply_ticks, count_items
from speechdx.nlp.inflection import make_word_set
from speechdx.nlp.parser import Parse
from speechdx.tasks.word_lists.answers import Answer, find_answers
from speechdx.tasks.word_lists.instruction import find_instruction
from speechdx.tasks.word_lists.lexicon import Entry
from speechdx.tasks.word_lists.response_window import (
    BIN_SECONDS,
    find_ambiguous_stop,
    find_response_window,
)
from speechdx.tasks.word_lists.spec import WordListSpec
from speechdx.types.result import Item, ItemStatus, Measure
from speechdx.types.speech import SpeechSample
from speechdx.types.transcript import Word

# After one of these, as in "did I say apple?", a repeated entry is not scored as a repeat.
_SELF_CHECK_WORDS = make_word_set("say said already")


@dataclass(frozen=True)
class ListScore:
    instruction: range
    window_start: float | None
    """Seconds into the recording. None if the task is untimed or the words have no times."""
    answers: Sequence[tuple[Answer, Item]]
    """The participant's answers in order, each with its item after the clinician's ticks."""
    doubtful_answers: Sequence[tuple[Answer, Item]]
    """The answers inside the window that a person should check."""
    has_ambiguous_stop: bool
    """Some of `doubtful_answers` follow a possible stop signal."""


def score_list(spec: WordListSpec, sample: SpeechSample, parse: Parse) -> ListScore:
    lexicon, words = spec.lexicon, sample.transcript.words
    instruction = find_instruction(lexicon, words)
    response = range(instruction.stop, len(words))
    participant_indices = {index for index in response if words[index].speaker == "participant"}
    examiner_indices = set(range(instruction.start, len(words))) - participant_indices
    answers = find_answers(lexicon, words, participant_indices, parse)
    window_start, first_late_index = find_response_window(
        sample, instruction, answers, spec.seconds
    )
    # No word before a name makes an examiner's cue a subtype: "perhaps a lemon" cues "lemon".
    cues = find_answers(lexicon, words, examiner_indices, allow_subtypes=False)
    first_cue_indices = {
        cue.entry: cue.start_index for cue in reversed(cues) if cue.entry and not cue.is_doubtful
    }

    items = []
    for answer in answers:
        entry, index = None if answer.is_guess else answer.entry, answer.start_index
        status: ItemStatus = "found"
        if index >= first_late_index:
            status = "late"
        elif entry is None:
            status = "intrusion"
        elif first_cue_indices.get(entry, index) < index:
            status = "cued"
        items.append(Item(entry.name if entry else answer.text, status, answer.word_indices))
    pairs = [
        (answer, item)
        for answer, item in _mark_repeats(answers, apply_ticks(items, sample))
        if (answer.entry or item.status != "late")
        and not (item.status == "repeated" and _is_self_check(words, answer.start_index))
    ]
    # Timestamps, if there are any, decide which answers are late.
    stop_index = find_ambiguous_stop(words, answers) if window_start is None else len(words)
    doubtful_pairs = [pair for pair in pairs if _needs_review(sample, *pair, stop_index)]
    has_ambiguous_stop = any(answer.start_index > stop_index for answer, _ in doubtful_pairs)
    return ListScore(instruction, window_start, pairs, doubtful_pairs, has_ambiguous_stop)


def _mark_repeats(
    answers: Sequence[Answer], items: Sequence[Item]
) -> Iterator[tuple[Answer, Item]]:
    """Mark repeats in `items`, whose ticks are already applied. Each name earns at most 1 point."""
    seen_names, counted_names = set[str](), set[str]()
    for answer, item in zip(answers, items, strict=True):
        name = answer.entry.name if answer.entry else answer.text
        is_repeat = name in (counted_names if item.by_clinician else seen_names)
        if item.status in {"found", "cued"}:
            seen_names.add(name)
            if is_repeat:
                yield answer, replace(item, status="repeated", by_clinician=False)
                continue
        if item.status == "found":
            counted_names.add(name)
        yield answer, item


def compute_measures(
    spec: WordListSpec, sample: SpeechSample, score: ListScore
) -> dict[str, Measure]:
    if not (sample.transcript.words or sample.transcript.voiced):
        # Nothing was recorded, and a zero in a table would be mistaken for a score.
        return {}
    items = (
        *(item for _, item in score.answers),
        *(Item(answer.text, "doubtful", item.words) for answer, item in score.doubtful_answers),
    )
    entries = [
        answer.entry
        for answer, item in score.answers
        if answer.entry and item.status not in {"late", "unticked", "intrusion"}
    ]
    return {
        spec.measure_key: Measure(
            spec.measure_label, count_items(items, "found"), items=items, open_ended=True
        ),
        "repeats": Measure("Repeats", count_items(items, "repeated")),
        "intrusions": Measure("Intrusions", count_items(items, "intrusion")),
        **_count_per_bin(spec, items, sample.transcript.words, score.window_start),
        **(_measure_clusters(entries) if spec.lexicon.has_groups else {}),
    }


def get_time_bins(spec: WordListSpec) -> dict[str, tuple[int, int]]:
    """Return each bin's start and end in seconds, by its measure key. Empty for an untimed task."""
    limit = spec.seconds or 0
    bins = ((start, min(start + BIN_SECONDS, limit)) for start in range(0, limit, BIN_SECONDS))
    return {f"{spec.measure_key}_{start}_{end}": (start, end) for start, end in bins}


def _is_self_check(words: Sequence[Word], index: int) -> bool:
    context = takewhile(
        lambda word: not word.punctuation, reversed(words[max(0, index - 2) : index])
    )
    return any(word.form in _SELF_CHECK_WORDS for word in context)


def _needs_review(sample: SpeechSample, answer: Answer, item: Item, stop_index: int) -> bool:
    if sample.corrections.checked or item.by_clinician or item.status == "late":
        return False
    transcript = sample.transcript
    return (
        answer.is_doubtful
        or answer.start_index > stop_index
        or any(transcript.words[index].has_low_confidence for index in answer.word_indices)
        or (item.status == "intrusion" and transcript.origin == "automatic")
    )


def _count_per_bin(
    spec: WordListSpec, items: Sequence[Item], words: Sequence[Word], window_start: float | None
) -> dict[str, Measure]:
    """Return no measures if a word's time is missing, or interpolated over more than one bin."""
    first_words = [words[item.words[0]] for item in items if item.status == "found"]
    times = [word.start for word in first_words if word.start is not None]
    spans = [word.guessed_within for word in first_words if word.guessed_within]
    is_imprecise = any(span.duration > BIN_SECONDS for span in spans)
    if window_start is None or len(times) < len(first_words) or is_imprecise:
        return {}
    bin_starts = [max(0, time - window_start) // BIN_SECONDS * BIN_SECONDS for time in times]
    return {
        key: Measure(f"{spec.measure_label} ({start} to {end} s)", bin_starts.count(start))
        for key, (start, end) in get_time_bins(spec).items()
    }


def _measure_clusters(entries: Sequence[Entry]) -> dict[str, Measure]:
    """A cluster continues while all of its entries share a group (Troyer and others, 1997)."""
    sizes: list[int] = []
    shared_groups: frozenset[str] = frozenset()
    for entry in entries:
        if shared_groups := shared_groups & entry.groups:
            sizes[-1] += 1
        else:
            shared_groups = entry.groups
            sizes.append(1)
    measures = {
        "clusters": Measure("Clusters", sum(size > 1 for size in sizes)),
        "switches": Measure("Switches", max(len(sizes) - 1, 0)),
    }
    if sizes:
        measures["cluster_size"] = Measure("Mean cluster size", fmean(sizes) - 1)
    return measures
