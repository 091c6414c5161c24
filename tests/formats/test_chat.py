import json

import pytest

from speechdx.errors import InputError, LimitError
from speechdx.io.transcripts.chat import ChatHeader, parse_chat, read_chat_header
from speechdx.io.transcripts.reading import read_transcript
from speechdx.types.transcript import UNINTELLIGIBLE
from transcript_files import INTERVIEW, build_chat, get_speaker_text, get_word_times, save_text


@pytest.mark.parametrize(
    ("tier", "expected"),
    [
        ("&-uh the &+fr frog .", "uh the fr- frog."),
        ("&uh the &fr frog &=laughs &=points:picture .", "uh the fr- frog."),
        ("<the boy> [//] the girl [/] girl &*INV:mhm fell +...", "the boy the girl girl fell."),
        ("no [x 3] <my turn> [x 2] !", "no no no my turn my turn!"),
        (
            "he goed [: went] [* m] (.) off (2:13.12) , 0the www xxx yyy +/?",
            "he goed off, [*] [*]?",
        ),
        (
            "+< (be)cause s:tool b@l cookie+jar kind_of . [+ gram]",
            "because stool b cookie jar kind of.",
        ),
        ("the boy <is that right> [e] falls sorry [e] .", "the boy falls."),
        ("<<is it> [/] is it> [e] a boy <a girl> [?] [e] ! •0_900•", "a boy!"),
        ("<is that a window> [e] ? •0_900•", ""),
        ("a boy &=laughs [e] .", "a boy."),
        ("+, she [=! laughs] said [% softly] “go” [?] +//.", "she said go."),
    ],
)
def test_chat_codes_are_parsed_to_spoken_words(tier, expected):
    assert get_speaker_text(parse_chat(build_chat(f"*PAR:\t{tier}"))) == expected


def test_only_phonological_errors_use_the_target_form():
    tier = "*PAR:\tslippah [: slipper] [* p:n] king [: prince] [* s:r] blick [: clock] [* n:k] ."
    words = parse_chat(build_chat(tier)).words
    assert [word.text for word in words] == ["slippah", "king", "blick"]
    assert [word.form for word in words] == ["slipper", "king", "blick"]


def test_an_interview_keeps_speakers_and_times_and_drops_excluded_lines():
    transcript = parse_chat(INTERVIEW, gem="cookie")
    assert (
        get_speaker_text(transcript)
        == "um the boy the boy is on a st- too and [*]. water overflows."
    )
    assert get_speaker_text(transcript, "examiner") == "tell me what you see."
    assert get_word_times(transcript)[-2:] == [("water", 9.5, 9.9), ("overflows", 10.4, 11.0)]
    utterance = transcript.split_utterances()[1]
    assert (utterance[0].start, utterance[-1].end) == (2.0, 9.0)


@pytest.mark.parametrize(
    "bullet", [" 0_2443", "0_2443", " \ufffd0_2443\ufffd", " \u24150_2443\u2415"]
)
def test_bullet_with_mangled_delimiters_is_parsed(bullet):
    words = parse_chat(build_chat(f"*PAR:\t21 boys .{bullet}")).words
    assert [word.text for word in words] == ["twenty", "one", "boys"]
    assert (words[0].start, words[-1].end) == (0, 2.443)


def test_every_line_ends_an_utterance():
    assert (
        len(parse_chat(build_chat("*PAR:\tthe boy +/.", "*PAR:\tthe girl")).split_utterances()) == 2
    )


def test_line_without_a_bullet_has_no_timestamps():
    transcript = parse_chat(build_chat("*PAR:\tone .", "%mor:\tnum|one .", "*INV:\ttwo . •5_9•"))
    assert get_word_times(transcript) == [("one", None, None), ("two", 0.005, 0.009)]


WORD_TIER = "%wor:\tthe •0_200• buoy •300_700• fell •2000_2400• what •4000_4300• else •4300_4800• ."


def test_edited_main_tier_overrides_stale_word_tier():
    transcript = parse_chat(build_chat("*PAR:\tthe boy fell right down what . •0_4800•", WORD_TIER))
    assert get_word_times(transcript) == [
        ("the", 0.0, 0.2),
        ("boy", 0.3, 0.7),
        ("fell", 2.0, 2.4),
        ("right", 2.4, 3.262),
        ("down", 3.262, 4.0),
        ("what", 4.0, 4.3),
    ]


@pytest.mark.parametrize(
    "lines",
    [
        ("*PAR:\tthe buoy fell .", "*INV:\twhat else ? •0_4800•", WORD_TIER),
        ("*PAR:\tthe buoy fell . •0_4800•", WORD_TIER, "*INV:\twhat else ?"),
    ],
)
def test_a_line_split_between_two_speakers_keeps_its_times(lines):
    transcript = parse_chat(build_chat(*lines))
    assert get_speaker_text(transcript, "examiner") == "what else?"
    assert [word.start for word in transcript.words] == [0.0, 0.3, 2.0, 4.0, 4.3]


def build_chat_with_gems(*names):
    return build_chat(*(f"@G:\t{name}\n*PAR:\tpart{index} ." for index, name in enumerate(names)))


@pytest.mark.parametrize(
    ("gem_names", "gem", "expected"),
    [
        (("Cinderella_Intro", "CINDERELLA", "Cat", "Cinderella"), "cinderella", "part1. part3."),
        (("Cookie_Theft", "Cat"), "cookie", "part0."),
        (("picture",), "cookie", "part0."),
        (("Cat", "Window"), None, "part0. part1."),
    ],
)
def test_gem_is_matched_by_full_name(gem_names, gem, expected):
    assert get_speaker_text(parse_chat(build_chat_with_gems(*gem_names), gem=gem)) == expected


