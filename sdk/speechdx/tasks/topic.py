"""Scores how well a transcript matches a task, from the words that the task usually elicits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from speechdx.nlp.inflection import expand_nouns, make_word_set
from speechdx.nlp.parser import Parse

GENDERED_PRONOUNS = make_word_set("he she him her his hers")

_PASSAGE_WORDS = 30
_DISTINCTIVE_WORD_POINTS = 2
_MIN_PASSAGE_POINTS = 4
_MIN_UNRELATED_NOUNS = 3
_NOUNS_ALLOWED_PER_POINT = 2
_TYPICAL_WORD_COUNT = 200
# Indexed by the number of anchor words (0, 1, 2 or more): the margin in points required over other
# topics, which share words such as "girl", and the number of unrelated nouns allowed per point.
_MIN_MARGIN_BY_ANCHOR_COUNT = (2, 1, 0)
_NOUNS_PER_POINT_BY_ANCHOR_COUNT = (0.5, 1.5, 4)
_MIN_FULL_RESPONSE_POINTS = 8
# Speech on another subject introduces a new noun every five to eight words.
_WORDS_PER_UNRELATED_NOUN = 10
_MIN_OTHER_TOPIC_MARGIN = 3
_MIN_EVIDENCE_COUNT = 2
_MIN_SMALL_TALK_WORD_TYPES = 10
# On-task speech scores about 0.3 points per word, and other speech about 0.02.
_MIN_POINTS_PER_WORD = 0.08

# Nouns that indicate no subject: vague nouns, time words, and words about the test itself.
_GENERIC_NOUNS = expand_nouns(
    "thing stuff one bit lot kind sort way place part side top bottom end rest other piece type "
    "something anything nothing everything somebody someone everybody nobody whatsit thingy person "
    "people time day night morning afternoon evening minute while word name picture story book "
    "glasses idea memory mind head hand trouble problem dear honey god lord goodness gosh "
    "yes yeah okay sorry"
)


@dataclass(frozen=True)
class Topic:
    """A task's vocabulary. In every method, `forms` is the participant's words in lower case."""

    distinctive: frozenset[str]
    """Words that are rare in other speech."""
    related: frozenset[str]
    """Words that belong to the task, but are common elsewhere too."""
    characters: frozenset[str]
    """Words for the people in the picture or story."""
    anchors: frozenset[str] = frozenset()
    """The few words that distinguish it from similar topics. Defaults to `distinctive`."""
    pronouns: frozenset[str] = GENDERED_PRONOUNS
    """The pronouns that a speaker with anomia uses in place of the topic's nouns."""

    def has_word(self, form: str) -> bool:
        return form in self.distinctive or form in self.related

    def count_points(self, forms: Sequence[str]) -> int:
        """Count one point per distinct related word, and two per distinct distinctive word."""
        distinctive = self.distinctive.intersection(forms)
        related = self.related.intersection(forms) - distinctive
        return _DISTINCTIVE_WORD_POINTS * len(distinctive) + len(related)

    def is_addressed(self, forms: Sequence[str]) -> bool:
        """Whether some passage has enough of the topic's words, and one of its characters."""

        def is_on_topic(passage: Sequence[str], min_points: int) -> bool:
            return self.count_points(passage) >= min_points and not self.characters.isdisjoint(
                passage
            )

        # A participant may start on task and then digress, so the opening needs one point less.
        return is_on_topic(forms[:_PASSAGE_WORDS], _MIN_PASSAGE_POINTS - 1) or any(
            is_on_topic(passage, _MIN_PASSAGE_POINTS) for passage in self._extract_passages(forms)
        )

    def is_off_topic(self, forms: Sequence[str], parse: Parse) -> bool:
        """Whether the speech never addresses the topic, and most of its nouns are unrelated to it.

        The first condition alone would flag empty speech, which has no specific nouns.
        """
        if not forms or self.is_addressed(forms):
            return False
        # Paraphasias look like unrelated nouns, so evidence of the topic raises the allowance.
        # "He" and "she" count as evidence, because speakers with anomia still use them.
        pronoun_count = sum(form in GENDERED_PRONOUNS for form in forms)
        pronoun_percent = 100 * pronoun_count / min(len(forms), _TYPICAL_WORD_COUNT)
        allowed_noun_count = _NOUNS_ALLOWED_PER_POINT * self.count_points(forms) + pronoun_percent
        return self._count_unrelated_nouns(parse) >= _MIN_UNRELATED_NOUNS + allowed_noun_count

    def is_evident(self, forms: Sequence[str], parse: Parse, other_topics: Iterable[Topic]) -> bool:
        """Whether the words alone identify the task. Jargon and empty speech may not."""
        points = self.count_points(forms)
        anchor_count = min(self._count_anchors(forms), 2)
        margin = points - max((topic.count_points(forms) for topic in other_topics), default=0)
        allowed_noun_count = _NOUNS_PER_POINT_BY_ANCHOR_COUNT[anchor_count] * points
        return (
            margin >= _MIN_MARGIN_BY_ANCHOR_COUNT[anchor_count]
            and self._count_unrelated_nouns(parse) <= allowed_noun_count
        )

    def is_plausible_attempt(
        self, forms: Sequence[str], parse: Parse, other_topics: Iterable[Topic], *, is_checked: bool
    ) -> bool:
        """Whether this could be an impaired response, with no evidence of another subject.

        `is_checked` means that a person wrote or checked the transcript. Otherwise, very short
        speech may be a recognizer's hallucination.
        """
        points = self.count_points(forms)
        for topic in other_topics:
            margin = topic.count_points(forms) + bool(topic._count_anchors(forms)) - points
            if margin >= _MIN_OTHER_TOPIC_MARGIN:
                return False
        # A neologism is no evidence of another subject.
        dictionary_tokens = tuple(token for token in parse if token.is_in_dictionary)
        allowed_noun_count = max(len(forms) / _WORDS_PER_UNRELATED_NOUN, 1)
        if self._count_unrelated_nouns(dictionary_tokens) > allowed_noun_count:
            return False
        # A microphone check also lacks nouns, but has no topic words, neologisms or pronouns.
        neologisms = {token.text for token in parse if not token.is_in_dictionary} & set(forms)
        evidence_count = points + len(neologisms) + sum(form in self.pronouns for form in forms)
        is_minimal_speech = is_checked and len(set(forms)) < _MIN_SMALL_TALK_WORD_TYPES
        return evidence_count >= _MIN_EVIDENCE_COUNT or is_minimal_speech

    def has_full_response(self, expected: Topic, forms: Sequence[str]) -> bool:
        """Whether one passage covers this topic in detail, ignoring the words of `expected`."""
        return self._score_best_passage(expected, forms) >= _MIN_FULL_RESPONSE_POINTS

    def is_better_match(self, expected: Topic, forms: Sequence[str]) -> bool:
        """Whether the speech clearly matches this topic better than `expected`."""
        # Words in both topics, such as "girl" and "floor", count for neither.
        without_expected_words = [form for form in forms if not expected.has_word(form)]
        without_topic_words = [form for form in forms if not self.has_word(form)]
        return (
            self._score_best_passage(expected, forms) >= _MIN_PASSAGE_POINTS
            and self.count_points(without_expected_words)
            > 2 * expected.count_points(without_topic_words)
            and self.is_addressed(forms)
        )

    def find_densest_range(self, forms: Sequence[str]) -> range:
        """Return the range of words that best matches the topic. Empty if no word matches."""
        gains = (self.count_points([form]) - _MIN_POINTS_PER_WORD for form in forms)
        totals = np.array([0, *accumulate(gains)])
        # Maximum subarray: it ends where the cumulative sum is furthest above its running minimum.
        end = int(np.argmax(totals - np.minimum.accumulate(totals)))
        return range(int(np.argmin(totals[: end + 1])), end)

    def _count_anchors(self, forms: Sequence[str]) -> int:
        return len((self.anchors or self.distinctive).intersection(forms))

    def _count_unrelated_nouns(self, parse: Parse) -> int:
        noun_tokens = (
            token for token in parse if token.pos in {"NOUN", "PROPN"} and len(token.text) > 2
        )
        specific_nouns = (token for token in noun_tokens if token.text not in _GENERIC_NOUNS)
        return len({token.lemma for token in specific_nouns if not self.has_word(token.text)})

    def _score_best_passage(self, expected: Topic, forms: Sequence[str]) -> int:
        """Return the most points in any passage, ignoring the words of `expected`."""
        without_expected_words = [form for form in forms if not expected.has_word(form)]
        return max(
            map(self.count_points, self._extract_passages(without_expected_words)), default=0
        )

    def _extract_passages(self, forms: Sequence[str]) -> list[Sequence[str]]:
        """Return one passage per topic word, starting 3 words before it to include the subject."""
        starts = (max(0, index - 3) for index, form in enumerate(forms) if self.has_word(form))
        return [forms[index : index + _PASSAGE_WORDS] for index in starts]
