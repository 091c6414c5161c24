"""Recorded animal fluency: isolated-word rescoring, speaker roles and the response window."""

from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from speechdx.asr.whisper.engine_selection import load_engine
from speechdx.asr.whisper.features import compute_log_mel
from speechdx.asr.whisper.lexicon_rescoring import LexiconRescorer
from speechdx.asr.whisper.vocabulary import Vocabulary
from speechdx.diarization import notices
from speechdx.io.transcripts.words import distribute_over_span
from speechdx.io.transcripts.writing import write_transcript
from speechdx.preprocessing.background import find_low_level_speech
from speechdx.tasks.word_lists.animals import LEXICON, TASK
from speechdx.tasks.word_lists.speakers import ListDiarizer, assign_list_roles
from speechdx.types.audio import SAMPLE_RATE, Audio
from speechdx.types.transcript import Span, Transcript, join_words, split_words
from support import EXAMPLES, read_samples

RECORDING = EXAMPLES / "animal_fluency.ogg"
INSTRUCTION = "Name as many animals as you can in one minute. Go."


@pytest.fixture(scope="module")
def recording_result(screener):
    return screener.screen(RECORDING)


def get_item_names(result, status):
    return [item.name for item in result.measures["animals"].items if item.status == status]


@pytest.mark.slow
def test_the_minute_after_the_instruction_is_scored(recording_result):
    assert (
        get_item_names(recording_result, "found")
        == "dog horse chicken lion tiger elephant rabbit monkey".split()
    )
    other_names = [
        get_item_names(recording_result, status)
        for status in ("cued", "repeated", "intrusion", "late")
    ]
    assert other_names == [["zebra"], ["horse"], ["table"], ["dolphin"]]
    counts = [
        recording_result.measures[f"animals_{start}_{start + 15}"].value
        for start in (0, 15, 30, 45)
    ]
    assert counts == [5, 1, 0, 2]
    assert (recording_result.finding.level, recording_result.finding.provisional) == ("low", True)
    assert {warning.code for warning in recording_result.warnings} == {"doubtful_words"}


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".txt", ".cha", ".TextGrid"])
def test_the_exported_transcript_scores_the_same_as_the_recording(
    screener, recording_result, tmp_path, suffix
):
    path = tmp_path / f"visit{suffix}"
    write_transcript(
        recording_result.transcript, path, source="a.ogg", patient_id=None, date="2026-03-14"
    )
    transcript_result = screener.screen(path)
    assert transcript_result.transcript.origin == "automatic"
    for status in ("found", "cued", "repeated", "intrusion", "late"):
        assert get_item_names(transcript_result, status) == get_item_names(recording_result, status)


@pytest.mark.slow
def test_a_poor_score_from_part_of_the_minute_is_not_ranked(screener, recording_result, tmp_path):
    path = tmp_path / "visit.TextGrid"
    write_transcript(
        recording_result.transcript, path, source=RECORDING.name, patient_id=None, date="2026-03-14"
    )
    result = screener.screen(RECORDING, transcript=path, end=30)
    assert "short_minute" in [warning.code for warning in result.warnings]
    assert (result.finding, result.no_finding.code) == (None, "short_minute")


def test_a_participant_far_from_the_microphone_is_not_background_speech(runtime, recording_result):
    samples = read_samples(RECORDING).copy()
    samples[6 * SAMPLE_RATE : 70 * SAMPLE_RATE] /= 20
    end = 24
    words = tuple(word for word in recording_result.transcript.words if word.end < end)
    voiced = tuple(span for span in recording_result.transcript.voiced if span.end < end)
    short_transcript = replace(recording_result.transcript, words=words, voiced=voiced)
    audio = Audio(samples[: end * SAMPLE_RATE])
    low_level_speech = find_low_level_speech(audio, short_transcript.voiced)
    assert not (
        low_level_speech
        and low_level_speech.find_background(runtime, short_transcript.words, keep_words=False)
    )


@pytest.mark.parametrize(
    ("hat_log_prob", "cat_log_prob", "expected"),
    [(-1, -3, "Cat. Horse."), (-1, -7, "Hat. Horse."), (-9, -0.5, "Hat. Horse.")],
    ids=["nearly as likely", "far less likely", "so much likelier that it is another word"],
)
def test_an_unexpected_word_is_replaced_only_by_an_animal_of_similar_probability(
    runtime, hat_log_prob, cat_log_prob, expected
):
    words = rescore_words(runtime, split_words("Hat. Horse."), hat_log_prob, cat_log_prob)
    assert join_words(words) == expected
    assert words[0].has_low_confidence == (words[0].text == "Cat")


