"""Ranks a task's main measure against its norm, or gives the reason why it cannot be ranked."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from speechdx import messages
from speechdx.diarization.prompts import QUESTION_WEIGHT, compute_prompt_weights
from speechdx.measures.checklist import count_items
from speechdx.measures.norms import BORDERLINE_PERCENTILE, LOW_PERCENTILE, Norm, Standard
from speechdx.nlp.parser import Parse
from speechdx.scoring.validation import SpeechValidation, list_spoken_forms
from speechdx.tasks.base import Task
from speechdx.tasks.registry import get_task
from speechdx.tasks.topic import Topic
from speechdx.types.notice import Notice
from speechdx.types.result import (
    Finding,
    Level,
    Measure,
    Number,
)
from speechdx.types.speech import SpeechSample
from speechdx.types.transcript import Transcript

# More cued items than this suggest that the patient's speech is labelled as the examiner's.
_MAX_CUED_ITEMS = 4
_OFF_TOPIC = messages.QUALITY_FLAG_NO_FINDING["off_topic"]


@dataclass(frozen=True)
class Patient:
    """The demographics that select a norm."""

    age: Number | None = None
    education: Number | None = None
    language: str = "en"


@dataclass(frozen=True)
class Ranking:
    """Either `finding` or `no_finding` is set."""

    finding: Finding | None = None
    norms: Mapping[str, Norm] = field(default_factory=dict)
    """The norm behind the finding, keyed by its measure."""
    no_finding: Notice | None = None
    warnings: tuple[Notice, ...] = ()


def rank_main_measure(
    task: Task,
    sample: SpeechSample,
    parse: Parse,
    validation: SpeechValidation,
    measures: Mapping[str, Measure],
    patient: Patient,
    *,
    force: bool,
) -> Ranking:
    """`force` asserts that the speech is the patient's response to this task."""
    if not validation.is_rankable:
        return Ranking(no_finding=validation.rejection)
    if not (standard := task.standard):
        return Ranking(no_finding=messages.NO_NORM)
    if reason := _check_norm_applies(standard, patient) or _check_transcript_quality(validation):
        return Ranking(no_finding=reason)
    if standard.measure not in measures:
        return Ranking(no_finding=messages.NO_NORM)
    transcript, measure = sample.transcript, measures[standard.measure]
    if not force and (reason := _check_task_identity(task, transcript, validation)):
        return Ranking(no_finding=reason)
    if not force and _is_unconfirmed_empty_list(measure, transcript):
        return Ranking(no_finding=messages.EMPTY_LIST)
    norm = standard.get_norm(patient.age, patient.education)
    finding = _build_finding(standard, norm, measure)
    is_below_expected = finding.level != "expected"
    # A short response window can only lower the score, so an expected score is still valid.
    if (
        is_below_expected
        and not force
        and any(warning.code == "short_minute" for warning in validation.warnings)
    ):
        return Ranking(no_finding=messages.SHORT_MINUTE)
    ranking = Ranking(finding, {standard.measure: norm})
    if not (topic := task.validation_rules.topic):
        return ranking

    # Both a wrong file and severe impairment give a low score with few task words. So a low score
    # is kept unless another topic is evident, while an expected score requires task words.
    is_off_topic = "off_topic" in validation.quality_flags
    unclear_task_ranking = Ranking(no_finding=_OFF_TOPIC if is_off_topic else messages.TASK_UNCLEAR)
    if force or transcript.gem:
        return ranking if is_below_expected or not is_off_topic else unclear_task_ranking
    forms, competing_topics = list_spoken_forms(transcript), _get_competing_topics(task).values()
    if not is_off_topic and topic.is_evident(forms, parse, competing_topics):
        return ranking
    if count_items(measure.items, "cued") > max(measure.value, _MAX_CUED_ITEMS):
        return Ranking(no_finding=messages.MOSTLY_CUED)
    is_checked = transcript.origin != "automatic"
    if is_below_expected and topic.is_plausible_attempt(
        forms, parse, competing_topics, is_checked=is_checked
    ):
        # The `off_topic` warning already covers this case.
        return ranking if is_off_topic else replace(ranking, warnings=(messages.TASK_ASSUMED,))
    return unclear_task_ranking


