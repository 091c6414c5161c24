"""Fluency measures: word count, rates, fillers, repetitions and utterance length."""

from collections.abc import Sequence
from itertools import groupby

from speechdx.measures.pauses import Timeline
from speechdx.nlp.inflection import make_word_set
from speechdx.nlp.parser import Parse
from speechdx.types.result import Measure
from speechdx.types.transcript import Transcript

_MAX_REPETITION_WORDS = 4
_MIN_SECONDS_FOR_RATES = 1.0
# A transcript with more words than this per sentence-final mark is treated as unpunctuated.
_MAX_WORDS_PER_SENTENCE = 60
# The dependency relations that the verb of a main clause can have.
_MAIN_CLAUSE_RELATIONS = make_word_set("ROOT conj ccomp parataxis")
_REPORTING_VERBS = make_word_set("think say know guess see mean suppose tell hope")
_ACKNOWLEDGEMENTS = make_word_set(
    "okay ok mhm mhmm mm-hmm mm-hm uh-huh uhhuh yes yeah yep right alright all good great fine "
    "very oh sure thank thanks you"
)


def get_lexical_word_indices(transcript: Transcript) -> list[int]:
    """Return the participant's word indices, without fillers, fragments or unintelligible words."""
    return [
        index
        for index, word in enumerate(transcript.words)
        if word.speaker == "participant" and word.is_lexical
    ]


def compute_fluency_measures(
    transcript: Transcript, parse: Parse, speech_timeline: Timeline
) -> dict[str, Measure]:
    word_indices = get_lexical_word_indices(transcript)
    repetition_lengths = _find_repetition_lengths(
        [transcript.words[index].form for index in word_indices]
    )
    filler_count = sum(word.is_filler for word in transcript.participant_words)
    measures = {
        "words": Measure("Words", len(word_indices)),
        **_compute_rates(
            sum(transcript.words[index].span is not None for index in word_indices), speech_timeline
        ),
        "fillers": Measure("Fillers", filler_count),
        "repetitions": Measure("Repetitions", len(repetition_lengths)),
    }
    if word_indices:
        # Only repetitions within an utterance are subtracted from its length.
        lengths = [
            len(forms) - sum(_find_repetition_lengths(forms))
            for forms in _split_utterances(transcript, parse)
        ]
        measures["mlu"] = Measure("Utterance length", sum(lengths) / len(lengths), "words")
    return measures


def count_prompts(transcript: Transcript) -> int:
    """Count the examiner's turns that are more than an acknowledgement."""
    return sum(
        any(word.is_lexical and word.form not in _ACKNOWLEDGEMENTS for word in turn)
        for speaker, turn in groupby(transcript.words, key=lambda word: word.speaker)
        if speaker == "examiner"
    )


def can_compute_rates(speech_timeline: Timeline) -> bool:
    """Whether the participant spoke for long enough to give rates per minute."""
    return speech_timeline.seconds >= _MIN_SECONDS_FOR_RATES


def _compute_rates(word_count: int, speech_timeline: Timeline) -> dict[str, Measure]:
    if not can_compute_rates(speech_timeline):
        return {}
    rates = {
        "speaking_time": Measure("Speaking time", speech_timeline.seconds, "s"),
        "speech_rate": Measure(
            "Speech rate", 60 * word_count / speech_timeline.seconds, "words/min"
        ),
    }
    if voiced_seconds := sum(span.duration for span in speech_timeline.speech):
        rates["articulation_rate"] = Measure(
            "Articulation rate", 60 * word_count / voiced_seconds, "words/min"
        )
    return rates


def _find_repetition_lengths(forms: Sequence[str]) -> list[int]:
    """Return the length of each word or phrase that is immediately repeated."""
    lengths = []
    index = 0
    while index < len(forms):
        for length in range(1, _MAX_REPETITION_WORDS + 1):
            if forms[index : index + length] == forms[index + length : index + 2 * length]:
                lengths.append(length)
                index += length
                break
        else:
            index += 1
    return lengths


def _split_utterances(transcript: Transcript, parse: Parse) -> list[list[str]]:
    """Return the lexical words of each participant utterance. Unpunctuated text uses `parse`."""
    words = transcript.participant_words
    sentence_count = sum(word.ends_utterance for word in words)
    is_punctuated = len(words) <= _MAX_WORDS_PER_SENTENCE * sentence_count
    starts = set() if is_punctuated else _find_sentence_starts(parse)
    utterances: list[list[str]] = []
    in_utterance = False
    for index, word in enumerate(transcript.words):
        if word.speaker == "examiner":
            # An "mhm" does not end the sentence that it interrupts.
            if word.is_lexical and word.form not in _ACKNOWLEDGEMENTS:
                in_utterance = False
            continue
        if index in starts:
            in_utterance = False
        if word.is_lexical:
            if not in_utterance:
                utterances.append([])
            utterances[-1].append(word.form)
            in_utterance = True
        if word.ends_utterance:
            in_utterance = False
    return utterances


def _find_sentence_starts(parse: Parse) -> set[int]:
    """Return the indices of the words that start sentences in unpunctuated text.

    The parser merges such sentences, so the subject of each main clause also starts one.
    """
    starts = {token.word for token in parse if token.starts_sentence}
    subordinate_verbs = {token.head for token in parse if token.relation == "mark"}
    first_dependents: dict[int, int] = {}
    for index, token in enumerate(parse):
        first_dependents.setdefault(token.head, index)
    previous_verb_index = -1
    for index, token in enumerate(parse):
        verb = parse[token.head]
        if token.relation not in {"nsubj", "nsubjpass", "expl"} or token.head in subordinate_verbs:
            continue
        # The start of the subject's noun phrase.
        subject_start = min(index, first_dependents.get(index, index))
        is_reported = subject_start > 0 and parse[subject_start - 1].lemma in _REPORTING_VERBS
        if (
            verb.relation in _MAIN_CLAUSE_RELATIONS
            and not is_reported
            and token.head != previous_verb_index
        ):
            # The parser may have started this sentence a few words earlier, as in "and then she".
            if not any(
                previous_token.starts_sentence
                for previous_token in parse[max(0, subject_start - 3) : subject_start]
            ):
                starts.add(parse[subject_start].word)
            previous_verb_index = token.head
    return starts