def test_an_incomplete_sentence_is_not_rescored(runtime):
    complete_sentence, partial_sentence = split_words("Hat Hat."), split_words("Hat Hat")
    assert join_words(rescore_words(runtime, complete_sentence, -1, -1)) == "Cat."
    assert rescore_words(runtime, partial_sentence, -1, -1) == partial_sentence


def rescore_words(runtime, words, hat_log_prob, cat_log_prob):
    """Rescore with a fake engine that gives "Hat" and "Cat" these log probabilities."""
    vocabulary = Vocabulary(runtime.store.get_directory("whisper-tiny.en"))
    logits = np.full(vocabulary.eot_token + 1, -40.0)
    logits[[*vocabulary.encode("Hat"), *vocabulary.encode("Cat"), vocabulary.eot_token]] = (
        hat_log_prob,
        cat_log_prob,
        np.log(1 - np.exp(hat_log_prob) - np.exp(cat_log_prob)),
    )
    engine = SimpleNamespace(open_predictor=lambda _: nullcontext(lambda _: logits))
    rescorer = LexiconRescorer(vocabulary, TASK.list_rules.expected_answers)
    return rescorer.rescore_words(engine, words, SimpleNamespace(find_spans=list), None)


@pytest.mark.parametrize("name", ["auto", "ctranslate2"])
def test_both_engines_predict_the_same_next_word_in_any_order(runtime, name):
    engine = runtime.load(load_engine, "whisper-tiny.en", name)
    samples = read_samples(RECORDING)[: 5 * SAMPLE_RATE]
    (encoder_output,) = engine.encode(
        [compute_log_mel(np.pad(samples, (0, 25 * SAMPLE_RATE)), engine.mel_bands)]
    )
    prefix, tokens = (
        engine.vocabulary.build_prefix(""),
        engine.vocabulary.encode("Name as many animals as you"),
    )
    with engine.open_predictor(encoder_output) as predict:
        for length in (5, 2, 3, 3, 1):
            assert predict([*prefix, *tokens[:length]]).argmax() == tokens[length]


def get_examiner_text_and_warnings(*turns):
    """`turns` alternate between two voices, of which the first is labeled as the participant."""
    voices = ("participant", "examiner")
    words = [
        word for index, turn in enumerate(turns) for word in split_words(turn, voices[index % 2])
    ]
    timed_words = [
        replace(word, start=0.2 * index, end=0.2 * (index + 1)) for index, word in enumerate(words)
    ]
    labeled_words, role_notices = assign_list_roles(LEXICON, timed_words)
    examiner_text = join_words(word for word in labeled_words if word.speaker == "examiner")
    return examiner_text, [notice.code for notice in role_notices if not notice.is_note]


@pytest.mark.parametrize("answer", ["Dog. Cat.", "I don't know."])
def test_a_patient_who_says_less_than_the_examiner_is_still_the_patient(answer):
    assert get_examiner_text_and_warnings(INSTRUCTION, answer, "What about a cow?") == (
        f"{INSTRUCTION} What about a cow?",
        [],
    )


def test_similar_voices_are_separated_by_their_words():
    text = f"{INSTRUCTION} Dog. Keep going. Let me think. Cat. Stop."
    assert get_examiner_text_and_warnings(text) == (f"{INSTRUCTION} Keep going. Stop.", [])
    assert get_examiner_text_and_warnings(
        f"{INSTRUCTION} Dog. There's the cow. I'll stop there."
    ) == (INSTRUCTION, [])


@pytest.mark.parametrize(
    "turns",
    [
        (INSTRUCTION, "Dog. Cat.", "Cow.", "Pig."),
        (f"{INSTRUCTION} Dog. Cat.", "I know the cow.", "Pig."),
        (f"{INSTRUCTION} Dog. Cat. What about a cow? Pig.",),
    ],
    ids=["in the examiner's voice", "in a third voice", "a hint, where voices are alike"],
)
def test_an_animal_from_an_uncertain_speaker_gives_a_warning(turns):
    assert get_examiner_text_and_warnings(*turns) == (INSTRUCTION, ["speakers_unsure"])


def test_voice_warnings_are_kept_and_role_warnings_are_dropped():
    words = tuple(distribute_over_span(split_words(f"{INSTRUCTION} Dog. Cat."), Span(0, 4)))

    def get_speaker_method(warning):
        voice_diarizer = SimpleNamespace(
            stage=None, diarize=lambda _, transcript, **options: (transcript, [warning])
        )
        diarizer = ListDiarizer(LEXICON, SimpleNamespace(load=lambda _: voice_diarizer))
        return diarizer.diarize(None, Transcript(words))[0].speaker_method

    assert get_speaker_method(notices.make_uncertain_voice_notice(words[-1])) == "unsure"
    assert (
        get_speaker_method(notices.ROLES_UNSURE)
        == get_speaker_method(notices.check_participant_instructions(words))
        == "voices"
    )
