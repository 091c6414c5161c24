import io
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from speechdx import BundleError, InputError, LimitError, ModelError, Screener, limits
from speechdx.bundle.defaults import get_starter_directory
from speechdx.io.transcripts.writing import write_transcript
from speechdx.types.audio import SAMPLE_RATE
from support import EXAMPLE, EXAMPLES, get_forms, make_silence, read_samples, write_wav

TEXT = (EXAMPLES / "cookie_theft.txt").read_text()


@pytest.fixture(scope="module")
def screener():
    return Screener(model="starter", device="cpu")


@pytest.fixture(scope="module")
def example(screener):
    return screener.screen(EXAMPLE)


@pytest.fixture(scope="module")
def initial_samples():
    return read_samples(EXAMPLE)[: 12 * SAMPLE_RATE]


def get_codes(notices):
    return [notice.code for notice in notices]


def get_impaired_score(result):
    return result.model.scores["simulated_impaired"]


@pytest.mark.slow
def test_the_starter_scores_the_example_and_gives_no_outcome(example):
    result_json = json.loads(example.to_json())
    assert (result_json["outcome"], get_codes(example.reasons)) == (
        "unvalidated",
        ["simulated_model"],
    )
    assert list(result_json["model"]["scores"]) == ["simulated_control", "simulated_impaired"]
    assert sum(result_json["model"]["gates"].values()) == pytest.approx(1, abs=0.01)
    units = result_json["measures"]["information_units"]
    assert (units["value"] >= 18, units["percentile"], units["provisional"]) == (True, None, True)
    assert result_json["provenance"]["devices"]["transcription"] == "cpu"
    assert example.warnings == ()


@pytest.mark.slow
def test_a_text_and_its_spoken_form_score_alike(screener, example):
    typed_result = screener.screen_text(TEXT)
    assert get_impaired_score(typed_result) == pytest.approx(get_impaired_score(example), abs=0.15)
    assert not typed_result.measures["information_units"].provisional
    assert "speech_rate" not in typed_result.measures


@pytest.mark.slow
def test_case_quotes_line_breaks_and_labels_change_no_score(screener):
    baseline = screener.screen_text(TEXT)
    labelled = f"Examiner: Tell me what you see.\nPatient: {TEXT}"
    for text in (TEXT.upper(), TEXT.replace("'", "\u2019"), TEXT.replace(", ", ",\r\n"), labelled):
        result = screener.screen_text(text)
        assert result.model.scores == baseline.model.scores
        assert (
            result.measures["information_units"].value
            == baseline.measures["information_units"].value
        )


@pytest.mark.slow
def test_the_example_is_scored_at_minus_40_db_and_8_khz(screener, example):
    samples = read_samples(EXAMPLE)
    downsampled = np.fft.irfft(np.fft.rfft(samples)[: len(samples) // 4 + 1]) / 2
    result = screener.screen(np.round(downsampled * 327.67).astype(np.int16), sample_rate=8000)
    assert result.outcome == "unvalidated"
    assert result.measures["words"].value == pytest.approx(example.measures["words"].value, abs=8)


@pytest.mark.slow
def test_twelve_task_words_spread_over_three_minutes_are_scored(screener, example):
    task_words = (
        "kitchen boy stool cookie jar sister mother dishes water sink window curtains floor"
    )
    samples, parts = read_samples(EXAMPLE), []
    for word in list(
        {w.form: w for w in example.transcript.words if w.form in task_words.split()}.values()
    )[:12]:
        clip = samples[int(word.start * SAMPLE_RATE) : int((word.end + 0.05) * SAMPLE_RATE)]
        parts += [clip, make_silence(14.6)]
    assert len(parts) == 24
    result = screener.screen(np.concatenate(parts), sample_rate=SAMPLE_RATE)
    assert result.outcome == "unvalidated"
    assert result.measures["long_pauses"].value == 11


@pytest.mark.slow
@pytest.mark.parametrize("level", [0, 0.1])
def test_silence_and_noise_are_not_scored_even_when_forced(screener, level):
    noise = np.random.default_rng(1).normal(0, level, 10 * SAMPLE_RATE)
    result = screener.screen(noise, sample_rate=SAMPLE_RATE, force=True)
    assert (result.outcome, get_codes(result.reasons), result.model) == (
        "not_scored",
        ["no_speech"],
        None,
    )
    assert "not a normal result" in result.summary


@pytest.mark.slow
def test_spanish_gets_no_transcript_and_no_measures(screener, media):
    result = screener.screen(media / "formats" / "spanish.opus")
    assert (get_codes(result.reasons), result.measures, get_forms(result.transcript)) == (
        ["not_english"],
        {},
        [],
    )


@pytest.mark.slow
def test_another_subject_is_scored_with_a_warning(screener, media):
    result = screener.screen_text((media / "speech" / "mfa_monologue.txt").read_text())
    assert (result.outcome, get_codes(result.warnings)) == ("unvalidated", ["off_topic"])
    assert result.model is not None


@pytest.mark.slow
def test_the_other_task_is_not_scored_and_force_fills_only_the_model(screener):
    text = (EXAMPLES / "cinderella.txt").read_text()
    rejected, forced = screener.screen_text(text), screener.screen_text(text, force=True)
    assert (rejected.outcome, get_codes(rejected.reasons), rejected.model) == (
        "not_scored",
        ["wrong_task"],
        None,
    )
    assert rejected.measures["words"].value > 150
    assert forced.model is not None
    assert replace(forced, model=None) == rejected


@pytest.mark.slow
@pytest.mark.no_model_cache
def test_threads_sharing_a_screener_get_what_one_thread_gets(screener, initial_samples):
    def screen(job):
        if job % 2:
            return screener.screen_text(TEXT[: 200 * job])
        return screener.screen(initial_samples[job * SAMPLE_RATE :], sample_rate=SAMPLE_RATE)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(screen, range(4))) == [screen(job) for job in range(4)]


@pytest.mark.slow
def test_a_file_object_is_screened_like_its_path(screener, initial_samples, tmp_path):
    path = write_wav(tmp_path / "a.wav", initial_samples[: 5 * SAMPLE_RATE])
    from_memory = screener.screen(io.BytesIO(path.read_bytes()))
    assert replace(from_memory, source=str(path)) == screener.screen(path)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".cha", ".TextGrid", ".txt"])
