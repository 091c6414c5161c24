"""Word associations in healthy speech, by pointwise mutual information (PMI)."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

Pair = tuple[str, str]
Associations = Container[Pair]

# A word used by a single speaker may identify them, such as a name or a street.
MIN_SPEAKERS = 2


def iter_nearby_pairs(forms: Sequence[str], window: int) -> Iterator[tuple[int, int, Pair]]:
    """Pair each word with the next `window` words. Yield both indices and the sorted pair."""
    for index, form in enumerate(forms):
        for other_index, other_form in enumerate(forms[index + 1 : index + 1 + window], index + 1):
            yield (
                index,
                other_index,
                (form, other_form) if form <= other_form else (other_form, form),
            )


@dataclass
class _Counts:
    words: Counter[str] = field(default_factory=Counter)
    pairs: Counter[Pair] = field(default_factory=Counter)


class PmiCounts:
    """Word and pair counts over the controls' (person, words) texts, with leave-one-out support."""

    def __init__(
        self, texts: Iterable[tuple[str, Sequence[str]]], *, window: int, threshold: float
    ) -> None:
        self._threshold = threshold
        self._totals = _Counts()
        self._by_person: defaultdict[str, _Counts] = defaultdict(_Counts)
        for person, forms in texts:
            pairs = [pair for _, _, pair in iter_nearby_pairs(forms, window)]
            for counts in (self._totals, self._by_person[person]):
                counts.words.update(forms)
                counts.pairs.update(pairs)
        self._speaker_counts = Counter(
            word for counts in self._by_person.values() for word in counts.words
        )
        self._word_total = self._totals.words.total()
        self._pair_total = self._totals.pairs.total()

    def find_associations(self) -> frozenset[Pair]:
        """Return all pairs above the threshold: the table for a speaker who is not a control."""
        return self._filter_by_pmi(self._totals.pairs, _Counts())

    def find_associations_excluding(self, person: str, pairs: Iterable[Pair]) -> frozenset[Pair]:
        """Return the `pairs` that are above the threshold when `person` is excluded.

        A table that included a control's own pairs would leak their label.
        """
        return self._filter_by_pmi(pairs, self._by_person.get(person, _Counts()))

    def _filter_by_pmi(self, pairs: Iterable[Pair], excluded: _Counts) -> frozenset[Pair]:
        """Return the pairs whose PMI is above the threshold, after subtracting `excluded`."""
        word_total = self._word_total - excluded.words.total()
        pair_total = self._pair_total - excluded.pairs.total()

        def count_other_speakers(word: str) -> int:
            return (
                self._speaker_counts[word] - 1
                if word in excluded.words
                else self._speaker_counts[word]
            )

        def is_associated(pair: Pair) -> bool:
            pair_count = self._totals.pairs[pair] - excluded.pairs[pair]
            if not pair_count or min(map(count_other_speakers, pair)) < MIN_SPEAKERS:
                return False
            first_count, second_count = (
                self._totals.words[word] - excluded.words[word] for word in pair
            )
            expected_probability = first_count * second_count / word_total**2
            if pair[0] != pair[1]:
                expected_probability *= 2  # Two different words can come in either order.
            return math.log(pair_count / pair_total / expected_probability) > self._threshold

        return frozenset(filter(is_associated, pairs))


def write_associations(path: Path, pairs: Iterable[Pair]) -> None:
    """Write the pairs sorted and without counts, so that they reveal no speaker or word order."""
    partners = defaultdict(list)
    for first, second in sorted(pairs):
        partners[first].append(second)
    path.write_text(json.dumps(partners, separators=(",", ":")), encoding="utf-8")


def read_associations(path: Path) -> frozenset[Pair]:
    partners = json.loads(path.read_bytes())
    return frozenset((first, second) for first in partners for second in partners[first])
