"""The measures that are computed for every task.

Lexical diversity and the part-of-speech ratios follow Heitz, Engler and Langer (2026).
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from speechdx.measures.checklist import count_items
from speechdx.measures.fluency import compute_fluency_measures, count_prompts
from speechdx.measures.pauses import build_timeline, compute_pause_measures
from speechdx.nlp.parser import Parse
from speechdx.types.result import Measure
from speechdx.types.transcript import Transcript

_MATTR_WINDOW = 20
# The parts of speech that idea density counts.
_PROPOSITION_TAGS = ("VERB", "ADJ", "ADV", "ADP", "CCONJ", "SCONJ")

# These describe the examiner's behavior, so they are never used to rank the participant.
EXAMINER_MEASURES = ("prompts", "cued")


def compute_word_use_measures(transcript: Transcript, parse: Parse) -> dict[str, Measure]:
    pos_counts = Counter(token.pos for token in parse if transcript.words[token.word].is_lexical)
    measures = {}
    if len(parse) >= _MATTR_WINDOW:
        mattr = _compute_mattr([token.text for token in parse])
        measures["mattr"] = Measure(f"Lexical diversity (MATTR-{_MATTR_WINDOW})", mattr)
    ratios = {
        "idea_density": (
            "Idea density",
            sum(pos_counts[pos] for pos in _PROPOSITION_TAGS),
            len(parse),
        ),
        "noun_verb_ratio": ("Nouns per verb", pos_counts["NOUN"], pos_counts["VERB"]),
        "pronoun_noun_ratio": ("Pronouns per noun", pos_counts["PRON"], pos_counts["NOUN"]),
    }
    return measures | {
        name: Measure(label, numerator / denominator)
        for name, (label, numerator, denominator) in ratios.items()
        if denominator
    }


def _compute_mattr(forms: Sequence[str]) -> float:
    """Return the moving-average type-token ratio."""
    window_starts = range(len(forms) - _MATTR_WINDOW + 1)
    return sum(len(set(forms[start : start + _MATTR_WINDOW])) for start in window_starts) / (
        _MATTR_WINDOW * len(window_starts)
    )


def compute_shared_measures(
    transcript: Transcript, parse: Parse, task_measures: Mapping[str, Measure]
) -> dict[str, Measure]:
    speech_timeline = build_timeline(transcript)
    cued_count = sum(count_items(measure.items, "cued") for measure in task_measures.values())
    return {
        **compute_fluency_measures(transcript, parse, speech_timeline),
        **compute_pause_measures(speech_timeline),
        **compute_word_use_measures(transcript, parse),
        "prompts": Measure("Examiner prompts", count_prompts(transcript)),
        "cued": Measure("Cued by the examiner", cued_count),
    }
