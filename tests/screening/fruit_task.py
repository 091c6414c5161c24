"""A complete word-list task in one file. `test_new_task.py` registers it."""

from speechdx.tasks.word_lists.lexicon import Lexicon
from speechdx.tasks.word_lists.spec import WordListSpec
from speechdx.tasks.word_lists.task import create_task

FRUITS = "apple, pear, banana, cherry, plum, orange, lemon, passion fruit, kiwi/kiwi fruit, ~date"

SPEC = WordListSpec(
    name="fruits",
    title="Fruit fluency",
    instructions='Say: "Name as many fruits as you can in 30 seconds."',
    lay_instruction="name as many fruits as they could",
    lexicon=Lexicon(text=FRUITS, noun="fruit", plural_noun="fruits"),
    measure_key="fruits",
    measure_label="Fruits",
    seconds=30,
)
TASK = create_task(SPEC)
