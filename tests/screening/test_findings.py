"""When there is a finding, what it says, and when it is withheld.

The texts in data/protocol.csv are model-written, and the rules were tuned on them.
"""

import csv
from dataclasses import replace

import pytest

from measure_support import as_automatic, make_dialogue
from speechdx.measures.norms import Norm
from speechdx.nlp.parser import Parser
from speechdx.reports import formatting
from speechdx.scoring.assessment import assess
from speechdx.scoring.finding import Patient
from speechdx.tasks.discourse.aphasia_protocol import PROTOCOL_TASKS
from speechdx.tasks.registry import TASK_MODULES, get_task
from speechdx.types.speech import SpeechSample
from support import DATA, EXAMPLES, MEDIA, read_held_out_texts

with (DATA / "protocol.csv").open(encoding="utf-8", newline="") as file:
    TEXTS = list(csv.reader(file))[1:]
TEXTS.append(["cinderella", "healthy", (EXAMPLES / "cinderella.txt").read_text()])


def get_text(task, kind):
    return next(text for *key, text in TEXTS if key == [task, kind])


@pytest.fixture(scope="module")
def assess_text(runtime):
    def assess_transcript(task, speech, **keywords):
        transcript = make_dialogue(speech) if isinstance(speech, str) else speech
        task = get_task(task) if isinstance(task, str) else task
        parse = runtime.load(Parser).parse(transcript)
        return assess(task, SpeechSample("text", transcript), parse, **keywords)

    return assess_transcript


def get_no_finding_code(assessment):
    assert assessment.finding is None
    main_measure = assessment.measures.get("core_lexicon")
    assert main_measure is None or (main_measure.percentile, main_measure.reference) == (None, None)
    return assessment.no_finding.code


@pytest.mark.parametrize("task", PROTOCOL_TASKS)
def test_each_task_tells_a_healthy_speaker_from_a_severely_impaired_one(assess_text, task):
    for kind, level in (("healthy", "expected"), ("severe", "low")):
        result = assess_text(task, get_text(task, kind))
        finding, core_lexicon = result.finding, result.measures["core_lexicon"]
        assert (finding.level, finding.provisional, result.no_finding) == (level, False, None)
        assert finding.percentile == core_lexicon.percentile
        assert (
            f"used {core_lexicon.value} of the task's {len(core_lexicon.items)} core words"
            in finding.text
        )
        assert result.summary.startswith(finding.text)


def test_the_finding_text_gives_both_groups_rates(assess_text):
    assert assess_text("refused-umbrella", get_text("refused-umbrella", "anomic")).finding.text == (
        "The patient used 15 of the task's 35 core words, which is low: below the 5th percentile "
        "of 133 AphasiaBank controls; about 38% of 206 people with aphasia score this or less, "
        "against under 5% of the controls."
    )


@pytest.mark.parametrize(
    ("score", "level"), [(37, "low"), (38, "borderline"), (58, "borderline"), (59, "expected")]
)
def test_levels_change_at_the_5th_and_16th_percentiles(assess_text, score, level):
    words = [item.name for item in assess_text("cinderella", "a").measures["core_lexicon"].items]
    assert assess_text("cinderella", " ".join(words[1 : score + 1])).finding.level == level


@pytest.mark.parametrize("task", PROTOCOL_TASKS)
def test_the_lists_and_norms_are_the_published_ones(assess_text, task):
    if not (norms_directory := MEDIA.parent / "norms").is_dir():
        pytest.skip("needs the tables in ../shared/norms")

    def read_rows(name, **filters):
        filters["stimulus"] = task.replace("-", "_")
        lines = (norms_directory / f"corelex_{name}.csv").read_text().splitlines()
        return [row for row in csv.DictReader(lines) if filters.items() <= row.items()]

    words = [row["lemma"] for row in read_rows("words")]
    core_lexicon = assess_text(task, " ".join(words).replace("'s", "Cinderella's shoe")).measures
    assert [
        item.name for item in core_lexicon["core_lexicon"].items if item.status == "found"
    ] == words
    (controls,) = read_rows("norms", measure="core_words", group="control")
    values = get_task(task).standard.get_norm(None, None).values
    assert values == {rank: float(controls[f"p{rank}"]) for rank in values}
    compute_thresholds = get_task(task).reliable_change["core_lexicon"]
    for band in read_rows("change", group="aphasia"):
        low, high = map(int, band["first_score"].split("-"))
        rise_thresholds = {compute_thresholds(score)[1] for score in (low, high)}
        assert rise_thresholds == {int(band["reliable_change"])}
    assert compute_thresholds(high + 1)[1] is None


