import pytest

from measure_support import as_automatic, get_item_names, make_dialogue, measure_transcript
from speechdx.tasks.discourse.cinderella import LEXICON

CORE_WORDS = LEXICON.words


@pytest.fixture
def score_turns(runtime):
    return lambda *turns: measure_transcript(runtime, make_dialogue(*turns), "cinderella")[
        "core_lexicon"
    ]


def test_all_core_words_score_94(score_turns):
    measure = score_turns("Cinderella's shoe", *CORE_WORDS[1:])
    assert (measure.value, measure.unit, len(measure.items)) == (94, "of 94", 94)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mice ran, dancing, dressed, married", "mouse run dance dress marry"),
        ("her mom told them", "she mother tell they"),
        ("she's gonna", "she be go to"),
        ("he's got", "he have get"),
        ("the prince's horse", "the prince 's horse"),
        ("it didn't fit, won't", "it do not fit will"),
        ("shoe shoe shoes", "shoe"),
        ("let's see", ""),
        ("gown carriage stepmother bed bees", ""),
        ("um, prince- uh", ""),
    ],
)
def test_inflections_count_once_and_synonyms_not_at_all(score_turns, text, expected):
    assert get_item_names(score_turns(text)) == set(expected.split())


def test_the_examiner_cues_story_words_but_not_those_of_the_instruction(score_turns):
    measure = score_turns(
        "E: Tell me the story of Cinderella and the slipper.", "Cinderella, the slipper"
    )
    assert get_item_names(measure) == {"cinderella", "the"}
    assert get_item_names(measure, "cued") == {"slipper"}


@pytest.mark.parametrize(
    ("word_count", "percentile"),
    [(20, 2.5), (37, 2.5), (38, 6), (58, 16), (73, 50), (87, 95), (93, 97.5)],
)
def test_the_percentile_follows_the_controls(score_turns, word_count, percentile):
    measure = score_turns(*CORE_WORDS[1 : word_count + 1])
    assert (measure.value, measure.percentile) == (word_count, percentile)


def test_an_automatic_transcript_gets_an_approximate_range_and_no_percentile(runtime):
    transcript = as_automatic(make_dialogue(*CORE_WORDS[1:74]))
    measure = measure_transcript(runtime, transcript, "cinderella")["core_lexicon"]
    assert (measure.percentile, measure.reference.approximate) == (None, True)
    assert (measure.reference.low, measure.reference.high) == (37.2, 87)
