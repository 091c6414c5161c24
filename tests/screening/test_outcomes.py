"""Each way in which an evaluated bundle gives an outcome, or withholds it."""

from functools import cache

import numpy as np
import pytest

from bundle_support import make_evaluated_bundle
from corpus_support import PICTURE_DESCRIPTIONS, PROMPT, synthesize_speech
from speechdx import Screener, reports
from speechdx.asr.registry import resolve_asr_settings
from speechdx.bundle.format import AsrUsed, ControlReference, EvaluatedInput, open_bundle
from speechdx.bundle.severity import Regression, SeverityModel
from speechdx.io.transcripts.writing import write_transcript
from speechdx.loading import load_input
from speechdx.pipeline import Pipeline
from speechdx.tasks.registry import get_task
from speechdx.types.audio import SAMPLE_RATE
from speechdx.types.evidence import Interval, Rates
from speechdx.types.options import Options
from speechdx.types.result import Validation
from support import (
    DATA,
    EXAMPLE,
    EXAMPLES,
    make_silence,
    read_held_out_texts,
    read_samples,
    write_wav,
)

TINY_ASR = AsrUsed(model="whisper-tiny.en", verbatim=True)
SEVERITY = SeverityModel(
    scale="MMSE",
    measures=("words",),
    regression=Regression(means=[0] * 3, spreads=[1] * 3, weights=[0, 0, 1], intercept=25),
    margins={"atypical": 3.5},
    people=60,
    mean_error=2,
    baseline_error=5,
)
RATES = Rates(Interval(0.8, 0.64, 0.91), Interval(0.05, 0.01, 0.17), Interval(16, 4.1, 62))
INPUTS = (
    EvaluatedInput(modalities=("text", "gesture"), validation=Validation("others", 1, 1, 1)),
    EvaluatedInput(
        modalities=("text",),
        validation=Validation("80 people", 0.8, 0.9, 0.9, {"atypical": RATES}),
        nameable_types=("ad",),
        severity=SEVERITY,
    ),
)
BUNDLES = {
    "on Whisper": {"asr": TINY_ASR},
    "on Whisper, uncertain": {"asr": TINY_ASR, "calls": "uncertain"},
    "on Whisper, atypical": {"asr": TINY_ASR, "calls": "atypical"},
    "on another Whisper": {"asr": AsrUsed(model="whisper-small", verbatim=True)},
    "on plain Whisper": {"asr": AsrUsed(model="whisper-tiny.en", verbatim=False)},
    "on supplied turns": {"asr": TINY_ASR, "needs_speaker_turns": True},
    "typed on Whisper": {"asr": TINY_ASR, "calls": "atypical", "inputs": INPUTS},
    "on typing": {},
    "on typing, atypical": {"calls": "atypical"},
    "on gestures": {"evaluated_modalities": (("text", "gesture"),)},
    "too weak": {"evidence": "insufficient", "thresholds": None, "validation": None},
}
CHECKED = {"checked": True}
# Bundle, input, options; then the outcome and its reasons.
OUTCOME_CASES = [
    ("on Whisper", "audio", {}, "typical", []),
    ("on Whisper, uncertain", "audio", {}, "uncertain", []),
    ("on Whisper, atypical", "audio", {}, "atypical", []),
    ("on Whisper", "audio", {"speaker": "all"}, "typical", []),
    ("on Whisper", "unedited", {}, "typical", []),
    ("on Whisper", "edited", {}, "typical", []),
    ("on Whisper", "typed", {}, "unvalidated", ["manual_transcript"]),
    ("on Whisper", "typed", CHECKED, "unvalidated", ["manual_transcript"]),
    ("on Whisper", "audio", {"transcript": "typed"}, "unvalidated", ["manual_transcript"]),
    ("on Whisper", "format 1", {}, "unvalidated", ["other_asr_model"]),
    ("on Whisper", "format 1", CHECKED, "typical", []),
    ("on another Whisper", "audio", {}, "unvalidated", ["other_asr_model"]),
    ("on another Whisper", "unedited", {}, "unvalidated", ["other_asr_model"]),
    ("on plain Whisper", "unedited", {}, "unvalidated", ["other_asr_model"]),
    ("on supplied turns", "unedited", {}, "unvalidated", ["automatic_speakers"]),
    ("on supplied turns", "unsure audio", {"segments": "turns"}, "typical", []),
    ("on typing", "typed", {}, "typical", []),
    ("on typing", "audio", {}, "unvalidated", ["automatic_transcript"]),
    ("on typing", "unedited", {}, "unvalidated", ["automatic_transcript"]),
    ("on typing", "audio", {"transcript": "unedited"}, "unvalidated", ["automatic_transcript"]),
    ("on typing", "audio", {"transcript": "unedited", **CHECKED}, "typical", []),
    ("on typing", "audio", {"transcript": "edited"}, "typical", []),
    ("on Whisper", "unsure audio", {}, "unvalidated", ["speakers_unsure"]),
    ("on Whisper, atypical", "unsure audio", {}, "unvalidated", ["speakers_unsure"]),
    ("on Whisper", "unsure unedited", {}, "unvalidated", ["speakers_unsure"]),
    ("on Whisper", "unsure unedited", CHECKED, "typical", []),
    ("on Whisper", "unsure audio", {"segments": "turns"}, "typical", []),
    (
        "on Whisper",
        "long audio",
        {"transcript": "unedited"},
        "unvalidated",
        ["untranscribed_speech"],
    ),
    ("on Whisper", "long audio", {"transcript": "unedited", **CHECKED}, "typical", []),
    ("on typing", "other subject", {}, "unvalidated", ["off_topic"]),
    ("on typing, atypical", "other subject", {}, "atypical", []),
    ("on gestures", "typed", {}, "unvalidated", ["other_modalities"]),
    ("too weak", "typed", {}, "unvalidated", ["insufficient_evidence"]),
    ("on Whisper", "silence", {}, "not_scored", ["no_speech"]),
    ("on typing", "few words", {}, "not_scored", ["too_few_words"]),
    ("on typing", "few words", {"force": True}, "not_scored", ["too_few_words"]),
    ("on typing", "spanish", {}, "not_scored", ["not_english"]),
    ("on typing", "other task", {}, "not_scored", ["wrong_task"]),
]


