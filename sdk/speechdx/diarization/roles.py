"""Assigns the examiner and participant roles to speakers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise
from typing import Literal

import numpy as np

from speechdx.diarization.clustering import Mask, Values
from speechdx.diarization.phrases import Phrase
from speechdx.diarization.prompts import INSTRUCTION_WEIGHT, QUESTION_WEIGHT, compute_prompt_weights
from speechdx.types.transcript import Word

# The typical and the minimum accepted mean prompt weight of an examiner's words.
_TYPICAL_PROMPT_WEIGHT = 0.25
_MIN_PROMPT_WEIGHT = 0.15
# The minimum ratio of the examiner's mean weight to the other speaker's.
_MIN_RATIO_WITH_INSTRUCTIONS = 1.5
_MIN_RATIO_WITH_QUESTIONS = 3.0
# The fraction of a participant's words that may be instructions: a retold story can quote some.
_MAX_QUOTED_INSTRUCTION_FRACTION = 0.05
# Without prompts, a main speaker with a smaller fraction of the speech may not be the participant.
_MIN_MAIN_SPEAKER_FRACTION = 0.6


@dataclass(frozen=True, eq=False)
class Roles:
    examiner: Mask
    """The examiner's phrases."""
    basis: Literal["user", "prompts", "main_voice", "guess"]
    """With "guess", the main speaker is labeled the participant despite contrary evidence."""


def choose_roles(words: Sequence[Word], phrases: Sequence[Phrase], is_other_speaker: Mask) -> Roles:
    """The speaker who prompts is the examiner. By default, the main speaker is the participant."""
    is_main = ~is_other_speaker
    main_weights, other_weights = _split_prompt_weights(words, phrases, is_main)
    # Questions alone cannot make the main speaker the examiner: participants ask questions too.
    if is_prompting_speaker(words, phrases, is_main):
        return Roles(is_main, "prompts")
    max_instruction_fraction = max(
        _compute_instruction_fraction(other_weights), _MAX_QUOTED_INSTRUCTION_FRACTION
    )
    if _compute_instruction_fraction(main_weights) > max_instruction_fraction:
        return Roles(is_other_speaker, "guess")
    # Ignore weak cues: "you" alone is not a prompt, as in a participant's "you can see".
    has_questions = bool((other_weights >= QUESTION_WEIGHT).mean() >= _MIN_PROMPT_WEIGHT)
    has_more_questions = has_questions and _has_more_prompts(
        other_weights, main_weights, _MIN_RATIO_WITH_QUESTIONS
    )
    if _has_more_instructions(other_weights, main_weights) or has_more_questions:
        return Roles(is_other_speaker, "prompts")
    main_fraction = np.average(is_main, weights=[phrase.seconds for phrase in phrases])
    is_clear = (
        main_fraction >= _MIN_MAIN_SPEAKER_FRACTION and main_weights.mean() < _TYPICAL_PROMPT_WEIGHT
    )
    return Roles(is_other_speaker, "main_voice" if is_clear else "guess")


def is_prompting_speaker(
    words: Sequence[Word], phrases: Sequence[Phrase], speaker_mask: Mask
) -> bool:
    """Return whether a speaker gives instructions, and prompts clearly more than the others."""
    speaker_weights, other_weights = _split_prompt_weights(words, phrases, speaker_mask)
    return _has_more_instructions(speaker_weights, other_weights) and bool(
        speaker_weights.mean() >= _TYPICAL_PROMPT_WEIGHT
    )


def mark_examiner(
    words: Sequence[Word], phrases: Sequence[Phrase], examiner_mask: Mask
) -> tuple[Word, ...]:
    """Mark the words of the examiner's phrases.

    A word too short to have a phrase is marked only if it lies between two of those phrases.
    """
    examiner_indices = set(_get_word_indices(phrases, examiner_mask))
    for previous, following in pairwise(phrases):
        if {previous.indices[-1], following.indices[0]} <= examiner_indices:
            examiner_indices.update(range(previous.indices[-1], following.indices[0]))
    return tuple(
        replace(word, speaker="examiner") if index in examiner_indices else word
        for index, word in enumerate(words)
    )


def _split_prompt_weights(
    words: Sequence[Word], phrases: Sequence[Phrase], speaker_mask: Mask
) -> tuple[Values, Values]:
    """Return the prompt weights of the words in `speaker_mask`, and those of the other words."""
    weights = np.array(compute_prompt_weights(mark_examiner(words, phrases, speaker_mask)))
    return weights[_get_word_indices(phrases, speaker_mask)], weights[
        _get_word_indices(phrases, ~speaker_mask)
    ]


def _get_word_indices(phrases: Sequence[Phrase], speaker_mask: Mask) -> list[int]:
    return [index for phrase in compress(phrases, speaker_mask) for index in phrase.indices]


def _compute_instruction_fraction(weights: Values) -> float:
    return float(np.mean(weights == INSTRUCTION_WEIGHT))


def _has_more_instructions(speaker_weights: Values, other_weights: Values) -> bool:
    has_higher_fraction = _compute_instruction_fraction(
        speaker_weights
    ) > _compute_instruction_fraction(other_weights)
    return has_higher_fraction and _has_more_prompts(
        speaker_weights, other_weights, _MIN_RATIO_WITH_INSTRUCTIONS
    )


def _has_more_prompts(speaker_weights: Values, other_weights: Values, min_ratio: float) -> bool:
    return bool(speaker_weights.mean() >= max(_MIN_PROMPT_WEIGHT, min_ratio * other_weights.mean()))
