"""The linear members that are stacked with the gated GAT, and the stacking weights."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from speechdx.nlp.parser import Parse

STACK_FILE = "stack.json"
GAT, WORD_USE, MEASURES, PROSODY = MEMBERS = ("gat", "word_use", "measures", "prosody")

# Utterance length is excluded, because it depends on how the text was punctuated.
_RATIO_MEASURES = (
    "mattr",
    "idea_density",
    "noun_verb_ratio",
    "pronoun_noun_ratio",
    "information_units",
)
_COUNT_MEASURES = ("fillers", "repetitions")
_TIMING_MEASURES = (
    "speech_rate",
    "articulation_rate",
    "pause_rate",
    "pause_fraction",
    "mean_pause",
)


def list_lemmas(parse: Parse) -> list[str]:
    return [token.lemma for token in parse]


def has_prosody(measures: Mapping[str, float]) -> bool:
    """Pauses are measured only from audio, not from a transcript's timestamps."""
    return "pause_rate" in measures


def build_member_inputs(member: str, measures: Mapping[str, float]) -> dict[str, float]:
    """Return the inputs of the `MEASURES` or `PROSODY` member, with counts converted to rates."""
    if member == PROSODY:
        if not has_prosody(measures):
            return {}
        inputs = {name: measures[name] for name in _TIMING_MEASURES if name in measures}
        return inputs | {"long_pause_share": measures["long_pauses"] / max(measures["pauses"], 1)}
    word_count = max(measures["words"], 1)
    return {
        "log_words": math.log(word_count),
        **{f"{name}_per_word": measures[name] / word_count for name in _COUNT_MEASURES},
        **{name: measures[name] for name in _RATIO_MEASURES if name in measures},
    }


def _weight_term(count: int, idf: float) -> float:
    return (1 + math.log(count)) * idf if count else 0.0


def _weight_terms(counts: Mapping[str, int], idf: Mapping[str, float]) -> dict[str, float]:
    """Return the unnormalized sublinear TF-IDF of each lemma that is in `idf`."""
    return {
        lemma: _weight_term(count, idf[lemma])
        for lemma, count in counts.items()
        if count and lemma in idf
    }


def compute_tf_idf(counts: Mapping[str, int], idf: Mapping[str, float]) -> dict[str, float]:
    """Return the L2-normalized sublinear TF-IDF of each lemma that is in `idf`."""
    values = _weight_terms(counts, idf)
    norm = math.hypot(*values.values())
    return {lemma: value / norm for lemma, value in values.items()}


class Linear(BaseModel, frozen=True):
    """A logistic regression. A missing input is imputed with its mean, and contributes nothing."""

    weights: dict[str, float]
    intercept: float
    means: dict[str, float] = {}
    rarity: dict[str, float] = {}
    """For `WORD_USE`: the IDF of each lemma that at least two speakers used."""

    def score(self, member: str, counts: Mapping[str, int], measures: Mapping[str, float]) -> float:
        """Return the log-odds of being a patient, from the lemma `counts` or the `measures`."""
        inputs = (
            compute_tf_idf(counts, self.rarity)
            if member == WORD_USE
            else build_member_inputs(member, measures)
        )
        return self.intercept + sum(
            self.weights.get(name, 0) * (value - self.means.get(name, 0))
            for name, value in inputs.items()
        )


class Stack(BaseModel, frozen=True):
    """A weighted mean of the members' log-odds, each divided by its entry in `spreads`."""

    weights: dict[str, float] = {GAT: 1.0}
    """Sum to 1. A member that did not improve the stack has weight 0."""
    spreads: dict[str, float] = {GAT: 1.0}
    linear: dict[str, Linear] = {}
    """Only members with a nonzero weight, so that a bundle stores no unused vocabulary."""

    def get_coefficient(self, member: str) -> float:
        """Return the multiplier of the member's log-odds."""
        return self.weights[member] / self.spreads[member] if self.weights.get(member) else 0.0

    def compute_linear_log_odds(
        self, lemmas: Sequence[str], measures: Mapping[str, float]
    ) -> float:
        """Return the linear members' contribution to the stack's log-odds."""
        counts = Counter(lemmas)
        return sum(
            self.get_coefficient(member) * linear.score(member, counts, measures)
            for member, linear in self.linear.items()
        )

    def compute_lemma_influence(self, lemmas: Sequence[str]) -> dict[str, float]:
        """Return the drop in log-odds when one occurrence of each lemma is removed."""
        if (linear := self.linear.get(WORD_USE)) is None:
            return {}
        counts = Counter(lemmas)
        # The score is a dot product divided by a norm. Removing a lemma changes one term of each,
        # so both are updated in constant time.
        values = _weight_terms(counts, linear.rarity)
        dot_product = sum(linear.weights.get(lemma, 0) * value for lemma, value in values.items())
        squared_norm = sum(value**2 for value in values.values())
        shifts = {}
        for lemma, value in values.items():
            new_value = _weight_term(counts[lemma] - 1, linear.rarity[lemma])
            new_dot_product = dot_product + linear.weights.get(lemma, 0) * (new_value - value)
            new_squared_norm = squared_norm - value**2 + new_value**2
            new_score = new_dot_product / math.sqrt(new_squared_norm) if new_squared_norm else 0.0
            shifts[lemma] = self.get_coefficient(WORD_USE) * (
                dot_product / math.sqrt(squared_norm) - new_score
            )
        return shifts

    def get_modalities(self, measures: Mapping[str, float]) -> tuple[str, ...]:
        return ("text", "audio") if PROSODY in self.weights and has_prosody(measures) else ("text",)
