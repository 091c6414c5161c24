"""Options that come from a transcript's header, and the identity of a recording."""

from types import SimpleNamespace

import numpy as np
import pytest

from speechdx import Screener
from speechdx.errors import InputError
from speechdx.loading import load_input, load_text, reload_recording
from speechdx.types.options import Options
from support import write_wav
from transcript_files import build_chat, save_text


def build_chat_with_id(age, education="", corpus="clinic"):
    return (
        "@Begin\n@Participants:\tPAR Participant, INV Investigator\n"
        f"@ID:\teng|{corpus}|INV|30;||||Investigator|20||\n"
        f"@ID:\teng|{corpus}|PAR|{age}|female|||Participant|{education}||\n"
        "@G:\tWindow\n*INV:\tgo on .\n*PAR:\tthe boy kick the ball in the window .\n@End\n"
    )


@pytest.mark.parametrize(
    ("fields", "options", "expected"),
    [
        (("67;05.", "12"), {}, (67, 12)),
        (("67;11.15", "0"), {}, (67, 0)),
        (("67", "college"), {}, (67, None)),
        (("67;", "99"), {}, (67, None)),
        (("67;", "18", "Pitt"), {}, (67, None)),
        (("", ""), {}, (None, None)),
        (("67;", "12"), {"age": 70}, (70, 12)),
        (("670;", "12"), {"age": 67, "education": 0}, (67, 0)),
        (("67;", "12"), {"speaker": "all"}, (67, 12)),
        (("67;", "12"), {"speaker": "INV"}, (30, 20)),
    ],
)
def test_chat_id_supplies_missing_age_and_education(fields, options, expected):
    loaded = load_text(build_chat_with_id(*fields), Options(**options), "window").options
    assert (loaded.age, loaded.education) == expected


def test_out_of_range_chat_age_is_rejected():
    with pytest.raises(InputError, match=r"@ID line of text is 670.*`age`"):
        load_text(build_chat_with_id("670;"), Options(), "window")


@pytest.mark.slow
def test_child_is_not_ranked_on_adult_norms():
    result = Screener("broken-window", device="cpu").screen_text(build_chat_with_id("6;02."))
    assert (result.age, result.finding, result.no_finding.code) == (6, None, "no_norm_for_age")


@pytest.mark.parametrize("selection", [{}, {"channel": 1}, {"start": np.float64(1.5)}])
def test_recording_cropped_to_a_gem_is_recognized_on_reload(tmp_path, selection):
    samples = np.random.default_rng(0).normal(0, 0.1, (8 * 16_000, 2))
    path = write_wav(tmp_path / "001-0.wav", samples)
    chat = save_text(tmp_path, "a.cha", build_chat("@G:\tCookie", "*PAR:\ta boy . •3000_5000•"))
    loaded = load_input(path, Options(transcript=chat, **selection), "cookie")
    result = SimpleNamespace(provenance=loaded, transcript=loaded.transcript)
    options = Options(**loaded.options.to_provenance())

    assert reload_recording(path, result, options).audio.start == selection.get("start", 2)
    with pytest.raises(InputError, match="is not the recording"):
        reload_recording(write_wav(tmp_path / "other.wav", samples / 2), result, options)
