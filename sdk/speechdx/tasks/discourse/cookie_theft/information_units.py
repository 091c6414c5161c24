"""The 23 information units of the Cookie Theft picture (Croisile and others, 1996)."""

from collections import defaultdict

from speechdx.measures.checklist import apply_ticks, count_items, score_checklist
from speechdx.measures.fluency import get_lexical_word_indices
from speechdx.nlp.parser import Parse
from speechdx.tasks.discourse.cookie_theft.picture import ACTIONS, ENTITIES, find_entities
from speechdx.tasks.discourse.cookie_theft.tagger import ASIDE_TAG, NAMES_TAG
from speechdx.types.result import Measure
from speechdx.types.speech import SpeechSample

UNITS = (*ENTITIES, *ACTIONS)


def compute_picture_measures(sample: SpeechSample, parse: Parse) -> dict[str, Measure]:
    """Count the units, and the fraction of the participant's words that are asides."""
    transcript, tags = sample.transcript, sample.tags
    if tags is None:
        return {}
    mentions = defaultdict(list, {action: list(tags[action]) for action in ACTIONS})
    for index in tags[NAMES_TAG]:
        for entity in find_entities(transcript.words[index].form):
            mentions[entity].append(index)
    items = apply_ticks(score_checklist(UNITS, mentions, transcript, cueable_names=UNITS), sample)
    unit_count = count_items(items, "found")
    measures = {
        "information_units": Measure(
            "Information units", unit_count, f"of {len(items)}", items=items
        )
    }
    if word_indices := set(get_lexical_word_indices(transcript)):
        aside_fraction = len(word_indices.intersection(tags[ASIDE_TAG])) / len(word_indices)
        measures["off_picture"] = Measure("Off the picture", aside_fraction)
    return measures
