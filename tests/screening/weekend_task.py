"""A complete task in one file. `test_new_task.py` registers it."""

from speechdx.measures.checklist import count_items, score_checklist
from speechdx.measures.norms import Norm
from speechdx.nlp.inflection import expand_nouns, make_word_set
from speechdx.tasks.base import Task, ValidationRules
from speechdx.tasks.topic import Topic
from speechdx.types.result import Measure

DAYS = ("friday", "saturday", "sunday")


def measure_days(sample, parse):
    words = sample.transcript.words
    mentions = {
        day: [index for index, word in enumerate(words) if word.form == day] for day in DAYS
    }
    items = score_checklist(DAYS, mentions, sample.transcript, cueable_names=DAYS)
    return {"days": Measure("Days named", count_items(items, "found"), "of 3", items=items)}


TASK = Task(
    name="weekend",
    title="Weekend recall",
    instructions="Ask what the patient did at the weekend.",
    measure=measure_days,
    main_measures=("days",),
    # The topic shares words with Cookie Theft and Cinderella, whose results must not change.
    validation_rules=ValidationRules(
        min_words=3,
        topic=Topic(
            expand_nouns("saturday sunday kitchen garden window ball"),
            expand_nouns("walk"),
            make_word_set("i"),
        ),
    ),
    norms={"days": Norm("40 made-up adults", {5: 1, 50: 2, 95: 3})},
)
