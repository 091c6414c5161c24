"""End-to-end tests of crosstalk, background speech and low-level participants."""

from difflib import SequenceMatcher

import numpy as np
import pytest

from room_support import (
    add_noise_floor,
    add_reverberation,
    load_normalized_speech,
    simulate_whispering,
    to_gain,
)
from speechdx import Screener
from speechdx.asr.whisper.recognizer import WhisperRecognizer
from speechdx.io.transcripts.writing import write_transcript
from speechdx.preprocessing.background import find_low_level_speech
from speechdx.preprocessing.crosstalk import find_crosstalk
from speechdx.preprocessing.quality import check_recording
from speechdx.preprocessing.vad import VoiceActivity
from speechdx.types.audio import SAMPLE_RATE, Audio
from speechdx.types.transcript import Transcript, Word, split_words
from support import EXAMPLE, EXAMPLES, make_silence, read_samples

pytestmark = pytest.mark.slow

PATIENT_CLIP, OTHER_CLIP = "ami_FEE083", "read_libri_2033-164914"


@pytest.fixture(scope="module")
def screener():
    return Screener(device="cpu")


@pytest.fixture(scope="module")
def cases_directory(media):
    return media.parent / "cases" / "rooms"


@pytest.fixture(scope="module")
def load_clip(media):
    return lambda name, *part: load_normalized_speech(media / "speech" / f"{name}.flac", *part)


def screen_samples(screener, samples, **options):
    return screener.screen(samples, sample_rate=SAMPLE_RATE, **options)


def get_measure_values(result, *names):
    return [result.measures[name].value for name in names or result.measures]


def get_warning_codes(result):
    return [warning.code for warning in result.warnings]


def get_participant_forms(result):
    return [word.form for word in result.transcript.participant_words]


def compute_similarity(words, expected_words):
    return SequenceMatcher(None, words, expected_words, autojunk=False).ratio()


def screen_live(screener, samples, **options):
    with screener.start(sample_rate=SAMPLE_RATE, drafts=False, **options) as session:
        for block in np.array_split(samples, 50):
            session.feed(block)
        return session.finish()


def make_placeholder_transcript(runtime, audio, text=lambda time: "word"):
    voiced = VoiceActivity(runtime, audio).spans
    starts = [time for span in voiced for time in np.arange(span.start, span.end - 0.2, 0.3)]
    words = (
        Word(text(time).rstrip("?"), time, time + 0.25, punctuation="?" * ("?" in text(time)))
        for time in starts
    )
    return Transcript(tuple(words), tuple(voiced))


def find_background(runtime, audio, transcript):
    low_level = find_low_level_speech(audio, transcript.voiced)
    return low_level and low_level.find_background(runtime, transcript.words, keep_words=False)


def detect_background(runtime, samples, **options):
    audio = Audio(add_noise_floor(samples))
    return find_background(runtime, audio, make_placeholder_transcript(runtime, audio, **options))


@pytest.fixture(scope="module")
def turns():
    """The examiner from 0 to 4 s, and the patient from 4.5 to 14.5 s."""
    examiner = np.concatenate(
        [load_normalized_speech(EXAMPLES / "cinderella.wav", 4), make_silence(12)]
    )
    return np.concatenate(
        [make_silence(4.5), load_normalized_speech(EXAMPLE, 10.2), make_silence(1.3)]
    ), examiner


def mix_two_microphones(patient, examiner, crosstalk_decibels, channel_gain=0):
    participant_channel = add_noise_floor(
        patient + add_reverberation(examiner, 0.3) * to_gain(crosstalk_decibels)
    ) * to_gain(channel_gain)
    return np.column_stack(
        [
            participant_channel,
            add_noise_floor(
                examiner + add_reverberation(patient, 0.3) * to_gain(crosstalk_decibels), 1
            ),
        ]
    )


def detect_crosstalk(runtime, frames):
    audio = Audio(frames[:, 0].copy(), other_channels=frames[:, 1].copy())
    return find_crosstalk(audio, VoiceActivity(runtime, audio).spans)


@pytest.mark.parametrize(
    ("crosstalk_decibels", "channel_gain", "patient_level"),
    [(-30, 0, 0), (-6, 0, 0), (-12, 18, 0), (-12, -18, 0), (-15, 0, -25)],
)
def test_crosstalk_is_detected_for_any_channel_gains(
    runtime, turns, crosstalk_decibels, channel_gain, patient_level
):
    patient, examiner = turns
    frames = mix_two_microphones(
        patient * to_gain(patient_level), examiner, crosstalk_decibels, channel_gain
    )
    (crosstalk_span,) = detect_crosstalk(runtime, frames)
    assert crosstalk_span.start < 0.3 and 4 < crosstalk_span.end < 4.8


