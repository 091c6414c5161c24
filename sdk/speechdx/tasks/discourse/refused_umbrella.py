"""Refused Umbrella: six pictures of a boy who will not take an umbrella, and gets wet."""

from speechdx.measures.core_lexicon import CoreLexicon
from speechdx.nlp.inflection import expand_nouns, expand_verbs, make_word_set
from speechdx.tasks.discourse.aphasia_protocol import CoreLexiconNorms, build_protocol_task
from speechdx.tasks.topic import GENDERED_PRONOUNS, Topic

LEXICON = CoreLexicon(
    "boy home mother rain school umbrella walk wet",
    "a and back be do get go have he i in it little need not out say she so start take that the "
    "then to with you",
)
NORMS = CoreLexiconNorms(
    control_counts="0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1 3 0 2 4 3 5 16 12 16 15 21 15 12 3 4 1",
    patient_counts="2 1 3 4 4 4 3 4 7 7 9 5 5 6 9 6 5 6 17 9 14 10 10 8 9 5 13 4 7 4 2 1 1 1 1",
    rate=(22.6, 67.7),
    reliable_rises=(6, 8, 8, 8, 7, 5),
    first_band_max=6,
    model_word_count=36,
    reliable_log_odds=0.8498,
)
TOPIC = Topic(
    distinctive=expand_nouns("umbrella brolly raincoat downpour")
    | expand_verbs("rain soak drench"),
    related=expand_nouns(
        "boy kid lad child son mother mom mommy mum mummy school backpack bag book house home "
        "door puddle cloud sky storm weather raindrop water clothes coat jacket hair lesson rainy "
        "dry angry mad"
    )
    | expand_verbs("wet walk refuse offer warn listen pour drip sprinkle change")
    | make_word_set("ran"),
    characters=GENDERED_PRONOUNS | expand_nouns("boy kid lad child son mother mom mum umbrella"),
    anchors=expand_nouns("umbrella brolly") | expand_verbs("rain soak drench"),
)

TASK = build_protocol_task(
    "refused-umbrella",
    title="Refused Umbrella picture story",
    instructions="Show the six pictures, and leave them in view. Ask the patient to look, and then "
    "to tell you the story with a beginning, a middle and an end.",
    lay_instruction="tell the story of six pictures",
    lexicon=LEXICON,
    norms=NORMS,
    topic=TOPIC,
    gem="Umbrella",
)
