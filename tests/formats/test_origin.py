"""A written transcript keeps the origin "automatic" until its words or speakers are edited."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from measure_support import make_timed_transcript
from speechdx import InputError, Screener
from speechdx.io.transcripts.reading import read_transcript
from speechdx.io.transcripts.writing import write_transcript
from speechdx.types.transcript import Transcript, split_words
from support import DATA, EXAMPLE

SUFFIXES = [".cha", ".txt", ".TextGrid"]
AUTOMATIC_FIELDS = {"origin": "automatic", "asr_model": "whisper-base", "speaker_method": "unsure"}
RECOGNIZED_TRANSCRIPT = replace(
    make_timed_transcript(
        ("E: Go on.", 0, 1), ("The boy is up on a stool, um, and he takes a cookie.", 2, 6)
    ),
    **AUTOMATIC_FIELDS,
    verbatim=False,
    misses_speech=True,
)


def save_transcript(path, transcript=RECOGNIZED_TRANSCRIPT):
    write_transcript(transcript, path, source="a.wav", patient_id="p; Origin: x", date="2026-03-09")
    return path


def read_after_edit(path, old, new):
    text = save_transcript(path).read_text()
    assert old in text
    path.write_text(text.replace(old, new))
    return read_transcript(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_unedited_file_preserves_metadata(tmp_path, suffix):
    reloaded = read_transcript(save_transcript(tmp_path / f"a{suffix}"))
    assert replace(reloaded, words=()) == replace(RECOGNIZED_TRANSCRIPT, words=(), voiced=())


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_changed_word_makes_it_checked(tmp_path, suffix):
    reloaded = read_after_edit(tmp_path / f"a{suffix}", "stool", "ladder")
    assert (reloaded.origin, reloaded.asr_model, reloaded.misses_speech) == ("checked", None, False)


@pytest.mark.parametrize(
    ("name", "old", "new", "origin"),
    [
        ("a.cha", "*INV:", "*PAR:", "checked"),
        ("a.txt", "Examiner:", "Patient:", "checked"),
        ("a.txt", "stool,", "stool [inaudible]", "checked"),
        ("a.txt", "cookie", "coo kie", "checked"),
        ("a.txt", "Participant:", "Patient:", "automatic"),
        ("a.txt", "stool,", "STOOL.", "automatic"),
        ("a.txt", "\n", "\r\n", "automatic"),
        ("a.txt", "# Fingerprint", "# Seen", "automatic"),
        ("a.cha", "by speechdx. This", "by\n\tspeechdx. This", "automatic"),
    ],
)
def test_only_words_and_speakers_count_as_edits(tmp_path, name, old, new, origin):
    assert read_after_edit(tmp_path / name, old, new).origin == origin


@pytest.mark.parametrize("speaker", ["all", "examiner"])
def test_speaker_option_does_not_count_as_an_edit(tmp_path, speaker):
    assert (
        read_transcript(save_transcript(tmp_path / "a.txt"), speaker=speaker).origin == "automatic"
    )


@pytest.mark.parametrize("origin", ["manual", "checked"])
def test_writing_a_file_does_not_change_its_origin(tmp_path, origin):
    transcript = Transcript(RECOGNIZED_TRANSCRIPT.words, origin=origin)
    assert read_transcript(save_transcript(tmp_path / "a.cha", transcript)).origin == origin


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.text("abXxw0Éß'-.,? ", min_size=1, max_size=12), min_size=1, max_size=4),
    st.sampled_from(SUFFIXES),
)
def test_unedited_file_is_never_detected_as_edited(tmp_path_factory, texts, suffix):
    turns = [
        (("E:" if index % 2 else "") + text, 2 * index + 12, 2 * index + 13)
        for index, text in enumerate(texts)
        if split_words(text)
    ]
    transcript = replace(make_timed_transcript(("Well XXX", 10, 11), *turns), **AUTOMATIC_FIELDS)
    path = save_transcript(tmp_path_factory.mktemp("words") / f"a{suffix}", transcript)
    assert read_transcript(path).origin == "automatic"


@pytest.fixture(scope="module")
def screener():
    return Screener("cinderella", model="starter", device="cpu")


@pytest.mark.slow
def test_only_a_checked_transcript_gets_the_published_percentile(screener, tmp_path):
    transcript = make_timed_transcript(
        ("The prince found the girl and her glass slipper at the ball.", 0, 5)
    )
    path = save_transcript(
        tmp_path / "a.txt", replace(transcript, **AUTOMATIC_FIELDS | {"speaker_method": "voices"})
    )
    for result in (screener.screen(path), screener.screen_text(path.read_text())):
        measure = result.measures["core_lexicon"]
        assert (measure.provisional, measure.percentile, measure.reference.approximate) == (
            True,
            None,
            True,
        )
    measure = screener.screen(path, checked=True).measures["core_lexicon"]
    assert (measure.provisional, measure.percentile, measure.reference.approximate) == (
        False,
        2.5,
        False,
    )


@pytest.mark.slow
def test_format_1_file_warns_edits_unknown(screener):
    path = DATA / "formats" / "transcript-1.txt"
    assert "edits_unknown" in [warning.code for warning in screener.screen(path).warnings]
    assert screener.screen(path, checked=True).transcript.origin == "checked"


def test_checked_requires_a_transcript(screener):
    for call in (
        lambda: screener.screen(EXAMPLE, checked=True),
        lambda: screener.start(checked=True),
    ):
        with pytest.raises(InputError, match="there is none"):
            call()
