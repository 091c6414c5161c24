"""Formats a result as a chart note, and as a paragraph for the family."""

from speechdx.nlp.printable import to_printable
from speechdx.reports import changes, formatting, summary
from speechdx.tasks.registry import get_task
from speechdx.types.result import Level, Outcome, Result

_LEVEL_TEXTS: dict[Level, str] = {
    "low": "That is low: only about 1 in 20 healthy people, or fewer, score as low. It is worth "
    "looking into, and a fuller assessment can show why.",
    "borderline": "That is on the low side, though up to 1 in 6 healthy people score as low. "
    "A later test, or a fuller assessment, can show whether it matters.",
    "expected": "That is within the range that is usual for healthy people. A short test can miss "
    "mild difficulties, so please tell us about anything that worries you.",
}
_OUTCOME_TEXTS: dict[Outcome, str] = {
    "not_scored": "The test could not be scored. That does not mean that all is well: it can "
    "happen when speaking is very hard, as well as when a recording goes wrong.",
    "typical": "A computer model found their speech more like that of healthy people than that "
    "of patients. It can miss mild difficulties.",
    "uncertain": "A computer model could not tell whether their speech is more like that of "
    "healthy people or that of patients.",
    "atypical": "A computer model found their speech more like that of patients than that of "
    "healthy people, so a fuller assessment is worth having.",
}
_NOT_RANKED = (
    "We cannot say how their score compares with that of healthy people, so by itself it is "
    "neither good news nor bad."
)
_UNCHECKED = "A computer wrote down the words and nobody has checked them yet, so this may change."
_NO_DIAGNOSIS = (
    "One short test cannot diagnose anything. Hearing, sight, tiredness, mood, schooling and "
    "speaking a second language can all affect it."
)


def chart_note(result: Result) -> str:
    """Return a few lines of plain text for the patient's record.

    Args:
        result: A result of `Screener.screen` or `Result.from_json`.
    """
    origin = formatting.ORIGINS[result.transcript.origin].lower()
    lines = [
        f"Speech screening: {', '.join(formatting.iter_visit_details(result))}. "
        f"Transcript: {origin}."
    ]
    for statement in summary.build_statements(result):
        # The later sentences of a reason are usage advice, which does not belong in a chart.
        is_reason = statement.kind in {"not_ranked", "not_scored", "unvalidated"}
        sentences = (
            map(_get_first_sentence, statement.sentences) if is_reason else statement.sentences
        )
        lines.append(" ".join((f"{statement.headline}.", *sentences)))
    if result.outcome == "not_scored" and not result.finding:
        lines[-1] += " That is not a normal result."
    elif measures := formatting.select_key_measures(result).values():
        lines.append(f"Measures: {'; '.join(map(formatting.format_inline, measures))}.")
    if changes_summary := changes.summarize_changes(result):
        lines.append(changes_summary)
    if result.warnings:
        cautions = (_get_first_sentence(warning.message) for warning in result.warnings)
        lines.append(f"Cautions: {' '.join(cautions)}")
    lines.append("Made with speechdx, a research aid. Not a diagnosis.")
    return "\n".join(map(to_printable, lines))


def family_note(result: Result) -> str:
    """Return one non-technical paragraph, for the clinician to review and give to the family.

    Args:
        result: A result of `Screener.screen` or `Result.from_json`.
    """
    task = get_task(result.task)
    sentences = [f"We asked your relative to {task.lay_instruction}."]
    if (finding := result.finding) and task.standard:
        sentences.append(
            f"They {task.standard.describe_score(result.measures[finding.measure].value)}."
        )
        sentences.append(_LEVEL_TEXTS[finding.level])
    if result.has_screening_outcome or (result.outcome == "not_scored" and not result.finding):
        sentences.append(_OUTCOME_TEXTS[result.outcome])
    if len(sentences) == 1:
        sentences.append(_NOT_RANKED)
    elif result.transcript.origin == "automatic":
        sentences.append(_UNCHECKED)
    return " ".join([*sentences, _NO_DIAGNOSIS])


def _get_first_sentence(message: str) -> str:
    sentence, separator, _ = message.partition(". ")
    return sentence + separator.strip()
