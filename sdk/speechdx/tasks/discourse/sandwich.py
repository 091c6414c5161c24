"""Sandwich: how to make a peanut butter and jelly sandwich."""

from speechdx.measures.core_lexicon import CoreLexicon
from speechdx.nlp.inflection import expand_nouns, expand_verbs, make_word_set
from speechdx.tasks.discourse.aphasia_protocol import CoreLexiconNorms, build_protocol_task
from speechdx.tasks.topic import Topic

# The instruction names the peanut butter and the jelly, so those cannot be cued.
LEXICON = CoreLexicon(
    "bread knife piece slice spread",
    "a and butter get it jelly of on one other out peanut put take the then to together two you",
)
NORMS = CoreLexiconNorms(
    control_counts="0 0 0 0 0 0 0 0 0 0 0 0 3 3 0 5 14 15 11 25 17 15 13 7 5",
    patient_counts="3 3 5 1 7 16 11 10 13 12 11 18 12 8 12 7 14 10 13 9 6 3 0 2",
    rate=(17.6, 67.4),
    reliable_rises=(6, 7, 6, 5),
    first_band_max=5,
    model_word_count=25,
    reliable_log_odds=1.0055,
)
TOPIC = Topic(
    distinctive=expand_nouns("sandwich bread peanut jelly jam loaf loaves")
    | expand_verbs("butter spread"),
    related=expand_nouns(
        "knife knives spoon jar lid plate board counter table cupboard cabinet pantry drawer "
        "fridge refrigerator kitchen piece half halves crust layer ingredient grape strawberry "
        "raspberry wheat milk lunch napkin bag together"
    )
    | expand_verbs("slice cut eat toast smear scoop")
    | make_word_set("ate"),
    characters=expand_nouns("i you we bread sandwich butter jelly"),
    anchors=expand_nouns("sandwich bread peanut jelly jam"),
    pronouns=expand_verbs("put get take"),
)

TASK = build_protocol_task(
    "sandwich",
    title="Sandwich procedure",
    instructions="Show nothing. Ask the patient to tell you how they would make a peanut butter "
    "and jelly sandwich.",
    lay_instruction="explain how to make a sandwich",
    lexicon=LEXICON,
    norms=NORMS,
    topic=TOPIC,
)
