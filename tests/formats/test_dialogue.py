"""Labeled or timestamped text is parsed correctly or rejected, and never misattributed."""

import random
import textwrap

import pytest

from speechdx.errors import InputError
from speechdx.io.transcripts.annotations import tokenize_typed_text
from speechdx.io.transcripts.header import Header
from speechdx.io.transcripts.reading import parse_document
from speechdx.io.transcripts.text import extract_text_comments, parse_text
from speechdx.types.transcript import split_words
from transcript_files import get_speaker_text

TURNS = [
    "Tell me what you see.",
    "Well, um, a boy is up there.",
    "Is the mother at the sink?",
    "Oh yes. She is busy.",
    "Do you see the window?",
    "No more.",
]
PATIENT, EXAMINER = " ".join(TURNS[1::2]), " ".join(TURNS[::2])
LAYOUTS = [
    "{name}: {speech}",
    "**{name}:** {speech}",
    "{name}:\n{speech}",
    "{name}\t{speech}",
    "{name}      {speech}",
    "{name} - {speech}",
    "{name}\u2014{speech}",
    "{name}; {speech}",
    "{name}\n{speech}",
    "[{name}] {speech}",
    "[{name}]: {speech}",
    "{name}  0:{number:02}\n{speech}",
    "{name}   0:{number:02} {speech}",
    "{name} (00:{number:02}):\n{speech}",
    "{name} [00:00:{number:02}] {speech}",
    "{name}: 0:{number:02} {speech}",
    "{name} | 10:{number:02} AM\n{speech}",
    "[{name}] 10:02:{number:02}\n{speech}",
    "00:00:{number:02} {name}\n{speech}",
    "0:{number:02}\n{name}\n{speech}",
    "[0:{number:02}] {name}: {speech}",
    "0:0:{number}.20 --> 0:0:{number}.90\n{name}\n{speech}",
    "{number}.250\t{number}.900\t{name}\t{speech}",
    "{number}. {name}: {speech}",
    "{number} {name}: {speech}",
]
NAMES = [
    ("Examiner", "Patient"),
    ("Speaker 1", "Speaker 2"),
    ("Sarah", "Mary"),
    ("Sarah Jones", "Mary Smith"),
    ("Dr. Sarah J. O'Neill-Jones", "Patient"),
    ("Speech and Language Therapist", "Mrs Anna de Wit"),
    ("Jones, Sarah", "Zoë"),
]
NOTES = [
    "Clinician's impression\nPatient did not mention the stool.",
    "NOTES\n\nMissed the stool and the plate.\n\nTired.",
    "Impression: missed the stool\nand the plate.",
    "Doctor's note: missed the stool.",
    "Patient did not mention the stool.",
    "She omitted the stool, and the plate.",
    "-----\nThe participant missed the stool.",
    "Reviewed by Dr Stool",
    "Transcribed by https://example.org",
    "END OF TRANSCRIPT",
    "Page 1 of 1",
    "Date: 2 May 2024",
]


def format_dialogue(layout="{name}: {speech}", names=NAMES[0], separator="\n", turns=TURNS):
    return separator.join(
        layout.format(name=names[index % 2], speech=turn, number=index + 1)
        for index, turn in enumerate(turns)
    )


def parse_resolving_speaker(text, patient):
    """Parse `text`, retrying with `speaker=patient` after an "unclear_speaker" error."""
    try:
        return parse_text(text)
    except InputError as error:
        assert error.code == "unclear_speaker"
        assert repr(patient) in str(error) and "`speaker`" in str(error)
    return parse_text(text, speaker=patient)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("names", NAMES)
def test_any_names_in_any_layout(layout, names):
    for separator in ("\n", "\n\n"):
        for turn_count in (2, 6):
            transcript = parse_resolving_speaker(
                format_dialogue(layout, names, separator, TURNS[:turn_count]), names[1]
            )
            assert get_speaker_text(transcript) == " ".join(TURNS[1:turn_count:2])
            assert get_speaker_text(transcript, "examiner") == " ".join(TURNS[:turn_count:2])


