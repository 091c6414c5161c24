"""The word-list engine with specifications other than that of animal fluency."""

from importlib.resources import files
from unittest.mock import Mock

from measure_support import assess_transcript, make_timed_transcript
from speechdx.tasks.word_lists import task as task_module
from speechdx.tasks.word_lists.lexicon import Lexicon
from speechdx.tasks.word_lists.spec import WordListSpec

CLOSED_LIST_TASK = task_module.create_task(
    WordListSpec(
        name="shopping",
        title="Shopping list",
        instructions='Say: "Tell me the items you can remember."',
        lay_instruction="repeat a shopping list",
        lexicon=Lexicon(text="bread, milk, soap", noun="item", plural_noun="items", is_closed=True),
        measure_key="recalled",
        measure_label="Items recalled",
    )
)


def test_untimed_closed_list_ends_at_stop_and_has_no_subtypes(runtime):
    transcript = make_timed_transcript(
        ("E: Tell me the items you can remember.", 0, 2),
        ("Bread, rye bread, candle.", 3, 6),
        ("Milk.", 100, 101),
        ("E: Stop.", 110, 111),
        ("Soap.", 112, 113),
    )
    assessment = assess_transcript(runtime, transcript, CLOSED_LIST_TASK)
    assert [(item.name, item.status) for item in assessment.measures["recalled"].items] == [
        ("bread", "found"),
        ("bread", "repeated"),
        ("candle", "intrusion"),
        ("milk", "found"),
        ("soap", "late"),
    ]
    assert list(assessment.measures) == "recalled repeats intrusions fillers prompts cued".split()
    assert assessment.warnings == ()


def test_each_sample_is_scored_once(runtime, monkeypatch):
    score_list = Mock(wraps=task_module.score_list)
    monkeypatch.setattr(task_module, "score_list", score_list)
    for expected_count, text in enumerate(("Bread.", "Bread, milk."), 1):
        measures = assess_transcript(
            runtime, make_timed_transcript((text, 0, 2)), CLOSED_LIST_TASK
        ).measures
        assert measures["recalled"].value == score_list.call_count == expected_count


def test_no_engine_module_mentions_animals():
    modules = [path for path in files("speechdx.tasks.word_lists").iterdir() if path.is_file()]
    assert modules
    assert [path.name for path in modules if "animal" in path.read_text("utf-8").lower()] == []
