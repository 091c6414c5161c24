"""`Screener.correct`: rescoring with corrections, with the uncorrected result preserved."""

import json
import pickle
from dataclasses import replace
from importlib.resources import files

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bundle_support import make_evaluated_bundle
from speechdx import Corrections, InputError, Result, Screener, Tick, WordChange
from speechdx.bundle.format import AsrUsed
from speechdx.reports import chart_note
from speechdx.reports.page import render_page
from speechdx.types.notice import Notice
from support import EXAMPLE, EXAMPLES, make_silence

pytestmark = pytest.mark.slow

PICTURE_TEXT = (
    "Examiner: Look at the sink.\nPatient: The boy is on a tool. He takes a cookie from the jar."
)
ANIMAL_LIST = "dog, cat, dog, table, horse"


@pytest.fixture(scope="module")
def screener():
    return Screener(device="cpu", age=74, education=12)


@pytest.fixture(scope="module")
def animal_screener(screener):
    return screener.with_task("animal-fluency")


@pytest.fixture(scope="module")
def audio_result(screener):
    return screener.screen(EXAMPLE, end=15, detail=True)


def reload_result(result):
    return Result.from_json(result.to_json())


def find_word_index(result, text):
    return [word.form for word in result.transcript.words].index(text)


def get_item_statuses(result, key="information_units"):
    return {item.name: item.status for item in result.measures[key].items}


@pytest.mark.parametrize(
    ("task", "text", "options"),
    [
        ("cookie-theft", PICTURE_TEXT, {}),
        ("cookie-theft", (EXAMPLES / "cinderella.txt").read_text()[:400], {"force": True}),
        (
            "cinderella",
            "@Begin\n@G:\tCinderella\n*PAR:\tthe thing went there and so on .\n@End",
            {},
        ),
        ("animal-fluency", "[00:00 - 00:40] dog, cat, tabel\n[00:40 - 00:50] horse", {}),
        (
            "narrative",
            "Eu fui à praia com a minha família, ahn, e nós comemos peixe.",
            {"language": "pt"},
        ),
    ],
)
def test_no_correction_changes_nothing_even_after_storing(screener, task, text, options):
    screener = screener.with_task(task)
    result = screener.screen_text(text, **options)
    assert screener.correct(reload_result(result), Corrections()) == result


def test_retyping_and_reassigning_score_as_the_corrected_text_does(screener):
    result = screener.screen_text(PICTURE_TEXT)
    changes = [
        WordChange(find_word_index(result, "tool"), "stool"),
        WordChange(find_word_index(result, "jar"), ""),
    ]
    changes += (WordChange(word, speaker="participant") for word in range(4))
    corrected = screener.correct(result, Corrections(tuple(changes)))
    typed_result = screener.screen_text(
        "Look at the sink. The boy is on a stool. He takes a cookie from the."
    )
    assert (corrected.measures, corrected.model) == (typed_result.measures, typed_result.model)
    assert [get_item_statuses(version)["sink"] for version in (result, corrected)] == [
        "cued",
        "found",
    ]
    assert corrected.machine == result and reload_result(corrected) == corrected
    schema = json.loads((files("speechdx") / "result.schema.json").read_text())
    jsonschema.validate(corrected.to_dict(), schema)


def test_ticks_change_the_score_and_are_attributed_to_the_clinician(screener):
    result = screener.screen_text(PICTURE_TEXT)
    ticks = (Tick("sink"), Tick("stool"), Tick("boy", counts=False), Tick("cookie"))
    ticked = screener.correct(result, Corrections(ticks=ticks))
    before, after = (version.measures["information_units"] for version in (result, ticked))
    assert (after.value, ticked.measures["cued"].value) == (before.value + 1, 0)
    assert {item.name for item in after.items if item.by_clinician} == {"sink", "stool", "boy"}
    expected_note = (
        f"The clinician changed 3 items. Before that: information units {before.value} of 23."
    )
    assert expected_note in chart_note(ticked) and "“boy” unticked" in render_page(
        ticked, audio=False
    )


def test_a_tick_stays_on_its_own_answer_when_words_before_it_change(animal_screener):
    result = animal_screener.screen_text(ANIMAL_LIST)
    ticks = (Tick("dog", word=2), Tick("table", word=3), Tick("horse", False, word=4))
    corrected = animal_screener.correct(
        result, Corrections((WordChange(1, "cat, cow, pig"),), ticks)
    )
    items = corrected.measures["animals"].items
    assert [(item.name, item.by_clinician) for item in items if item.status == "found"] == [
        *((name, False) for name in ("dog", "cat", "cow", "pig")),
        ("table", True),
    ]
    assert [corrected.measures[key].value for key in ("repeats", "intrusions")] == [1, 0]
    assert "named 5 animals" in corrected.finding.text


def test_an_animal_that_is_not_in_the_list_cannot_be_ticked(animal_screener):
    with pytest.raises(InputError, match=r"no item 'zebra'.*retype"):
        animal_screener.correct(
            animal_screener.screen_text(ANIMAL_LIST), Corrections(ticks=(Tick("zebra"),))
        )


