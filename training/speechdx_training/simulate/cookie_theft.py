"""Simulates Cookie Theft descriptions by adding symptoms to healthy ones, at random severities."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from speechdx.nlp.parser import Parser
from speechdx.runtime.runtime import Runtime
from speechdx_training.simulate import cookie_theft_phrases as phrases
from speechdx_training.simulate.clauses import Clause, ParsedWord, parse_clauses, trim_clauses
from speechdx_training.simulate.sampling import Sampler
from speechdx_training.simulate.speaker import Speaker, read_source_texts

DEFAULT_SPEAKERS = 540
SEVERITY_RANGES = {"control": (0.0, 0.25), "ad": (0.15, 1.0)}

_MIN_WORDS = 25
_DROPPABLE_RELATIONS = {"advcl", "relcl", "acl", "appos", "amod", "advmod", "ccomp", "prep"}
_NOUN_MODIFIERS = {"det", "poss", "amod", "compound", "nummod"}
_LIGHT_VERBS = {"be", "have", "do", "go", "get", "see", "know", "think", "say", "let", "want"}


def write_speakers(
    runtime: Runtime, directory: Path, rng: np.random.Generator, count: int
) -> Iterator[Speaker]:
    """Write `count` descriptions, in lower case with no punctuation.

    Each source text is used for both groups, so that the text does not reveal the label.
    """
    texts, labels = read_source_texts("cookie-theft"), list(SEVERITY_RANGES)
    order = rng.permutation(len(texts))
    clauses = {
        text_index: parse_clauses(runtime.load(Parser), texts[text_index])
        for text_index in order[: (count + 1) // 2]
    }
    for index in range(count):
        text_index, label = order[index // 2 % len(texts)], labels[index % 2]
        words = DescriptionSimulator(rng, rng.uniform(*SEVERITY_RANGES[label])).describe(
            clauses[text_index]
        )
        file_name = f"speaker_{index + 1:04}.txt"
        (directory / file_name).write_text(" ".join(words).lower() + "\n", encoding="utf-8")
        yield Speaker(file_name, label, f"text_{text_index + 1:02}")


class DescriptionSimulator(Sampler):
    """One simulated speaker. Each symptom gets its own random strength, scaled by `severity`."""

    def __init__(self, rng: np.random.Generator, severity: float) -> None:
        super().__init__(rng)
        (
            self._omission_strength,
            self._vagueness_strength,
            self._word_finding_strength,
            self._repetition_strength,
            self._simplification_strength,
        ) = severity * rng.uniform(0.15, 1.4, 5)
        # Independent of severity: recognition drops fillers at random, so no score should use them.
        self._filler_rate = rng.uniform(0, 0.07)

    def describe(self, clauses: Sequence[Clause]) -> list[str]:
        """Return this speaker's version of a healthy description, as a list of words."""
        # The length is independent of severity. Clauses are added or dropped to reach it.
        target_length = max(_MIN_WORDS, sum(map(len, clauses)) * self.rng.uniform(0.55, 1.0))
        omitted_lemmas = {
            lemma
            for lemmas, omission_probability in phrases.OMISSION_PROBABILITIES.items()
            if self.draw_bool(omission_probability * self._omission_strength)
            for lemma in lemmas
        }
        retained_clauses = [
            c for c in clauses if not any(word.lemma in omitted_lemmas for word in c)
        ] or [clauses[0]]
        output_clauses = []
        for clause in retained_clauses:
            output_clauses.append(self._transform_clause(clause))
            if self.draw_bool(0.3 * self._repetition_strength):
                output_clauses.append(self.choose(output_clauses))
            if self.draw_bool(0.35 * self._word_finding_strength):
                output_clauses.append(self.choose(phrases.REMARKS).split())
        while sum(map(len, output_clauses)) < target_length:
            is_remark = self.draw_bool(self._word_finding_strength)
            extra_clause = (
                self.choose(phrases.REMARKS).split()
                if is_remark
                else self._transform_clause(self.choose(retained_clauses))
            )
            output_clauses.insert(
                self.rng.integers(len(output_clauses) // 2, len(output_clauses) + 1), extra_clause
            )
        return trim_clauses(output_clauses, target_length, self.rng)

    def _transform_clause(self, clause: Clause) -> list[str]:
        # Squared, so that only severe impairment reduces speech to minimal statements.
        is_minimal = self.draw_bool(1.2 * self._simplification_strength**2)
        words = (
            self._reduce_to_minimal_statement(clause)
            if is_minimal
            else self._make_vague(self._drop_modifiers(clause))
        )
        if words[0] not in {"and", "but", "so"} and self.draw_bool(
            0.1 + 0.3 * self._simplification_strength
        ):
            words.insert(0, self.choose(phrases.OPENERS))
        return self._add_disfluencies(" ".join(words).split())

    def _reduce_to_minimal_statement(self, clause: Clause) -> list[str]:
        """Reduce the clause to a minimal statement about one thing that it mentions."""
        mentioned_lemmas = [
            word.lemma for word in clause if word.lemma in phrases.MINIMAL_STATEMENTS
        ]
        if not mentioned_lemmas:
            return [self.choose(phrases.REMARKS)]
        if self.draw_bool(0.25):
            return mentioned_lemmas
        return [self.choose(phrases.MINIMAL_STATEMENTS[self.choose(mentioned_lemmas)])]

    def _drop_modifiers(self, clause: Clause) -> Clause:
        """Drop some modifiers and subordinate clauses, with all the words that depend on them."""
        dropped_positions = {
            word.position
            for word in clause
            if word.relation in _DROPPABLE_RELATIONS
            and self.draw_bool(0.35 * self._simplification_strength)
        }
        simplified = [
            w
            for w in clause
            if w.position not in dropped_positions and not w.ancestors & dropped_positions
        ]
        return simplified if len(simplified) > 2 else clause

    def _make_vague(self, clause: Clause) -> list[str]:
        """Replace some nouns and verbs with vague ones, or hesitate before a noun."""
        forms_by_position: dict[int, str] = {}
        for word in clause:
            forms_by_position[word.position] = word.form
            is_noun = word.tag in {"NN", "NNS"} and word.relation != "compound"
            if is_noun and self.draw_bool(0.75 * self._vagueness_strength):
                modifiers = [
                    other
                    for other in clause
                    if other.head == word.position
                    and other.position < word.position
                    and other.relation in _NOUN_MODIFIERS
                ]
                for other in modifiers:
                    del forms_by_position[other.position]
                forms_by_position[word.position] = (
                    self._replace_noun_phrase(word, modifiers) + word.clitic
                )
            elif is_noun and self.draw_bool(0.15 * self._word_finding_strength):
                forms_by_position[word.position] = f"{self._sample_hesitation()} {word.form}"
            elif self._is_precise_verb(word) and self.draw_bool(0.4 * self._vagueness_strength):
                doing, getting, going = phrases.EMPTY_VERBS[word.tag]
                has_object = any(o.head == word.position and o.relation == "dobj" for o in clause)
                forms_by_position[word.position] = (
                    self.choose((doing, getting)) if has_object else going
                )
        return list(forms_by_position.values())

    def _replace_noun_phrase(self, noun: ParsedWord, modifiers: Clause) -> str:
        """Return a pronoun, vague word or circumlocution for `noun` and its `modifiers`."""
        pronouns = phrases.PRONOUNS.get(noun.form.removesuffix(noun.clitic))
        if pronouns and self.draw_bool(0.7):
            subject_form, object_form = pronouns
            return subject_form if noun.relation.startswith(("nsubj", "poss")) else object_form
        is_plural = noun.tag == "NNS"
        if self.draw_bool(0.35):
            return self.choose(phrases.EMPTY_PLURAL_PHRASES if is_plural else phrases.EMPTY_PHRASES)
        prefix_words = [word.form for word in modifiers if word.relation in {"det", "poss"}]
        if self.draw_bool(0.4 * self._word_finding_strength):
            prefix_words += [self._sample_hesitation(), *prefix_words]
        replacements = phrases.EMPTY_PLURALS if is_plural else phrases.EMPTY_NOUNS
        if noun.lemma in phrases.CIRCUMLOCUTIONS and self.draw_bool(0.45):
            replacements = phrases.CIRCUMLOCUTIONS[noun.lemma]
        return " ".join([*prefix_words, self.choose(replacements)])

    def _add_disfluencies(self, words: list[str]) -> list[str]:
        """Insert fillers, and occasionally repeat the last one to three words."""
        output_words = []
        for index, word in enumerate(words):
            if self.draw_bool(self._filler_rate):
                output_words.append(self.choose(phrases.FILLERS))
            output_words.append(word)
            if len(word) <= 5 and self.draw_bool(0.004 + 0.08 * self._repetition_strength):
                output_words += words[max(0, index - self.choose(range(3))) : index + 1]
        return output_words

    def _sample_hesitation(self) -> str:
        """Return a word-finding remark or a filler."""
        return self.choose(phrases.WORD_SEARCHES if self.draw_bool(0.7) else phrases.FILLERS)

    @staticmethod
    def _is_precise_verb(word: ParsedWord) -> bool:
        is_verb = word.tag in phrases.EMPTY_VERBS
        return is_verb and not word.clitic and word.lemma not in _LIGHT_VERBS
