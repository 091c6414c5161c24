import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from speechdx.diarization.phrases import split_phrases
from speechdx.diarization.segmentation import load_segmenter, segment_speakers
from speechdx.diarization.voiced_audio import join_voiced
from speechdx.io.media.audio import read_audio
from speechdx.preprocessing.vad import VoiceActivity
from speechdx.types.audio import SAMPLE_RATE, Audio
from speechdx.types.options import Options
from speechdx.types.transcript import Span, Word
from support import EXAMPLES

SECONDS = st.sampled_from([0, 0.1, 0.3, 1.0, 5.0])


def split_word_indices(words, samples, voiced, segmenter=None):
    audio = join_voiced(Audio(samples.astype(np.float32)), voiced)
    phrases = split_phrases(words, audio, segment_speakers(segmenter, audio.frames))
    return [list(phrase.indices) for phrase in phrases]


def test_phrases_split_at_pauses_and_sentence_ends():
    words = [
        Word("a", 0, 0.4),
        Word("b", 0.4, 1, punctuation="?"),
        Word("c", 1, 2),
        Word("d", 3, 4),
    ]
    assert split_word_indices(words, np.zeros(4 * SAMPLE_RATE), [Span(0, 2), Span(2.9, 4)]) == [
        [0, 1],
        [2],
        [3],
    ]


def test_phrases_split_at_a_speaker_change_without_a_pause(runtime):
    turns = []
    for name, seconds in (("cookie_theft", 4.25), ("cinderella", 3.75)):
        audio, _ = read_audio(EXAMPLES / f"{name}.wav", Options(end=20))
        speech = np.concatenate(
            [audio.slice_samples(span) for span in VoiceActivity(runtime, audio).spans]
        )
        turns.append(speech[: round(seconds * SAMPLE_RATE)])
    words = [Word("word", index / 4, (index + 1) / 4) for index in range(32)]

    def find_phrase_starts(segmenter):
        return [
            indices[0]
            for indices in split_word_indices(words, np.concatenate(turns), [Span(0, 8)], segmenter)
        ]

    assert 17 in find_phrase_starts(runtime.load(load_segmenter))
    assert 17 not in find_phrase_starts(None)


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.lists(st.tuples(SECONDS, SECONDS, st.sampled_from(["", "."])), max_size=20))
def test_each_word_with_sound_is_in_one_phrase(layout):
    words, time = [], 0
    for pause, length, punctuation in layout:
        words.append(Word("word", time + pause, time + pause + length, punctuation=punctuation))
        time += pause + length
    phrases = split_word_indices(words, np.zeros(round(time * SAMPLE_RATE)), [Span(0, time)])
    covered_indices = [index for phrase in phrases for index in phrase]
    assert covered_indices == sorted(set(covered_indices))
    assert set(covered_indices) >= {index for index, word in enumerate(words) if word.span.duration}
