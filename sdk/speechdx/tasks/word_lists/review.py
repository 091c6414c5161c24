"""Checks that a list is in English and belongs to the task, and builds its warnings."""

import re

from speechdx.nlp.parser import Parse
from speechdx.tasks.base import ListReview
from speechdx.tasks.word_lists.lexicon import normalize_name
from speechdx.tasks.word_lists.response_window import compute_available_seconds
from speechdx.tasks.word_lists.scoring import ListScore
from speechdx.tasks.word_lists.spec import WordListSpec
from speechdx.types.notice import Notice
from speechdx.types.speech import SpeechSample

_MIN_ENGLISH_FRACTION = 0.6
# Without an instruction, a list belongs to another task if it has more unrelated nouns than this,
# and more than twice as many as it has entries.
_MAX_UNRELATED_NOUNS = 7
_LIST_REQUEST = re.compile(r"\bas many (?!as\b)")
_MAX_SHORTFALL_SECONDS = 5
_MAX_ANSWERS_IN_WARNING = 20
_STATUS_LABELS = {"found": "counted", "repeated": "a repeat", "cued": "cued"}


def validate_list(
    spec: WordListSpec, sample: SpeechSample, parse: Parse, score: ListScore
) -> ListReview:
    lexicon = spec.lexicon
    valid_answers = [answer for answer, _ in score.answers if answer.entry]
    entry_indices = {index for answer in valid_answers for index in answer.word_indices}
    english_count = sum(token.word in entry_indices or token.is_in_dictionary for token in parse)
    unrelated_nouns = {
        token.text
        for token in parse
        if token.pos in {"NOUN", "PROPN"}
        and token.word not in entry_indices
        and token.text not in lexicon.stopwords
        and normalize_name(token.text) not in lexicon.variants
    }
    entry_count = len({answer.entry for answer in valid_answers})
    text = " ".join(word.form for word in sample.transcript.words)
    has_keyword = lexicon.noun in text or lexicon.plural_noun in text
    requests_other_list = not has_keyword and _LIST_REQUEST.search(text)
    is_on_topic = len(unrelated_nouns) <= max(_MAX_UNRELATED_NOUNS, 2 * entry_count)
    return ListReview(
        is_english=english_count >= _MIN_ENGLISH_FRACTION * len(parse),
        matches_task=not requests_other_list and (bool(score.instruction) or is_on_topic),
        warnings=(*_build_answer_warnings(score), *_build_timing_warnings(spec, sample, score)),
    )


def _build_answer_warnings(score: ListScore) -> list[Notice]:
    descriptions = []
    for answer, item in score.doubtful_answers:
        label = _STATUS_LABELS.get(item.status, "not counted")
        if answer.text != item.name:
            label += f", as {item.name}"
        elif answer.is_guess and answer.entry:
            label += f", perhaps {answer.entry.name}"
        descriptions.append(f'"{answer.text}" ({label})')
    if not descriptions:
        return []
    omitted_count = len(descriptions) - _MAX_ANSWERS_IN_WARNING
    suffix = f", and {omitted_count} more" if omitted_count > 0 else ""
    subject = "1 answer is" if len(descriptions) == 1 else f"{len(descriptions)} answers are"
    listing = ", ".join(descriptions[:_MAX_ANSWERS_IN_WARNING])
    message = f"{subject} in doubt. Check {listing}{suffix}."
    if score.has_ambiguous_stop:
        message += ' If the word "time" ended the test, replace it with a line "STOP".'
    return [Notice("doubtful_words", message, stage="scoring")]


def _build_timing_warnings(
    spec: WordListSpec, sample: SpeechSample, score: ListScore
) -> list[Notice]:
    if (start := score.window_start) is None or spec.seconds is None:
        return []
    period = "minute" if spec.seconds == 60 else "period"
    answers = [answer for answer, _ in score.answers]
    seconds = compute_available_seconds(sample, start, spec.seconds, answers)
    if seconds < spec.seconds - _MAX_SHORTFALL_SECONDS:
        message = (
            f"The test ends {seconds:.0f} s into the {spec.seconds} s, so the count may be too "
            f"low. Check that the patient had the whole {period}."
        )
        return [Notice("short_minute", message, stage="scoring")]
    has_late_answers = any(item.status == "late" for _, item in score.answers)
    if has_late_answers and not score.instruction and sample.start is None:
        message = (
            f"No instruction was found, so the {period} was timed from {start:.0f} s, and later "
            f"{spec.lexicon.plural_noun} were not counted. If it began at another time, give that "
            "as `start`."
        )
        return [Notice("start_assumed", message, stage="scoring")]
    return []
