"""User-facing text for the decisions that `scoring` makes."""

import math
from collections.abc import Sequence

from speechdx.bundle.severity import COVERAGE, SeverityModel
from speechdx.measures.norms import Standard
from speechdx.nlp.languages import ENGLISH, LANGUAGES
from speechdx.nlp.percentile_labels import describe_percentile_rank
from speechdx.types.evidence import Interval, Rates, format_ratio
from speechdx.types.notice import Notice, ReasonCode
from speechdx.types.result import Finding, Level, Measure, ModelResult, Outcome
from speechdx.types.speech import TranscribedRecording
from speechdx.types.transcript import Transcript, Word, join_words

_SUMMARIES: dict[Outcome, str] = {
    "not_scored": "This speech could not be scored. That is not a normal result: very impaired "
    "speech can end here too. Review the recording and the patient.",
    "measured": "This task has no model, so there is no screening outcome.",
    "unvalidated": "There is no screening outcome. The model's scores show only how much this "
    "speech resembles its training groups; they are not a risk of disease.",
    "typical": "This speech is like that of the controls the model was evaluated on. "
    "That does not exclude mild impairment.",
    "uncertain": "This speech lies between the controls' and the patients'. The model cannot tell.",
    "atypical": "This speech is like that of the patients the model was evaluated on. "
    "Consider a full assessment.",
}
TOO_SHORT_FOR_THE_MODEL = (
    "There are too few words for the model, so there is no screening outcome. The finding needs "
    "no model."
)
_CHECK_ADVICE = (
    "Correct its transcript file and pass that as `transcript`, with `checked=True` if it needs "
    "no change."
)

NOT_EVALUATED = {
    "simulated": Notice(
        "simulated_model",
        "The model was trained on simulated speech and has never been tested on patients.",
    ),
    "insufficient": Notice(
        "insufficient_evidence",
        "The model's evidence is too thin, weak or confounded to support screening. Its model "
        "card says why.",
    ),
}
AUTOMATIC_TRANSCRIPT = Notice(
    "automatic_transcript",
    f"The model was evaluated on manual transcripts, and this one is automatic. {_CHECK_ADVICE}",
)
MANUAL_TRANSCRIPT = Notice(
    "manual_transcript",
    "The model was evaluated on automatic transcripts, and this one was typed or made by another "
    "program. Screen the recording itself.",
)
AUTOMATIC_SPEAKERS = Notice(
    "automatic_speakers",
    "The model was evaluated on recordings that came with who spoke when, and this one did not. "
    "Give its turns as `segments`, or check its transcript.",
)
QUALITY_FLAG_REASONS: dict[ReasonCode, Notice] = {
    "speakers_unsure": Notice(
        "speakers_unsure",
        f"Some of the words may not be the patient's, so they need checking. {_CHECK_ADVICE}",
        stage="recognition",
    ),
    "untranscribed_speech": Notice(
        "untranscribed_speech",
        f"Much of the speech gave no words, so the transcript needs checking. {_CHECK_ADVICE}",
        stage="recognition",
    ),
    "off_topic": Notice(
        "off_topic",
        "Little of the speech is about the task, so it cannot be called typical.",
        stage="scoring",
    ),
    "more_than_the_task": Notice(
        "more_than_the_task",
        "Most of this is not the task, so it cannot be called typical.",
        stage="scoring",
    ),
    "transcript_mismatch": Notice(
        "transcript_mismatch", "The transcript does not match the recording."
    ),
}
QUALITY_FLAG_WARNINGS: dict[ReasonCode, Notice] = {
    "speakers_unsure": Notice(
        "speakers_unsure",
        "The voices could not be told apart for certain, so some of the examiner's words may "
        "count as the participant's. Check the speakers in the transcript.",
        stage="recognition",
    ),
    "untranscribed_speech": Notice(
        "untranscribed_speech",
        "Much of the recording's speech is not in the transcript. If it is the patient's, counts "
        "and rates are too low. Listen, and add what is missing.",
        stage="recognition",
    ),
    "off_topic": Notice(
        "off_topic",
        "Little of this speech is about the task. Tangents and jargon can be symptoms, but check "
        "that this is the right file, and the right part of it.",
        stage="scoring",
    ),
    "transcript_mismatch": Notice(
        "transcript_mismatch",
        "Most of the transcript's words are not in the recording, so the measures may be another "
        "person's. Check that the two belong together. If they do, screen each of them alone.",
    ),
}
ENGLISH_ONLY = Notice(
    "english_only",
    "This task's own measures, and the check that the speech is about it, work only in English. "
    "They were left out.",
    stage="scoring",
)
CHECK_FOR_A_PERCENTILE = "A final percentile needs a transcript that a person has checked."

