import json
from dataclasses import replace
from difflib import SequenceMatcher
from functools import partial
from itertools import pairwise

import jiwer
import numpy as np
import pytest

from speechdx.asr.confidence import is_hard_to_recognize
from speechdx.asr.registry import resolve_asr_settings
from speechdx.asr.streaming import StreamingTranscriber
from speechdx.asr.utterances import terminate_isolated_phrases
from speechdx.asr.whisper.engine import DecodeRequest
from speechdx.asr.whisper.engine_selection import load_engine
from speechdx.asr.whisper.features import compute_log_mel
from speechdx.asr.whisper.recognizer import WhisperRecognizer
from speechdx.types.audio import SAMPLE_RATE
from speechdx.types.transcript import join_words, split_words
from support import EXAMPLE, EXAMPLES, get_forms, make_silence, read_samples


@pytest.fixture(scope="module", params=["small auto", "small ctranslate2", "turbo auto"])
def transcribe(request, runtime):
    model, engine = request.param.split()
    return partial(transcribe_with, runtime, resolve_asr_settings(model, engine=engine))


def transcribe_with(runtime, settings, samples, start=0.0):
    recognizer = runtime.load(WhisperRecognizer, settings)
    transcriber = StreamingTranscriber(runtime, recognizer, start=start, check_language=True)
    transcriber.feed(samples)
    return transcriber.finish()


def compute_wer(reference, transcript):
    reference_forms = [word.form for word in split_words(reference)]
    return jiwer.wer(" ".join(reference_forms), " ".join(get_forms(transcript)))


def iter_reference_words(media, name):
    """Yield each reference word of a clip, with its samples."""
    samples = read_samples(media / "speech" / f"{name}.flac")
    for word in json.loads((media / "speech" / f"{name}.words.json").read_text()):
        yield word, samples[int(word["start"] * SAMPLE_RATE) : int(word["end"] * SAMPLE_RATE)]


def test_the_example_is_transcribed_with_the_recordings_times(transcribe):
    samples = np.concatenate([make_silence(40), read_samples(EXAMPLE)[: 20 * SAMPLE_RATE]])
    recognition = transcribe(samples, start=100)
    words = recognition.transcript.words
    excerpt = " ".join((EXAMPLES / "cookie_theft.txt").read_text().split()[: len(words)])
    assert len(words) > 40
    assert compute_wer(excerpt, recognition.transcript) < 0.15
    times = [time for word in words for time in (word.start, word.end)]
    assert times == sorted(times)
    assert 140 <= times[0] < 141
    assert 158 < times[-1] <= 160.1
    assert recognition.foreign_language is None


@pytest.mark.parametrize("level", [0, 0.001, 0.3])
def test_silence_and_noise_give_no_words(transcribe, level):
    noise = np.random.default_rng(0).normal(0, level, 20 * SAMPLE_RATE).astype(np.float32)
    assert transcribe(noise).transcript.words == ()


def test_fillers_are_kept_and_word_starts_are_accurate(transcribe, media):
    words = transcribe(read_samples(media / "speech" / "mfa_cold_corpus3.flac")).transcript.words
    reference = [word for word, _ in iter_reference_words(media, "mfa_cold_corpus3")]
    # The clip has six fillers. Without VNNI, CTranslate2 rounds differently and finds four.
    assert 4 <= sum(word.is_filler for word in words) <= 7
    matcher = SequenceMatcher(
        None, [word["word"] for word in reference], [word.form for word in words]
    )
    errors = [
        abs(reference[reference_index + offset]["start"] - words[hypothesis_index + offset].start)
        for reference_index, hypothesis_index, size in matcher.get_matching_blocks()
        for offset in range(size)
    ]
    assert len(errors) > 50
    assert np.median(errors) < 0.1


def test_whispered_speech_is_recognized_at_minus_40_db(transcribe, media):
    recognition = transcribe(read_samples(media / "speech" / "mfa_whispered.flac") / 100)
    assert (
        compute_wer((media / "speech" / "mfa_whispered.txt").read_text(), recognition.transcript)
        < 0.25
    )


