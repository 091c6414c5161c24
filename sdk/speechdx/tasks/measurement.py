"""Combines task-specific and shared measures, for results and as model input."""

from dataclasses import replace

from speechdx.measures.shared import compute_shared_measures
from speechdx.nlp.languages import ENGLISH
from speechdx.nlp.parser import Parse
from speechdx.tasks.base import Task
from speechdx.types.result import Measure
from speechdx.types.speech import SpeechSample

# The other measures depend on English word lists or grammar, or were validated only in English.
_LANGUAGE_INDEPENDENT_MEASURES = frozenset(
    {"words", "fillers", "repetitions", "mattr", "noun_verb_ratio", "pronoun_noun_ratio"}
    | {"speaking_time", "speech_rate", "articulation_rate"}
    | {"pauses", "long_pauses", "pause_rate", "pause_fraction", "mean_pause"}
)


def compute_all_measures(task: Task, sample: SpeechSample, parse: Parse) -> dict[str, Measure]:
    """Return the measures that are valid in the transcript's language, rounded to 3 decimals."""
    is_english = sample.transcript.language == ENGLISH.code
    task_measures = task.measure(sample, parse) if is_english else {}
    common_measures = compute_shared_measures(sample.transcript, parse, task_measures)
    if task.list_rules:
        common_measures = {name: common_measures[name] for name in task.list_rules.shared_measures}
    measures = {
        **task_measures,
        **{name: measure for name, measure in common_measures.items() if name not in task_measures},
    }
    return {
        name: replace(measure, value=round(measure.value, 3))
        for name, measure in measures.items()
        if is_english or name in _LANGUAGE_INDEPENDENT_MEASURES
    }