def test_rescoring_an_unchanged_transcript_gives_the_same_result(
    screener, example, tmp_path, suffix
):
    path = tmp_path / f"fixed{suffix}"
    write_transcript(
        example.transcript, path, source=str(EXAMPLE), patient_id="p1", date="2027-01-02"
    )
    rescored = screener.screen(EXAMPLE, transcript=path)
    assert rescored.model == example.model == screener.screen(path).model
    assert {name: measure.value for name, measure in rescored.measures.items()} == {
        name: measure.value for name, measure in example.measures.items()
    }
    assert rescored.transcript.origin == "automatic"
    assert all(measure.provisional for measure in rescored.measures.values())

    checked = screener.screen(EXAMPLE, transcript=path, checked=True)
    assert (checked.transcript.origin, checked.model) == ("checked", example.model)
    assert not any(measure.provisional for measure in checked.measures.values())


@pytest.mark.slow
def test_segments_say_whose_words_count(screener, initial_samples, tmp_path):
    (tmp_path / "turns.csv").write_text("speaker,begin,end\nINV,0,4000\nPAR,4000,12000\n")
    result = screener.screen(
        initial_samples, sample_rate=SAMPLE_RATE, segments=tmp_path / "turns.csv"
    )
    speakers = {word.speaker for word in result.transcript.words if word.end < 3.8}
    assert speakers == {"examiner"}
    assert 0 < result.measures["words"].value < len(result.transcript.words)


@pytest.mark.slow
def test_the_other_channel_is_the_examiner_and_no_pause_of_the_patients(screener, media):
    call = media / "dialog" / "bank_call_two_channel.flac"
    result = screener.screen(call, channel=2, start=17, end=37)
    words_by_role = {
        role: {word.form for word in result.transcript.words if word.speaker == role}
        for role in ("participant", "examiner")
    }
    assert {"debit", "lost"} <= words_by_role["participant"] - words_by_role["examiner"]
    assert {"replace", "repeat"} <= words_by_role["examiner"] - words_by_role["participant"]
    assert (result.measures["prompts"].value, result.measures["long_pauses"].value) == (2, 0)


def test_too_many_words_are_refused(screener):
    with pytest.raises(LimitError):
        screener.screen_text("cookie " * (limits.MAX_WORDS + 1))


@pytest.mark.parametrize(
    "options", [{"start": 5, "end": 2}, {"start": float("nan")}, {"channel": 0}, {"language": "es"}]
)
def test_impossible_options_are_refused(screener, options):
    with pytest.raises(InputError):
        screener.screen(EXAMPLE, **options)


def test_a_bundle_for_the_other_task_is_refused():
    with pytest.raises(BundleError, match="`task='cinderella'`"):
        Screener(model=get_starter_directory("cinderella"))


def test_offline_with_no_models_says_what_to_run(tmp_path, monkeypatch):
    monkeypatch.setenv("SPEECHDX_HOME", str(tmp_path))
    with pytest.raises(ModelError, match="speechdx setup"):
        Screener(offline=True).screen_text(TEXT)
    assert list(tmp_path.iterdir()) == []