def test_bg_gem_ends_at_eg():
    text = build_chat("*PAR:\ta .", "@Bg:\tcookie", "*PAR:\tb .", "@Eg:\tcookie", "*PAR:\tc .")
    assert get_speaker_text(parse_chat(text, gem="cookie")) == "b."


@pytest.mark.parametrize("names", [("Cinderella",), ("one", "two")])
def test_a_missing_gem_lists_those_present(names):
    with pytest.raises(InputError, match=", ".join(names)):
        parse_chat(build_chat_with_gems(*names), gem="cookie")


def test_the_header_gives_the_participants_fields(tmp_path):
    assert read_chat_header(save_text(tmp_path, "a.cha", INTERVIEW)) == ChatHeader(
        "Pitt", 71.5, "female", "ProbableAD", "18", "64.5", "001-0", ("Cookie",)
    )


@pytest.mark.parametrize(("age", "years"), [("57;", 57), ("57", 57), (" 57; ", 57), ("", None)])
def test_age_formats(tmp_path, age, years):
    path = save_text(tmp_path, "a.cha", INTERVIEW.replace("71;06.", age))
    assert read_chat_header(path).age == years


def test_the_header_is_read_though_the_participant_is_unclear(tmp_path):
    text = "@Participants:\tANN Adult, BOB Adult\n@G:\tCat\n*ANN:\tyes .\n*BOB:\tno .\n"
    header = read_chat_header(save_text(tmp_path, "a.cha", text))
    assert (header.group, header.gems) == (None, ("Cat",))


def test_participant_is_selected_by_role_or_speaker():
    text = "@Participants:\tANN {}, BOB Adult\n*ANN:\tyes .\n*BOB:\tno .\n"
    assert get_speaker_text(parse_chat(text.format("Participant"))) == "yes."
    assert get_speaker_text(parse_chat(text.format("Investigator"))) == "no."
    assert get_speaker_text(parse_chat(text.format("Adult"), speaker="bob")) == "no."
    with pytest.raises(InputError, match=r"'ANN', 'BOB'.*`speaker`"):
        parse_chat(text.format("Adult"))


@pytest.mark.parametrize(
    "transform",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\t", "    "),
        lambda text: text.replace("\n", " \n\n"),
        lambda text: text.replace("\x15", "•").replace("*PAR", "*par"),
    ],
)
@pytest.mark.parametrize("name", ["a.CHA", "a.txt"])
def test_editor_whitespace_and_bom_are_tolerated(tmp_path, transform, name):
    assert read_transcript(save_text(tmp_path, name, transform(INTERVIEW))) == parse_chat(INTERVIEW)


@pytest.mark.parametrize(
    "line",
    ["the boy fell .", "*PAR", "*PAR:\ta [: b .", "*PRA:\ta .", "*PAR:\ta . •1_", "*PAR:\t\x01"],
)
def test_error_reports_the_malformed_line_number(tmp_path, line):
    with pytest.raises(InputError, match=r"a\.cha: Line 9 "):
        read_transcript(save_text(tmp_path, "a.cha", build_chat("*INV:\tgo .", line)))


def test_truncated_file_is_rejected():
    with pytest.raises(InputError, match="@End is missing"):
        parse_chat(INTERVIEW.removesuffix("@End\n"))


def test_repetition_codes_cannot_exceed_the_word_limit():
    with pytest.raises(LimitError):
        parse_chat(build_chat("*PAR:\t<<no [x 999]> [x 999]> [x 999] ."))


def collect_talkbank_words(node):
    if isinstance(node, list):
        return [word for child in node for word in collect_talkbank_words(child)]
    if not isinstance(node, dict) or node.get("category") == "omission":
        return []
    if {"type": "exclude"} in node.get("scoped_annotations", ()):
        return []
    if "cleaned_text" in node:
        return [node["cleaned_text"]]
    return collect_talkbank_words(node.get("word") or node.get("content"))


def test_valid_files_match_the_talkbank_reference_parse(media):
    paths = sorted((media / "chat").glob("*.cha"))
    assert len(paths) == 47
    for path in paths:
        lines = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))["lines"]
        expected = [
            (line["main"]["speaker"], word)
            for line in lines
            if "main" in line
            for word in collect_talkbank_words(line["main"])
        ]
        for code in {code for code, _ in expected} or {"all"}:
            words = list(read_transcript(path, speaker=code).words)
            for speaker, text in expected:
                # TalkBank writes a compound as one word, and we keep its parts separate.
                parts = [words.pop(0)]
                while words and len("".join(part.text for part in parts)) < len(text):
                    parts.append(words.pop(0))
                actual = "".join(part.text for part in parts).replace(UNINTELLIGIBLE, "xxx")
                assert actual == text, path.name
                assert (parts[0].speaker == "participant") == (speaker == code), path.name
            assert not words, path.name


@pytest.mark.parametrize(
    ("code", "line"), [("E003", 1), ("E101", 3), ("E312", 7), ("E315", 7), ("E316", 8)]
)
def test_talkbank_invalid_files_report_the_line_number(media, code, line):
    (path,) = (media / "chat" / "invalid").glob(f"{code}*")
    with pytest.raises(InputError, match=rf"[Ll]ine {line}\b"):
        read_transcript(path)
