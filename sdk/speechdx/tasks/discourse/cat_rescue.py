"""Cat Rescue: a picture of a cat, and the man who went after it, both stuck up a tree."""

from speechdx.measures.core_lexicon import CoreLexicon
from speechdx.nlp.inflection import expand_nouns, expand_verbs, make_word_set
from speechdx.tasks.discourse.aphasia_protocol import CoreLexiconNorms, build_protocol_task
from speechdx.tasks.topic import GENDERED_PRONOUNS, Topic

LEXICON = CoreLexicon(
    "bark call cat climb department dog father fire fireman girl ladder stick tree",
    "a and be come down get go have he in little not out she so the their there to up with",
)
NORMS = CoreLexiconNorms(
    control_counts="0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1 0 1 3 1 4 6 10 8 17 16 19 15 8 10 8 4 2",
    patient_counts="2 2 2 0 3 3 3 11 5 10 4 6 6 9 7 7 10 17 5 8 14 7 14 12 9 11 8 2 5 1 2 1",
    rate=(18.8, 63),
    reliable_rises=(5, 7, 8, 8, 7, 5),
    first_band_max=5,
    model_word_count=35,
    reliable_log_odds=0.8498,
)
TOPIC = Topic(
    distinctive=expand_nouns("cat kitten kitty fireman firemen firefighter firetruck brigade")
    | expand_verbs("bark rescue"),
    related=expand_nouns(
        "girl daughter child father dad daddy man men neighbor neighbour dog puppy bird tree "
        "branch limb trunk ladder fire department truck engine tricycle trike bike bicycle ground "
        "yard garden"
    )
    | expand_verbs("climb chase call fall sing cry save scare meow woof")
    | make_word_set("stuck fell fallen"),
    characters=GENDERED_PRONOUNS
    | expand_nouns("girl daughter father dad man guy cat dog fireman firemen"),
    anchors=expand_nouns("cat kitten kitty ladder") | expand_verbs("bark"),
)

TASK = build_protocol_task(
    "cat-rescue",
    title="Cat Rescue picture story",
    instructions="Show the picture, and leave it in view. Ask the patient to look, and then to "
    "tell you the story with a beginning, a middle and an end.",
    lay_instruction="tell the story of a picture",
    lexicon=LEXICON,
    norms=NORMS,
    topic=TOPIC,
    gem="Cat",
)
