"""The audio is recorded speech, but the words come from a script, at three words a second."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.signal import butter, resample_poly, sosfilt

from speechdx import Screener
from speechdx.asr.registry import resolve_asr_settings
from speechdx.asr.streaming import Recognition
from speechdx.diarization.voice_diarizer import VoiceDiarizer
from speechdx.errors import InputError
from speechdx.io.media.audio import read_audio
from speechdx.loading import ScreeningInput
from speechdx.model_store.catalog import SPEAKER_ENCODER
from speechdx.model_store.store import ModelStore
from speechdx.pipeline import Pipeline
from speechdx.preprocessing.vad import VoiceActivity
from speechdx.runtime.runtime import Runtime
from speechdx.tasks.registry import get_task
from speechdx.types.audio import SAMPLE_RATE, Audio
from speechdx.types.options import Options
from speechdx.types.provenance import Stage
from speechdx.types.transcript import Span, Transcript, Word, split_words
from support import EXAMPLES

WORD_SAMPLES = SAMPLE_RATE // 3
SENTENCE = "The mother is drying the dishes and the water is running over onto the floor."
FLUENT = [
    ("examiner", "Tell me everything you see going on in this picture."),
    ("participant", f"{SENTENCE} What else? {SENTENCE}"),
    ("examiner", "What is the boy doing?"),
    ("participant", f"What do you call it? {SENTENCE} Okay."),
    ("examiner", "Anything else?"),
    ("participant", SENTENCE),
]
NON_FLUENT = [
    ("participant", "Boy and, and cookie."),
    ("examiner", "Tell me everything you see going on in this picture. Take your time."),
    ("participant", "Water? Yes."),
    ("examiner", "That is fine. What is the mother doing? Is there anything else going on?"),
    ("participant", "Wash, wash the dish."),
    ("examiner", "Good. And what about the window, what do you see out there?"),
]
ASIDES = [
    ("participant", f"{SENTENCE} {SENTENCE}"),
    ("examiner", "That one is over there by the door."),
]


def load_voiced_samples(runtime, path):
    audio, _ = read_audio(path, Options(end=50))
    return np.concatenate(
        [audio.slice_samples(span) for span in VoiceActivity(runtime, audio).spans]
    )


@pytest.fixture(scope="module")
def woman(runtime):
    return load_voiced_samples(runtime, EXAMPLES / "cookie_theft.wav")


@pytest.fixture(scope="module")
def man(runtime):
    return load_voiced_samples(runtime, EXAMPLES / "cinderella.wav")


def build_interview(script, participant, examiner, start=0.0):
    """Return the audio of `script`, and its transcript with the reference speakers."""
    remaining_samples, parts, words, voiced = (
        {"participant": participant, "examiner": examiner},
        [],
        [],
        [],
    )
    for role, line in script:
        line_words = split_words(line, role)
        turn, remaining_samples[role] = np.split(
            remaining_samples[role], [len(line_words) * WORD_SAMPLES]
        )
        assert len(turn) == len(line_words) * WORD_SAMPLES
        turn_start = start + sum(map(len, parts)) / SAMPLE_RATE
        words += [
            replace(word, start=turn_start + index / 3, end=turn_start + (index + 1) / 3)
            for index, word in enumerate(line_words)
        ]
        voiced.append(Span(turn_start, words[-1].end))
        parts += [turn, np.zeros(SAMPLE_RATE // 2)]
    audio = Audio(np.concatenate(parts).astype(np.float32), start)
    return audio, Transcript(tuple(words), tuple(voiced), speaker_method="voices")


def remove_speaker_labels(reference):
    """Return the transcript as a recognizer outputs it, with every word as the participant's."""
    words = tuple(replace(word, speaker="participant") for word in reference.words)
    return replace(reference, words=words, speaker_method="none")


def run_diarizer(runtime, audio, reference, speaker=None):
    return VoiceDiarizer(runtime).diarize(audio, remove_speaker_labels(reference), speaker=speaker)


def get_codes(notices):
    return [notice.code for notice in notices]


def get_speakers(transcript):
    return [word.speaker for word in transcript.words]


@pytest.mark.parametrize("script", [FLUENT, NON_FLUENT])
def test_the_examiner_is_excluded_whoever_talks_most(runtime, woman, man, script):
    for voices in ((woman, man), (man, woman)):
        audio, reference = build_interview(script, *voices)
        transcript, notices = run_diarizer(runtime, audio, reference)
        assert transcript == reference
        assert get_codes(notices) == ["examiner_left_out"]


def test_the_notice_counts_the_words_and_names_the_overrides(runtime, woman, man):
    _, (notice,) = run_diarizer(runtime, *build_interview(FLUENT, woman, man, start=100))
    for part in ("17 of 85 words", "100.0 s", "`speaker=1`", "`speaker='all'`"):
        assert part in notice.message


