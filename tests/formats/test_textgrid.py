import struct

import pytest

from speechdx.errors import InputError
from speechdx.io.transcripts.reading import read_transcript
from transcript_files import get_speaker_text, get_word_times, save_text, save_textgrid

WORDS = [(1, 1.2, "the"), (1.2, 1.6, "boy"), (1.6, 3, "sp"), (3, 3.5, "<unk>"), (3.5, 4, "fell")]


@pytest.mark.parametrize("file_format", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_aligners_word_tier(tmp_path, file_format, encoding):
    path = save_textgrid(tmp_path, {"words": WORDS, "phones": [(1, 1.1, "DH")]}, file_format)
    path.write_text(path.read_text(), encoding=encoding)
    assert get_word_times(read_transcript(path)) == [
        ("the", 1, 1.2),
        ("boy", 1.2, 1.6),
        ("[*]", 3, 3.5),
        ("fell", 3.5, 4),
    ]


def test_utterance_tier_adds_boundaries_to_word_tier(tmp_path):
    tiers = {"utterances": [(1, 2, "the boy"), (3, 4, "xxx fell?")], "words": WORDS}
    assert get_speaker_text(read_transcript(save_textgrid(tmp_path, tiers))) == "the boy. [*] fell?"


@pytest.mark.parametrize(
    "tiers",
    [
        {"Patient": [(2, 4, "a boy"), (7, 9, "a girl")], "INV": [(5, 6, "who else?")]},
        {
            "text": [
                (2, 4, "[Patient] a boy"),
                (5, 6, "Examiner - who else?"),
                (7, 9, "[Patient] a girl"),
            ]
        },
        {"text": [(2, 4, "PAR: a boy"), (5, 6, "INV: who else?"), (7, 9, "PAR: a girl")]},
    ],
)
def test_utterances_of_two_speakers(tmp_path, tiers):
    transcript = read_transcript(save_textgrid(tmp_path, tiers))
    assert transcript.text == "a boy. who else? a girl."
    assert get_speaker_text(transcript, "examiner") == "who else?"
    assert (transcript.words[0].start, transcript.words[1].end) == (2, 4)


def test_ambiguous_tier_names_require_speaker(tmp_path):
    path = save_textgrid(tmp_path, {"Ann - words": [(1, 2, "yes")], "Bob - words": [(3, 4, "no")]})
    with pytest.raises(InputError, match=r"'ann', 'bob'.*`speaker`"):
        read_transcript(path)
    assert get_speaker_text(read_transcript(path, speaker="Bob")) == "no"


@pytest.mark.parametrize("text", ["", "the boy", "[1]", '{"start": 1}'])
def test_invalid_files_are_rejected(tmp_path, text):
    with pytest.raises(InputError, match="not a TextGrid"):
        read_transcript(save_text(tmp_path, "a.TextGrid", text))


@pytest.mark.parametrize("file_format", ["long_textgrid", "short_textgrid"])
def test_truncated_file_is_rejected(tmp_path, file_format):
    path = save_textgrid(tmp_path, {"words": WORDS}, file_format)
    text = path.read_text()
    path.write_text(text[: text.index('"boy"') + 7])
    with pytest.raises(InputError, match="cut short"):
        read_transcript(path)


def build_short_textgrid(*tiers):
    """Each tier is (name, intervals). The values are written without escaping or validation."""
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "0 60 <exists>", len(tiers)]
    for name, intervals in tiers:
        lines += [f'"IntervalTier" "{name}" 0 60 {len(intervals)} ! 2 is a "comment"']
        lines += [f'{start}\n{end}\n"{label}"' for start, end, label in intervals]
    return "\n".join(map(str, lines))


def save_and_read(tmp_path, *tiers, speaker=None):
    return read_transcript(
        save_text(tmp_path, "a.TextGrid", build_short_textgrid(*tiers)), speaker=speaker
    )


SPEECH_TIER = ("Patient", [(1, 2, "the boy"), (3, 4, "xxx fell")])


