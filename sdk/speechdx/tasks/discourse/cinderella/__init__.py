"""The Cinderella retelling: screens for aphasia and its type, using gestures if there is video."""

from dataclasses import replace

from speechdx.measures.core_lexicon import CoreLexicon
from speechdx.measures.gesture import GESTURE_MEASURES, compute_gesture_measures
from speechdx.nlp.inflection import expand_nouns, expand_verbs
from speechdx.nlp.parser import Parse
from speechdx.tasks.base import ValidationRules
from speechdx.tasks.discourse.aphasia_protocol import CoreLexiconNorms, build_protocol_task
from speechdx.tasks.discourse.cinderella.model import FoldEnsemble
from speechdx.tasks.topic import GENDERED_PRONOUNS, Topic
from speechdx.types.result import Measure
from speechdx.types.speech import SpeechSample

LEXICON = CoreLexicon(
    "ball clock dance daughter dress fairy father fit foot girl glass godmother horse house lose "
    "marry midnight mother mouse prince pumpkin run shoe sister slipper strike",
    "'s a after all and as at away back be beautiful because but by cinderella come could do ever "
    "find for get go happy have he home i in into it know leave like little live look make not of "
    "off on one out say she so take tell that the then there they this time to try turn two up "
    "very want well when who will with",
)
NORMS = CoreLexiconNorms(
    control_counts="0 0 0 0 0 0 1 0 0 0 0 0 0 0 0 0 0 0 0 0 1 0 0 0 0 0 1 1 1 1 0 0 0 0 0 0 1 0 1 "
    "0 0 0 0 0 0 1 0 0 3 0 3 1 1 0 0 0 2 2 2 1 3 1 4 1 5 4 3 3 2 3 2 3 3 6 7 2 3 6 3 6 4 4 5 6 4 "
    "3 3 4 2 2 2",
    patient_counts="0 3 1 1 1 2 5 2 0 0 0 1 1 5 6 1 2 5 4 6 3 4 6 2 5 4 3 2 3 3 3 1 5 3 1 0 3 4 4 "
    "3 2 5 3 1 2 4 4 5 1 7 3 2 4 5 7 1 3 3 3 4 3 4 2 2 2 2 0 3 1 1 0 1 2 1 1 0 1 0 1 0 1 0 1",
    rate=(12.3, 42.8),
    reliable_rises=(4, 7, 9, 11, 12, 13, 13, 14, 13, 13, 13, 12, 11, 10, 9, 8, 6, 4),
    first_band_max=5,
    model_word_count=95,
    reliable_log_odds=0.5548,
)
TOPIC = Topic(
    distinctive=expand_nouns(
        "cinderella cinder prince princess godmother fairy stepmother stepmom stepsister "
        "stepdaughter slipper pumpkin wand midnight palace castle carriage gown"
    ),
    related=expand_nouns(
        "girl sister mother father daughter lady king queen kingdom ball party invitation "
        "shoe glass foot feet coach horse mouse mice clock twelve magic spell wedding stair "
        "maid servant chore rag floor ugly wicked evil beautiful poor happily"
    )
    | expand_verbs("dance dress marry fit clean scrub sweep mop cry"),
    characters=GENDERED_PRONOUNS
    | expand_nouns(
        "cinderella prince girl daughter sister mother mom mum lady woman wife boy man guy"
    ),
    anchors=expand_nouns("cinderella godmother stepsister slipper shoe pumpkin midnight ball"),
)


def _compute_measures(sample: SpeechSample, parse: Parse) -> dict[str, Measure]:
    return LEXICON.measure(sample, parse) | compute_gesture_measures(sample)


_BASE_TASK = build_protocol_task(
    "cinderella",
    title="Cinderella story retelling",
    instructions="Let the patient look through a wordless picture book of Cinderella, then take it "
    "away. Ask them to tell you as much of the story as they can.",
    lay_instruction="tell the story of Cinderella",
    lexicon=LEXICON,
    norms=NORMS,
    topic=TOPIC,
)
TASK = replace(
    _BASE_TASK,
    measure=_compute_measures,
    main_measures=("core_lexicon", *GESTURE_MEASURES),
    # The model needs a higher minimum word count than core lexicon scoring does.
    validation_rules=replace(_BASE_TASK.validation_rules, min_words=ValidationRules.min_words),
    load_model=FoldEnsemble,
    uses_video=True,
)
