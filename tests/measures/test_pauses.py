from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from measure_support import make_dialogue, make_timed_transcript
from speechdx.measures.pauses import build_timeline, compute_pause_measures
from speechdx.preprocessing.vad import VoiceActivity
from speechdx.types.audio import Audio
from speechdx.types.transcript import Span
from support import EXAMPLE, make_silence, read_samples


def test_pauses_come_from_the_waveform_even_when_word_times_hide_them():
    transcript = make_timed_transcript(
        ("the boy is falling", 1, 9), voiced=[(1, 2), (2.1, 3), (3.5, 5), (8, 9)]
    )
    speech_timeline = build_timeline(transcript)
    assert speech_timeline.pauses == (Span(3, 3.5), Span(5, 8))
    assert {
        name: measure.value for name, measure in compute_pause_measures(speech_timeline).items()
    } == {
        "pauses": 2,
        "long_pauses": 1,
        "pause_rate": 15,
        "pause_fraction": 3.5 / 8,
        "mean_pause": 1.75,
    }


def test_a_gap_equal_to_the_threshold_is_a_pause():
    assert (
        len(
            build_timeline(
                make_timed_transcript(("a", 0, 0.35), ("boy", 0.6, 0.8), ("is", 1.049, 2))
            ).pauses
        )
        == 1
    )


def test_examiner_turns_and_adjacent_silence_are_excluded_from_speaking_time():
    speech_timeline = build_timeline(
        make_timed_transcript(
            ("E: Go on.", 0, 1),
            ("a boy", 6, 7),
            ("a stool", 8, 9),
            ("E: Anything", 12, 13),
            ("E: else?", 14, 15),
            ("a sink", 20, 22),
        )
    )
    assert speech_timeline.pauses == (Span(7, 8),)
    assert speech_timeline.examiner == (Span(0, 1), Span(12, 15))
    assert speech_timeline.seconds == 5


def test_a_voiced_span_is_split_at_speaker_changes():
    transcript = make_timed_transcript(
        ("a boy", 0, 2), ("E: And?", 2, 5), ("a girl", 5, 6), voiced=[(0, 6)]
    )
    assert build_timeline(transcript).speech == (Span(0, 2), Span(5, 6))


def test_untranscribed_speech_is_not_a_pause():
    transcript = make_timed_transcript(
        ("a", 0, 1), ("boy", 4, 5), voiced=[(0, 1), (1.1, 3.9), (4, 5), (9, 10)]
    )
    assert (build_timeline(transcript).speech, build_timeline(transcript).pauses) == (
        (Span(0, 5),),
        (),
    )


@pytest.mark.parametrize(
    ("unrecognized_spans", "seconds"),
    [
        ([(14, 17)], 7),
        ([(4, 6)], 8),
        ([(18, 20), (26, 28)], 18),
        ([(14, 14.5)], 2),
        ([(25, 28)], 2),
        ([(36, 39)], 2),
    ],
    ids=["last", "first", "halting", "a cough", "long after", "the examiner's"],
)
def test_an_unrecognized_phrase_counts_as_speaking_time(unrecognized_spans, seconds):
    voiced = sorted([(10, 12), (40, 41), *unrecognized_spans])
    transcript = make_timed_transcript(("a boy", 10, 12), ("E: Good.", 40, 41), voiced=voiced)
    assert build_timeline(replace(transcript, origin="automatic")).seconds == seconds
    assert build_timeline(replace(transcript, origin="manual")).seconds == 2


def test_there_are_no_pauses_without_a_recording():
    assert compute_pause_measures(build_timeline(make_dialogue("a boy"))) == {}
    assert (
        compute_pause_measures(
            build_timeline(make_timed_transcript(("a", 0, 1), ("boy", 4, 5), voiced=[]))
        )
        == {}
    )


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 30), st.integers(1, 20)), max_size=12))
def test_speech_and_pauses_partition_participant_turns_and_exclude_the_examiner(turn_specs):
    turns, offset = [], 0
    for is_examiner, gap, length in turn_specs:
        turns.append(
            ("E: well" if is_examiner else "well", (offset + gap) / 8, (offset + gap + length) / 8)
        )
        offset += gap + length
    speech_timeline = build_timeline(make_timed_transcript(*turns))
    participant_spans = speech_timeline.speech + speech_timeline.pauses
    assert sum(span.duration for span in participant_spans) == pytest.approx(
        speech_timeline.seconds
    )
    assert all(
        span.compute_overlap(turn) <= 0
        for span in participant_spans
        for turn in speech_timeline.examiner
    )


def measure_spliced_pause_errors(runtime, samples, lengths=(0.4, 1.0, 2.5)):
    """Insert pauses of known `lengths` into continuous speech, and return the absolute errors."""
    longest_span = max(VoiceActivity(runtime, Audio(samples)).spans, key=lambda span: span.duration)
    first_chunk, *other_chunks = np.array_split(
        Audio(samples).slice_samples(longest_span), len(lengths) + 1
    )
    parts = [
        part for pair in zip(map(make_silence, lengths), other_chunks, strict=True) for part in pair
    ]
    audio = Audio(np.concatenate([first_chunk, *parts]))
    voiced = [(span.start, span.end) for span in VoiceActivity(runtime, audio).spans]
    pauses = build_timeline(
        make_timed_transcript(("speech", 0, audio.duration), voiced=voiced)
    ).pauses
    return [abs(pause.duration - length) for pause, length in zip(pauses, lengths, strict=True)]


def test_known_pauses_in_the_example_are_measured_within_100_ms(runtime):
    assert max(measure_spliced_pause_errors(runtime, read_samples(EXAMPLE))) < 0.1


@pytest.mark.parametrize("name", ["ami_FEE083", "ami_MEO069", "mfa_acoustic_corpus"])
def test_known_pauses_in_real_speech_are_measured_within_100_ms(runtime, media, name):
    assert (
        max(measure_spliced_pause_errors(runtime, read_samples(media / "speech" / f"{name}.flac")))
        < 0.1
    )
