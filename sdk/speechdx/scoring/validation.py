"""Decides whether speech is rejected, and finds its quality flags."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from speechdx import messages
from speechdx.measures.fluency import get_lexical_word_indices
from speechdx.nlp.inflection import split_word_parts
from speechdx.nlp.language_id import detect_other_language
from speechdx.nlp.languages import ENGLISH
from speechdx.nlp.parser import Parse
from speechdx.tasks.base import Task, ValidationRules
from speechdx.tasks.registry import get_task
from speechdx.tasks.topic import Topic
from speechdx.types.notice import Notice, ReasonCode
from speechdx.types.speech import SpeechSample
from speechdx.types.transcript import Transcript, Word

TOPIC_FLAGS = frozenset({"off_topic", "more_than_the_task"})
LANGUAGE_REJECTIONS = frozenset({"not_english", "wrong_language"})

# An introduction or a digression stays under these limits.
_MAX_WORDS_OUTSIDE = 300
_MAX_SECONDS_OUTSIDE = 300


@dataclass(frozen=True)
class SpeechValidation:
    rejection: Notice | None
    is_rankable: bool
    """The speech was accepted, or is too short only for the task's model."""
    quality_flags: tuple[ReasonCode, ...]
    warnings: tuple[Notice, ...]
    is_other_word_list: bool
    """The task is a word list, and the words seem to belong to a different category."""

    @property
    def is_foreign(self) -> bool:
        return self.rejection is not None and self.rejection.code in LANGUAGE_REJECTIONS


def validate_speech(
    task: Task, sample: SpeechSample, parse: Parse, *, check_language: bool
) -> SpeechValidation:
    transcript, warnings = sample.transcript, list(sample.warnings)
    if transcript.language != ENGLISH.code and task.validation_rules.topic:
        # A topic is a list of English words.
        task = replace(task, validation_rules=ValidationRules(task.validation_rules.min_words))
        warnings.append(messages.ENGLISH_ONLY)
    review = task.list_rules.review(sample, parse) if task.list_rules else None
    check_language = check_language and not (review and review.is_english)
    rejection = finding_rejection = _find_rejection(
        task, sample, parse, check_language, task.validation_rules.min_words
    )
    finding_min_words = task.standard.min_words if task.standard else None
    if rejection and rejection.code == "too_few_words" and finding_min_words:
        finding_rejection = _find_rejection(task, sample, parse, check_language, finding_min_words)
    if review and not rejection:
        warnings += review.warnings
    quality_flags = find_transcript_flags(transcript)
    if transcript.mismatches_audio:
        quality_flags.append("transcript_mismatch")
    if not rejection and (topic := task.validation_rules.topic):
        if topic.is_off_topic(list_spoken_forms(transcript), parse):
            quality_flags.append("off_topic")
        elif task_words := find_task_words(topic, transcript):
            quality_flags.append("more_than_the_task")
            warnings.append(messages.describe_extra_speech(task_words))
    # Add a generic warning for each flag, unless an earlier stage gave a more specific one.
    existing_codes = {warning.code for warning in warnings}
    warnings += (
        messages.QUALITY_FLAG_WARNINGS[flag] for flag in quality_flags if flag not in existing_codes
    )
    return SpeechValidation(
        rejection=rejection,
        is_rankable=finding_rejection is None,
        quality_flags=tuple(quality_flags),
        warnings=tuple(warnings),
        is_other_word_list=review is not None and not review.matches_task,
    )


def find_transcript_flags(transcript: Transcript) -> list[ReasonCode]:
    """Flag uncertain speakers and missing words in an automatic transcript."""
    if transcript.origin != "automatic":
        return []
    quality_flags: list[ReasonCode] = []
    if transcript.speaker_method == "unsure":
        quality_flags.append("speakers_unsure")
    if transcript.misses_speech:
        quality_flags.append("untranscribed_speech")
    return quality_flags


def list_spoken_forms(transcript: Transcript) -> list[str]:
    words = (transcript.words[index] for index in get_lexical_word_indices(transcript))
    return [token for word in words for token in split_word_parts(word.form)]


def _find_rejection(
    task: Task, sample: SpeechSample, parse: Parse, check_language: bool, min_words: int
) -> Notice | None:
    """Return the first reason to reject. The checks are lenient: impaired speech is sparse."""
    transcript, rules = sample.transcript, task.validation_rules
    if sample.foreign_language:
        return messages.describe_wrong_language(sample.foreign_language, transcript.language)
    if not transcript.words and not transcript.voiced:
        is_typed_list = task.list_rules and not sample.audio
        return messages.NO_ANSWERS if is_typed_list else messages.describe_no_speech(sample)
    if code := _detect_other_language(transcript, parse, check_language):
        return messages.describe_wrong_language(code, transcript.language)
    if (word_count := len(get_lexical_word_indices(transcript))) < min_words:
        return messages.describe_too_few_words(word_count, min_words, transcript)
    forms = list_spoken_forms(transcript)
    task_topic = task.list_rules.topic if task.list_rules else rules.topic
    matching_tasks = [
        (other_topic.count_points(forms), other.name, other.title)
        for other in map(get_task, rules.confusable_tasks)
        if (other_topic := other.validation_rules.topic)
        and task_topic
        and other_topic.is_better_match(task_topic, forms)
    ]
    if matching_tasks:
        _, name, title = max(matching_tasks)
        return messages.describe_wrong_task(title, name)
    return None


def _detect_other_language(
    transcript: Transcript, parse: Parse, check_language: bool
) -> str | None:
    """`language="en"` disables this check; another `language` only selects the expected one."""
    if not check_language and transcript.language == ENGLISH.code:
        return None
    # The recognizer has checked an automatic transcript, so test only the supported languages.
    is_trusted = not check_language or transcript.origin == "automatic"
    return detect_other_language(parse, transcript.language, supported_only=is_trusted)


def find_task_words(topic: Topic, transcript: Transcript) -> Sequence[Word]:
    """Return the task's sentences if most of the transcript is off task, or else no words."""
    words = transcript.words
    stems = [(split_word_parts(word.form) or [""])[0] for word in words]
    task_range = topic.find_densest_range(stems)
    if not topic.is_addressed(stems[task_range.start : task_range.stop]):
        return ()
    task_words, sentence_start = list[Word](), 0
    for sentence in transcript.split_utterances():
        if sentence_start < task_range.stop and sentence_start + len(sentence) > task_range.start:
            task_words += sentence
        sentence_start += len(sentence)
    # Unpunctuated text is a single sentence, so fall back to the word range.
    if len(task_words) > 2 * len(task_range):
        task_words = list(words[task_range.start : task_range.stop])
    words_outside = len(words) - len(task_words)
    seconds_outside = _compute_duration(words) - _compute_duration(task_words)
    has_excess_words = words_outside > max(_MAX_WORDS_OUTSIDE, len(task_words))
    has_excess_time = seconds_outside > max(_MAX_SECONDS_OUTSIDE, _compute_duration(task_words))
    return task_words if has_excess_words or has_excess_time else ()


def _compute_duration(words: Sequence[Word]) -> float:
    spans = [word.span for word in words if word.span]
    return spans[-1].end - spans[0].start if spans else 0.0
