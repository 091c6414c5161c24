import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from measure_support import get_item_names, make_dialogue, measure_transcript
from speechdx import provisioning
from speechdx.tasks.discourse.cookie_theft.picture import ACTIONS
from speechdx.tasks.discourse.cookie_theft.word_features import find_agents
from speechdx.types.transcript import Transcript, Word
from support import DATA

TAKES, FALLS, WASHES, OVERFLOWS, GIRL_ACTS, IGNORES_WATER, IGNORES_CHILDREN = ACTIONS


@pytest.fixture(scope="module")
def measure_turns(runtime):
    return lambda *turns: measure_transcript(runtime, make_dialogue(*turns), "cookie-theft")


@pytest.fixture(scope="module")
def score_units(measure_turns):
    return lambda *turns: measure_turns(*turns)["information_units"]


def test_a_full_description_earns_all_23(measure_turns):
    all_measures = measure_turns(
        "In the kitchen a boy is taking cookies from a jar in the cupboard, and his stool is "
        "falling. The girl is reaching up. The mother is drying a plate with a towel, and she "
        "doesn't notice the water overflowing from the sink. She is ignoring the children. "
        "There are cups, and curtains at the window, and a garden."
    )
    measure = all_measures["information_units"]
    assert (measure.value, measure.unit, len(measure.items)) == (23, "of 23", 23)
    assert all_measures["off_picture"].value == 0


def test_each_unit_lists_its_matching_words(score_units):
    text = "Um, the lad's nicking, uh, biscuits."
    words = make_dialogue(text).words
    words_by_unit = {
        item.name: [words[index].text for index in item.words] for item in score_units(text).items
    }
    assert {name: unit_words for name, unit_words in words_by_unit.items() if unit_words} == {
        "boy": ["lad's"],
        "cookie": ["biscuits"],
        TAKES: ["nicking"],
    }


@pytest.mark.parametrize(
    ("text", "actions"),
    [
        ("He's got his hand in the cookie jar", {TAKES}),
        ("Her brother, I think, is getting a biscuit", {TAKES}),
        ("The biscuits are being stolen by the lad", {TAKES}),
        ("The boy and his sister are stealing cookies", {TAKES, GIRL_ACTS}),
        ("He's on a stool and it's going over", {FALLS}),
        ("He is losing his balance", {FALLS}),
        ("Mom is doing the dishes", {WASHES}),
        ("The sink's running over", {OVERFLOWS}),
        ("There is water all over the floor", {OVERFLOWS}),
        ("His sister has her hand up", {GIRL_ACTS}),
        ("The lady is oblivious to the sink", {IGNORES_WATER}),
        ("The mother hasn't seen the boy", {IGNORES_CHILDREN}),
        ("The mother doesn't notice the water or the kids", {IGNORES_WATER, IGNORES_CHILDREN}),
        ("The mother is taking a cookie", set()),
        ("The boy is washing the dishes", set()),
        ("The girl is washing the dishes", set()),
        ("The cookies are being taken by the girl", {GIRL_ACTS}),
        ("The mother is falling", set()),
        ("The boy isn't falling", set()),
        ("The boy is running over to the door", set()),
        ("The mother notices the water", set()),
        ("There's a lady. Water. I don't know", set()),
        ("I fell off a roof once", set()),
        ("My daughter is here. She took my truck", set()),
    ],
)
def test_an_action_requires_the_correct_agent(score_units, text, actions):
    assert get_item_names(score_units(text)) & set(ACTIONS) == actions


@pytest.mark.parametrize(
    ("text", "verb", "agents"),
    [
        ("the plate is being dried by the mother", "dried", ["mother"]),
        ("the boy and the girl are stealing cookies", "stealing", ["boy", "girl"]),
        ("i see a boy who is trying to reach the jar", "reach", ["boy"]),
    ],
)
def test_agents_come_from_the_parse(parsed, text, verb, agents):
    _, parse = parsed(text)
    assert find_agents(parse)[text.split().index(verb)] == agents