def test_a_new_date_removes_the_date_warning(animal_screener):
    result = animal_screener.screen_text("Date: 2026-03-04\ndog, cat", date="2026-05-01")
    redated_results = (
        animal_screener.correct(result, Corrections(), date=day)
        for day in (result.date, "2026-03-04")
    )
    assert [[warning.code for warning in version.warnings] for version in redated_results] == [
        ["date_differs"],
        [],
    ]


def test_only_checking_makes_a_result_final(screener, audio_result):
    warnings = (
        Notice("speakers_unsure", "Two voices.", stage="recognition"),
        Notice("clipping", "Too loud."),
    )
    unsure_transcript = replace(audio_result.transcript, speaker_method="unsure")
    result = replace(audio_result, transcript=unsure_transcript, warnings=warnings)
    words = (WordChange(2, "two words"),)
    edited = screener.correct(result, Corrections(words))
    assert edited.measures["words"].provisional and edited.warnings[:2] == warnings
    checked = screener.correct(edited, Corrections(words, checked=True))
    assert (checked.transcript.origin, checked.warnings) == ("checked", warnings[1:])
    assert not checked.measures["words"].provisional and checked.machine == result
    first, second = checked.transcript.words[2:4]
    assert (first.start, second.end) == (
        unsure_transcript.words[2].start,
        unsure_transcript.words[2].end,
    )
    assert checked.provenance.content_hash == audio_result.provenance.content_hash
    assert pickle.loads(pickle.dumps(checked)) == checked


def test_both_versions_are_rescored_with_the_current_model(screener, audio_result, tmp_path):
    bundle = make_evaluated_bundle(
        tmp_path / "clinic", "uncertain", asr=AsrUsed.from_transcript(audio_result.transcript)
    )
    other_screener = screener.with_task("cookie-theft", model=bundle)
    corrected = other_screener.correct(audio_result, Corrections(ticks=(Tick("curtains"),)))
    assert [version.model.name for version in (audio_result, corrected.machine)] == [
        "starter",
        "clinic",
    ]
    notes = ["a person worked on" in version.summary for version in (corrected.machine, corrected)]
    assert notes == [False, True]


def test_a_stored_result_needs_its_own_recording(screener, audio_result):
    assert (
        screener.correct(reload_result(audio_result), Corrections(), recording=EXAMPLE)
        == audio_result
    )
    with pytest.raises(InputError, match="`recording`"):
        screener.correct(reload_result(audio_result), Corrections())
    with pytest.raises(InputError, match="is not the recording"):
        screener.correct(
            reload_result(audio_result), Corrections(), recording=EXAMPLES / "cinderella.wav"
        )


@pytest.mark.parametrize(
    ("corrections", "options", "cause"),
    [
        (Corrections((WordChange(99, "a"),)), {}, "no word 99"),
        (Corrections((WordChange(-1, "a"),)), {}, "no word -1"),
        (Corrections((WordChange(1, "a"), WordChange(1, "b"))), {}, "changed twice"),
        (Corrections((WordChange(1, speaker="patient"),)), {}, "participant"),
        (Corrections((WordChange(1, "a " * 5000),)), {}, "the limit"),
        (Corrections(ticks=(Tick("unicorn"),)), {}, "no item 'unicorn'"),
        (Corrections(ticks=(Tick("kitchen", word=3),)), {}, "without `word`"),
        (Corrections(), {"start": 3}, "`start` cannot be corrected"),
    ],
)
def test_an_invalid_correction_is_rejected(screener, corrections, options, cause):
    with pytest.raises(InputError, match=cause):
        screener.correct(screener.screen_text(PICTURE_TEXT), corrections, **options)


def test_silence_cannot_be_checked_and_another_task_cannot_be_corrected(screener, animal_screener):
    result = screener.screen(make_silence(1), sample_rate=16_000, detail=True)
    assert screener.correct(result, Corrections()) == result
    with pytest.raises(InputError, match="no words"):
        screener.correct(result, Corrections(checked=True))
    with pytest.raises(InputError, match="with_task"):
        animal_screener.correct(result, Corrections())


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.dictionaries(st.integers(0, 4), st.text(max_size=12) | st.sampled_from(["", "cow pig"])))
def test_any_word_edit_is_traceable_storable_and_reversible(animal_screener, texts):
    result = animal_screener.screen_text(ANIMAL_LIST)
    corrections = Corrections(tuple(WordChange(word, text) for word, text in texts.items()))
    corrected = reload_result(animal_screener.correct(result, corrections))
    indices = corrections.map_to_original_indices(corrected.transcript.words)
    assert indices == sorted(indices) and set(indices) >= set(range(5)) - texts.keys()
    for index, word in zip(indices, corrected.transcript.words, strict=True):
        assert index in texts or word.text == result.transcript.words[index].text
    assert animal_screener.correct(corrected, Corrections()) == result
