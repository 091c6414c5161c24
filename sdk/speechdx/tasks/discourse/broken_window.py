"""Broken Window: four pictures of a boy who kicks a ball through a window."""

from speechdx.measures.core_lexicon import CoreLexicon
from speechdx.nlp.inflection import expand_nouns, expand_verbs, make_word_set
from speechdx.tasks.discourse.aphasia_protocol import CoreLexiconNorms, build_protocol_task
from speechdx.tasks.topic import GENDERED_PRONOUNS, Topic

LEXICON = CoreLexicon(
    "ball boy break kick lamp play sit soccer window",
    "a and be go he in it look of out over the through to up",
)
NORMS = CoreLexiconNorms(
    control_counts="0 0 0 0 0 0 0 0 0 0 0 0 4 1 4 1 3 21 16 21 23 16 17 6",
    patient_counts="3 2 4 2 3 5 5 12 14 13 14 14 15 15 19 10 16 13 7 9 7 2 2",
    rate=(15.4, 60),
    reliable_rises=(5, 7, 6, 5),
    first_band_max=4,
    model_word_count=24,
    reliable_log_odds=1.0263,
)
TOPIC = Topic(
    distinctive=expand_nouns("soccer football lamp lampshade") | expand_verbs("kick shatter smash"),
    related=expand_nouns(
        "boy kid lad child son man dad father neighbor neighbour owner gentleman ball window pane "
        "glass house home yard garden lawn room chair armchair couch sofa lap table television tv "
        "newspaper paper hole foot angry mad upset"
    )
    | expand_verbs(
        "play practice practise break crash knock hit land bounce sit read watch yell shout "
        "startle surprise"
    )
    | make_word_set("broke broken sat"),
    characters=GENDERED_PRONOUNS | expand_nouns("boy kid lad child son man dad father guy ball"),
    anchors=expand_nouns("ball football soccer window lamp") | expand_verbs("kick"),
)

TASK = build_protocol_task(
    "broken-window",
    title="Broken Window picture story",
    instructions="Show the four pictures, and leave them in view. Ask the patient to look, and "
    "then to tell you the story with a beginning, a middle and an end.",
    lay_instruction="tell the story of four pictures",
    lexicon=LEXICON,
    norms=NORMS,
    topic=TOPIC,
    gem="Window",
)
