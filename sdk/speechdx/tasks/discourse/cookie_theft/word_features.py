"""The unit tagger's input features, shared by inference and training.

Retrain the tagger (`make tagger`) after changing them. Adding a synonym needs no retraining.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from speechdx.nlp.inflection import make_word_set, split_word_parts
from speechdx.nlp.parser import Parse
from speechdx.tasks.discourse.cookie_theft import picture
from speechdx.tasks.discourse.cookie_theft.picture import ENTITIES
from speechdx.types.audio import Floats
from speechdx.types.transcript import UNINTELLIGIBLE, Transcript

_NOUN_CATEGORIES = (
    *ENTITIES.values(),
    picture.CHILDREN,
    picture.TAP,
    picture.FLOOR,
    make_word_set("he him his"),
    make_word_set("she her"),
    make_word_set("it"),
    make_word_set("they them their"),
    make_word_set("i me we us"),
    make_word_set("you your"),
)
_WORD_CATEGORIES = (
    *_NOUN_CATEGORIES,
    *picture.ACTION_CATEGORIES,
    make_word_set("my our mine"),
    make_word_set("not n't no never neither nor without"),
)

_RELATIVE_PRONOUNS = {"who", "which", "that"}
# Unpunctuated speech can parse as a long chain of clauses, so limit the search up the tree.
_MAX_DEPTH = 5


def list_taggable_words(transcript: Transcript) -> list[int]:
    """Return the indices of the intelligible words, each of which gets a row of features."""
    return [index for index, word in enumerate(transcript.words) if word.text != UNINTELLIGIBLE]


def extract_word_features(
    transcript: Transcript, parse: Parse, embed: Callable[[Sequence[str]], Floats]
) -> dict[str, Floats]:
    """Return each word's embedding, and "clues": its speaker, category and agent's category."""
    indices = list_taggable_words(transcript)
    words = [transcript.words[index] for index in indices]
    is_examiner = np.array([word.speaker == "examiner" for word in words])
    # Embed each speaker separately, so that the graphs can reuse the participant's cached pass.
    rows_by_speaker = [np.flatnonzero(is_examiner), np.flatnonzero(~is_examiner)]
    speaker_embeddings = [
        embed([words[row].form for row in rows]) for rows in rows_by_speaker if len(rows)
    ]
    embeddings = np.concatenate(speaker_embeddings)[np.argsort(np.concatenate(rows_by_speaker))]

    # The last token of a word wins: in "she's", that is the clitic, which is the verb.
    agents_by_word = {
        token.word: agents for token, agents in zip(parse, find_agents(parse), strict=True)
    }
    indicators = [
        [
            word.speaker == "examiner",
            *_match_categories(split_word_parts(word.form), _WORD_CATEGORIES),
            *_match_categories(agents_by_word.get(index, ()), _NOUN_CATEGORIES),
        ]
        for index, word in zip(indices, words, strict=True)
    ]
    return {"embeddings": embeddings, "clues": np.array(indicators, np.float32)}


def _match_categories(forms: Sequence[str], categories: Sequence[frozenset[str]]) -> list[bool]:
    return [not category.isdisjoint(forms) for category in categories]


def find_agents(parse: Parse) -> list[list[str]]:
    """Return each token's clause subjects, or the "by" agents if the clause is passive."""
    children = defaultdict(list)
    for index, token in enumerate(parse):
        children[token.head, token.relation].append(index)

    def find_agent_indices(index: int) -> list[int]:
        for _ in range(_MAX_DEPTH):
            agents = [
                noun
                for preposition in children[index, "agent"]
                for noun in children[preposition, "pobj"]
            ]
            subjects = agents or children[index, "nsubj"] or children[index, "nsubjpass"]
            if explicit_subjects := [
                subject for subject in subjects if parse[subject].text not in _RELATIVE_PRONOUNS
            ]:
                return [
                    *explicit_subjects,
                    *(
                        conjunct
                        for subject in explicit_subjects
                        for conjunct in children[subject, "conj"]
                    ),
                ]
            if parse[index].relation in {"relcl", "acl"}:
                return [parse[index].head]
            index = parse[index].head
        return []

    return [
        [parse[agent].text for agent in find_agent_indices(index)] for index in range(len(parse))
    ]
