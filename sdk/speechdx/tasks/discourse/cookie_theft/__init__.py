"""The Cookie Theft picture description, which screens for Alzheimer's disease."""

from speechdx.measures.norms import Norm
from speechdx.tasks.base import Task, ValidationRules
from speechdx.tasks.discourse.aphasia_protocol import PROTOCOL_TASKS
from speechdx.tasks.discourse.cookie_theft.information_units import compute_picture_measures
from speechdx.tasks.discourse.cookie_theft.model import GatedGatModel
from speechdx.tasks.discourse.cookie_theft.tagger import ENCODER, UnitTagger
from speechdx.tasks.discourse.cookie_theft.topic import TOPIC

# Computed from the data of Heitz, Engler and Langer (2026). Approximate: that study's speakers also
# described a second picture, and it used a different recognizer and tagger.
NORMS = {
    name: Norm("831 older adults describing two pictures", {5: low, 95: high}, approximate=True)
    for name, (low, high) in {
        "mattr": (0.794, 0.880),
        "idea_density": (0.324, 0.415),
        "noun_verb_ratio": (1.274, 2.519),
        "pronoun_noun_ratio": (0.250, 0.711),
    }.items()
}

TASK = Task(
    name="cookie-theft",
    title="Cookie Theft picture description",
    instructions="Show the picture, and leave it in view. Ask the patient to tell you everything "
    "that they see going on.",
    measure=compute_picture_measures,
    main_measures=("information_units", "off_picture"),
    validation_rules=ValidationRules(topic=TOPIC, confusable_tasks=PROTOCOL_TASKS),
    norms=NORMS,
    measure_descriptions={
        "information_units": "The picture's people, things and events.",
        "off_picture": "The share of words in memories and asides, from 0 to 1.",
        "semantic_density": "The share of word pairs that are alike in meaning.",
        "dependency_density": "The share of word pairs that grammar links.",
        "cooccurrence_density": "The share of word pairs that controls use together.",
    },
    companion="animal-fluency",
    lay_instruction="describe a picture",
    load_tagger=UnitTagger,
    tagger_models=(ENCODER,),
    load_model=GatedGatModel,
    gem="Cookie",
)