@pytest.mark.parametrize(
    "transform",
    [
        lambda samples: samples / 100,
        lambda samples: resample_poly(resample_poly(samples, 1, 2), 2, 1),
    ],
)
def test_level_bandwidth_and_start_do_not_matter(runtime, woman, man, transform):
    audio, reference = build_interview(FLUENT, transform(woman), transform(man), start=61.5)
    assert run_diarizer(runtime, audio, reference)[0] == reference


@pytest.mark.parametrize(
    "names",
    [("ami_FEE016", "read_libri_367-130732"), ("ami_MEE014", "read_libri_1688-142285")],
)
def test_two_real_speakers_of_the_same_sex_are_separated(runtime, media, names):
    examiner, participant = (
        load_voiced_samples(runtime, media / "speech" / f"{name}.flac") for name in names
    )
    audio, reference = build_interview(FLUENT, participant, examiner)
    assert run_diarizer(runtime, audio, reference)[0] == reference


def test_an_interjecting_speaker_is_excluded_without_prompts(runtime, media):
    names = ("read_libri_1688-142285", "read_libri_367-130732")
    voices = [load_voiced_samples(runtime, media / "speech" / f"{name}.flac") for name in names]
    audio, reference = build_interview(ASIDES * 2, *voices)
    transcript, notices = run_diarizer(runtime, audio, reference)
    assert get_speakers(transcript) == get_speakers(reference)
    assert get_codes(notices) == ["examiner_left_out", "main_voice_assumed"]
    assert transcript.speaker_method == "voices"


def test_a_single_speaker_keeps_all_words_despite_prompts(runtime, man):
    audio, reference = build_interview(FLUENT, man, man[-7 * SAMPLE_RATE :] / 30)
    transcript, notices = run_diarizer(runtime, audio, reference)
    assert transcript.participant_words == transcript.words
    assert (transcript.speaker_method, get_codes(notices)) == ("unsure", ["speakers_unsure"])


@pytest.mark.parametrize("variant_name", ["mfa_whispered", "mfa_cold_corpus"])
def test_whispering_or_a_room_change_is_not_a_second_speaker(runtime, media, variant_name):
    baseline, variant = (
        load_voiced_samples(runtime, media / "speech" / f"{name}.flac")
        for name in ("mfa_acoustic_corpus", variant_name)
    )
    script = [("participant", SENTENCE), ("examiner", "The stool is tipping.")] * 3
    transcript, _ = run_diarizer(runtime, *build_interview(script, baseline, variant))
    assert transcript.participant_words == transcript.words


def add_noise(samples):
    return samples + np.random.default_rng(0).normal(0, samples.std() / 6, len(samples))


def apply_telephone_filter(samples):
    return sosfilt(butter(8, (300, 3400), "bandpass", fs=SAMPLE_RATE, output="sos"), samples)


@pytest.mark.parametrize("transform", [add_noise, apply_telephone_filter])
def test_a_channel_change_neither_adds_nor_hides_a_speaker(runtime, woman, man, transform):
    script = [("participant", SENTENCE), ("examiner", "The stool is tipping over now.")] * 3
    monologue_transcript, _ = run_diarizer(
        runtime, *build_interview(script, woman, transform(woman[-8 * SAMPLE_RATE :]))
    )
    assert monologue_transcript.participant_words == monologue_transcript.words
    audio, reference = build_interview(script, woman, transform(man))
    dialogue_transcript, _ = run_diarizer(runtime, audio, reference)
    assert (get_speakers(dialogue_transcript), dialogue_transcript.speaker_method) == (
        get_speakers(reference),
        "unsure",
    )


def test_a_band_limited_voice_in_a_meeting_is_not_a_second_speaker(runtime, media):
    baseline = load_voiced_samples(runtime, media / "speech" / "ami_FEE016.flac")
    script = [("participant", SENTENCE), ("examiner", "The stool is tipping over now.")] * 3
    audio, reference = build_interview(
        script, baseline, apply_telephone_filter(baseline[-8 * SAMPLE_RATE :])
    )
    transcript, _ = run_diarizer(runtime, audio, reference)
    assert transcript.participant_words == transcript.words


def test_a_much_quieter_speaker_is_kept_and_flagged(runtime, woman, man):
    script = [("participant", SENTENCE), ("examiner", "The stool is tipping over now.")] * 3
    transcript, _ = run_diarizer(runtime, *build_interview(script, woman, man / 20))
    assert transcript.participant_words == transcript.words
    assert transcript.speaker_method == "unsure"


def test_saying_you_does_not_make_a_voice_the_examiners(runtime, woman, man):
    statement, second_person_statement = (
        "The boy is up on the stool now.",
        "You can see that it is tipping.",
    )
    script = [("participant", statement), ("examiner", second_person_statement)] * 4
    transcript, _ = run_diarizer(runtime, *build_interview(script, woman, man))
    assert transcript.speaker_method == "unsure"


