from itertools import accumulate, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechdx.alignment.word_times import assign_word_times
from speechdx.diarization.turns import assign_turns
from speechdx.errors import InputError
from speechdx.io.transcripts.chat import parse_chat
from speechdx.io.transcripts.text import parse_text
from speechdx.types.transcript import Span, Transcript, Turn, Word
from transcript_files import build_chat, get_word_times

VOICED = (Span(1, 2), Span(5, 6), Span(9, 10))


def estimate_times(transcript, voiced):
    """Assign word times without the alignment model."""
    return Transcript(assign_word_times(transcript, voiced, Span(0, voiced[-1].end + 1), None)[0])


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.integers(1, 5000), st.integers(2000, 5000)), min_size=1, max_size=8),
    st.lists(st.sampled_from(["a", "boy", "overflowing"]), min_size=1, max_size=20),
    st.booleans(),
)
def test_estimated_times_are_ordered_and_inside_vad_spans(gaps_and_lengths, texts, has_bullet):
    edges = list(accumulate(length for pair in gaps_and_lengths for length in pair))
    voiced = tuple(
        Span(start_ms / 1000, end_ms / 1000)
        for start_ms, end_ms in zip(edges[::2], edges[1::2], strict=True)
    )
    bullet = f"•0_{edges[-1] + 500}•" * has_bullet
    timed_transcript = estimate_times(
        parse_chat(build_chat(f"*PAR:\t{' '.join(texts)} . {bullet}")), voiced
    )
    assert [word.text for word in timed_transcript.words] == texts
    for word in timed_transcript.words:
        assert any(span.start <= word.start < word.end <= span.end for span in voiced)
    assert all(
        previous.end <= following.start for previous, following in pairwise(timed_transcript.words)
    )


def test_exact_times_are_preserved_in_a_pause_and_bound_their_neighbors():
    words = (Word("one"), Word("two", 3.0, 3.5), Word("six"), Word("ten", 8.0, 9.2), Word("end"))
    assert get_word_times(estimate_times(Transcript(words), VOICED)) == [
        ("one", 1, 2),
        ("two", 3.0, 3.5),
        ("six", 5, 6),
        ("ten", 8.0, 9.2),
        ("end", 9.2, 10),
    ]


def test_an_utterance_stays_inside_its_own_span():
    timed_transcript = estimate_times(parse_text("[0:04 - 0:09.5] P: overflowing it"), VOICED)
    assert get_word_times(timed_transcript) == [("overflowing", 5, 6), ("it", 9, 9.5)]


def test_a_word_appended_to_a_line_is_aligned_with_untranscribed_speech():
    lines = ("*PAR:\tone two . •1000_2000•", "%wor:\tone •1000_2000• .", "*INV:\tok . •9000_10000•")
    assert get_word_times(estimate_times(parse_chat(build_chat(*lines)), VOICED))[1] == (
        "two",
        5,
        6,
    )


def test_words_split_off_a_timed_line_share_its_span():
    text = "[0:01 - 0:06] Patient: one\nExaminer: two\n[0:09 - 0:10] Patient: six"
    assert get_word_times(estimate_times(parse_text(text), VOICED)) == [
        ("one", 1, 2),
        ("two", 5, 6),
        ("six", 9, 10),
    ]


def assign_speaker_initials(spans, turns):
    transcript = Transcript(tuple(Word("a", *span) for span in spans))
    turns = [Turn(Span(start, end), speaker) for start, end, speaker in turns]
    return "".join(word.speaker[0] for word in assign_turns(transcript, turns)[0].words)


def test_a_word_goes_to_the_turn_it_overlaps_most_or_else_a_close_one():
    turns = [(0, 2, "examiner"), (2, 10, "participant"), (5, 6, "examiner"), (20, 21, "examiner")]
    spans = [(1.5, 2.2), (1.9, 2.5), (5.2, 5.6), (7, 7), (10.5, 11), (12, 13), (17, 18)]
    assert assign_speaker_initials(spans, turns) == "epeppee"


def test_words_well_outside_the_participants_turns_are_the_examiners():
    spans = [(0, 1), (1.7, 1.9), (3, 4), (6, 7)]
    assert assign_speaker_initials(spans, [(2, 5, "participant")]) == "eppe"


def test_turn_assignment_rejects_untimed_words():
    with pytest.raises(InputError, match="with times"):
        assign_speaker_initials([(None, None)], [(2, 5, "participant")])
