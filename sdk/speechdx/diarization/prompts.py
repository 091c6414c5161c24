"""Scores how much each sentence resembles an examiner's prompt."""

import re
from collections.abc import Iterator, Sequence

from speechdx.types.transcript import Transcript, Word

# The weight of each sentence type. An example of a weak cue is "you" in a statement.
INSTRUCTION_WEIGHT = 1.0
_SECOND_PERSON_QUESTION_WEIGHT = 0.7
QUESTION_WEIGHT = 0.5
_WEAK_CUE_WEIGHT = 0.3
# A longer sentence is split.
_MAX_SENTENCE_WORDS = 16

# Prompt-like phrases that participants use while searching for a word or clarifying the task.
_SELF_TALK = re.compile(
    r"\b(what (do|would|did) (you|they) call|whatchamacallit|you know|if you will"
    r"|(want|like|need) me to|(do|am|can|should|did|shall) i(?!.* you\b)"
    r"|let's see|let me (see|think)"
    r"|i (can't|cannot|couldn't|don't|forget|forgot|guess|see)"
    r"|what('s| is| was) (it|that|this|the word|(his|her) name)( called)?$)\b"
)
_INSTRUCTION = re.compile(
    r"\b((?<!you )tell (me|us) (\w+ )?(everything|all|about|what|more|the|that|as|a|how)"
    r"|(can|could|would) you (please )?(tell|describe|say|repeat|show|look|try|retell)"
    r"|(i|we)('d| would)? (like|want|need) you to"
    r" (\w+ )?(tell|look|describe|take|try|say|do|retell)"
    r"|(i'm|i am) (going to|gonna) (show|ask|give) you"
    r"|(do|can|did) you (see|notice|remember|recall)|do you think"
    r"|take your time|you're doing|you are doing|go ahead|keep going|you're ready"
    r"|right or wrong answers?"
    r"|as many (\w+ ){0,3}animals(?! as i )|how many (\w+ ){1,3}can you"
    r"|you('ll| will)? have (a|one|sixty) (minute|seconds)"
    r"|^(\w+ )?((have|take) a look|describe)"
    r"|what('s| is| are| was| were) (the|that|this) (\w+ ){1,2}doing"
    r"|what happen(s|ed) (next|then|after)|then what happen(s|ed))\b"
)
_INVITATION = re.compile(r"^(\w+ )?((is there )?anything else|what about|how about|(go|carry) on$)")
_SECOND_PERSON = re.compile(r"\byou(r|'re|'ve)?\b")
# Questions that participants also ask.
_AMBIGUOUS_QUESTION = re.compile(r"(\w+ )?(what else|is that (it|all|right|enough))")
_AGREEMENT = r"ok(ay)?|(all ?)?right|yes|yeah|sure|thanks|thank you"
_ENCOURAGEMENT = re.compile(
    rf"(({_AGREEMENT}) )*(m+-?h+m+|uh-huh|well done"
    r"|(that's )?(very )?(good|great|excellent|perfect|wonderful|lovely)( job)?)"
)


def compute_prompt_weights(words: Sequence[Word]) -> list[float]:
    """Return, for each word, its sentence's prompt weight, from 0 to `INSTRUCTION_WEIGHT`."""
    weights = []
    for sentence in _split_sentences(words):
        weights += [_score_sentence(sentence)] * len(sentence)
    return weights


def _score_sentence(sentence: Sequence[Word]) -> float:
    text = " ".join(word.form for word in sentence if not word.is_filler)
    if _INSTRUCTION.search(text):
        return INSTRUCTION_WEIGHT
    if _SELF_TALK.search(text):
        return 0.0
    if _AMBIGUOUS_QUESTION.fullmatch(text):
        return _WEAK_CUE_WEIGHT
    if (
        sentence[-1].punctuation == "?"
        or _INVITATION.search(text)
        or _ENCOURAGEMENT.fullmatch(text)
    ):
        return _SECOND_PERSON_QUESTION_WEIGHT if _SECOND_PERSON.search(text) else QUESTION_WEIGHT
    return _WEAK_CUE_WEIGHT if _SECOND_PERSON.search(text) else 0.0


def _split_sentences(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    for utterance in Transcript(tuple(words)).split_utterances():
        for start in range(0, len(utterance), _MAX_SENTENCE_WORDS):
            yield utterance[start : start + _MAX_SENTENCE_WORDS]
