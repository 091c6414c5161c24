"""The layouts in which people type a list."""

import pytest

from speechdx.errors import TranscriptError

pytestmark = pytest.mark.slow

ANIMALS = ["dog", "cat", "polar bear", "guinea pig", "tiger", "shark", "llama", "puma"]
CAPITALIZED_ANIMALS = [name.title() for name in ANIMALS]
INSTRUCTION = "Name as many animals as you can in one minute."


def format_numbered_list(pattern, separator="\n", names=ANIMALS):
    return separator.join(pattern.format(number, name) for number, name in enumerate(names, 1))


LAYOUTS = {
    **{
        f"joined by {mark!r}": mark.join(ANIMALS)
        for mark in "\n|\r\n|\n\n|, |,|; |\t| / | - |. |... | and ".split("|")
    },
    "spaces alone": " ".join(ANIMALS),
    "capitals": "\n".join(ANIMALS).upper(),
    "initial capitals": "\n".join(CAPITALIZED_ANIMALS),
    **{
        f"lines like {pattern!r}": format_numbered_list(pattern, names=CAPITALIZED_ANIMALS)
        for pattern in (
            *(
                "{}. {}",
                "{}) {}",
                "({}) {}",
                "{}\t{}",
                "{} {}",
                "{}: {}",
                "#{} {}",
                "{},{}",
                "{} - {}",
            ),
            *(
                "- {1}",
                "-{1}",
                "* {1}",
                "• {1}",
                "o {1}",
                "[x] {1}",
                '"{1}",',
                "{1}.",
                "{1} \u2713",
            ),
            *(
                "| {} | {} |",
                "{1}\t{0}",
                "Patient: {1}",
                "P: {1}",
                "0:0{} {}",
                "{1} (0:0{0})",
                "{1} 0:0{0}",
            ),
        )
    },
    "numbered on one line": format_numbered_list("{}. {}", " "),
    "lettered": "\n".join(
        f"{letter}. {name}" for letter, name in zip("abcdefgh", ANIMALS, strict=True)
    ),
    "a program's list": str(ANIMALS),
    "a title": "Animal Fluency\n" + "\n".join(CAPITALIZED_ANIMALS),
    "the patient's name": "Mrs Fox, 74\n" + "\n".join(ANIMALS),
    "a column's name": "No.\tAnimal\n" + format_numbered_list("{}\t{}"),
    "a heading": "Animals: " + ", ".join(ANIMALS),
    "a heading above": "Responses:\n" + "\n".join(ANIMALS),
    "by kind": "Pets: dog, cat\nZoo: polar bear, guinea pig, tiger\nOthers: shark, llama, puma",
    "a form": "Memory Clinic\nCategory fluency (60 s)\nPatient: Mary Fox\nExaminer: Dr Crane\n"
    "Age: 74\nEducation: 12 years\n\n"
    + format_numbered_list("{}. {}")
    + "\n\nTotal: 8\nRepeats: none\n"
    "Notes: could not find the word for giraffe",
    "a note below": "\n".join(ANIMALS) + "\n\n8 animals\nScore 8\nPatient described a giraffe.",
    "the examiner above": f"Examiner: {INSTRUCTION}\n" + "\n".join(ANIMALS),
    "the examiner's name alone": f"Examiner:\n{INSTRUCTION}\n" + "\n".join(ANIMALS),
    "no label on the instruction": f"{INSTRUCTION} Ready? Go.\n" + "\n".join(CAPITALIZED_ANIMALS),
    "no marks at all": f"{INSTRUCTION[:-1].lower()} go " + " ".join(ANIMALS),
    "a dialogue": f"Examiner: {INSTRUCTION}\nPatient: Dog, Cat, Polar Bear\nguinea pig\n"
    "Examiner: Keep going.\ntiger\nPatient: shark, llama, puma\nExaminer: Stop. Well done.",
    "a dialogue on one line": f"Examiner: {INSTRUCTION} "
    f"Patient: {', '.join(ANIMALS)}. Examiner: Thanks.",
    "people's names": f"Sarah: {INSTRUCTION}\nJohn: dog, cat, polar bear\nSarah: Good.\n"
    f"John: {', '.join(ANIMALS[3:])}",
    "numbered speakers": f"Speaker 1: {INSTRUCTION}\n"
    f"Speaker 2: {', '.join(ANIMALS)}\nSpeaker 1: Thank you.",
    "asides": "Um, a dog, and a cat. Oh dear, let me think. There's the polar bear, er, "
    "guinea pig... Zoo animals. Tiger, shark. Things that fly? "
    "When I was a kid I saw a llama. Puma. That's all.",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_animals_and_nothing_else(score_text, layout):
    assert score_text(LAYOUTS[layout]) == {"found": ANIMALS}


@pytest.mark.parametrize("mark", ["", "-", "_"])
def test_concatenated_names_are_split(score_text, mark):
    names = sorted(ANIMALS)
    assert score_text(mark.join(name.replace(" ", mark) for name in names))["found"] == names


def test_form_fields_give_the_patient_id_and_date(screener):
    result = screener.screen_text("Patient ID: P017\ndog\ncat\nDate: 2026-03-14")
    assert (result.patient_id, result.date) == ("P017", "2026-03-14")
    assert result.measures["animals"].value == 2


def test_two_visits_in_one_file_are_rejected(screener):
    with pytest.raises(TranscriptError, match="two dates"):
        screener.screen_text("Date: 2026-03-14\ndog\ncat\n\nDate: 2026-09-01\nhorse")


def test_score_sheet_headings_give_the_counts_per_bin(screener):
    text = "0-15 s\ndog\ncat\ncow\n16-30: lion, tiger\n31-45 s:\n46-60 s: emu, dog"
    measures = screener.screen_text(text).measures
    assert [measures[f"animals_{start}_{start + 15}"].value for start in (0, 15, 30, 45)] == [
        3,
        2,
        0,
        1,
    ]
    assert measures["intrusions"].value == 0


@pytest.mark.parametrize(
    "text",
    [
        *(f"dog\ncat\n{mark}\nemu" for mark in ("STOP", "Time's up", "--- 60 s ---", "1 min")),
        "60 seconds\ndog, cat\nAfter 60 seconds: emu",
        "0-30 s: dog\n30-60 s: cat\n60+ s: emu",
        "0-15: dog\n46-60: cat\n61-75: emu",
        "[00:02] dog [00:59] cat [01:03] emu",
        "dog 0:02, cat 0:59, emu 1:03",
        "1. dog (2 s)\n2. cat (59 s)\n3. emu (63 s)",
        "time,animal\n2.1,dog\n59.0,cat\n63.5,emu",
    ],
)
def test_animals_after_the_minute_are_late_in_every_time_notation(score_text, text):
    assert score_text(text) == {"found": ["dog", "cat"], "late": ["emu"]}


def test_an_untimed_list_has_no_bin_or_discourse_measures(screener):
    keys = screener.screen_text("dog, cat, cow").measures.keys()
    assert not keys & {"animals_0_15", "mlu", "mattr", "words", "idea_density"}


def test_ambiguous_speaker_labels_require_the_speaker_option(screener):
    text = "Ann: dog, cat\nBob: horse\nAnn: cow\nBob: pig"
    with pytest.raises(TranscriptError, match="who the participant is"):
        screener.screen_text(text)
    assert screener.screen_text(text, speaker="Ann").measures["animals"].value == 3
