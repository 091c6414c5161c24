"""Converts a transcriber's cue note, as in "plum (prompted)", to an examiner's cue."""

import re
from dataclasses import replace

from speechdx.io.transcripts.annotations import tokenize_typed_text
from speechdx.nlp.languages import Language
from speechdx.tasks.word_lists.answers import find_answers
from speechdx.tasks.word_lists.lexicon import Lexicon
from speechdx.types.transcript import Word, split_words

_NOTE = re.compile(
    r"([\[({][^][(){}]{0,300}[\])}]"
    r"|\b(?:not |self-)?(?:prompted|cued|given by (?:the )?\w+)\b)",
    re.IGNORECASE,
)
# The whole note must match: "(gave up)" and "(prompted to continue)" supply no answer.
_CUE = re.compile(
    r"\W*(?:prompt(?:ed)?|cued?|hint|(?:with|after) (?:an? )?(?:cue|prompt|hint|help)"
    r"|(?:prompted|cued|given|supplied|provided|suggested) by (?:the )?\w+)\W*",
    re.IGNORECASE,
)


def tokenize_answers(lexicon: Lexicon, speech: str, language: Language) -> list[Word]:
    """Tokenize the participant's `speech`, inserting an examiner's cue before each cued answer.

    A note applies to the preceding answer, unless it starts a phrase that contains an answer.
    """
    segments = [""]
    for index, part in enumerate(_NOTE.split(speech)):
        if index % 2 and _CUE.fullmatch(part):
            segments.append("")
        else:
            segments[-1] += part
    words = tokenize_typed_text(segments[0], language)
    previous_start = 0
    for segment in segments[1:]:
        next_words = tokenize_typed_text(segment, language)
        starts_phrase = not words or bool(words[-1].punctuation)
        if starts_phrase and next_words and segment.lstrip()[0].isalpha():
            next_words = _insert_cue(lexicon, next_words, 0)
        elif words:
            words[-1] = replace(words[-1], punctuation=words[-1].punctuation or ",")
            words[previous_start:] = _insert_cue(lexicon, words[previous_start:], -1)
        previous_start = len(words)
        words += next_words
    return words


def _insert_cue(lexicon: Lexicon, words: list[Word], answer_index: int) -> list[Word]:
    """Insert the name of the answer at `answer_index` before it, as the examiner's words."""
    answers = find_answers(lexicon, words, range(len(words)))
    if not (answers and (entry := answers[answer_index].entry)):
        return words
    index = answers[answer_index].start_index
    answer_indices = {word_index for answer in answers for word_index in answer.word_indices}
    # Keep modifiers, as in "big plum", in the phrase of their answer.
    while index and not words[index - 1].punctuation and index - 1 not in answer_indices:
        index -= 1
    return [*words[:index], *split_words(f"{entry.name}.", "examiner"), *words[index:]]