def test_a_repeated_phrase_is_not_a_second_speaker(runtime, man):
    script = [("participant", SENTENCE), ("examiner", "No, no, no.")] * 6
    repeated = np.tile(man[-3 * WORD_SAMPLES :], 6)
    transcript, notices = run_diarizer(runtime, *build_interview(script, man, repeated))
    assert (transcript.participant_words, notices) == (transcript.words, [])


def test_two_equal_speakers_without_prompts_are_unsure_unless_speaker_is_set(runtime, woman, man):
    lines = (" ".join(f"word{turn}x{index}" for index in range(20)) for turn in range(4))
    audio, reference = build_interview(
        zip(("participant", "examiner") * 2, lines, strict=True), woman, man
    )
    transcript, notices = run_diarizer(runtime, audio, reference)
    assert transcript.speaker_method == "unsure"
    assert get_codes(notices) == ["examiner_left_out", "main_voice_assumed", "speakers_unsure"]
    assert run_diarizer(runtime, audio, reference, "1")[0] == reference


def test_the_speaker_option_overrides_the_prompts(runtime, woman, man):
    audio, reference = build_interview(FLUENT, woman, man)
    assert run_diarizer(runtime, audio, reference, "2")[0] == reference
    swapped = run_diarizer(runtime, audio, reference, "1")[0]
    assert all(
        actual.speaker != reference_word.speaker
        for actual, reference_word in zip(swapped.words, reference.words, strict=True)
    )


def test_speaker_all_keeps_every_word(runtime, woman, man):
    audio, reference = build_interview(FLUENT, woman, man)
    recognizer = SimpleNamespace(stage=Stage("transcription", "script"))
    pipeline = Pipeline(runtime, get_task("cookie-theft"), resolve_asr_settings())
    transcriber = replace(pipeline.transcriber, get_recognizer=lambda: recognizer)

    def transcribe(speaker):
        recognition = Recognition(remove_speaker_labels(reference))
        screening_input = ScreeningInput(
            "interview", Options(speaker=speaker), audio, recognition=recognition
        )
        return transcriber.transcribe(screening_input)

    baseline = transcribe(None)
    assert baseline.transcript == reference
    assert (baseline.warnings, get_codes(baseline.notes)) == ((), ["examiner_left_out"])
    undiarized = transcribe("all")
    assert (undiarized.transcript, undiarized.warnings) == (remove_speaker_labels(reference), ())


def test_words_that_overlap_are_marked(runtime, woman, man):
    audio, reference = build_interview(
        [("participant", f"{SENTENCE} {SENTENCE} {SENTENCE}")], woman, woman
    )
    audio.slice_samples(Span(6, 9))[:] += man[: 3 * SAMPLE_RATE] * woman.std() / man.std()
    transcript, _ = run_diarizer(runtime, audio, reference)
    overlapped_words = [word for word in transcript.words if word.overlapped]
    assert len(overlapped_words) >= 5
    assert all(5.5 < word.start < 9.5 for word in overlapped_words)
    stored_words = transcript.to_dict()["words"]
    assert sum("overlapped" in word for word in stored_words) == len(overlapped_words)


def test_speakers_are_separated_without_the_segmentation_model(runtime, woman, man, tmp_path):
    shutil.copytree(
        runtime.store.get_directory(SPEAKER_ENCODER), tmp_path / "models" / SPEAKER_ENCODER
    )
    offline_runtime = Runtime(ModelStore(tmp_path, offline=True), device="cpu")
    audio, reference = build_interview(FLUENT, woman, man)
    transcript, notices = run_diarizer(offline_runtime, audio, reference)
    assert transcript == reference
    assert get_codes(notices) == ["examiner_left_out", "speaker_model_missing"]
    assert VoiceDiarizer(offline_runtime).stage.model == SPEAKER_ENCODER


def test_a_nonexistent_speaker_is_rejected(runtime, woman):
    audio, reference = build_interview([("participant", f"{SENTENCE} {SENTENCE}")], woman, woman)
    assert run_diarizer(runtime, audio, reference, "1") == (reference, [])
    with pytest.raises(InputError, match="Only one voice"):
        run_diarizer(runtime, audio, reference, "2")
    with pytest.raises(InputError, match="not 'PAR'"):
        Screener().transcribe(audio.samples, sample_rate=SAMPLE_RATE, speaker="PAR")


@pytest.mark.parametrize(
    "words",
    [
        (),
        (Word("no"), Word("times")),
        (Word("past", 8, 9, punctuation="."), Word("end", 9, 10)),
        (Word("dead", 0, 1, punctuation="."), Word("silence", 1, 2)),
    ],
)
def test_words_with_no_sound_are_kept(runtime, words):
    transcript = Transcript(words, (Span(0, 10),), speaker_method="voices")
    silence = Audio(np.zeros(2 * SAMPLE_RATE, np.float32))
    assert run_diarizer(runtime, silence, transcript) == (transcript, [])
