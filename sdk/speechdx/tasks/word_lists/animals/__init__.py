"""Animal fluency: the number of distinct animals that the participant names in one minute."""

from importlib.resources import files

from speechdx.nlp.inflection import expand_nouns, make_word_set
from speechdx.tasks.word_lists.animals.norms import STANDARD
from speechdx.tasks.word_lists.lexicon import Lexicon
from speechdx.tasks.word_lists.spec import WordListSpec
from speechdx.tasks.word_lists.stopwords import IDIOMS, IMPLAUSIBLE_PHRASES, MODIFIERS
from speechdx.tasks.word_lists.task import create_task

_HOMOPHONES = """
    aunt:ant bare:bear bore:boar dough:doe flee:flea foul:fowl guerrilla:gorilla guerilla:gorilla
    hair:hare hoarse:horse line:lion lying:lion links:lynx mousse:moose muscle:mussel towed:toad
    toed:toad wail:whale yew:ewe
"""

LEXICON = Lexicon(
    text=(files(__package__) / "animals.txt").read_text("utf-8"),
    noun="animal",
    plural_noun="animals",
    context_words=expand_nouns(
        "creature pet beast zoo farm farmyard barn jungle safari forest wood ocean"
    )
    | expand_nouns("sea water desert wildlife")
    | make_word_set("africa african australia asia america arctic"),
    # "Black bear" is a separate animal only because `animals.txt` lists it.
    modifiers=MODIFIERS | make_word_set("tame pet domestic house farm male female mother father"),
    class_names=make_word_set(
        "fish bird dog cat snake monkey whale shark bear deer lizard horse worm"
    ),
    redundant_suffixes=make_word_set("cub"),
    non_entries=frozenset({("teddy", "bear"), ("teddy", "bears"), ("hot", "dog"), ("hot", "dogs")}),
    idioms=IDIOMS | {("holy", "cow"), ("bear", "with"), ("bear", "in"), ("can't", "bear")},
    homophones=dict(pair.split(":") for pair in _HOMOPHONES.split()),
    implausible_phrases=IMPLAUSIBLE_PHRASES | {"pet"},
)

TASK = create_task(
    WordListSpec(
        name="animal-fluency",
        title="Animal fluency",
        instructions='Say: "Name as many animals as you can in one minute. Ready? Go." Give no '
        "example, and let the whole minute run.",
        lay_instruction="name as many animals as they could in a minute",
        lexicon=LEXICON,
        measure_key="animals",
        measure_label="Animals",
        seconds=60,
        standard=STANDARD,
        measure_descriptions={
            "animals": "Different animals in the 60 s after the instruction.",
            "repeats": "Animals said again. Many suggest poor memory.",
            "intrusions": "Answers that are not animals.",
            "animals_0_15": "Most people name the most at first.",
            "animals_15_30": "New animals in the second quarter.",
            "animals_30_45": "New animals in the third quarter.",
            "animals_45_60": "Whether the search kept going to the end.",
            "clusters": "Runs of two or more of a kind, such as pets or birds.",
            "switches": "Moves from one kind of animal to another.",
            "cluster_size": "Animals in a run, after its first.",
        },
    )
)