def synthesize_single_voice_interview():
    """Return audio in which one voice gives the instruction and then describes the picture."""
    return np.concatenate(
        [
            synthesize_speech(PROMPT, "en-us"),
            make_silence(1.5),
            synthesize_speech(PICTURE_DESCRIPTIONS[0], "en-us"),
        ]
    )


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    samples = read_samples(EXAMPLE)
    initial_samples = samples[: 10 * SAMPLE_RATE]
    (directory / "long").mkdir()
    paths = {
        "audio": write_wav(directory / "visit.wav", initial_samples),
        "long audio": write_wav(directory / "long" / "visit.wav", samples[: 30 * SAMPLE_RATE]),
        "unsure audio": write_wav(directory / "unsure.wav", synthesize_single_voice_interview()),
        "silence": write_wav(directory / "silence.wav", make_silence(2)),
        "format 1": DATA / "formats" / "transcript-1.cha",
        "other task": EXAMPLES / "cinderella.txt",
    }
    screener = Screener(asr_model="tiny.en", device="cpu")
    for name, audio in (("unedited", "audio"), ("unsure unedited", "unsure audio")):
        paths[name] = paths[audio].with_suffix(".cha")
        transcript = screener.transcribe(paths[audio]).transcript
        write_transcript(
            transcript, paths[name], source=str(paths[audio]), patient_id=None, date="2026-01-05"
        )
    texts = {
        "edited.cha": paths["unedited"].read_text().replace("family", "household"),
        "typed.txt": "A boy has climbed onto a stool to reach the cookie jar in the kitchen.",
        "few words.txt": "Boy. Water.",
        "spanish.txt": "El niño está robando galletas y la madre lava los platos en la cocina.",
        "other subject.txt": read_held_out_texts("unrelated")[0][1],
        "turns.csv": "speaker,begin,end\nINV,0,2500\nPAR,2500,20000\n",
    }
    for name, text in texts.items():
        paths[name.partition(".")[0]] = directory / name
        (directory / name).write_text(text, encoding="utf-8")
    return paths


