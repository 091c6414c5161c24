"""Rewrites a healthy retelling with the textbook signs of one of the four groups."""

from collections.abc import Callable, Sequence

import numpy as np

from speechdx.types.transcript import UNINTELLIGIBLE
from speechdx_training.simulate import cinderella_phrases as phrases
from speechdx_training.simulate.clauses import Clause, ParsedWord, trim_clauses
from speechdx_training.simulate.sampling import Sampler

_VOWELS = "aeiou"
_CONSONANTS = "bdfgklmnprstv"
_AUXILIARIES = {"be", "have", "do"}
# The dependency relations of a clause's core words, and of the function words attached to them.
_CORE_RELATIONS = {
    "ROOT",
    "nsubj",
    "nsubjpass",
    "expl",
    "aux",
    "auxpass",
    "neg",
    "dobj",
    "attr",
    "acomp",
}
_FUNCTION_WORD_RELATIONS = {"det", "poss", "prt"}
# Each group's highest rate of unintelligible-speech markers, per word.
_MAX_MARKER_RATES = {
    "control": 0.015,
    "fluent": 0.03,
    "non_comprehension": 0.04,
    "non_fluent": 0.15,
}


class RetellingSimulator(Sampler):
    """One simulated speaker, with their own severity and mix of signs.

    Each label has a method, such as `_simulate_fluent`, that rewrites one clause.
    """

    def __init__(self, rng: np.random.Generator, label: str) -> None:
        super().__init__(rng)
        self._label = label
        self._severity = rng.uniform(0.3, 1.0)
        self._filler_rate = rng.uniform(0, 0.07)
        # Each aphasia group covers two syndromes, named in order in its method's docstring.
        self._is_second_syndrome = self.draw_bool(0.4 if label == "fluent" else 0.25)
        self._vagueness = rng.uniform(0.1, 0.55)
        marker_rate = rng.uniform(0, _MAX_MARKER_RATES[label])
        self._marker_rate = marker_rate if self.draw_bool(0.5) else 0.0
        self._automatisms = [self.choose(phrases.AUTOMATISMS) for _ in range(5)]
        self._perseverations = [self._generate_neologism(), self.choose(phrases.UNRELATED_NOUNS)]

    def simulate_retelling(self, clauses: Sequence[Clause], length: int) -> list[str]:
        """Return about `length` tokens, or fewer if `clauses` are too short."""
        rewrite_clause: Callable[[Clause], list[str]] = getattr(self, f"_simulate_{self._label}")
        rewritten_clauses = [
            self._add_disfluencies(" ".join(rewrite_clause(clause)).split()) for clause in clauses
        ]
        return trim_clauses(rewritten_clauses, length, self.rng)

    def _add_disfluencies(self, words: list[str]) -> list[str]:
        """Add the fillers, repeats and unintelligible sounds that any transcript has."""
        output_words = []
        for word in words:
            if self.draw_bool(
                self._filler_rate * (0.3 if self._label == "non_comprehension" else 1)
            ):
                output_words.append(self.choose(phrases.FILLERS[:5]))
            if self.draw_bool(self._marker_rate):
                output_words.append(UNINTELLIGIBLE)
            output_words.append(word)
            if len(word) < 5 and self.draw_bool(self._filler_rate / 4):
                output_words.append(word)
        return output_words

    def _simulate_control(self, clause: Clause) -> list[str]:
        words: list[str] = []
        for word in clause:
            # Healthy speakers also hesitate before nouns, but then produce the correct one.
            if _is_noun(word) and self.draw_bool(self._filler_rate):
                words += [self.choose(phrases.HEALTHY_HESITATIONS), _get_last_determiner(words)]
            words.append(word.form)
        if self.draw_bool(3 * self._filler_rate):
            words.insert(self.choose([0, len(words)]), self.choose(phrases.HEALTHY_ASIDES))
        return self._add_conjunction(words, 0.15)

    def _simulate_fluent(self, clause: Clause) -> list[str]:
        """Anomic aphasia searches for words; conduction aphasia makes repeated attempts at them."""
        phonemic_error_rate = 0.85 if self._is_second_syndrome else 0.05
        output_words: list[str] = []
        for word in clause:
            if _is_noun(word) and self.draw_bool(0.2 + 0.4 * self._severity):
                is_phonemic_error = len(word.form) > 4 and self.draw_bool(phonemic_error_rate)
                output_words += (
                    self._simulate_repeated_attempts(word.form)
                    if is_phonemic_error
                    else self._simulate_word_search(word, _get_last_determiner(output_words))
                )
            elif _is_verb(word) and self.draw_bool(0.12 * self._severity):
                is_phonemic_error = self.draw_bool(phonemic_error_rate)
                output_words += (
                    self._simulate_repeated_attempts(word.form)
                    if is_phonemic_error
                    else [self.choose(phrases.EMPTY_VERBS)]
                )
            else:
                output_words.append(word.form)
        return self._add_conjunction(output_words, 0.35)

    def _simulate_word_search(self, word: ParsedWord, determiner: str) -> list[str]:
        """Simulate a word-finding difficulty, which may or may not end in the correct noun."""
        output_words = self._sample_optional(0.6, phrases.FILLERS)
        output_words.append(determiner if self.draw_bool(0.7) else "")
        if word.lemma in phrases.NEAR_MISSES and self.draw_bool(0.15):
            near_miss = self.choose(phrases.NEAR_MISSES[word.lemma])
            rejection = (
                f"not {near_miss}" if self.draw_bool(0.5) else self.choose(phrases.REJECTIONS)
            )
            return [*output_words, near_miss, rejection, determiner, word.form]
        if self.draw_bool(self._vagueness):
            return [*output_words, self.choose(phrases.EMPTY_NOUNS)]
        if self.draw_bool(0.45 if word.lemma in phrases.CIRCUMLOCUTIONS else 0.7):
            output_words.append(self.choose(phrases.WORD_SEARCHES))
        if word.lemma in phrases.CIRCUMLOCUTIONS and self.draw_bool(0.8):
            output_words.append(self.choose(phrases.CIRCUMLOCUTIONS[word.lemma]))
            if self.draw_bool(0.6):
                return output_words + self._sample_optional(0.25, phrases.ABANDONED_SEARCHES)
        return [
            *output_words,
            determiner,
            word.form,
            *self._sample_optional(0.3, phrases.CONFIRMATIONS),
        ]

    def _simulate_repeated_attempts(self, form: str) -> list[str]:
        """Simulate conduite d'approche: distorted attempts, usually ending in the correct word."""
        output_words = []
        for _ in range(self.rng.integers(1, 4)):
            attempt = self._add_phonemic_error(form) if self.draw_bool(0.8) else form
            if attempt == form or self.draw_bool(0.3):
                attempt = attempt[: self.rng.integers(2, 6)] + self.choose(["", "-"])
            output_words += [
                attempt,
                *self._sample_optional(0.3, phrases.REJECTIONS + phrases.FILLERS[:2]),
            ]
        if self.draw_bool(0.2):
            return [*output_words, self.choose(phrases.FAILED_ATTEMPTS)]
        return [*output_words, form, *self._sample_optional(0.2, phrases.CONFIRMATIONS)]

    def _simulate_non_comprehension(self, clause: Clause) -> list[str]:
        """Wernicke's aphasia invents words; transcortical sensory aphasia picks wrong real ones."""
        neologism_rate = 0.05 if self._is_second_syndrome else 0.25 + 0.45 * self._severity
        output_words = []
        for word in clause:
            if _is_noun(word) and self.draw_bool(0.5 + 0.45 * self._severity):
                output_words.append(
                    self._generate_paraphasia(word.form, phrases.UNRELATED_NOUNS, neologism_rate)
                )
            elif (_is_verb(word) or word.tag == "JJ") and self.draw_bool(0.45 * self._severity):
                output_words.append(
                    self._generate_paraphasia(word.form, phrases.UNRELATED_VERBS, neologism_rate)
                )
            elif word.tag in {"IN", "PRP", "PRP$"} and self.draw_bool(0.2 * self._severity):
                output_words.append(self.choose(phrases.FUNCTION_WORDS))
            else:
                output_words.append(word.form)
        while self.draw_bool(0.5):
            template = self.choose(
                phrases.EMPTY_SPEECH if self.draw_bool(0.7) else phrases.JARGON_TEMPLATES
            )
            for part in template.split():
                output_words.append(
                    part
                    if part != "#"
                    else self._generate_paraphasia("", phrases.UNRELATED_NOUNS, neologism_rate)
                )
        return self._add_conjunction(output_words, 0.6)

    def _generate_paraphasia(
        self, form: str, substitutes: Sequence[str], neologism_rate: float
    ) -> str:
        """Replace `form` with a perseveration, an unrelated real word or a neologism."""
        if self.draw_bool(0.1):
            # The first perseveration is a neologism, which only Wernicke's aphasia repeats.
            perseverations = (
                self._perseverations[1:] if self._is_second_syndrome else self._perseverations
            )
            return self.choose(perseverations)
        if not self.draw_bool(neologism_rate):
            return self.choose(substitutes)
        if len(form) > 4 and self.draw_bool(0.3):
            return self._add_phonemic_error(self._add_phonemic_error(form))
        return self._generate_neologism()

    def _simulate_non_fluent(self, clause: Clause) -> list[str]:
        """Broca's aphasia drops grammar; transcortical motor aphasia keeps it, but says little."""
        output_words: list[str] = []
        if self._is_second_syndrome:
            core_positions = {
                w.position for w in clause if len(w.ancestors) < 2 and w.relation in _CORE_RELATIONS
            }
            retained_positions = core_positions | {
                w.position
                for w in clause
                if w.head in core_positions and w.relation in _FUNCTION_WORD_RELATIONS
            }
            words = [word.form for word in clause if word.position in retained_positions][:5]
            output_words += [
                self.choose(phrases.FILLERS[:5]),
                *self._sample_optional(0.2, phrases.STALLS),
            ]
        else:
            forms = [self._to_telegraphic(word) for word in clause]
            words = [form for form in forms if form][:5]
        hesitation_rate = (
            0.15 if self._is_second_syndrome else 0.45
        ) * self._severity + self._filler_rate
        for form in words:
            while self.draw_bool(hesitation_rate):
                output_words.append(self.choose(phrases.FILLERS))
            if self.draw_bool(0.07 * self._severity):
                output_words.append(form[: self.rng.integers(1, 4)] + self.choose(["", "-"]))
            output_words.append(form)
            if self.draw_bool(0.12):
                output_words.append(form)
        return output_words + self._sample_optional(
            0.15 if self._is_second_syndrome else 0.5, self._automatisms
        )

    def _to_telegraphic(self, word: ParsedWord) -> str | None:
        """Return the word's form in agrammatic speech, or None if it is omitted."""
        if _is_verb(word) and self.draw_bool(1 - 0.5 * self._severity):
            return word.form if word.tag == "VBG" or self.draw_bool(0.25) else word.lemma
        if _is_noun(word) or word.tag in {"JJ", "CD"}:
            return word.form.removesuffix(word.clitic) if self.draw_bool(0.85) else None
        if word.form in {"not", "never"} or word.form.endswith("n't"):
            return "no"
        return word.form if self.draw_bool(0.25 * (1 - self._severity)) else None

    def _add_phonemic_error(self, form: str) -> str:
        """Transpose two letters, or substitute a vowel for a vowel or a consonant for another."""
        letters = list(form)
        index = int(self.rng.integers(len(letters)))
        if index and self.draw_bool(0.25):
            letters[index - 1], letters[index] = letters[index], letters[index - 1]
        else:
            letter_class = _VOWELS if letters[index] in _VOWELS else _CONSONANTS
            letters[index] = self.choose(letter_class.replace(letters[index], ""))
        return "".join(letters)

    def _generate_neologism(self) -> str:
        return "".join(map(self.choose, (phrases.ONSETS, _VOWELS, phrases.CODAS, phrases.ENDINGS)))

    def _add_conjunction(self, words: list[str], probability: float) -> list[str]:
        """Prepend a conjunction with `probability`, unless the clause already starts with one."""
        if words[0] in {"and", "but", "so", "because", "which"}:
            return words
        return self._sample_optional(probability, ["and", "and", "and then", "so"]) + words

    def _sample_optional(self, probability: float, choices: Sequence[str]) -> list[str]:
        """Return a list of one of `choices` with `probability`, and otherwise an empty list."""
        return [self.choose(choices)] if self.draw_bool(probability) else []


def _get_last_determiner(words: Sequence[str]) -> str:
    """Return the last word if it is a determiner, to repeat after a hesitation, or else ""."""
    return words[-1] if words and words[-1] in {"the", "a", "her", "his"} else ""


def _is_noun(word: ParsedWord) -> bool:
    return word.tag.startswith("NN")


def _is_verb(word: ParsedWord) -> bool:
    return word.tag.startswith("VB") and word.lemma not in _AUXILIARIES and not word.clitic
