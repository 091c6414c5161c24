import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aphasia_support import make_tokens
from speechdx.tasks.discourse.cinderella.chunks import (
    MODALITIES,
    align_tokens,
    find_modalities,
    split_chunks,
)
from speechdx.tasks.discourse.cinderella.model import FeatureSettings
from speechdx.types.audio import SAMPLE_RATE, Audio
from speechdx.types.speech import PoseTrack, SpeechSample
from speechdx.types.transcript import Span, Transcript, Word, split_words


def get_chunk_sizes(count, seconds=0.5, share_tail=True):
    tokens = make_tokens(["word"] * count, np.random.default_rng(0), seconds=seconds)
    return [len(chunk) for chunk in split_chunks(tokens, 50, share_tail=share_tail)]


def test_untranscribed_speech_gets_a_marker_except_between_examiner_words():
    words = (
        Word("Tell", 0, 1, "examiner"),
        Word("me", 4, 5, "examiner"),
        Word("Girl", 8, 9),
        Word("shoe", 12, 13),
    )
    voiced_spans = tuple(Span(start, start + 1) for start in range(0, 15, 2))
    tokens = align_tokens(SpeechSample("visit", Transcript(words, voiced_spans, "automatic")))
    assert tokens.forms == ("[*]", "girl", "[*]", "shoe", "[*]")
    assert tokens.spans[:, 0].tolist() == [6, 8, 10, 12, 14]


def test_each_token_gets_the_pose_and_acoustics_of_its_span():
    words = (Word("low", 0.1, 0.9), Word("untimed"), Word("high", 1.1, 1.9), Word("gone", 2.1, 2.9))
    time = np.arange(3 * SAMPLE_RATE) / SAMPLE_RATE
    sawtooth = ((time * np.where(time < 1, 110, 220)) % 1 - 0.5).astype(np.float32)
    frames = np.array([0.5, 1.5, 2.5], np.float32)
    landmarks = np.broadcast_to(frames[:, None, None], (3, 23, 3))
    pose = PoseTrack(frames, landmarks, np.ones((3, 23)), np.array([True, True, False]))
    sample = SpeechSample("visit", Transcript(words), Audio(sawtooth), pose)
    audio, gesture = align_tokens(sample).signals.values()
    assert gesture.present.tolist() == [True, False, True, False]
    assert gesture.values[[0, 2], 0].tolist() == [0.5, 1.5]
    assert audio.present.tolist() == [True, False, True, True]
    assert audio.values[2, 10] - audio.values[0, 10] == pytest.approx(12, abs=0.5)  # Semitones.
    assert find_modalities([align_tokens(sample, ["text", "gesture"])], MODALITIES) == (
        "text",
        "gesture",
    )


def make_sample_with_pauses(origin="automatic"):
    """Build three words with a short and a long pause. Each frame's pose is its timestamp."""
    words = (Word("she", 0, 1.4), Word("lost", 1.5, 2), Word("flipper", 2.1, 6, target="slipper"))
    voiced_spans = (Span(0, 1), Span(1.5, 2), Span(5, 6), Span(8, 9))
    frames = np.arange(0.125, 9, 0.25, dtype=np.float32)
    landmarks = np.broadcast_to(frames[:, None, None], (len(frames), 23, 3))
    pose = PoseTrack(frames, landmarks, np.ones((len(frames), 23)), np.ones(len(frames), bool))
    noise = np.random.default_rng(0).normal(0, 0.1, 9 * SAMPLE_RATE).astype(np.float32)
    return SpeechSample("visit", Transcript(words, voiced_spans, origin), Audio(noise), pose)


def test_a_pause_is_a_token_with_pose_and_no_acoustics():
    tokens = align_tokens(make_sample_with_pauses("manual"), pauses=True, as_spoken=True)
    assert tokens.forms == ("she", "...", "lost", "......", "flipper")
    assert tokens.signals["gesture"].values[[1, 3], 0].tolist() == [1.25, 3.5]
    assert tokens.signals["audio"].present.tolist() == [True, False, True, False, True]
    assert tokens.select_modalities(["text"]).forms == ("she", "lost", "flipper")
    assert align_tokens(make_sample_with_pauses(), ["text"], pauses=True).forms == (
        "she",
        "lost",
        "slipper",
        "[*]",
    )


def test_a_bundle_from_0_1_0_gets_the_tokens_that_it_was_trained_on():
    stored_settings = FeatureSettings(
        chunk_tokens=50, share_tail=True, frame_rate=None, modalities=MODALITIES, keywords=()
    )
    tokens = align_tokens(
        make_sample_with_pauses("manual"),
        pauses=stored_settings.pauses,
        as_spoken=stored_settings.as_spoken,
    )
    assert tokens.forms == ("she", "lost", "slipper", "[*]")


def test_a_typed_transcript_is_text_only_and_keeps_every_chunk():
    tokens = align_tokens(SpeechSample("typed", Transcript(tuple(split_words("she ran " * 27)))))
    chunks = split_chunks(tokens, 50, share_tail=False)
    assert [len(chunk) for chunk in chunks] == [50, 4]
    assert find_modalities(chunks, MODALITIES) == ("text",)


def test_the_papers_chunks_are_50_tokens_and_at_least_3_seconds():
    assert get_chunk_sizes(106, share_tail=False) == [50, 50, 6]
    assert get_chunk_sizes(105, share_tail=False) == [50, 50]


def test_a_short_tail_is_shared_with_the_chunk_before():
    assert get_chunk_sizes(105) == [50, 28, 27]
    assert get_chunk_sizes(125) == [50, 50, 25]


@pytest.mark.parametrize("count", [1, 4, 49])
def test_a_patient_with_few_words_in_under_3_seconds_still_has_a_chunk(count):
    assert get_chunk_sizes(count, seconds=0.05) == [count]


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(1, 400))
def test_chunks_cover_every_token_and_are_at_least_half_full(count):
    sizes = get_chunk_sizes(count)
    assert sum(sizes) == count
    assert min(count, 25) <= min(sizes) <= max(sizes) <= 50
