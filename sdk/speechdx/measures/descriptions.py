"""One-line descriptions of the shared measures. `Task.measure_descriptions` has the others."""

from speechdx.measures.gesture import HAND_LANDMARKS

_GESTURE_DESCRIPTIONS = {
    "moving": "How much of the time this hand moved while the patient spoke.",
    "space": "How wide an area this hand covered.",
    "moving_in_pauses": "How much this hand moved in pauses of a second or more.",
}

MEASURE_DESCRIPTIONS = {
    "words": "How much was said, without fillers.",
    "speaking_time": "The patient's turns, with their pauses.",
    "speech_rate": "Slow with effort or word-finding trouble.",
    "articulation_rate": "The pace between pauses. Slowed by motor speech disorders.",
    "fillers": "Sounds of hesitation: more when words are lost.",
    "repetitions": "Words or phrases said again at once.",
    "mlu": "Words in each sentence. Very low in telegraphic speech.",
    "pauses": "Silences within the patient's own turns.",
    "long_pauses": "Often a search for a word or an idea.",
    "pause_rate": "How often the speech stops.",
    "pause_fraction": "How much of the patient's time was silent, from 0 to 1.",
    "mean_pause": "How long a pause lasts on average.",
    "mattr": "Variety of words, from 0 to 1. Lower when the same ones recur.",
    "idea_density": "The share of words that relate or describe things.",
    "noun_verb_ratio": "Low when nouns are lost; high when verbs are.",
    "pronoun_noun_ratio": 'High when "he" and "it" stand in for names.',
    "prompts": 'The examiner\'s turns, other than "mhm".',
    "cued": "Items that the examiner said first. They earn no point.",
    **{
        f"{side}_hand_{name}": description
        for side in HAND_LANDMARKS
        for name, description in _GESTURE_DESCRIPTIONS.items()
    },
}