# `labels.py` has no pattern for these layouts.
UNKNOWN_LAYOUTS = [
    *(
        "{name}- {speech}",
        "{name}. {speech}",
        "{name}) {speech}",
        "{name} {speech}",
        "{name} -> {speech}",
    ),
    *(
        "{{{name}}} {speech}",
        "({name}) {speech}",
        "| {name} | {speech} |",
        "\u25e6 {name}: {speech}",
    ),
    *(
        "### {name}\n{speech}",
        '{number},{name},"{speech}"',
        "<{name}>{speech}</{name}>",
        "{name}\n{speech}",
    ),
    *("[04/03/2026, 14:02:{number:02}] {name}: {speech}", "00:00:{number:02}:12 {name}: {speech}"),
    *("{name}: {speech} #00:00:{number:02}-1#", "#00:00:{number:02}-1# {name}: {speech}"),
    *("{number}\n{name}\n{speech}", "[{number}.5] {name} {speech}"),
]


@pytest.mark.parametrize("layout", UNKNOWN_LAYOUTS)
@pytest.mark.parametrize("names", [*NAMES[:4], ("E", "P"), ("I", "P"), ("sarah", "mary")])
def test_alternating_names_are_labels_in_any_layout(layout, names):
    transcript = parse_resolving_speaker(format_dialogue(layout, names), names[1])
    assert (get_speaker_text(transcript), get_speaker_text(transcript, "examiner")) == (
        PATIENT,
        EXAMINER,
    )


@pytest.mark.parametrize("layout", ["{speech} ({name})", '"{speech}" - {name}'])
@pytest.mark.parametrize("names", NAMES[:4])
def test_names_after_the_speech_are_rejected(layout, names):
    with pytest.raises(InputError, match=f"{names[1]}.*come after their speech"):
        parse_text(format_dialogue(layout, names))


DISFLUENT_TEXTS = [
    "A\u2026 boy is on a stool.\nThe mother washes.\nI\u2026 don't know.\nThe water runs.",
    "A boy.\nS-s-stool is falling.\nThe mother is there.\nW-w-water is running.",
    "P-p-plate.\nE- elbow.\nI - I think so.",
    'A girl.\nCinderella said, "Let me go."\nStepmother said, "No."\nCinderella said, "Please."',
    "Boy. He is on the stool.\nGirl. She wants a cookie.\nBoy. He is falling.",
    "Boy (points) taking the jar.\nGirl (laughs) wants a cookie.\nBoy (pause) fall down.",
    "Hmm. The boy is up there.\nEr. The girl wants one.\nHmm. The water runs.\nEr. That is all.",
    "A boy. [Gestures]\nA girl. [Shrugs]\nA stool. [Gestures]",
    "E a menina foi.\nO pai morreu.\nE ela chorou.\nO baile acabou.",
    "93\n86\n79\n72",
    "2 kids in the kitchen.\n1 boy on a stool.\n1 girl laughing.",
]


@pytest.mark.parametrize("text", DISFLUENT_TEXTS)
@pytest.mark.parametrize(
    "preamble", ["", "Examiner: Go on.\nPatient: Um.\n", "I: Go on.\nP: Um.\n"]
)
def test_disfluent_speech_is_not_parsed_as_dialogue(text, preamble):
    expected = tokenize_typed_text(f"Um. {text}" if preamble else text)
    assert list(parse_text(preamble + text).participant_words) == expected


def test_speaker_all_keeps_inferred_labels_as_words():
    text = "Boy. He is on the stool.\nGirl. She wants a cookie.\n" * 2
    with pytest.raises(InputError, match="'Boy', 'Girl'"):
        parse_text(text)
    assert list(parse_text(text, speaker="all").words) == split_words(text)


def test_missing_colon_and_misspelled_role():
    text = format_dialogue(names=("INV", "PAR"))
    assert get_speaker_text(parse_text(text.replace("INV: Is", "INV Is"))) == PATIENT
    with pytest.raises(InputError, match="'Pateint'"):
        parse_text(format_dialogue().replace("Patient: Oh", "Pateint: Oh"))


@pytest.mark.parametrize(
    "layout", ["{number}.5 {speech}", "{number}000 {number}900 {speech}", "0m{number}s {speech}"]
)
def test_times_in_any_style_are_not_words(layout):
    assert get_speaker_text(parse_text(format_dialogue(layout, turns=TURNS[1::2]))) == PATIENT


@pytest.mark.parametrize("layout", LAYOUTS)
def test_role_labels_do_not_require_speaker(layout):
    assert get_speaker_text(parse_text(format_dialogue(layout))) == PATIENT


@pytest.mark.parametrize("names", NAMES)
def test_dialogue_without_line_breaks(names):
    assert (
        get_speaker_text(
            parse_resolving_speaker(format_dialogue(names=names, separator=" "), names[1])
        )
        == PATIENT
    )