_LEVEL_LABELS: dict[Level, str] = {
    "low": "low",
    "borderline": "borderline",
    "expected": "in the expected range",
}
_MAX_LISTED_ITEMS = 5
_NOT_RANKED = "so the score is not ranked"
NO_NORM = Notice("no_norm", f"We know of no published norm for this task, {_NOT_RANKED}.")
NO_NORM_FOR_LANGUAGE = Notice(
    "no_norm_for_language", f"The norm is for speakers of another language, {_NOT_RANKED}."
)
_NO_FINDING_TEXTS: dict[ReasonCode, str] = {
    "speakers_unsure": f"Some words may be another speaker's, {_NOT_RANKED}. {_CHECK_ADVICE}",
    "untranscribed_speech": f"Much of the speech gave no words, {_NOT_RANKED}. {_CHECK_ADVICE}",
    "off_topic": f"This may be another task or another file, {_NOT_RANKED}. If it is the right "
    "one, that is no normal result: `force=True` ranks a poor score.",
    "more_than_the_task": f"This holds more than the task, {_NOT_RANKED}.",
    "transcript_mismatch": f"The transcript does not match the recording, {_NOT_RANKED}.",
}
QUALITY_FLAG_NO_FINDING = {code: Notice(code, text) for code, text in _NO_FINDING_TEXTS.items()}
TASK_UNCLEAR = Notice(
    "task_unclear",
    f"The words may be about something other than the task, {_NOT_RANKED}. That is no normal "
    "result: speech with many wrong words ends here too. If it is the task, add `force=True`.",
    stage="scoring",
)
TASK_ASSUMED = Notice(
    "task_unclear",
    "Few of the words belong to the task, as in jargon or empty speech. A wrong file would score "
    "as poorly, so check that this is the right one. `force=True` confirms it.",
    stage="scoring",
)
SHORT_MINUTE = Notice(
    "short_minute",
    f"The test ends before its minute does, {_NOT_RANKED}. That is no normal result. If the "
    "patient had the whole minute and named no more, add `force=True`.",
    stage="scoring",
)
NO_ANSWERS = Notice(
    "no_speech",
    "The list has no answers, or says that the test was not done. Type each answer, as a total "
    'alone cannot be scored. If the patient tried and named nothing, type "no response".',
)
EMPTY_LIST = Notice(
    "task_unclear",
    f"The list has no valid answer, {_NOT_RANKED}. That is no normal result. If the test was "
    "given and the patient named none, add `force=True`.",
    stage="scoring",
)
MOSTLY_PROMPTS = Notice(
    "speakers_unsure",
    f"Most of the words read like an examiner's prompts, {_NOT_RANKED}. Check the speakers in "
    "the transcript. If they are right, add `force=True`.",
    stage="recognition",
)
MOSTLY_CUED = Notice(
    "speakers_unsure",
    f"The examiner said more of the task's words than the patient, {_NOT_RANKED}. Check the "
    "speakers in the transcript. If they are right, add `force=True`.",
    stage="recognition",
)


def describe_second_task(title: str) -> Notice:
    message = f"This seems to hold the {title} too, {_NOT_RANKED}. Keep only the one task."
    return Notice("task_unclear", message, stage="scoring")


def format_finding(
    standard: Standard, measure: Measure, level: Level, percentile: float, group: str
) -> str:
    opening = "On an unchecked transcript, the patient" if measure.provisional else "The patient"
    rank_text = (
        f"{opening} {standard.describe_score(measure.value)}, which is {_LEVEL_LABELS[level]}: "
        f"{describe_percentile_rank(percentile, group)}"
    )
    includes_prevalence = level != "expected" or standard.show_prevalence_if_expected
    prevalence_text = standard.describe_prevalence(measure.value) if includes_prevalence else ""
    return "; ".join(filter(None, (rank_text, prevalence_text))) + "."


def describe_alternative_level(
    measure: Measure, value: float, level: Level, names: Sequence[str]
) -> str:
    """`value` and `level` apply if the doubtful items in `names` are scored the other way."""
    listing = ", ".join(f'"{name}"' for name in names[:_MAX_LISTED_ITEMS])
    if len(names) > _MAX_LISTED_ITEMS:
        listing += f" and {len(names) - _MAX_LISTED_ITEMS} more"
    preposition = "with" if value > measure.value else "without"
    return (
        f"Check {listing}: {preposition} {'it' if len(names) == 1 else 'them'} the score is "
        f"{value:g}, which is {_LEVEL_LABELS[level]}."
    )


def describe_missing_age(standard: Standard) -> Notice:
    message = (
        f"The norm goes by age ({_format_age_range(standard)}), which was not given, {_NOT_RANKED}."
    )
    return Notice("age_needed", f"{message} Give it as `age`.")


def describe_unsupported_age(standard: Standard, age: float) -> Notice:
    message = (
        f"The norm is for ages {_format_age_range(standard)}, and the patient is {age:g}, "
        f"{_NOT_RANKED}."
    )
    return Notice("no_norm_for_age", message)