@pytest.mark.parametrize(
    ("task", "baseline_score", "expected_fall", "expected_rise"),
    [
        ("cinderella", 20, 8, 11),
        ("cinderella", 66, 13, 10),
        ("cinderella", 76, 10, 8),
        ("cinderella", 94, 4, None),
        ("cat-rescue", 10, 5, 7),
        ("refused-umbrella", 30, 6, 5),
        ("sandwich", 0, 1, 6),
        ("sandwich", 25, 5, None),
        ("broken-window", 19, 6, 5),
    ],
)
def test_falls_and_rises_have_separate_thresholds(
    task, baseline_score, expected_fall, expected_rise
):
    compute_thresholds = get_task(task).reliable_change["core_lexicon"]
    assert compute_thresholds(baseline_score) == (expected_fall, expected_rise)


@pytest.mark.parametrize(
    ("task", "turns", "expected_items"),
    [
        ("broken-window", ["broke, sat, kicking, football"], "break sit kick"),
        ("cat-rescue", ["firemen, stuck, them, daddy, kitten"], "fireman stick their father"),
        ("refused-umbrella", ["your mom's raining"], "you mother rain"),
        ("sandwich", ["E: Peanut butter on bread?", "peanut butter, bread"], "peanut butter"),
    ],
)
def test_forms_count_and_the_instruction_cues_nothing(assess_text, task, turns, expected_items):
    items = assess_text(task, make_dialogue(*turns)).measures["core_lexicon"].items
    assert {item.name for item in items if item.status == "found"} == set(expected_items.split())


def test_each_text_is_ranked_as_its_own_task_and_no_other(parsed):
    unrelated_texts = [text for _, text in read_held_out_texts("unrelated")]
    for source_task, text in [
        *((task, text) for task, _, text in TEXTS),
        *(("", item) for item in unrelated_texts),
    ]:
        speech = parsed(text)
        ranked_tasks = [task for task in PROTOCOL_TASKS if assess(get_task(task), *speech).finding]
        assert ranked_tasks == [source_task] * (source_task in PROTOCOL_TASKS), text


@pytest.mark.parametrize("task", ["cookie-theft", *PROTOCOL_TASKS])
def test_the_right_task_is_named(assess_text, task):
    for other in set(PROTOCOL_TASKS) - {task}:
        (reason,) = assess_text(task, get_text(other, "healthy")).reasons
        assert reason.message.endswith(f"`task='{other}'`.")


@pytest.mark.parametrize(
    ("task", "text"),
    [
        ("broken-window", "He's spolling the dorrick, and it went clean through the fendle."),
        ("refused-umbrella", "She says take this and he says no, and then it all comes down."),
        ("cat-rescue", "Oh. Up. Up. Oh no. Here. Yeah."),
        ("sandwich", "You get two of them and you put the stuff on there, and there you go."),
        ("cinderella", "She was with the three marpins and they were all going to the dallow."),
    ],
)
def test_words_that_show_no_task_are_ranked_low_with_a_warning(assess_text, task, text):
    result = assess_text(task, text)
    assert result.finding.level == "low"
    assert result.measures["core_lexicon"].percentile == result.finding.percentile
    assert [warning.code for warning in result.warnings] in (["task_unclear"], ["off_topic"])
    for confirmed_result in (
        assess_text(task, text, force=True),
        assess_text(task, replace(make_dialogue(text), gem="a")),
    ):
        assert confirmed_result.finding == result.finding
        assert "task_unclear" not in [warning.code for warning in confirmed_result.warnings]


def test_a_cookie_theft_is_ranked_as_another_task_only_if_empty_and_with_a_warning(parsed):
    for kind, text in (
        *read_held_out_texts("cookie_theft"),
        *read_held_out_texts("cookie_theft_hard"),
    ):
        if (result := assess(get_task("cinderella"), *parsed(text))).finding:
            assert kind in {"impaired", "sparse", "empty", "jargon"} and "cookie" not in text
            assert result.warnings


def test_words_that_show_no_task_cannot_earn_an_expected_score(assess_text):
    text = (
        "You take the one out and then you get the other one, and you put it on, and then you have "
        "to put a piece of it on the two of them together, said the boy's father to the man."
    )
    assert assess_text("sandwich", text, force=True).finding.level == "expected"
    assert get_no_finding_code(assess_text("sandwich", text)) == "task_unclear"


def test_off_topic_words_are_ranked_only_with_force_or_a_gem(assess_text):
    speech = make_dialogue(
        "The nurse has a rabbit in the flowers, and the horse and police get a fence."
    )
    assert get_no_finding_code(assess_text("sandwich", speech)) == "off_topic"
    for result in (
        assess_text("sandwich", speech, force=True),
        assess_text("sandwich", replace(speech, gem="a")),
    ):
        assert result.finding.level == "low"
        assert [warning.code for warning in result.warnings] == ["off_topic"]