@pytest.mark.parametrize(
    "digression",
    [
        "My mother kept her cookies in a jar by the window, and my brother fell stealing them.",
        "Could I have a glass of water, and would you close the curtains?",
        "Oh boy.",
        "Holy mother of God.",
        "I can't see any dishes or a garden.",
    ],
)
def test_a_digression_earns_no_units_and_counts_as_off_picture(measure_turns, digression):
    all_measures = measure_turns(
        f"A woman is standing at the sink. {digression} The stool is tipping over."
    )
    assert get_item_names(all_measures["information_units"]) == {"woman", "sink", "stool", FALLS}
    expected_fraction = len(make_dialogue(digression).words) / all_measures["words"].value
    assert all_measures["off_picture"].value == pytest.approx(expected_fraction, abs=0.1)


def test_small_talk_before_the_task_neither_earns_nor_cues(score_units):
    measure = score_units(
        "E: Did your daughter bring you? Would you like some water?",
        "Yes, she's outside. I was doing the dishes when she came.",
        "E: Tell me what you see in this picture.",
        "A girl is laughing, and the water is spilling.",
    )
    assert get_item_names(measure) == {"girl", GIRL_ACTS, "water", OVERFLOWS}
    assert get_item_names(measure, "cued") == set()


def test_a_retracted_noun_or_one_in_another_sense_earns_no_unit(score_units):
    assert get_item_names(score_units("She has a dish towel, and a coo- uh")) == {"dishcloth"}
    assert get_item_names(score_units("The boy is on the window, I mean the stool.")) == {
        "boy",
        "stool",
    }


def test_what_the_examiner_names_first_is_cued_and_not_scored(score_units):
    measure = score_units(
        "A stool.", "E: What is the boy doing on the stool?", "The boy is falling."
    )
    assert get_item_names(measure, "cued") == {"boy"}
    assert get_item_names(measure) == {"stool", FALLS}
    assert measure.value == 2


def test_an_action_can_be_cued(score_units):
    measure = score_units("E: Is the sink overflowing?", "Yes, the water is spilling.")
    assert get_item_names(measure, "cued") == {"sink", OVERFLOWS}
    assert get_item_names(measure) == {"water"}


def test_an_open_question_does_not_cue_its_answer(score_units):
    measure = score_units(
        "E: Take a look at this Cookie Theft picture.",
        "He's taking cookies.",
        "E: And the girl, tell me about her.",
        "She's laughing.",
        "E: What is the mother doing?",
        "Washing dishes.",
    )
    assert get_item_names(measure, "cued") == {"cookie", "girl", "woman"}
    assert get_item_names(measure) == {TAKES, GIRL_ACTS, WASHES, "dishes"}


def test_scores_agree_with_the_labeled_descriptions(score_units):
    true_positives = error_count = 0
    for case in json.loads((DATA / "held_out" / "units_1.json").read_bytes()):
        turns = case["text"].replace("Examiner:", "E:").replace("Patient:", "").splitlines()
        actual, expected = (
            get_item_names(score_units(*turns)) - set(case["arguable"]),
            set(case["units"]),
        )
        true_positives, error_count = (
            true_positives + len(actual & expected),
            error_count + len(actual ^ expected),
        )
        assert abs(len(actual) - len(expected)) <= 3, case["id"]
    assert 2 * true_positives / (2 * true_positives + error_count) >= 0.95


WORDS = st.builds(
    Word,
    st.sampled_from("boy falling um [*] coo- my mother's cookie-jar 7".split()),
    speaker=st.sampled_from(["participant", "examiner"]),
)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(WORDS, max_size=6))
def test_scoring_ignores_case_and_punctuation_for_any_words(runtime, words):
    uppercase_words = [replace(word, text=word.text.upper(), punctuation="?") for word in words]
    original_measures, uppercase_measures = (
        measure_transcript(runtime, Transcript(tuple(word_list)), "cookie-theft")
        for word_list in (words, uppercase_words)
    )
    for key in ("information_units", "off_picture"):
        assert original_measures.get(key) == uppercase_measures.get(key)
    for item in original_measures["information_units"].items:
        assert all(
            words[index].speaker == "participant" and words[index].is_lexical
            for index in item.words
        )


def test_setup_fetches_the_tagger_encoder_regardless_of_the_bundle(tmp_path, monkeypatch):
    monkeypatch.setattr(provisioning, "choose_bundle", lambda *_: None)
    assert "bert-base-uncased" in provisioning.list_required_models(tmp_path, ["cookie-theft"])
    assert "bert-base-uncased" not in provisioning.list_required_models(tmp_path, ["cinderella"])