@pytest.mark.parametrize(
    "tiers",
    [
        [("Patient", [("6.25e-05", 2, "the boy"), (3, "4E0", "xxx fell")])],
        [("Patient", [("-1e-9", 3.0000001, "the boy"), (3, 4, "xxx fell")])],
        [("Patient", [(1, 2, 'the\n""boy""'), (3, 4, "xxx fell")])],
        [SPEECH_TIER, ("Patient", WORDS)],
        [SPEECH_TIER, ("Patient - gloss", [(1, 2, "names a child")])],
        [SPEECH_TIER, ("units@Patient", [(1, 2, "child"), (3, 4, "accident")])],
        [("Patient", [(1, 2, "SIL the boy"), (2, 3, "!Sil"), (3, 4, "SPN fell"), (4, 5, "pau")])],
    ],
)
def test_variants_that_praat_accepts_are_parsed(tmp_path, tiers):
    assert save_and_read(tmp_path, *tiers).text == "the boy. [*] fell."


def test_a_named_person_who_takes_turns_is_an_examiner(tmp_path):
    assert (
        get_speaker_text(
            save_and_read(tmp_path, SPEECH_TIER, ("Sarah", [(1.9, 3, "go on")])), "examiner"
        )
        == "go on."
    )


@pytest.mark.parametrize(
    ("tiers", "speaker"),
    [
        ([("Mary", [(1, 2, "Dr. Ann Lee: go on"), (3, 4, "Bo Li: a boy")])], "Bo Li"),
        ([("Ann", [(1, 2, "go on")]), ("Ann", [(3, 4, "a boy")])], "ann 2"),
    ],
)
def test_two_people_in_one_tier_or_under_one_name(tmp_path, tiers, speaker):
    assert get_speaker_text(save_and_read(tmp_path, *tiers, speaker=speaker)) == "a boy."


def test_a_speaker_must_be_one_of_the_tiers(tmp_path):
    with pytest.raises(InputError, match="`speaker` is 'Mary', but the speakers are 'words'"):
        save_and_read(tmp_path, ("words", WORDS), speaker="Mary")


def test_chronological_format(tmp_path):
    text = """"Praat chronological TextGrid text file"
        0 9 ! Time domain.
        2 "TextTier" "bell" 0 9 "IntervalTier" "Patient" 0 9
        1 0.5 "ding"
        2 1 2 "boy"
    """
    assert get_word_times(read_transcript(save_text(tmp_path, "a.TextGrid", text))) == [
        ("boy", 1, 2)
    ]


def test_binary_format(tmp_path):
    (tmp_path / "a.TextGrid").write_bytes(
        struct.pack(">21sdd?I", b"ooBinaryFile\x08TextGrid", 0, 9, True, 1)
        + struct.pack(">13sH7sddI", b"\x0cIntervalTier", 7, b"Patient", 0, 9, 1)
        + struct.pack(">ddHH8s", 1, 2, 0xFFFF, 4, "café".encode("utf-16-be"))
    )
    assert get_word_times(read_transcript(tmp_path / "a.TextGrid")) == [("café", 1, 2)]


def test_intervals_beyond_the_declared_size_are_rejected(tmp_path):
    text = build_short_textgrid(SPEECH_TIER).replace("60 2", "60 1")
    with pytest.raises(InputError, match="more than its 'size' lines say"):
        read_transcript(save_text(tmp_path, "a.TextGrid", text))


def test_elan_tier_names_give_the_speaker_roles(tmp_path):
    tiers = {
        "ref@PAR": [(3, 5, "visit one")],
        "tx@PAR": [(3, 5, "boys fall")],
        "mb@PAR": [(3, 3.5, "boy"), (3.5, 4, "s"), (4, 5, "fall")],
        "tx@INV": [(1, 2, "go on")],
    }
    transcript = read_transcript(save_textgrid(tmp_path, tiers))
    assert get_speaker_text(transcript) == "boys fall."
    assert get_speaker_text(transcript, "examiner") == "go on."


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        *((tag, []) for tag in ("<VOCNOISE>", "<nib>", "<p:>", "<click>")),
        *((tag, ["[*]"]) for tag in ("<usb>", "<UNKNOWN>", "<SPOKEN_NOISE>", "<inaudible>", "spn")),
        ("a <VOCNOISE> <big> <usb>", ["a", "big", "[*]"]),
    ],
)
def test_aligner_tags_are_not_words(tmp_path, label, expected):
    path = save_textgrid(tmp_path, {"words": [(1, 2, "the"), (2, 3, label), (3, 4, "boy")]})
    assert [word.text for word in read_transcript(path).words] == ["the", *expected, "boy"]
