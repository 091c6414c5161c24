"""Ticks, cues, spelling guesses and stop signals, and their effect on the finding."""

import pytest

from speechdx import Corrections, Tick
from speechdx.errors import TranscriptError

pytestmark = pytest.mark.slow

INSTRUCTION = "Name as many animals as you can in one minute"
# At age 74 with 12 years of education, 8 is low and 9 is borderline.
EIGHT_ANIMALS = "dog, cat, cow, pig, hen, goat, lion, tiger"


def list_statuses(result):
    return [item.status for item in result.measures["animals"].items if item.status != "doubtful"]


@pytest.mark.parametrize(
    ("text", "ticks", "expected"),
    [
        ("horse, horse", [Tick("horse", False, 0)], ["unticked", "found"]),
        ("horse, horse", [Tick("horse", True, 1)], ["found", "repeated"]),
        ("horse, horse", [Tick("horse", False, 0), Tick("horse", False, 1)], ["unticked"] * 2),
        ("sofa, sofa", [Tick("sofa", True, 0), Tick("sofa", True, 1)], ["found", "repeated"]),
        ("horse\nSTOP\nhorse", [Tick("horse", True, 2)], ["found", "repeated"]),
        ("E: Horse.\nP: horse, horse", [Tick("horse", True, 2)], ["cued", "found"]),
        ("zebka, dog", [Tick("zebka")], ["found", "found"]),
        ("zebka, zebra", [Tick("zebka")], ["found", "repeated"]),
    ],
)
def test_repeats_are_decided_after_ticks(screener, text, ticks, expected):
    result = screener.correct(screener.screen_text(text), Corrections(ticks=tuple(ticks)))
    assert list_statuses(result) == expected


def test_answers_after_an_unlabeled_time_count_and_are_doubtful(screener, score_text):
    text = "dog\ncat\ntime\nemu"
    assert score_text(text) == {"found": ["dog", "cat", "emu"], "doubtful": ["emu"]}
    assert '"STOP"' in screener.screen_text(text).warnings[0].message
    assert score_text("dog\nExaminer: Time.\nemu") == {"found": ["dog"], "late": ["emu"]}


@pytest.mark.parametrize("line", ["emu, fox", "let me think, emu, fox", "emu, fox, that's all"])
def test_an_examiner_remark_does_not_extend_over_later_answers(score_text, line):
    text = f"Examiner: {INSTRUCTION}\nPatient: dog\nExaminer: Good.\n{line}"
    assert score_text(text) == {"found": ["dog", "emu", "fox"]}


def test_a_list_on_an_examiner_line_is_rejected(screener):
    with pytest.raises(TranscriptError, match=r"Good\. emu, fox, owl' lists animals"):
        screener.screen_text("dog, cat\nExaminer: Good. emu, fox, owl")


@pytest.mark.parametrize(
    "answer",
    [
        *("horse (prompted)", "horse [given by examiner]", "big horse (with a hint)"),
        *("(cued) horse", "horse - prompted", "horse\tcued"),
    ],
)
@pytest.mark.parametrize("separator", ["\n", ", "])
def test_an_answer_with_a_cue_note_earns_no_point(score_text, answer, separator):
    text = separator.join(["dog", answer, "cat"])
    assert score_text(text) == {"found": ["dog", "cat"], "cued": ["horse"]}


@pytest.mark.parametrize(
    "note",
    [
        "unprompted",
        "not prompted",
        "laughs",
        "Examiner: Good",
        "gave up",
        "self-cued",
        "general prompt",
    ],
)
def test_other_notes_do_not_cue_an_answer(score_text, note):
    assert score_text(f"dog\nhorse ({note})") == {"found": ["dog", "horse"]}


def test_a_wrong_vowel_in_a_long_name_counts(score_text):
    assert score_text("elephent, kangeroo, buffelo")["found"] == ["elephant", "kangaroo", "buffalo"]


@pytest.mark.parametrize(
    "text",
    [
        f"Examiner: {INSTRUCTION}, for example a rabbit.\nPatient: rabbit, dog",
        f"Examiner: {INSTRUCTION}. For instance rabbits.\nPatient: rabbit, dog",
        f"{INSTRUCTION}, for example a rabbit. Go. rabbit, dog",
        "Patient: dog\nExaminer: Perhaps a rabbit?\nPatient: rabbit",
    ],
)
def test_a_name_in_an_examiner_sentence_is_a_cue(score_text, text):
    assert score_text(text) == {"found": ["dog"], "cued": ["rabbit"]}


def test_an_ambiguous_name_is_a_cue_after_an_example_marker(score_text):
    text = f"Examiner: {INSTRUCTION}, for example a seal.\nPatient: seal, dog"
    assert score_text(text) == {"found": ["dog"], "cued": ["seal"]}


def test_a_typing_error_is_preferred_to_a_spelling_guess(score_text):
    assert score_text("mose")["found"] in (["moose"], ["mouse"])


def test_a_spelling_guess_earns_no_point(screener, score_text):
    text = "dog, zebka, hoss... horse"
    guesses = ["zebka", "hoss"]
    assert score_text(text) == {
        "found": ["dog", "horse"],
        "intrusion": guesses,
        "doubtful": guesses,
    }
    assert '"zebka" (not counted, perhaps zebra)' in screener.screen_text(text).warnings[0].message


@pytest.mark.parametrize(
    ("answer", "level", "expected"),
    [
        ("girafe", "borderline", 'Check "girafe": without it the score is 8, which is low.'),
        ("zebka", "low", 'Check "zebka": with it the score is 9, which is borderline.'),
    ],
)
def test_a_level_that_depends_on_a_doubtful_answer_is_provisional(
    screener, answer, level, expected
):
    result = screener.screen_text(f"{EIGHT_ANIMALS}, {answer}")
    assert (result.finding.level, result.finding.provisional) == (level, True)
    assert result.finding.text.endswith(expected)
    checked = screener.correct(result, Corrections(checked=True)).finding
    assert (checked.level, checked.provisional) == (level, False)


@pytest.mark.parametrize("text", ["dog, girafe, zebka", f"{EIGHT_ANIMALS}, girafe, giraffe"])
def test_a_level_that_no_doubtful_answer_changes_is_final(screener, text):
    assert not screener.screen_text(text).finding.provisional
