"""Forced alignment of supplied transcripts, with the real model."""

import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from speechdx import InputError, Screener
from speechdx.alignment import ctc
from speechdx.alignment.ctc_emissions import load_ctc_model
from speechdx.alignment.forced_alignment import align_transcript
from speechdx.bundle.format import Thresholds
from speechdx.io.transcripts.text import parse_text
from speechdx.model_store import catalog
from speechdx.model_store.store import ModelStore
from speechdx.preprocessing.vad import VoiceActivity
from speechdx.runtime.runtime import Runtime
from speechdx.scoring.outcome import determine_outcome
from speechdx.types.audio import SAMPLE_RATE, Audio
from speechdx.types.transcript import Transcript, Word, split_words
from support import EXAMPLE, make_silence, read_held_out_texts, read_samples

DURATION_SECONDS = 10.3
FIRST_SENTENCE = "Okay, this is a family in their kitchen, and quite a lot is going wrong."
SECOND_SENTENCE = (
    "On the left, a boy has climbed onto a stool to reach the cookie jar in the cupboard."
)
ABSENT_SENTENCE = "Cinderella lived with her wicked stepmother and two horrible stepsisters."


@pytest.fixture(scope="module")
def audio():
    return Audio(read_samples(EXAMPLE)[: round(DURATION_SECONDS * SAMPLE_RATE)])


@pytest.fixture(scope="module")
def baseline_alignment(runtime, audio):
    return align_transcript(
        runtime, parse_text(f"{FIRST_SENTENCE} {SECOND_SENTENCE}"), VoiceActivity(runtime, audio)
    )


def get_warning_codes(result):
    return [warning.code for warning in result.warnings]


def get_start_times(transcript):
    return np.array([word.start for word in transcript.words])


def load_reference_clip(media, name):
    reference = json.loads((media / "speech" / f"{name}.words.json").read_text())
    words = Transcript(tuple(Word(word["word"]) for word in reference))
    audio = Audio(read_samples(media / "speech" / f"{name}.flac"))
    return audio, words, np.array([word["start"] for word in reference])


@pytest.mark.parametrize("name", ["ami_FEE016", "ami_MEE014", "mfa_cold_corpus3"])
def test_untimed_words_get_the_reference_times(runtime, media, name):
    audio, words, reference = load_reference_clip(media, name)
    result = align_transcript(runtime, words, VoiceActivity(runtime, audio))
    errors = abs(get_start_times(result.transcript) - reference)
    assert np.median(errors) < 0.05 and np.mean(errors < 0.25) > 0.9
    assert (get_warning_codes(result), result.transcript.mismatches_audio) == ([], False)


def test_words_are_in_order_and_none_spans_a_pause(baseline_alignment):
    words = baseline_alignment.transcript.words
    assert all(word.start < word.end <= next_word.start for word, next_word in pairwise(words))
    word_before_pause, word_after_pause = words[14:16]
    assert (word_before_pause.end, word_after_pause.start) == pytest.approx((4.45, 5.25), abs=0.15)


def test_times_count_from_the_start_of_the_recording(runtime, audio, baseline_alignment):
    offset_alignment = align_transcript(
        runtime,
        parse_text(f"{FIRST_SENTENCE} {SECOND_SENTENCE}"),
        VoiceActivity(runtime, replace(audio, start=60)),
    )
    assert get_start_times(offset_alignment.transcript) == pytest.approx(
        get_start_times(baseline_alignment.transcript) + 60, abs=0.002
    )


def test_untranscribed_speech_does_not_shift_words(runtime, audio, baseline_alignment):
    result = align_transcript(runtime, parse_text(SECOND_SENTENCE), VoiceActivity(runtime, audio))
    assert get_start_times(result.transcript) == pytest.approx(
        get_start_times(baseline_alignment.transcript)[15:], abs=0.05
    )
    assert (get_warning_codes(result), result.transcript.mismatches_audio) == ([], False)


def test_a_sentence_absent_from_the_audio_is_reported_and_shifts_no_word(
    runtime, audio, baseline_alignment
):
    result = align_transcript(
        runtime,
        parse_text(f"{FIRST_SENTENCE} {ABSENT_SENTENCE} {SECOND_SENTENCE}"),
        VoiceActivity(runtime, audio),
    )
    assert (get_warning_codes(result), result.transcript.mismatches_audio) == (
        ["words_not_found"],
        False,
    )
    assert "Cinderella lived" in result.warnings[0].message
    present_word_starts = np.delete(get_start_times(result.transcript), range(15, 25))
    assert present_word_starts == pytest.approx(
        get_start_times(baseline_alignment.transcript), abs=0.05
    )


