import pytest

from speechdx.diarization.prompts import INSTRUCTION_WEIGHT, compute_prompt_weights
from speechdx.types.transcript import split_words


def compute_weight_set(text):
    return set(compute_prompt_weights(split_words(text)))


@pytest.mark.parametrize(
    "text",
    [
        "Tell me everything you see going on in this picture.",
        "Um, what is the boy doing?",
        "WHAT HAPPENED NEXT",
        "I'd like you to tell the story.",
    ],
)
def test_instructions_have_the_maximum_weight(text):
    assert compute_weight_set(text) == {INSTRUCTION_WEIGHT}


@pytest.mark.parametrize(
    "text", ["Anything else?", "What else?", "Where is she?", "Mhm.", "Okay, good."]
)
def test_ambiguous_sentences_have_an_intermediate_weight(text):
    (weight,) = compute_weight_set(text)
    assert 0 < weight < INSTRUCTION_WEIGHT


@pytest.mark.parametrize(
    "text",
    [
        "What do you call it?",
        "I can't tell you what that is.",
        "Do you want me to go on?",
        "The boy is, you know, on the stool.",
        "I don't see anything else.",
    ],
)
def test_participant_self_talk_has_zero_weight(text):
    assert compute_weight_set(text) == {0}