def test_isolated_words_are_recognized_and_detected_as_english(transcribe, media):
    clips = [
        clip for word, clip in iter_reference_words(media, "ami_FEE083") if len(word["word"]) > 6
    ][:12]
    recognition = transcribe(
        np.concatenate([part for clip in clips for part in (make_silence(6), clip)])
    )
    assert len({int(word.start // 6.5) for word in recognition.transcript.words}) >= 10
    assert recognition.foreign_language is None


def test_a_repeated_word_is_counted_and_never_loops(transcribe, media):
    clip = next(
        clip for word, clip in iter_reference_words(media, "ami_FEE083") if word["word"] == "people"
    )
    recognition = transcribe(np.concatenate([clip, make_silence(0.6)] * 12))
    assert 10 <= len(recognition.transcript.words) <= 14


def test_spanish_is_detected_and_not_translated(transcribe, media):
    recognition = transcribe(read_samples(media / "formats" / "spanish.opus"))
    assert (recognition.foreign_language, recognition.transcript.words) == ("es", ())


@pytest.mark.parametrize("seconds", [0.01, 0.3])
def test_a_very_short_clip_does_not_crash_the_alignment(transcribe, seconds):
    short_clip = read_samples(EXAMPLE)[SAMPLE_RATE // 4 :][: int(seconds * SAMPLE_RATE)]
    assert len(transcribe(short_clip).transcript.words) <= 2


def test_an_english_only_model_warns_that_it_assumed_the_language(runtime):
    excerpt = read_samples(EXAMPLE)[: 8 * SAMPLE_RATE]
    recognition = transcribe_with(runtime, resolve_asr_settings("tiny.en"), excerpt)
    assert "kitchen" in get_forms(recognition.transcript)
    assert [warning.code for warning in recognition.warnings] == ["language_assumed"]


@pytest.mark.parametrize("engine", ["auto", "ctranslate2"])
def test_a_window_decodes_the_same_alone_and_in_a_batch(runtime, engine):
    whisper_engine, samples = (
        runtime.load(load_engine, "whisper-small", engine),
        read_samples(EXAMPLE),
    )
    requests = []
    for start, max_tokens in ((0, 4), (10, 12), (20, 8)):
        clip = samples[start * SAMPLE_RATE :][: 8 * SAMPLE_RATE]
        padded = np.pad(clip, (0, 320 * whisper_engine.compute_padded_steps(400) - len(clip)))
        requests.append(
            DecodeRequest(whisper_engine.encode([compute_log_mel(padded, 80)])[0], max_tokens, 400)
        )
    unbatched = [whisper_engine.decode([request], "")[0] for request in requests]
    assert whisper_engine.decode(requests, "") == unbatched
    assert [len(decoded.tokens) for decoded in unbatched] == [4, 12, 8]


def test_turbo_recognizes_telegraphic_speech(runtime, media):
    samples = read_samples(media.parent / "cases" / "rooms" / "telegraphic.flac")
    transcript = transcribe_with(runtime, resolve_asr_settings("turbo"), samples).transcript
    lengths = [
        sum(word.is_lexical for word in utterance)
        for utterance in transcript.split_utterances()[1:]
    ]
    assert sum(word.is_filler for word in transcript.words) >= 3
    assert np.mean(lengths) < 1.5


@pytest.mark.parametrize(
    ("clip", "is_hard"),
    [
        ("cases/rooms/last_sentence_unheard", True),
        ("media/speech/ami_MEE009", False),
        ("media/speech/mfa_whispered", False),
    ],
)
def test_unreliable_recognition_is_flagged(runtime, media, clip, is_hard):
    samples = read_samples(media.parent / f"{clip}.flac")
    transcript = transcribe_with(runtime, resolve_asr_settings("turbo"), samples).transcript
    assert is_hard_to_recognize(transcript) == is_hard


@pytest.mark.parametrize("model", ["turbo", "small"])
def test_a_stutter_is_transcribed_or_the_transcript_is_flagged(runtime, media, model):
    """Turbo transcribes the clip's six repeats, and small drops them."""
    samples = read_samples(media.parent / "cases/rooms/stutter.flac")
    transcript = transcribe_with(runtime, resolve_asr_settings(model), samples).transcript
    repeats = sum(word.form == next_word.form for word, next_word in pairwise(transcript.words))
    assert repeats == 6 or is_hard_to_recognize(transcript)


def test_turbo_transcripts_match_on_both_engines(runtime):
    excerpt = read_samples(EXAMPLE)[: 8 * SAMPLE_RATE]
    onnx_transcript, ctranslate2_transcript = (
        transcribe_with(runtime, resolve_asr_settings("turbo", engine=engine), excerpt).transcript
        for engine in ("auto", "ctranslate2")
    )
    assert (
        compute_wer(onnx_transcript.text, ctranslate2_transcript) < 0.1
        and len(onnx_transcript.words) > 15
    )
    assert onnx_transcript.asr_model == ctranslate2_transcript.asr_model == "whisper-large-v3-turbo"


@pytest.mark.parametrize(
    ("hypothesis", "expected"),
    [
        ("boy, | uh, | stool, | fall down, | girl.", "boy. uh, stool. fall down. girl."),
        ("boy, stool, girl.", "boy, stool, girl."),
        ("the, | the, | the boy is there.", "the, the, the boy is there."),
        (
            "I see a boy, | a girl, | and they are both there.",
            "I see a boy, a girl, and they are both there.",
        ),
    ],
)
def test_isolated_phrases_become_utterances(hypothesis, expected):
    words = [
        replace(word, start=5 * phrase_index + index / 4, end=5 * phrase_index + (index + 1) / 4)
        for phrase_index, phrase in enumerate(hypothesis.split("|"))
        for index, word in enumerate(split_words(phrase))
    ]
    assert join_words(terminate_isolated_phrases(words)) == expected