def _check_norm_applies(standard: Standard, patient: Patient) -> Notice | None:
    """Return the reason why the norm does not apply to `patient`, if any."""
    min_age, max_age = standard.age_range
    if patient.language != standard.language:
        return messages.NO_NORM_FOR_LANGUAGE
    if patient.age is None and standard.needs_age:
        return messages.describe_missing_age(standard)
    if patient.age is not None and not min_age <= int(patient.age) <= max_age:
        return messages.describe_unsupported_age(standard, patient.age)
    return None


def _check_transcript_quality(validation: SpeechValidation) -> Notice | None:
    """Return a reason if words are missing, or come from another speaker or another task."""
    flags = (flag for flag in validation.quality_flags if flag != "off_topic")
    return next((messages.QUALITY_FLAG_NO_FINDING[flag] for flag in flags), None)


def _check_task_identity(
    task: Task, transcript: Transcript, validation: SpeechValidation
) -> Notice | None:
    """Return a reason if this is another word list, the examiner's speech, or two tasks."""
    if validation.is_other_word_list:
        return messages.TASK_UNCLEAR
    if not (topic := task.validation_rules.topic):
        return None
    weights = compute_prompt_weights(transcript.participant_words)
    if 2 * sum(weight >= QUESTION_WEIGHT for weight in weights) > len(weights):
        return messages.MOSTLY_PROMPTS
    forms = list_spoken_forms(transcript)
    for title, competing_topic in _get_competing_topics(task).items():
        if not transcript.gem and competing_topic.has_full_response(topic, forms):
            return messages.describe_second_task(title)
    return None


def _is_unconfirmed_empty_list(measure: Measure, transcript: Transcript) -> bool:
    """A typed "no response" confirms that the test was given, as `force` does."""
    has_entry = any(item.status not in {"intrusion", "doubtful"} for item in measure.items)
    is_confirmed = transcript.origin == "manual" and "no response" in transcript.text.lower()
    return measure.open_ended and not (has_entry or is_confirmed)


def _get_competing_topics(task: Task) -> dict[str, Topic]:
    """Return the topics of the task's `confusable_tasks`, keyed by task title."""
    other_tasks = map(get_task, task.validation_rules.confusable_tasks)
    return {
        other.title: other.validation_rules.topic
        for other in other_tasks
        if other.validation_rules.topic
    }


def _build_finding(standard: Standard, norm: Norm, measure: Measure) -> Finding:
    percentile = norm.compute_percentile(measure.value)
    level = _get_level(percentile)
    text = messages.format_finding(standard, measure, level, percentile, norm.group)
    doubts = []
    for value, names in _list_alternative_scores(measure):
        if (other_level := _get_level(norm.compute_percentile(value))) != level:
            doubts.append(messages.describe_alternative_level(measure, value, other_level, names))
    is_provisional = measure.provisional or bool(doubts)
    text = " ".join((text, *doubts))
    return Finding(standard.measure, level, percentile, norm.group, is_provisional, text)


def _get_level(percentile: float) -> Level:
    if percentile > BORDERLINE_PERCENTILE:
        return "expected"
    return "low" if percentile <= LOW_PERCENTILE else "borderline"


def _list_alternative_scores(measure: Measure) -> list[tuple[Number, list[str]]]:
    """Return the scores without and with all doubtful items, each with those items as written."""
    texts = {item.words: item.name for item in measure.items if item.status == "doubtful"}
    certain_repeats = {
        item.name for item in measure.items if item.status == "repeated" and item.words not in texts
    }
    doubtful_items = [item for item in measure.items if item.words in texts]
    counted = [
        texts[item.words]
        for item in doubtful_items
        if item.status == "found" and item.name not in certain_repeats
    ]
    uncounted = list(
        dict.fromkeys(texts[item.words] for item in doubtful_items if item.status == "intrusion")
    )
    return [(measure.value - len(counted), counted), (measure.value + len(uncounted), uncounted)]
