"""Which speech is rejected, and which is scored with an `off_topic` warning."""

import re
from dataclasses import replace

import pytest

from measure_support import as_automatic, make_dialogue
from speechdx.scoring.assessment import assess
from speechdx.tasks.registry import get_task
from speechdx.types.speech import SpeechSample
from speechdx.types.transcript import Span, Transcript
from speechdx_training.simulate.speaker import read_source_texts
from support import read_held_out_texts

OTHER_TASK = {"cookie-theft": "cinderella", "cinderella": "cookie-theft"}
TASKS = list(OTHER_TASK)


def get_rejection_codes(task, sample, parse=()):
    return [notice.code for notice in assess(get_task(task), sample, parse).reasons]


def get_notice_codes(task, sample, parse):
    assessment = assess(get_task(task), sample, parse)
    return [notice.code for notice in (*assessment.reasons, *assessment.warnings)]


def assert_is_scored_but_off_topic(task, sample, parse):
    assessment = assess(get_task(task), sample, parse)
    warnings = [notice.code for notice in assessment.warnings]
    assert (assessment.outcome, warnings) == ("measured", ["off_topic"]), sample.transcript.text


@pytest.mark.parametrize(
    ("task", "name"),
    [
        ("cookie-theft", "cookie_theft"),
        ("cookie-theft", "cookie_theft_hard"),
        ("cinderella", "cinderella"),
    ],
)
def test_sparse_empty_tangential_and_jargon_speech_is_scored(parsed, task, name):
    for _, text in read_held_out_texts(name):
        assert set(get_notice_codes(task, *parsed(text))) <= {"task_unclear"}, text


def test_long_jargon_is_scored(parsed):
    jargon = " ".join(
        text for label, text in read_held_out_texts("cinderella") if label == "non_comprehension"
    )
    assert get_notice_codes("cinderella", *parsed(jargon)) == []


@pytest.mark.parametrize(
    ("task", "text"),
    [
        ("cinderella", "Girl. Wash. Dishes. Sink. Floor. Sister, mean. Dance. Shoe. Yeah."),
        ("cinderella", "tan tan tan tan tan tan tan tan tan tan tan tan"),
        ("cookie-theft", "da da da da da la la da da da da"),
        ("cookie-theft", "I don't know, I haven't got my glasses. I can't do it, dear."),
        ("cookie-theft", "A boy and a lady, washing. " + read_held_out_texts("unrelated")[3][1]),
    ],
)
def test_severely_impaired_speech_is_scored(parsed, task, text):
    assert set(get_notice_codes(task, *parsed(text))) <= {"task_unclear"}


@pytest.mark.parametrize("task", TASKS)
def test_each_tasks_texts_are_accepted_and_identified_under_the_other_task(parsed, task):
    for text in read_source_texts(task):
        sample, parse = parsed(text)
        assert get_notice_codes(task, sample, parse) == [], text
        (rejection,) = assess(get_task(OTHER_TASK[task]), sample, parse).reasons
        assert rejection.code == "wrong_task", text
        assert rejection.message.endswith(f". If it is, use `task='{task}'`.")


def test_other_subjects_are_scored_with_a_warning(parsed):
    short_text = "I went to the bank about my mortgage and then bought petrol for the car."
    recipe = (
        "Pour two cups of water into a bowl, add the flour, yeast, salt and olive oil, and knead "
        "the dough for ten minutes. Spread tomato sauce, cheese, onions, peppers, mushrooms and "
        "basil on the base, and bake the pizza on a tray in a hot oven."
    )
    for text in [short_text, recipe, *(text for _, text in read_held_out_texts("unrelated"))]:
        sample, parse = parsed(text)
        for task in TASKS:
            assert_is_scored_but_off_topic(task, sample, parse)


def test_real_speech_on_other_subjects_is_scored_with_a_warning(parsed, media):
    files = [*media.glob("speech/*.txt"), *media.glob("dialog/*.txt")]
    texts = [re.sub(r"(?m)^\w+: ", "", file.read_text()) for file in files]
    long_texts = [text for text in texts if len(text.split()) >= 75]
    assert len(long_texts) >= 10
    for text in long_texts:
        sample, parse = parsed(text)
        for task in TASKS:
            assert_is_scored_but_off_topic(task, sample, parse)


@pytest.mark.parametrize(
    "text",
    [
        "El niño está robando galletas y la madre lava los platos en la cocina.",
        "Der Junge steht auf dem Hocker und die Mutter wäscht das Geschirr ab.",
        "Le garçon est sur un tabouret et la mère fait la vaisselle.",
        "De jongen staat op een kruk en het water loopt over de rand van de gootsteen.",
        "Chłopiec stoi na stołku i sięga po ciastka, a mama zmywa naczynia w kuchni.",
        "Mvulana amesimama juu ya kiti akichukua biskuti huku mama yake akiosha vyombo jikoni "
        "bila kuona maji yakimwagika sakafuni.",
        "Мальчик стоит на табуретке и берёт печенье.",
        "男孩站在凳子上拿饼干。妈妈在洗碗。",
    ],
)
def test_text_in_another_language_is_refused(parsed, text):
    assert get_rejection_codes("cookie-theft", *parsed(text)) == ["not_english"]


def test_speech_in_another_language_is_refused():
    transcript = as_automatic(Transcript((), (Span(0, 9),)))
    sample = SpeechSample("call", transcript, foreign_language="es")
    assert get_rejection_codes("cinderella", sample) == ["not_english"]


def test_silence_is_told_apart_from_speech_with_no_words():
    empty_transcript = as_automatic(Transcript(()))
    assert get_rejection_codes("cinderella", SpeechSample("", empty_transcript)) == ["no_speech"]
    assert get_rejection_codes(
        "cinderella", SpeechSample("", replace(empty_transcript, voiced=(Span(0, 9),)))
    ) == ["too_few_words"]


def test_ten_words_are_needed_not_counting_fillers_or_the_examiner():
    nine_words = make_dialogue(
        "E: Tell me what you see.", "Um, the boy is on the, uh, stool and he falls"
    )
    assert get_rejection_codes("cookie-theft", SpeechSample("", nine_words)) == ["too_few_words"]
    assert (
        get_rejection_codes(
            "cookie-theft",
            SpeechSample("", make_dialogue("the boy is on the stool and he falls off")),
        )
        == []
    )


def test_jargon_with_no_word_of_the_task_is_scored(parsed):
    template = "the {} was in the {} with the ticket and a {} so the {} took the pencil to the {} "
    template += "and the tractor had a {} on the mountain with the sandwich and the fence"
    jargon = template.format("zotten", "pluffo", "pruskus", "kornon", "wiget", "glarble")
    real_words = template.format("driver", "depot", "parcel", "clerk", "office", "puncture")
    assert get_rejection_codes("cinderella", *parsed(jargon)) == []
    assert_is_scored_but_off_topic("cinderella", *parsed(real_words))