@pytest.fixture(scope="module")
def screen(runtime, inputs, tmp_path_factory):
    """Screens as `Screener` does, but all bundles share one runtime and so one copy of BERT."""
    task = get_task("cookie-theft")

    @cache
    def get_pipeline(name):
        controls = ControlReference(people=40, values=[0.0] * 19)
        references = dict.fromkeys(("repetitions", "cued", "prompts"), controls)
        directory = tmp_path_factory.mktemp("bundles") / "bundle"
        bundle = open_bundle(
            make_evaluated_bundle(directory, references=references, **BUNDLES[name])
        )
        asr_settings = resolve_asr_settings("tiny.en", bundle=bundle)
        return Pipeline(runtime, task, asr_settings, bundle=bundle)

    def screen_input(bundle, source, **options):
        files = {
            name: inputs[options[name]] for name in options.keys() & {"transcript", "segments"}
        }
        screening_input = load_input(inputs[source], Options(**options | files), task.chat_gem)
        return get_pipeline(bundle).screen(screening_input)

    return screen_input


@pytest.mark.parametrize(("bundle", "source", "options", "outcome", "reasons"), OUTCOME_CASES)
def test_the_outcome_is_given_or_withheld(screen, bundle, source, options, outcome, reasons):
    result = screen(bundle, source, **options)
    assert (result.outcome, [reason.code for reason in result.reasons]) == (outcome, reasons)
    states_accuracy = "sensitivity" in result.summary
    assert states_accuracy == result.has_screening_outcome == (not reasons)
    assert bool(result.model and result.model.validation) == states_accuracy


@pytest.mark.parametrize(
    ("source", "code"), [("unsure unedited", "speakers_unsure"), ("other subject", "off_topic")]
)
def test_a_quality_flag_is_a_warning_with_any_bundle(screen, source, code):
    assert code in [warning.code for warning in screen("too weak", source).warnings]


def test_a_result_states_what_was_measured_on_its_own_kind_of_input(screen):
    result = screen("typed on Whisper", "unedited")
    for part in ("80% of the patients (95% interval 64 to 91%)", "ratio of 16 (4.1 to 62)"):
        assert part in result.summary
    assert "about 28 on the MMSE (90% prediction interval 24 to 30)" in result.summary
    assert result.model.aphasia_type == "ad"
    assert result.from_json(result.to_json()).model == result.model
    corrected = screen("typed on Whisper", "edited").model
    assert (corrected.aphasia_type, corrected.severity) == (None, None)
    assert screen("typed on Whisper", "unsure unedited").model.severity is None


def test_a_tie_with_every_control_is_the_median_and_the_examiner_gets_no_rank(screen):
    measures = screen("on typing", "typed").measures
    assert (measures["repetitions"].value, measures["repetitions"].percentile) == (0, 50)
    for name in ("cued", "prompts"):
        assert (measures[name].percentile, measures[name].reference) == (None, None)


@pytest.mark.parametrize(
    ("bundle", "source"),
    [("on typing", "unedited"), ("on Whisper", "typed"), ("on Whisper", "unsure unedited")],
)
def test_controls_that_were_transcribed_differently_give_no_percentile(screen, bundle, source):
    assert screen(bundle, source).measures["repetitions"].percentile is None


@pytest.mark.parametrize("source", ["other task", "other subject"])
def test_speech_that_is_refused_or_off_topic_has_no_range_even_in_its_json(screen, source):
    measures = screen("on typing", source).to_dict()["measures"]
    assert "mattr" in measures
    assert {(measure["percentile"], measure["reference"]) for measure in measures.values()} == {
        (None, None)
    }


def test_a_report_sets_an_options_name_as_code(screen, tmp_path):
    reports.write_html(screen("on typing", "unedited"), tmp_path / "a.html")
    assert "pass that as <code>transcript</code>" in (tmp_path / "a.html").read_text()