@pytest.mark.parametrize(
    ("layout", "names"),
    [
        ("{name}. {speech}", "QA"),
        ("{name} - {speech}", "IP"),
        ("{name}: {speech}", ("sarah", "mary")),
    ],
)
def test_short_and_lower_case_labels(layout, names):
    assert (
        get_speaker_text(parse_resolving_speaker(format_dialogue(layout, names), names[1]))
        == PATIENT
    )


@pytest.mark.parametrize(
    "label",
    [
        *("Dr. Sarah Jones:", "So-Young Kim:", "Wife:", "Her husband:", "My colleague:"),
        *("The daughter:", "Second examiner:", "Examiner", "Sarah Jones -", "Tom  0:12\n", "Tom\n"),
    ],
)
def test_a_third_person_who_speaks_once(label):
    text = format_dialogue().replace("Oh yes.", f"Oh yes.\n{label} Look at the stool.\nPatient:")
    assert get_speaker_text(parse_resolving_speaker(text, "Patient")) == PATIENT


@pytest.mark.parametrize("note", NOTES)
@pytest.mark.parametrize("separator", ["\n", "\n\n"])
@pytest.mark.parametrize("names", [NAMES[0], NAMES[3]])
def test_what_follows_the_dialogue_is_not_speech(note, separator, names):
    transcript = parse_resolving_speaker(
        format_dialogue(names=names, separator=separator) + "\n\n" + note, names[1]
    )
    assert (get_speaker_text(transcript), get_speaker_text(transcript, "examiner")) == (
        PATIENT,
        EXAMINER,
    )


@pytest.mark.parametrize("note", NOTES[:7])
def test_a_note_needs_no_blank_line_and_may_follow_plain_speech(note):
    assert (
        get_speaker_text(parse_resolving_speaker(format_dialogue() + "\n" + note, "Patient"))
        == PATIENT
    )
    try:
        assert get_speaker_text(parse_text(f"{PATIENT}\n\n{note}")) == PATIENT
    except InputError as error:
        assert "looks like a note" in str(error)


@pytest.mark.parametrize("speaker", [None, "Patient"])
def test_ambiguous_last_paragraph_is_rejected(speaker):
    text = format_dialogue() + "\n\nThe stool is tipping."
    with pytest.raises(InputError, match=r"Line 8 has no speaker label.*'Examiner', 'Patient'"):
        parse_text(text, speaker=speaker)
    assert get_speaker_text(parse_text(text, speaker="all")).endswith("The stool is tipping.")


@pytest.mark.parametrize(
    "text",
    [
        ">> Go on.\n>> A boy.",
        "- A boy.\n- And the stool?\n- Yes.",
        "Patient: A boy.\n-----\nShe missed the stool.",
        "Patient: Two people.\nMother: washing.\nBoy: falling.",
    ],
)
def test_ambiguous_turns_raise_unclear_speaker(text):
    with pytest.raises(InputError) as error:
        parse_text(text)
    assert error.value.code == "unclear_speaker"


@pytest.mark.parametrize(
    "text",
    [
        "Examiner: Go on.\nPatient: A boy.\n\nThe stool tips.\n\nWater runs.",
        "Patient: A boy.\n\nThe stool tips.\nExaminer: Go on.\nPatient:\n\nWater runs.",
        "Patient: A boy.\nExaminer: Go on.\nPatient: The stool tips.\nWater runs.",
        "Patient: A boy.\n[Laughs] The stool tips.\n[Sighs] Water runs.",
        "Patient: A boy.\nNote: she points\nat it.\nPatient: The stool tips. Water runs.",
    ],
)
def test_label_applies_until_the_next_label(text):
    assert get_speaker_text(parse_text(text)) == "A boy. The stool tips. Water runs."


@pytest.mark.parametrize("text", [PATIENT, "[0:01] A boy.\n[0:05] A stool."])
def test_a_speaker_cannot_be_named_without_labels(text):
    with pytest.raises(InputError, match="`speaker` is 'Mary', but there are no speaker labels"):
        parse_text(text, speaker="Mary")
    assert parse_text(text, speaker="ALL") == parse_text(text)


HEADINGS = [
    "Cookie Theft",
    "Cookie theft",
    "Cinderella",
    "Picture description task, visit 2",
    "Memory Clinic\nPatient ID: 17\nDate: 2 May 2024\nClinic: day unit",
    "Patient: Mary Smith\nExaminer: Dr Lee\nMMSE: 24",
    "Visit 2\nThu, May 02, 2024 10:00AM\nSUMMARY KEYWORDS\nboy, stool, sink\nSPEAKERS\nAnn Lee, Bo",
]


