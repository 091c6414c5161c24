import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from measure_support import as_automatic, make_dialogue, make_timed_transcript, measure_transcript
from support import EXAMPLES, ROOT

TASKS = ["cookie-theft", "cinderella"]
PICTURE = (EXAMPLES / "cookie_theft.txt").read_text()
STORY = (EXAMPLES / "cinderella.txt").read_text()
TEXT = f"{PICTURE} {STORY}"


@pytest.fixture(scope="module")
def compute_measures(runtime):
    return lambda transcript, task="cookie-theft": measure_transcript(runtime, transcript, task)


def get_values(measures, *names):
    return [measures[name].value for name in names]


def test_counts_of_words_fillers_and_repetitions(compute_measures):
    measures = compute_measures(
        make_dialogue("Um. The the boy is on a, uh, on a sto- stool. He falls.")
    )
    assert get_values(measures, "words", "fillers", "repetitions", "mlu") == [11, 2, 2, 4]


@pytest.mark.parametrize(
    ("text", "repetitions", "length"),
    [("Cookie. " * 12, 11, 1), ("Oh dear. Oh dear. Oh oh dear.", 2, 2)],
)
def test_a_recurring_utterance_keeps_its_length(compute_measures, text, repetitions, length):
    assert get_values(compute_measures(make_dialogue(text)), "repetitions", "mlu") == [
        repetitions,
        length,
    ]


def test_word_class_ratios(compute_measures):
    measures = compute_measures(make_dialogue("she washes the dishes in the kitchen"))
    names = ("idea_density", "noun_verb_ratio", "pronoun_noun_ratio")
    assert get_values(measures, *names) == [round(2 / 7, 3), 2, 0.5]


def test_lexical_diversity_is_the_mean_over_windows_of_twenty(compute_measures):
    assert compute_measures(make_dialogue("the boy takes cookies " * 10))["mattr"].value == 4 / 20
    assert "mattr" not in compute_measures(make_dialogue("the boy takes cookies " * 4))


def test_rates_exclude_examiner_turns_and_response_latency(compute_measures):
    transcript = make_timed_transcript(
        ("E: What do you see?", 0, 2), ("a boy on a", 10, 12), ("um tall stool", 14, 16)
    )
    names = ("speaking_time", "speech_rate", "articulation_rate", "words")
    assert get_values(compute_measures(transcript), *names) == [6, 60, 90, 6]
    assert compute_measures(transcript, "cinderella")["core_word_rate"].value == 20


def test_prompts_are_counted_and_acknowledgements_are_not(compute_measures):
    measures = compute_measures(
        make_dialogue(
            "E: What do you see?", "The boy is", "E: Mhm. Okay.", "up.", "E: And the sink?"
        )
    )
    assert get_values(measures, "prompts", "cued", "mlu") == [2, 1, 4]


def test_measures_that_need_times_are_absent_without_them(compute_measures):
    assert not compute_measures(make_dialogue(TEXT)).keys() & {
        "speech_rate",
        "articulation_rate",
        "pauses",
    }


def test_the_approximate_older_adult_range_applies_only_to_cookie_theft(compute_measures):
    idea_density = compute_measures(make_dialogue(PICTURE))["idea_density"]
    assert (idea_density.reference.approximate, idea_density.percentile) == (True, None)
    assert compute_measures(make_dialogue(STORY), "cinderella")["idea_density"].reference is None


@pytest.mark.parametrize(
    ("task", "main_key"), [("cookie-theft", "information_units"), ("cinderella", "core_lexicon")]
)
def test_the_main_measure_comes_first_even_with_no_words(compute_measures, task, main_key):
    measures = compute_measures(make_dialogue(), task)
    assert (next(iter(measures)), measures[main_key].value) == (main_key, 0)


@pytest.mark.parametrize("task", TASKS)
def test_case_affects_no_measure_and_punctuation_affects_only_mlu(compute_measures, task):
    expected = compute_measures(make_dialogue(TEXT), task)
    assert compute_measures(make_dialogue(TEXT.upper()), task) == expected
    unpunctuated_measures = compute_measures(make_dialogue(re.sub(r"[.,?!]", "", TEXT)), task)
    assert unpunctuated_measures.pop("mlu").value == pytest.approx(
        expected.pop("mlu").value, rel=0.3
    )
    assert unpunctuated_measures == expected


def test_an_automatic_transcript_makes_measures_provisional(compute_measures):
    manual = make_timed_transcript((TEXT, 0, 100))
    assert {measure.provisional for measure in compute_measures(manual).values()} == {False}
    assert {measure.provisional for measure in compute_measures(as_automatic(manual)).values()} == {
        True
    }


@pytest.mark.parametrize("task", TASKS)
def test_every_measure_is_defined_in_the_docs(compute_measures, task):
    documentation = (ROOT / "docs" / "measures.md").read_text()
    measures = compute_measures(make_timed_transcript((TEXT, 0, 100), (TEXT, 101, 200)), task)
    assert [name for name in measures if f"`{name}`" not in documentation] == []


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(
                ["um", "[*]", "bo-", "she's falling.", "E: the boy", "it", "dish", "7"]
            ),
            st.floats(0, 9),
            st.floats(0, 2),
        ),
        max_size=8,
    )
)
def test_any_speech_gives_finite_measures(compute_measures, turns):
    transcript = make_timed_transcript(
        *((text, start, start + length) for text, start, length in turns), voiced=[(1, 4), (5, 8)]
    )
    for task in TASKS:
        assert all(
            0 <= measure.value < math.inf for measure in compute_measures(transcript, task).values()
        )