def test_inserted_words_are_aligned_and_other_times_are_preserved(
    runtime, audio, baseline_alignment
):
    original_words = baseline_alignment.transcript.words
    edited_words = (
        *original_words[:11],
        *(Word(word.text) for word in original_words[11:18]),
        *original_words[18:],
    )
    result = align_transcript(
        runtime, Transcript(edited_words, origin="checked"), VoiceActivity(runtime, audio)
    ).transcript
    assert result.words[:11] + result.words[18:] == original_words[:11] + original_words[18:]
    assert get_start_times(result) == pytest.approx(
        get_start_times(baseline_alignment.transcript), abs=0.05
    )


def test_timestamps_with_a_wrong_offset_are_ignored(runtime, audio, baseline_alignment):
    padded = Audio(np.concatenate([make_silence(5), audio.samples]))
    text = f"[0:00 - 0:04.5] P: {FIRST_SENTENCE}\n[0:05.2 - 0:10.2] P: {SECOND_SENTENCE}"
    result = align_transcript(runtime, parse_text(text), VoiceActivity(runtime, padded))
    assert (get_warning_codes(result), result.transcript.mismatches_audio) == (
        ["times_ignored"],
        False,
    )
    assert get_start_times(result.transcript) == pytest.approx(
        get_start_times(baseline_alignment.transcript) + 5, abs=0.1
    )


@pytest.mark.slow
def test_another_description_of_the_same_picture_gets_no_range_and_no_outcome(tmp_path):
    path = tmp_path / "other.txt"
    path.write_text(" ".join(read_held_out_texts("cookie_theft")[0][1].split()[:50]))
    result = Screener(device="cpu").screen(EXAMPLE, transcript=path, end=20)
    assert "transcript_mismatch" in get_warning_codes(result)
    assert not any(measure.reference for measure in result.measures.values())
    assert result.provenance.models["alignment"] == catalog.ALIGNER
    thresholds = Thresholds(sensitive=0.3, specific=0.7)
    for score in (0.1, 0.9):
        assert (
            determine_outcome(score, thresholds, quality_flags=["transcript_mismatch"])
            == "unvalidated"
        )


def test_noisy_speech_is_not_reported_as_a_mismatch(runtime, media):
    audio, words, _ = load_reference_clip(media, "ami_MEE009")
    noise = np.random.default_rng(0).normal(0, audio.samples.std(), len(audio.samples))
    noisy = Audio((audio.samples + noise).astype(np.float32))
    assert not align_transcript(
        runtime, words, VoiceActivity(runtime, noisy)
    ).transcript.mismatches_audio


@pytest.mark.parametrize("text", ["[0:05 - 1:00] the boy is falling", "boy " * 200])
def test_a_transcript_that_is_too_long_for_the_recording_is_rejected(runtime, audio, text):
    with pytest.raises(InputError, match="belongs to this recording"):
        align_transcript(runtime, parse_text(text), VoiceActivity(runtime, audio))


@pytest.mark.parametrize("text", ["", "[unintelligible]", "um", "你好 café 42"])
def test_words_without_letter_tokens_still_get_times(runtime, audio, text):
    result = align_transcript(
        runtime, parse_text(text) if text else Transcript(()), VoiceActivity(runtime, audio)
    )
    assert all(0 <= word.start <= word.end <= DURATION_SECONDS for word in result.transcript.words)


def test_a_transcript_of_a_silent_recording_is_rejected(runtime):
    with pytest.raises(InputError, match="0 s of speech"):
        align_transcript(runtime, parse_text("boy"), VoiceActivity(runtime, Audio(make_silence(2))))


def test_automatic_word_times_need_no_model(runtime, audio, baseline_alignment):
    automatic_transcript = replace(baseline_alignment.transcript, origin="automatic")
    result = align_transcript(runtime, automatic_transcript, VoiceActivity(runtime, audio))
    assert (result.transcript, result.stages) == (automatic_transcript, ())


def test_times_are_estimated_with_a_warning_if_the_model_is_missing(runtime, audio, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / catalog.VAD).symlink_to(runtime.store.get_directory(catalog.VAD))
    offline_runtime = Runtime(ModelStore(tmp_path, offline=True), device="cpu")
    result = align_transcript(
        offline_runtime, parse_text(FIRST_SENTENCE), VoiceActivity(offline_runtime, audio)
    )
    assert (get_warning_codes(result), result.stages) == (["times_estimated"], ())
    assert all(word.span for word in result.transcript.words)


def test_splitting_a_large_trellis_does_not_change_the_alignment(runtime, monkeypatch):
    model = runtime.load(load_ctc_model)
    words = [
        model.tokenize_word(word)
        for word in split_words(f"{FIRST_SENTENCE} {SECOND_SENTENCE} " * 8)
    ]
    tokens = [step for word in words for token in (*word, ctc.SEPARATOR) for step in (token, 0)]
    scores = np.where(np.eye(32)[tokens], 0, -8).astype(np.float32)
    expected_frames = [match.first for match in ctc.align_spellings(scores, words)]
    monkeypatch.setattr(ctc, "_MAX_TRELLIS_CELLS", 50_000)
    assert [match.first for match in ctc.align_spellings(scores, words)] == expected_frames
