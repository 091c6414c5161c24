"""Core lexicon scoring and norms for the five tasks of the AphasiaBank protocol.

The score counts are computed from the data in github.com/rbcavanaugh/coreLexicon. The reliable
changes are those of Dalton, Cavanaugh and Stark (github.com/rbcavanaugh/corelex-icc).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from speechdx.measures.core_lexicon import CoreLexicon
from speechdx.measures.norms import Norm, Standard
from speechdx.nlp.percentile_labels import format_cumulative_percentage
from speechdx.tasks.base import Task, ValidationRules
from speechdx.tasks.topic import Topic
from speechdx.types.result import Number

PROTOCOL_TASKS = ("broken-window", "refused-umbrella", "cat-rescue", "cinderella", "sandwich")

_CONTROL_POPULATION, _PATIENT_POPULATION = "133 AphasiaBank controls", "206 people with aphasia"
_PERCENTILES = (5, 10, 16, 25, 50, 75, 90, 95)
_BAND_WIDTH = 5
# The norms include people with Broca's aphasia who produced very few words.
_MIN_WORDS = 3
_MEASURE_DESCRIPTIONS = {
    "core_lexicon": "Words that most healthy speakers use.",
    "core_word_rate": "How quickly those words came.",
}


@dataclass(frozen=True)
class CoreLexiconNorms:
    control_counts: str
    patient_counts: str
    """Both are the numbers of transcripts that score 0, 1, 2 and so on, separated by spaces."""
    rate: tuple[float, float]
    """The controls' core words per minute, at the 5th and 95th percentiles."""
    reliable_rises: Sequence[int]
    """The 95% minimal detectable rise in people with aphasia, for each band of five baseline
    scores. It is never smaller than the controls'."""
    first_band_max: int
    model_word_count: int
    reliable_log_odds: float
    """The binomial model behind `reliable_rises`, recovered from that table: its number of words,
    and the reliable change in the log-odds of using a word, which is equal in both directions."""

    def compute_reliable_changes(self, baseline_score: Number) -> tuple[int, int | None]:
        """Return the smallest reliable fall and rise. Above the table, the rise is None."""
        band = max(0, math.ceil((baseline_score - self.first_band_max) / _BAND_WIDTH))
        rise = self.reliable_rises[band] if band < len(self.reliable_rises) else None
        missed_weight = (self.model_word_count - baseline_score) * math.exp(self.reliable_log_odds)
        lower_limit = self.model_word_count * baseline_score / (baseline_score + missed_weight)
        # Log-odds diverge at the maximum score, so a reliable fall must end within the table.
        table_max = self.first_band_max + _BAND_WIDTH * (len(self.reliable_rises) - 1)
        return max(1, math.ceil(baseline_score - min(lower_limit, table_max))), rise


def _parse_scores(counts: str) -> NDArray[np.int_]:
    """Return one score per transcript, given the space-separated count of each score."""
    frequencies = [int(count) for count in counts.split()]
    return np.repeat(np.arange(len(frequencies)), frequencies)


def build_protocol_task(
    name: str,
    *,
    title: str,
    instructions: str,
    lay_instruction: str,
    lexicon: CoreLexicon,
    norms: CoreLexiconNorms,
    topic: Topic,
    gem: str | None = None,
) -> Task:
    control_scores = _parse_scores(norms.control_counts)
    patient_scores = _parse_scores(norms.patient_counts)
    control_percentiles = np.percentile(control_scores, _PERCENTILES).round(1).tolist()
    controls = Norm(_CONTROL_POPULATION, dict(zip(_PERCENTILES, control_percentiles, strict=True)))
    # Approximate: the norms time the whole sample, while we time only the participant's turns.
    rate = Norm(_CONTROL_POPULATION, dict(zip((5, 95), norms.rate, strict=True)), approximate=True)

    def describe_prevalence(score: Number) -> str:
        patient_share, control_share = (
            format_cumulative_percentage(100 * float(np.mean(scores <= score)))
            for scores in (patient_scores, control_scores)
        )
        clause = f"{patient_share} of {_PATIENT_POPULATION} score this or less"
        if patient_share != control_share:
            return f"{clause}, against {control_share} of the controls"
        # Outside both groups' ranges the shares are equal, and stating both would imply that the
        # groups do not differ.
        if score < np.median(patient_scores):
            return f"even among {_PATIENT_POPULATION}, {patient_share} score this or less"
        return clause

    standard = Standard(
        "core_lexicon",
        get_norm=lambda age, education: controls,
        describe_score=lambda score: f"used {score} of the task's {len(lexicon.words)} core words",
        describe_prevalence=describe_prevalence,
        min_words=_MIN_WORDS,
    )
    other_tasks = [other for other in ("cookie-theft", *PROTOCOL_TASKS) if other != name]
    return Task(
        name=name,
        title=title,
        instructions=instructions,
        measure=lexicon.measure,
        main_measures=("core_lexicon",),
        validation_rules=ValidationRules(
            min_words=_MIN_WORDS, topic=topic, confusable_tasks=other_tasks
        ),
        norms={"core_word_rate": rate},
        standard=standard,
        reliable_change={"core_lexicon": norms.compute_reliable_changes},
        measure_descriptions=_MEASURE_DESCRIPTIONS,
        lay_instruction=(
            f"{lay_instruction}, and counted the 'core' words that most healthy people use for it"
        ),
        gem=gem,
    )
