"""Core lexicon: the number of a task's typical words that were said (Dalton and others, 2020)."""

from collections import defaultdict

from speechdx.measures.checklist import apply_ticks, count_items, score_checklist
from speechdx.measures.fluency import can_compute_rates
from speechdx.measures.pauses import build_timeline
from speechdx.nlp.inflection import expand_nouns, expand_verbs, make_word_set, split_word_parts
from speechdx.nlp.parser import Parse
from speechdx.types.result import Measure
from speechdx.types.speech import SpeechSample
from speechdx.types.transcript import Transcript

# Any part of speech counts, so a noun that is also a verb ("butter") is listed as a verb.
_NOUNS = make_word_set(
    "ball boy bread cat cinderella clock daughter department dog fairy father fireman foot girl "
    "glass godmother home horse house jelly knife ladder lamp midnight mother mouse one other "
    "peanut prince pumpkin school shoe sister slipper time tree umbrella window"
)
_VERBS = make_word_set(
    "bark break butter call climb come dance do dress find fire fit get go have kick know leave "
    "like live look lose make marry need piece play put rain run say sit slice spread start stick "
    "strike take tell try turn walk want wet"
)
# Additional forms of each word. "ai" and "wo" are the stems of "ain't" and "won't".
_IRREGULAR_FORMS = {
    "a": "an",
    "be": "am is are was were been being 'm 're ai",
    "because": "cause cuz",
    "break": "broke broken",
    "come": "came",
    "could": "coulda",
    "do": "did done dunno",
    "father": "dad dads daddy papa pa",
    "find": "found",
    "fireman": "firemen",
    "foot": "feet",
    "get": "got gotten gotta",
    "go": "went gone gonna",
    "happy": "happier happiest happily",
    "have": "has had 've hafta hasta hadta coulda",
    "he": "him his himself",
    "i": "me my mine myself gimme lemme",
    "it": "its itself",
    "knife": "knives",
    "know": "knew known dunno",
    "leave": "left",
    "little": "littler littlest",
    "lose": "lost",
    "make": "made",
    "mother": "mom moms mommy mama momma ma mum mummy",
    "mouse": "mice",
    "not": "n't cannot dunno",
    "of": "outta kinda sorta lotsa",
    "out": "outta",
    "run": "ran",
    "say": "said",
    "she": "her hers herself",
    "sit": "sat",
    "stick": "stuck",
    "strike": "struck stricken",
    "take": "took taken",
    "tell": "told",
    "their": "they them theirs themselves",
    "they": "them their theirs themselves",
    "to": "gonna wanna gotta hafta hasta hadta oughta",
    "want": "wanna",
    "wet": "wetter wettest",
    "will": "'ll wo",
    "you": "your yours yourself yourselves ya",
}


def get_word_forms(word: str) -> frozenset[str]:
    inflect = expand_verbs if word in _VERBS else expand_nouns if word in _NOUNS else make_word_set
    return inflect(word) | make_word_set(_IRREGULAR_FORMS.get(word, ""))


class CoreLexicon:
    """The core words of one task.

    Args:
        story_words: Words that earn no credit if the examiner says them first.
        other_words: Words that cannot be cued. Every instruction contains words such as "tell",
            "the" and "Cinderella", so the normative sample heard them too.
    """

    def __init__(self, story_words: str, other_words: str) -> None:
        self._cueable_words = make_word_set(story_words)
        self.words = tuple(sorted(self._cueable_words | make_word_set(other_words)))
        # One form can count for several core words: "gonna" counts for "go" and "to".
        self._core_words_by_form: defaultdict[str, list[str]] = defaultdict(list)
        for word in self.words:
            for form in get_word_forms(word):
                self._core_words_by_form[form].append(word)

    def measure(self, sample: SpeechSample, parse: Parse) -> dict[str, Measure]:
        transcript = sample.transcript
        items = score_checklist(
            self.words, self._find_mentions(transcript, parse), transcript, self._cueable_words
        )
        items = apply_ticks(items, sample)
        core_measure = Measure(
            "Core lexicon", count_items(items, "found"), f"of {len(items)}", items=items
        )
        if not can_compute_rates(speech_timeline := build_timeline(transcript)):
            return {"core_lexicon": core_measure}
        rate_measure = Measure(
            "Core word rate", 60 * core_measure.value / speech_timeline.seconds, "per min"
        )
        return {"core_lexicon": core_measure, "core_word_rate": rate_measure}

    def _find_mentions(self, transcript: Transcript, parse: Parse) -> dict[str, list[int]]:
        clitic_forms = _resolve_apostrophe_s(parse)
        mentions = defaultdict(list)
        for index, word in enumerate(transcript.words):
            if not word.is_lexical:
                continue
            for subword in split_word_parts(word.form):
                form = clitic_forms.get(index, "") if subword == "'s" else subword
                for name in self._core_words_by_form.get(form, ()):
                    mentions[name].append(index)
        return mentions


def _resolve_apostrophe_s(parse: Parse) -> dict[int, str]:
    """Map each "'s", by word index, to "'s" (possessive), "is" or "has". "Let's" is omitted."""
    forms_by_index = {}
    for index, token in enumerate(parse):
        if token.text != "'s" or index == 0 or parse[index - 1].text == "let":
            continue
        if token.tag == "POS" and parse[index - 1].pos != "PRON":
            forms_by_index[token.word] = "'s"
        elif index + 1 < len(parse) and parse[index + 1].text in {"got", "been", "had"}:
            forms_by_index[token.word] = "has"
        else:
            forms_by_index[token.word] = "is"
    return forms_by_index