def test_a_cinderella_too_short_for_the_model_is_still_ranked(assess_text):
    result = assess_text("cinderella", "Cinderella. Uh. Shoe. Prince. Yeah.")
    assert (result.outcome, result.reasons[0].code) == ("not_scored", "too_few_words")
    assert (result.finding.level, result.no_finding) == ("low", None)
    assert [key for key, item in result.measures.items() if item.reference] == ["core_lexicon"]
    assert get_no_finding_code(assess_text("cinderella", "Cinderella. Shoe.")) == "too_few_words"
    assert (
        get_no_finding_code(assess_text("cinderella", "Hospital. Wife. Ambulance."))
        == "too_few_words"
    )


def test_possible_hallucinations_and_swapped_speakers_are_not_ranked(assess_text):
    assert (
        get_no_finding_code(
            assess_text("sandwich", as_automatic(make_dialogue("Thank you for watching.")))
        )
        == "task_unclear"
    )
    swapped = make_dialogue(f"E: {get_text('cat-rescue', 'healthy')}", "Alright. Yeah. Great.")
    assert get_no_finding_code(assess_text("cat-rescue", swapped)) == "speakers_unsure"


def test_a_score_below_nearly_all_patients_does_not_read_as_unlike_aphasia():
    clause = get_task("cinderella").standard.describe_prevalence(3)
    assert clause == "even among 206 people with aphasia, under 5% score this or less"


@pytest.mark.parametrize(
    ("task", "score", "control_percent"),
    [("sandwich", 15, 8), ("broken-window", 17, 26), ("cinderella", 44, 6)],
)
def test_prevalence_is_the_exact_share_including_ties(task, score, control_percent):
    clause = get_task(task).standard.describe_prevalence(score)
    assert clause.endswith(f"against about {control_percent}% of the controls")


def test_two_tasks_in_one_text_are_not_ranked(assess_text):
    both = f"{get_text('broken-window', 'healthy')} {get_text('sandwich', 'healthy')}"
    assert get_no_finding_code(assess_text("sandwich", both)) == "task_unclear"


def test_the_examiners_words_are_not_ranked(assess_text):
    prompts = "Tell me the story of Cinderella. What happened to the girl at the ball? Very good."
    assert get_no_finding_code(assess_text("cinderella", prompts)) == "speakers_unsure"


def test_an_automatic_transcript_is_provisional_and_unranked_when_flagged(assess_text):
    transcript = as_automatic(make_dialogue(get_text("cat-rescue", "anomic")))
    finding = assess_text("cat-rescue", transcript).finding
    assert finding.provisional and finding.text.startswith("On an unchecked transcript")
    for changes, code in (
        ({"speaker_method": "unsure"}, "speakers_unsure"),
        ({"misses_speech": True}, "untranscribed_speech"),
    ):
        assert (
            get_no_finding_code(assess_text("cat-rescue", replace(transcript, **changes))) == code
        )


def test_the_norm_must_fit_the_patient(assess_text):
    sandwich, text = get_task("sandwich"), get_text("sandwich", "healthy")
    by_age = replace(
        sandwich.standard,
        get_norm=lambda age, education: Norm(f"{age} and {education}", {5: 1, 95: 2}),
        age_range=(60, 89),
        needs_age=True,
    )
    task = replace(sandwich, standard=by_age)
    for patient, code in (
        (Patient(None, 12), "age_needed"),
        (Patient(59.9, 12), "no_norm_for_age"),
        (Patient(90, 12), "no_norm_for_age"),
        (Patient(70, 12, "pt"), "no_norm_for_language"),
    ):
        result = assess_text(task, text, patient=patient)
        assert get_no_finding_code(result) == code
        assert result.summary.startswith(result.no_finding.message)
    assert assess_text(task, text, patient=Patient(89.5, 0)).finding.group == "89.5 and 0"
    assert get_no_finding_code(assess_text(sandwich, text, patient=Patient(9))) == "no_norm_for_age"


def test_a_task_with_no_norm_says_so(assess_text):
    picture = (EXAMPLES / "cookie_theft.txt").read_text()
    assert get_no_finding_code(assess_text("cookie-theft", picture)) == "no_norm"
    child = assess_text("cookie-theft", picture, patient=Patient(9))
    assert not any(measure.reference for measure in child.measures.values())


@pytest.mark.parametrize("task", TASK_MODULES)
def test_every_measure_has_a_description(assess_text, task):
    words = make_dialogue(get_text("cat-rescue", "healthy")).words
    timed_words = tuple(
        replace(word, start=index, end=index + 0.5) for index, word in enumerate(words)
    )
    transcript = replace(
        make_dialogue(), words=timed_words, voiced=tuple(word.span for word in timed_words)
    )
    keys = [*assess_text(task, transcript).measures, *get_task(task).main_measures]
    assert [key for key in keys if not formatting.describe_measure(task, key)] == []
