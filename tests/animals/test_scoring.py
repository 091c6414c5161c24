"""Animal fluency scoring: answer matching, the response window, findings and warnings."""

import random
import re

import pytest

from speechdx import Result, compare
from speechdx.errors import OptionError, TranscriptError
from speechdx.nlp.languages import ENGLISH
from speechdx.tasks.word_lists.animals import LEXICON
from support import EXAMPLES

pytestmark = pytest.mark.slow

INSTRUCTION = "Name as many animals as you can in one minute."


def get_warning_codes(result):
    return [warning.code for warning in result.warnings]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dogs, dog, doggy, mice, mouse, geese, wolves, ponies", "dog, mouse, goose, wolf, pony"),
        ("hippo, hippopotamus, ladybird, ladybug, budgie", "hippopotamus, ladybird, budgerigar"),
        ("bird, robin, unicorn, cow, calf, poodle", "bird, robin, unicorn, cow, calf, poodle"),
        ("sea lion, lion, sea-horse, horse", "sea lion, lion, seahorse, horse"),
        ("bear, black bear, big bear, black cat, white cat", "bear, black bear, cat"),
        ("koala bear, tuna fish, cobra snake, lion cub", "koala, tuna, cobra, lion"),
        ("tiger shark\ntiger\nshark\ncat fish", "tiger shark, tiger, shark, catfish"),
        ("dog cat fish lion tiger shark", "dog, cat, fish, lion, tiger, shark"),
        ("whale tiger shark ape spider monkey", "whale, tiger shark, ape, spider monkey"),
        ("polar... um... bear, fly, seal", "polar bear, fly, seal"),
        ("bear with me, I'll have a go at it, it does fly, ele- emu", "emu"),
        ("Animals, you say. I have a minute, so, like, dog, cat", "dog, cat"),
        ("DogCatHorseTableLionZebra", "dog, cat, horse, lion, zebra"),
    ],
)
def test_distinct_animals_are_identified(score_text, text, expected):
    assert ", ".join(score_text(text)["found"]) == expected


def test_misspellings_count_and_are_flagged(screener, score_text):
    text = "elefant, girafe, hors, cheeta, dear, polar baer, rinoceros, aligater, zeebra, dgo"
    expected = "elephant giraffe horse cheetah deer polar bear rhinoceros alligator zebra dog"
    for typed_text in (text, text.replace(",", "")):
        assert " ".join(score_text(typed_text)["found"]) == expected
    assert score_text(text)["doubtful"] == text.split(", ")
    (warning,) = screener.screen_text(text).warnings
    assert warning.code == "doubtful_words"
    assert '"girafe" (counted, as giraffe)' in warning.message


def test_english_words_are_intrusions_even_if_spelled_like_an_animal(score_text):
    words = ["table", "house", "boat", "chair", "hat", "teddy bear", "fire engine", "zorblat"]
    items = score_text("dog, " + ", ".join(words))
    assert (items["found"], items["intrusion"]) == (["dog"], words)
    assert {"house", "zorblat"} <= set(items["doubtful"])
    assert score_text("I had a dog called Rex.") == {"found": ["dog"]}
    assert score_text("dog table cat spoon cow")["intrusion"] == ["table", "spoon"]


def test_asking_whether_an_animal_was_said_is_not_a_repeat(score_text):
    assert score_text("dog, cat, dogs, cow, did I say cat?, dog")["repeated"] == ["dog", "dog"]


def test_clusters_and_switches(screener):
    measures = screener.screen_text("cow, pig, hen, shark, robin, eagle, table, ant").measures
    values = [measures[key].value for key in ("clusters", "switches", "cluster_size")]
    assert values == [2, 3, 0.75]


@pytest.mark.parametrize(
    "text",
    [
        f"Examiner: {INSTRUCTION} For example, a dog.\nPatient: Dog, cat, cow.",
        f"{INSTRUCTION} For example, a dog. Go. Dog, cat, cow.",
        "Tell me all the animals you can think of, such as a dog, a horse or a hen.\ndog\ncat\ncow",
        f"Examiner: {INSTRUCTION}\nPatient: Cat.\nExaminer: What about dogs?\nPatient: Dog. Cow.",
        "Patient: Cat.\nWife: Say dog.\nPatient: Dog. Cow.",
    ],
)
def test_an_animal_that_another_speaker_said_first_is_cued(score_text, text):
    assert score_text(text) == {"cued": ["dog"], "found": ["cat", "cow"]}


def test_practice_answers_and_answers_after_stop_are_not_counted(score_text):
    text = (
        "Examiner: First, some clothes.\nPatient: Shirt, socks.\n"
        f"Examiner: {INSTRUCTION}\nPatient: Dog.\n"
        "Examiner: Don't stop. Any more animals?\nPatient: Cat.\n"
        "Examiner: Time's up.\nPatient: Oh, zebra!"
    )
    assert score_text(text) == {"found": ["dog", "cat"], "late": ["zebra"]}


def test_the_minute_starts_when_the_instruction_ends_and_not_at_a_reminder(screener, score_text):
    text = (
        f"[00:10 - 00:20] Examiner: {INSTRUCTION}\n[00:36 - 00:38] Examiner: Any animal at all.\n"
        "[00:40 - 00:41] Patient: Dog.\n[01:19 - 01:21] Patient: Cat.\n"
        "[01:22 - 01:23] Patient: Cow."
    )
    assert score_text(text) == {"found": ["dog", "cat"], "late": ["cow"]}
    measures = screener.screen_text(text).measures
    assert [measures[f"animals_{start}_{start + 15}"].value for start in (0, 15, 30, 45)] == [
        0,
        1,
        0,
        1,
    ]