def _format_age_range(standard: Standard) -> str:
    min_age, max_age = standard.age_range
    return f"{min_age:g} and over" if max_age == math.inf else f"{min_age:g} to {max_age:g}"


def prepend_finding(summary: str, finding: Finding | None, no_finding: Notice | None) -> str:
    """Start `summary` with the finding, or the reason for its absence, for a task with no model."""
    finding_sentence = finding.text if finding else no_finding.message if no_finding else ""
    return f"{finding_sentence} {summary}".strip()


def format_summary(
    outcome: Outcome, model: ModelResult | None, *, is_corrected: bool = False
) -> str:
    """`is_corrected` means that a person edited this transcript, unlike those of the evaluation."""
    if not (model and model.validation):
        return _SUMMARIES[outcome]
    validation = model.validation
    text = (
        f"{_SUMMARIES[outcome]} Evaluated on {validation.population}: sensitivity "
        f"{validation.sensitivity:.0%}, specificity {validation.specificity:.0%}."
    )
    if rates := validation.rates.get(outcome):
        text += f" {_format_rates(rates)}"
    if is_corrected:
        text += " Those figures are for automatic transcripts, and a person worked on this one."
    return f"{text} {model.severity.text}" if model.severity else text


def format_severity(model: SeverityModel, estimate: int, low: int, high: int) -> str:
    return (
        f"The speech suggests a score of about {estimate} on the {model.scale} ({COVERAGE:.0%} "
        f"prediction interval {low} to {high}), which does not replace giving that test. On "
        f"{model.people} held-out people it was off by {model.mean_error:.1f} points on average, "
        f"and guessing the mean by {model.baseline_error:.1f}."
    )


def _format_rates(rates: Rates) -> str:
    def format_interval(rate: Interval) -> str:
        return f"{100 * rate.low:.0f} to {100 * rate.high:.0f}%"

    patients, controls = rates.in_patients, rates.in_controls
    text = (
        f"This outcome was given to {patients.value:.0%} of the patients (95% interval "
        f"{format_interval(patients)}) and {controls.value:.0%} of the controls "
        f"({format_interval(controls)})"
    )
    if ratio := rates.likelihood_ratio:
        value, low, high = map(format_ratio, (ratio.value, ratio.low, ratio.high))
        text += f": a likelihood ratio of {value} ({low} to {high})"
    return f"{text}."


def describe_extra_speech(task_words: Sequence[Word]) -> Notice:
    start, end = task_words[0].start, task_words[-1].end
    if start is None or end is None:
        opening, closing = join_words(task_words[:6]), join_words(task_words[-6:])
        advice = f"It seems to run from '{opening}' to '{closing}'. Keep only that part."
    else:
        advice = f"To score only the task, try `start={math.floor(start)}` `end={math.ceil(end)}`."
    problem = "The task seems to be a small part of this visit, but all of the visit was measured."
    return Notice("more_than_the_task", f"{problem} {advice}", stage="scoring")


def describe_no_speech(sample: TranscribedRecording) -> Notice:
    advice = "Check the microphone and the recording." if sample.audio else "It has no words."
    return Notice("no_speech", f"No speech was found in the input. {advice}")


def describe_wrong_language(detected: str, expected: str) -> Notice:
    """`detected` and `expected` are language codes."""
    name = LANGUAGES[expected].name
    message = f"This is not {name} (it seems to be '{detected}')"
    if detected in LANGUAGES:
        message += f". To screen it as {LANGUAGES[detected].name}, pass `language='{detected}'`."
    else:
        message += (
            f", and only {', '.join(language.name for language in LANGUAGES.values())} can be "
            "screened."
        )
    if expected == ENGLISH.code or detected not in LANGUAGES:
        message += f" If it is {name}, pass `language='{expected}'`."
    return Notice("not_english" if expected == ENGLISH.code else "wrong_language", message)


def describe_too_few_words(count: int, min_count: int, transcript: Transcript) -> Notice:
    message = (
        f"The participant's speech has {count} word{'' if count == 1 else 's'}; "
        f"scoring needs at least {min_count}."
    )
    if len(transcript.participant_words) < len(transcript.words):
        message += " If the speakers were mixed up, choose the participant with `speaker`."
    elif transcript.origin == "automatic":
        message += " If words were missed, correct the transcript and pass it as `transcript`."
    return Notice("too_few_words", message)


def describe_wrong_task(title: str, name: str) -> Notice:
    return Notice("wrong_task", f"This sounds like the {title}. If it is, use `task='{name}'`.")


def describe_asr_mismatch(evaluated_model: str, used_model: str) -> Notice:
    message = (
        f"The model was evaluated on words from {evaluated_model}, and these are from {used_model}."
    )
    return Notice("other_asr_model", message)


def describe_modality_mismatch(modalities: Sequence[str]) -> Notice:
    message = f"The model was not evaluated on this kind of input ({', '.join(modalities)})."
    return Notice("other_modalities", message)
