"""The opening statements of every output: the finding, or the score and why it is not ranked."""

from dataclasses import dataclass

from speechdx.reports import formatting
from speechdx.tasks.registry import get_task
from speechdx.types.result import Result

_CHECK_THE_TRANSCRIPT = (
    "Nobody has checked the transcript. Misheard words change the score, most of all in impaired "
    "speech."
)
_PREDATES_FINDINGS = "This result was stored before speechdx gave findings."
_MILD_IMPAIRMENT_CAVEAT = "That does not exclude mild impairment."
_OTHER_CAUSES = "Poor hearing or sight, low mood, tiredness or a second language can lower a score."


@dataclass(frozen=True)
class Statement:
    kind: str
    """A finding's level, an outcome, or "not_ranked"."""
    headline: str
    sentences: tuple[str, ...]


def build_statements(result: Result) -> list[Statement]:
    """Return the statements by priority. A model has one only if it was evaluated on patients."""
    if result.outcome == "not_scored":
        if not result.finding:
            return [build_outcome_statement(result)]
        rejection = Statement(result.outcome, "Not scored by the model", (result.summary,))
        return [_build_finding_statement(result), rejection]
    is_evaluated = result.model is not None and result.model.evidence == "evaluated"
    outcome = [build_outcome_statement(result)] if is_evaluated else []
    if result.has_screening_outcome and not result.finding:
        return [*outcome, _build_finding_statement(result)]
    return [_build_finding_statement(result), *outcome]


def build_outcome_statement(result: Result) -> Statement:
    sentences = (*(reason.message for reason in result.reasons), result.summary)
    return Statement(result.outcome, formatting.HEADLINES[result.outcome], sentences)


def format_model_caveat(result: Result) -> str:
    """Return the caveat for the scores of a model that gave no screening outcome."""
    if result.outcome == "not_scored":
        return "It was forced on speech that could not be scored, so its scores mean little."
    if result.model and result.model.evidence == "evaluated":
        return "These scores are not a risk of disease."
    statement = build_outcome_statement(result)
    return " ".join((f"{statement.headline}.", *statement.sentences))


def list_cautions(result: Result) -> list[str]:
    """Return the warnings, followed by the caveats of the finding."""
    cautions = [warning.message for warning in result.warnings]
    if finding := result.finding:
        cautions += [_CHECK_THE_TRANSCRIPT] * (result.transcript.origin == "automatic")
        cautions += [_OTHER_CAUSES] * (finding.level != "expected")
    return cautions


def _build_finding_statement(result: Result) -> Statement:
    if finding := result.finding:
        sentences = (finding.text, *[_MILD_IMPAIRMENT_CAVEAT] * (finding.level == "expected"))
        return Statement(finding.level, f"Finding: {formatting.format_level(finding)}", sentences)
    # Not "No finding", which a clinician would read as normal.
    headline = "Not ranked"
    if main_measure := formatting.get_main_measure(result):
        headline += f": {formatting.format_inline(main_measure)}"
    reason = result.no_finding.message if result.no_finding else _PREDATES_FINDINGS
    companion = get_task(result.task).companion
    if companion and result.language == "en" and not result.has_screening_outcome:
        reason += f" For a score that is ranked, give {get_task(companion).title.lower()} too."
    return Statement("not_ranked", headline, (reason,))