@pytest.mark.parametrize("heading", HEADINGS)
@pytest.mark.parametrize("separator", ["\n", "\n\n"])
def test_a_heading_is_not_speech(heading, separator):
    assert get_speaker_text(parse_text(heading + separator + format_dialogue())) == PATIENT
    for layout in ("{name}  0:{number:02}\n{speech}", "{name}\n{speech}"):
        text = heading + separator + format_dialogue(layout, NAMES[3], "\n\n")
        assert get_speaker_text(parse_resolving_speaker(text, "Mary Smith")) == PATIENT
    if "KEYWORDS" not in heading and heading != "Cinderella":
        assert get_speaker_text(parse_text(heading + separator + PATIENT)) == PATIENT


@pytest.mark.parametrize(
    "form",
    [
        "Cookie Theft\nPatient ID: 17\nDate: 2 May 2024",
        "**Patient ID:** 17    Date: 2 May 2024",
        "Patient ID: 17, Date: 2 May 2024",
        "Patient ID\t17\n\nDate\t2 May 2024",
    ],
)
def test_form_fields_are_comments(form):
    text = f"{form}\n# checked\n{format_dialogue()}\nDate: 9 June 2025"
    assert extract_text_comments(text) == ["Patient ID: 17", "Date: 2 May 2024", " checked"]


@pytest.mark.parametrize(
    "form",
    [
        "ID: P17\nVisit date: Thursday 2 May 2024",
        "Patient: P17\nDate of visit: 2024-05-02\nDOB: 1950-01-01",
        "Participant No.: P17 Date: 2 May 2024\nLocation: Memory clinic, room 4.",
        "MRN: 99\nPatient ID: P17\nDate: 2 May 2024",
        "Patient ID\tDate\tAge\nP17\t2024-05-02\t74",
        "Patient ID\tP17\tDate\t2024-05-02",
        "ID\tExaminer\tDate\tEducation\nP17\tJS\t2024-05-02\t12",
        "Patient ID:\tDate:\nP17\t2 May 2024",
        "Participant No: 4\nPatient ID: P17\nDate: 10 June 2024\nVisit date: 2 May 2024",
        "Patient: 72F\nMRN: P17\nSession date: 2 May 2024\nRecorded: yes",
    ],
)
def test_form_provides_patient_id_and_date(form):
    document = parse_document(f"{form}\n\n{PATIENT}")
    assert (document.header.patient_id, document.header.date) == ("P17", "2024-05-02")
    assert get_speaker_text(document.transcript) == PATIENT


@pytest.mark.parametrize(
    "form", ["Patient ID: ____\nDate: ____", "MRN: [redacted]", "Patient ID:\tAge: 72"]
)
def test_blank_form_gives_an_empty_header(form):
    assert parse_document(f"{form}\n\n{PATIENT}").header == Header()


@pytest.mark.parametrize(
    ("first_field", "second_field"),
    [
        ("Patient ID: 17", "Participant ID: 18"),
        ("Patient: P017", "Patient: P018"),
        ("Date: 2 May 2024", "Date: 2 May 2025"),
    ],
)
def test_two_visits_in_one_file_are_rejected(first_field, second_field):
    with pytest.raises(InputError, match="Keep each visit in a file of its own"):
        parse_document(
            f"{first_field}\n\n{format_dialogue()}\n\n{second_field}\n\n{format_dialogue()}"
        )


@pytest.mark.parametrize(
    "text",
    [
        "Boy on stool\n\nGirl reaching. Mother washing dishes.",
        "Boy. Cookie.\nGirl. Laugh.\nBoy. Fall.\nGirl. Cookie.",
        "Mother, she is busy.\nWater, it runs.\nMother, she dries.\nWater, on the floor.",
        "Cinderella cleans.\nStepmother shouts.\nCinderella cries.\nStepmother leaves.",
        "I see a boy.\nA Cookie falls.\nI think so.\nA girl waits.",
        "Dog\nCat\nPolar bear\nHorse\nGuinea pig\nDog\nGoat",
        "Cookie\n\nBoy\n\nCookie\n\nWater",
        "Boy on stool\nMother washing\nWater",
        "A boy on a stool\n\nThe mother is drying a plate.",
        "The boy falls. Mother: she is busy.\nTwo problems: the sink and the stool.",
        "The mother is very\npatient\nwith them.",
        "Cinderella\u2014she goes to the ball.\nThe prince is there.",
        "The boy falls.\n\nI did not mention the stool. The mother is patient.",
    ],
)
def test_unlabeled_speech_is_preserved(text):
    assert list(parse_text(text).words) == split_words(text)


