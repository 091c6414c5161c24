"""Assembles the engine's components into a `Task`."""

from collections.abc import Sequence
from functools import partial
from weakref import WeakKeyDictionary

from speechdx.asr.base import ExpectedAnswers
from speechdx.nlp.parser import Parse
from speechdx.tasks.base import ListRules, Task, ValidationRules
from speechdx.tasks.discourse.aphasia_protocol import PROTOCOL_TASKS
from speechdx.tasks.topic import Topic
from speechdx.tasks.word_lists.lexicon import Lexicon, normalize_name
from speechdx.tasks.word_lists.review import validate_list
from speechdx.tasks.word_lists.scoring import ListScore, compute_measures, get_time_bins, score_list
from speechdx.tasks.word_lists.speakers import ListDiarizer
from speechdx.tasks.word_lists.spec import WordListSpec
from speechdx.tasks.word_lists.stopwords import LEAD_INS
from speechdx.tasks.word_lists.typed_list import read_list
from speechdx.types.speech import SpeechSample


def create_task(spec: WordListSpec) -> Task:
    lexicon = spec.lexicon
    # `review` and `measure` share one score per sample. Weak keys keep no recording in memory.
    scores = WeakKeyDictionary[SpeechSample, ListScore]()

    def get_score(sample: SpeechSample, parse: Parse) -> ListScore:
        if sample not in scores:
            scores[sample] = score_list(spec, sample, parse)
        return scores[sample]

    names = frozenset(lexicon.variants)
    return Task(
        name=spec.name,
        title=spec.title,
        instructions=spec.instructions,
        measure=lambda sample, parse: compute_measures(spec, sample, get_score(sample, parse)),
        main_measures=(
            *(spec.measure_key, "repeats", "intrusions"),
            *get_time_bins(spec),
            *(("clusters", "switches") if lexicon.has_groups else ()),
        ),
        validation_rules=ValidationRules(
            min_words=0, confusable_tasks=("cookie-theft", *PROTOCOL_TASKS)
        ),
        seconds=spec.seconds,
        standard=spec.standard,
        measure_descriptions=spec.measure_descriptions,
        lay_instruction=spec.lay_instruction,
        list_rules=ListRules(
            topic=Topic(distinctive=names, related=frozenset(), characters=names),
            expected_answers=ExpectedAnswers(
                partial(_list_unambiguous_names, lexicon), partial(_is_plausible_phrase, lexicon)
            ),
            read_text=partial(read_list, spec),
            load_diarizer=partial(ListDiarizer, lexicon),
            review=lambda sample, parse: validate_list(
                spec, sample, parse, get_score(sample, parse)
            ),
            shared_measures=("fillers", "prompts", "cued"),
        ),
    )


def _list_unambiguous_names(lexicon: Lexicon) -> list[str]:
    variants = lexicon.variants.values()
    return sorted({variant.text for variant in variants if not variant.is_ambiguous})


def _is_plausible_phrase(lexicon: Lexicon, forms: Sequence[str]) -> bool:
    """Whether a recognized phrase names an entry or is mostly stopwords."""
    if any(normalize_name(text) in lexicon.variants for text in (*forms, "".join(forms))):
        return True
    if len(forms) == 1 and forms[0] in lexicon.implausible_phrases:
        return False
    return 2 * sum(form in lexicon.stopwords or form in LEAD_INS for form in forms) > len(forms)