def test_with_no_instruction_the_start_is_assumed_or_given(screener, score_text):
    text = "0:20 dog\n0:50 cat\n1:15 cow\n1:25 pig"
    assert score_text(text)["late"] == ["pig"]
    assert get_warning_codes(screener.screen_text(text)) == ["start_assumed"]
    assert score_text(text, start=10)["late"] == ["cow", "pig"]
    assert get_warning_codes(screener.screen_text(text, start=10)) == []


@pytest.mark.parametrize(
    "text",
    ["Um, I don't know. I can't think of any.", "table\nchair", f"Examiner: {INSTRUCTION}", "Hmm."],
)
def test_a_list_without_animals_is_ranked_only_if_forced(screener, text):
    result = screener.screen_text(text)
    assert (result.measures["animals"].value, result.finding) == (0, None)
    assert result.no_finding.code == "task_unclear"
    assert screener.screen_text(text, force=True).finding.level == "low"


@pytest.mark.parametrize(
    "text", ["No response", "Animal fluency\n(no response)", "Patient ID: 4\nTotal: 0"]
)
def test_a_recorded_lack_of_response_scores_zero(screener, text):
    result = screener.screen_text(text)
    assert (result.measures["animals"].value, result.finding.level) == (0, "low")


@pytest.mark.parametrize(
    "text",
    [
        "Animal fluency\nName:\nMedication: none\n1.\n2.",
        "Repeats: none\nTotal: 14",
        "Not done",
        "N/A",
        "Animal fluency\nunable to complete - hearing aid broken\nTotal: 0",
        f"Examiner: {INSTRUCTION}\n(declined)",
    ],
)
def test_an_empty_form_a_total_or_a_skipped_test_is_not_scored(screener, text):
    result = screener.screen_text(text)
    assert (result.outcome, result.finding) == ("not_scored", None)
    assert "animals" not in result.measures
    assert '"no response"' in result.reasons[0].message


def test_a_test_that_was_stopped_early_is_ranked_only_if_good_or_forced(screener):
    def screen_stopped_test(answers, **options):
        text = f"0:00 Examiner: {INSTRUCTION}\n0:04 Patient: {answers}\n0:30 Examiner: Stop."
        return screener.screen_text(text, patient_id="1", **options)

    poor_result = screen_stopped_test("dog, cat", date="2025-01-01")
    assert (poor_result.finding, poor_result.no_finding.code) == (None, "short_minute")
    assert screen_stopped_test("dog, cat", force=True).finding.level == "low"
    good_result = screen_stopped_test(", ".join(_sample_animals(0, 16)), date="2025-06-01")
    assert (good_result.finding.level, get_warning_codes(good_result)) == (
        "expected",
        ["short_minute"],
    )
    assert "visit_in_doubt" in get_warning_codes(compare([poor_result, good_result]))
    assert screener.screen_text("0:02 dog\n0:20 cat\nSTOP").finding.level == "low"


def test_other_tasks_and_languages_are_not_ranked(screener):
    for name in ("cookie_theft", "cinderella"):
        assert screener.screen(EXAMPLES / f"{name}.txt").reasons[0].code == "wrong_task"
    fruit = "apple, pear, banana, plum, cherry, grape, lemon, mango, peach, apricot, fig, melon"
    assert screener.screen_text(fruit).no_finding.code == "task_unclear"
    letter_fluency = (
        "Examiner: Say as many words as you can that begin with F.\nPatient: Fish, fox, fan."
    )
    assert screener.screen_text(letter_fluency).no_finding.code == "task_unclear"
    spanish = "perro, gato, caballo, vaca, oveja, conejo, pájaro, cerdo, ratón, león"
    assert screener.screen_text(spanish).reasons[0].code == "not_english"
    assert screener.screen_text("llama, iguana, puma, alpaca, armadillo, piranha").finding
    with pytest.raises(OptionError, match="only in English"):
        screener.screen_text(spanish, language="es")


def test_a_long_list_round_trips_through_json(screener):
    result = screener.screen_text("dog, dog, table, girafe, " + ", ".join(_sample_animals(0, 35)))
    assert Result.from_json(result.to_json()) == result


@pytest.mark.parametrize("seed", range(5))
def test_any_animals_count_once_each_in_any_order(score_text, seed):
    animal_names = _sample_animals(seed, 60)
    assert score_text("\n".join(animal_names + animal_names[:9])) == {
        "found": animal_names,
        "repeated": animal_names[:9],
    }


def test_every_lexicon_variant_matches_its_entry(score_text):
    entry_by_variant = {variant.text: variant.entry.name for variant in LEXICON.variants.values()}
    items = score_text(",\n".join(entry_by_variant))
    assert items.keys() == {"found", "repeated"}
    assert items["found"] == list(dict.fromkeys(entry_by_variant.values()))


@pytest.mark.parametrize("seed", range(40))
def test_any_text_gives_a_result_or_a_clear_error(screener, seed):
    parts = f"dog|sea|lion|\n|\n|,|:|-|0:15|0-15 s|Examiner:|Patient:|{INSTRUCTION}"
    parts += "|go|like|[|]|\u732b|1.|um|or| | "
    rng = random.Random(seed)
    text = " ".join(rng.choices(parts.split("|"), k=rng.randrange(1, 40)))
    try:
        result = screener.screen_text(text)
    except TranscriptError as error:
        assert error.code == "unclear_speaker"
    else:
        count = result.measures["animals"].value if result.transcript.words else 0
        assert count <= len(re.findall("dog|lion", text))


def test_the_recognizer_prompt_names_no_animal():
    assert LEXICON.variants.keys().isdisjoint(re.findall("[a-z]+", ENGLISH.filler_prompt.lower()))


def _sample_animals(seed, count):
    return random.Random(seed).sample(
        sorted({variant.entry.name for variant in LEXICON.variants.values()}), count
    )