def test_random_dialogues_assign_only_patient_words_to_the_patient():
    rng = random.Random(7)
    for _ in range(400):
        names, separator = rng.choice(NAMES), rng.choice(["\n", "\n\n"])
        turns = [textwrap.fill(turn, rng.randint(14, 40)) for turn in TURNS]
        parts = [format_dialogue(rng.choice(LAYOUTS), names, separator, turns)]
        parts = (
            rng.sample(HEADINGS, rng.randint(0, 1)) + parts + rng.sample(NOTES, rng.randint(0, 1))
        )
        text = "\n\n".join(parts)
        assert get_speaker_text(parse_resolving_speaker(text, names[1])) == PATIENT, text


@pytest.mark.parametrize(
    "first_line", ["boy kick ball", "Boy kick ball", "BOY KICK BALL", "Cinderella.", "2 boy"]
)
@pytest.mark.parametrize("separator", ["\n", "\n\n"])
def test_telegraphic_first_line_is_not_a_title(first_line, separator):
    text = f"{first_line}{separator}The man is angry and he looks out of the window."
    assert list(parse_text(text).words) == tokenize_typed_text(text)


def test_telegraphic_speech_above_a_closing_field_is_preserved():
    document = parse_document("boy kick ball\nlamp break\n\nDate: 2 May 2024")
    assert get_speaker_text(document.transcript) == "boy kick ball lamp break"
    assert document.header.date == "2024-05-02"


@pytest.mark.parametrize("speaker", [None, "Patient"])
def test_telegraphic_closing_lines_continue_the_only_turn(speaker):
    text = "Examiner: Go on.\nPatient: A man.\n\nboy kick soccer\nlamp break"
    assert (
        get_speaker_text(parse_text(text, speaker=speaker)) == "A man. boy kick soccer lamp break"
    )


@pytest.mark.parametrize("speaker", [None, "Patient"])
@pytest.mark.parametrize(
    ("text", "line_number"),
    [
        (f"boy kick soccer\n\n{format_dialogue()}", 1),
        (f"{format_dialogue()}\n\nboy kick soccer\nlamp break", 8),
        (f"{format_dialogue(turns=TURNS[:3])}\n\nboy kick soccer", 5),
    ],
)
def test_unattributed_telegraphic_lines_are_rejected(text, line_number, speaker):
    with pytest.raises(InputError, match=f"Line {line_number} has no speaker label"):
        parse_text(text, speaker=speaker)


@pytest.mark.parametrize(
    "turn",
    [
        "A boy. //Examiner: Mhm.// He takes a cookie.",
        "A boy. He takes //Examiner: Mhm// a cookie.",
        "A boy. //Examiner: Mhm.//\nHe takes a cookie.",
        "A boy.\n//Examiner: Mhm.// He takes a cookie.",
        "A boy. He takes a cookie. //Examiner: Mhm.//",
    ],
)
def test_turn_resumes_after_overlapping_speech(turn):
    transcript = parse_text(f"Examiner: Go on. //Patient: Well.// Now.\n\nPatient: {turn}")
    assert get_speaker_text(transcript) == "Well. A boy. He takes a cookie."
    assert get_speaker_text(transcript, "examiner").rstrip(".") == "Go on. Now. Mhm"


@pytest.mark.parametrize("separator", ["\n", " "])
@pytest.mark.parametrize("turn_count", [2, 6])
def test_numbered_speakers_with_timestamps_require_speaker(separator, turn_count):
    layout = "{name}  0:{number:02}" + separator + "{speech}"
    text = format_dialogue(layout, "12", "\n\n", TURNS[:turn_count])
    with pytest.raises(InputError, match="'Speaker 1', 'Speaker 2'"):
        parse_text(text)
    assert get_speaker_text(parse_text(text, speaker="2")) == " ".join(TURNS[1:turn_count:2])


def test_line_numbers_with_timestamps_are_not_speakers():
    text = format_dialogue("{number}  0:{number:02}\n{speech}", turns=TURNS[1::2])
    assert get_speaker_text(parse_text(text)) == PATIENT