@pytest.mark.parametrize(("first_half", "second_half"), [(3, -7), (-12, -12)])
def test_a_monologue_has_no_crosstalk_for_any_balance(runtime, first_half, second_half):
    patient = load_normalized_speech(EXAMPLE, 20)
    balance = np.repeat([first_half, second_half], len(patient) // 2)
    frames = np.column_stack(
        [add_noise_floor(patient * to_gain(balance)), add_noise_floor(patient, 1)]
    )
    assert not detect_crosstalk(runtime, frames)


def test_a_soft_patient_is_kept_in_the_turns_that_the_user_lists(screener, load_clip, tmp_path):
    loud, soft = load_clip(OTHER_CLIP, 12), load_clip(PATIENT_CLIP, 8) * to_gain(-24)
    segments = tmp_path / "turns.csv"
    segments.write_text("speaker,begin,end\nINV,0,12000\nPAR,13000,21000")
    result = screen_samples(
        screener, np.concatenate([loud, make_silence(1), soft]), segments=segments
    )
    assert len(get_participant_forms(result)) > 10 and "background_speech" not in get_warning_codes(
        result
    )


def test_participant_speech_is_never_crosstalk(runtime, turns):
    patient, examiner = turns
    talked_over = np.roll(examiner, 7 * SAMPLE_RATE)
    assert not detect_crosstalk(runtime, mix_two_microphones(patient, talked_over, -90))
    assert not detect_crosstalk(runtime, np.column_stack([patient, patient]))
    turned_away = patient * to_gain(-14 * (np.arange(len(patient)) > 9.3 * SAMPLE_RATE))
    assert not detect_crosstalk(
        runtime, np.column_stack([add_noise_floor(turned_away), add_noise_floor(patient / 10)])
    )


def test_a_silent_patient_is_not_given_the_examiners_words(screener, turns):
    result = screen_samples(screener, mix_two_microphones(0 * turns[0], turns[1], -25), channel=1)
    assert (result.outcome, get_participant_forms(result)) == ("not_scored", [])


def test_crosstalk_is_the_examiners_in_files_live_sessions_and_rescoring(screener, turns, tmp_path):
    frames = mix_two_microphones(*turns, -20)
    result = screen_samples(screener, frames, channel=1)
    assert {word.speaker for word in result.transcript.words if word.end < 4.4} == {"examiner"}
    assert get_measure_values(result, "words", "prompts") == [33, 1]
    assert screen_live(screener, frames, channel=1).transcript == result.transcript
    path = tmp_path / "a.cha"
    write_transcript(result.transcript, path, source="a.wav", patient_id=None, date="2026-03-09")
    assert get_measure_values(
        screen_samples(screener, frames, channel=1, transcript=path)
    ) == get_measure_values(result)


def test_measures_of_a_two_microphone_recording(screener, cases_directory):
    result = screener.screen(cases_directory / "two_microphones.flac", channel=1)
    assert get_measure_values(result, "words", "cued") == [pytest.approx(81, abs=1), 7]


def test_a_radio_is_suppressed_in_halting_speech(screener, cases_directory, monkeypatch):
    seconds, encode = [], WhisperRecognizer._encode

    def record_window_seconds(self, windows):
        seconds.extend(len(window.samples) / SAMPLE_RATE for window in windows)
        return encode(self, windows)

    monkeypatch.setattr(WhisperRecognizer, "_encode", record_window_seconds)
    result = screener.screen(cases_directory / "halting_with_radio.flac")
    # The patient's 52 s are decoded once, plus only an excerpt of the radio.
    assert 50 < sum(seconds) < 80
    assert get_measure_values(result, "words", "long_pauses") == [pytest.approx(160, abs=1), 9]
    assert get_warning_codes(result) == ["background_speech"]


def test_reverberation_is_reported(screener, cases_directory):
    assert "reverberation" in get_warning_codes(
        screener.screen(cases_directory / "reverberant.flac", end=15)
    )


def test_a_sentence_that_gives_no_words_does_not_raise_the_rate(screener, cases_directory):
    result = screener.screen(cases_directory / "last_sentence_unheard.flac")
    assert get_measure_values(result, "speaking_time") == [pytest.approx(6.4, abs=0.2)]


@pytest.fixture(scope="module")
def halting_speech():
    """Three sentences of the example, 4 s apart."""
    boundaries = [round(time * SAMPLE_RATE) for time in (4.8, 10.3)]
    sentences = np.split(load_normalized_speech(EXAMPLE, 15.6), boundaries)
    return np.concatenate([part for sentence in sentences for part in (sentence, make_silence(4))])


def test_a_radio_changes_nothing_live_or_with_a_transcript(
    screener, halting_speech, load_clip, tmp_path
):
    radio = np.resize(
        add_reverberation(load_clip(OTHER_CLIP, 30), 0.3), len(halting_speech)
    ) * to_gain(-20)
    samples = add_noise_floor(halting_speech + radio)
    baseline, result = (
        screen_samples(screener, add_noise_floor(halting_speech)),
        screen_samples(screener, samples, detail=True),
    )
    assert compute_similarity(get_participant_forms(result), get_participant_forms(baseline)) > 0.95
    assert (
        get_measure_values(result, "long_pauses")
        == get_measure_values(baseline, "long_pauses")
        == [2]
    )
    assert get_warning_codes(result) == ["background_speech"]
    assert np.array_equal(result.detail.audio.samples, samples)
    assert screen_live(screener, samples).transcript == result.transcript

    transcript_path = tmp_path / "typed.txt"
    transcript_path.write_text(baseline.transcript.text)
    assert get_measure_values(
        screen_samples(screener, samples, transcript=transcript_path), "long_pauses"
    ) == [2]


def test_an_english_radio_does_not_hide_another_language(screener, media, load_clip):
    phrases = np.array_split(load_normalized_speech(media / "formats" / "spanish.opus", 15), 5)
    parts = [part for phrase in phrases for part in (make_silence(1.7), phrase)]
    patient = np.concatenate([*parts, make_silence(22)])
    radio = np.resize(load_clip(OTHER_CLIP, 30), len(patient)) * to_gain(-20)
    result = screen_samples(screener, add_noise_floor(patient + radio))
    assert [reason.code for reason in result.reasons] == ["not_english"]


def test_speaker_all_keeps_the_radio(screener, halting_speech, load_clip):
    samples = add_noise_floor(
        halting_speech + np.resize(load_clip(OTHER_CLIP, 30), len(halting_speech)) * to_gain(-25)
    )
    result = screen_samples(screener, samples, speaker="all", end=19)
    assert "background_speech" not in get_warning_codes(result)
    assert get_measure_values(result, "long_pauses") == [0]


def test_dominant_low_level_speech_is_flagged_as_untranscribed(screener, halting_speech, load_clip):
    phrase = halting_speech[round(1.1 * SAMPLE_RATE) : 3 * SAMPLE_RATE]
    sparse_speech = np.concatenate([make_silence(5.5), phrase] * 4)
    low_level = np.resize(load_clip("read_libri_367-130732", 30), len(sparse_speech)) * to_gain(-25)
    result = screen_samples(screener, add_noise_floor(sparse_speech + low_level))
    assert {"background_speech", "untranscribed_speech"} <= set(get_warning_codes(result))


def test_a_low_level_examiner_is_not_background(runtime, load_clip):
    patient, examiner = load_clip(PATIENT_CLIP, 16), load_clip(OTHER_CLIP, 8) * to_gain(-26)
    first, second = np.array_split(patient, 2)
    samples = np.concatenate([first, make_silence(0.5), examiner, make_silence(0.5), second])
    assert detect_background(runtime, samples)
    assert not detect_background(
        runtime, samples, text=lambda time: "what?" if 8 < time < 17 else "word"
    )


@pytest.mark.parametrize("name", ["ami_FEE083", "ami_MEE014", "read_libri_367-130732"])
def test_a_patient_who_trails_off_is_transcribed(screener, load_clip, name):
    samples = load_clip(name, 18)
    fading = samples * to_gain(np.interp(np.linspace(0, 1, len(samples)), [0.4, 0.7], [0, -26]))
    baseline, result = (
        screen_samples(screener, add_noise_floor(samples)),
        screen_samples(screener, add_noise_floor(fading)),
    )
    assert compute_similarity(get_participant_forms(result), get_participant_forms(baseline)) > 0.85
    assert "background_speech" not in get_warning_codes(result)


def test_a_patient_who_whispers_throughout_is_transcribed(screener, media, load_clip):
    result = screen_samples(
        screener, add_noise_floor(load_clip("mfa_whispered", 30) * to_gain(-25))
    )
    reference_words = split_words((media / "speech" / "mfa_whispered.txt").read_text())
    assert (
        compute_similarity(get_participant_forms(result), [word.form for word in reference_words])
        > 0.8
    )


def test_recorded_whispering_is_not_background(runtime, load_clip):
    normal_speech, whisper = (
        load_clip("mfa_acoustic_corpus", 25),
        load_clip("mfa_whispered", 30) * to_gain(-25),
    )
    assert not detect_background(runtime, np.concatenate([normal_speech, whisper]))


@pytest.mark.parametrize("name", ["ami_MEO069", "ami_FEE083", "read_libri_2609-156975"])
def test_simulated_whispering_is_not_background(runtime, load_clip, name):
    first, middle, last = np.array_split(load_clip(name, 30), 3)
    samples = np.concatenate([first, simulate_whispering(middle) * to_gain(-25), last])
    assert not detect_background(runtime, samples)


def test_clean_recordings_have_no_background_or_reverberation(runtime, media):
    for path in sorted((media / "speech").glob("*.flac")):
        audio = Audio(read_samples(path))
        transcript = make_placeholder_transcript(runtime, audio)
        assert not find_background(runtime, audio, transcript), path.name
        warnings = check_recording(audio, transcript.voiced)
        assert "reverberation" not in [warning.code for warning in warnings], path.name
