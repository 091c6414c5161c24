import re
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from report_support import APHASIA, EVALUATED, add_detail, make_interview, make_result
from speechdx.reports import write_html
from speechdx.types.detail import Explanation
from speechdx.types.notice import Notice
from speechdx.types.result import DISCLAIMER
from speechdx.types.transcript import Transcript, Word

START = 100.0


@pytest.fixture(scope="module")
def tab():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=program, args=flags).new_page()


@pytest.fixture(scope="module")
def cookie_theft_result(runtime):
    return add_detail(make_result(runtime, make_interview(start=START)), START)


@pytest.fixture(scope="module")
def cinderella_result(runtime):
    transcript = make_interview("cinderella")
    return add_detail(
        make_result(runtime, transcript, task="cinderella", outcome="atypical", model=APHASIA)
    )


@pytest.fixture
def render_report(tmp_path):
    def write(result, audio=False):
        write_html(result, tmp_path / "report.html", audio=audio, overwrite=True)
        return (tmp_path / "report.html").read_text("utf-8")

    return write


@pytest.fixture
def open_in_browser(tab, render_report, tmp_path):
    def open_report(result, audio=True):
        render_report(result, audio)
        tab.goto((tmp_path / "report.html").as_uri())
        return tab

    return open_report


@pytest.fixture
def browser_events(tab):
    """The URLs that the tab requests, and its console messages and script errors."""
    events = SimpleNamespace(urls=[], errors=[])
    tab.on("request", lambda request: events.urls.append(request.url))
    tab.on("console", lambda message: events.errors.append(message.text))
    tab.on("pageerror", lambda error: events.errors.append(error.message))
    return events


def list_section_ids(html):
    return " ".join(re.findall(r'<section id="([\w-]+)"', html))


def test_each_task_shows_its_parts_in_order(render_report, cookie_theft_result, cinderella_result):
    shared = "warnings measures chart-note family timeline transcript"
    assert list_section_ids(render_report(cookie_theft_result)) == f"finding {shared} graphs"
    assert (
        list_section_ids(render_report(cinderella_result))
        == f"finding outcome {shared} gesture attention"
    )
    assert (
        list_section_ids(render_report(replace(cinderella_result, detail=None)))
        == f"finding outcome {shared}"
    )
    evaluated = replace(cookie_theft_result, outcome="atypical", model=EVALUATED)
    assert list_section_ids(render_report(evaluated)).startswith("outcome finding")


def test_a_starters_scores_and_graphs_are_folded_away(
    open_in_browser, cookie_theft_result, cinderella_result
):
    text = open_in_browser(cookie_theft_result, audio=False).evaluate("document.body.innerText")
    assert "Demonstration only" in text and "Simulated control" not in text
    assert "Language graphs" not in text
    assert "Model scores" in open_in_browser(cinderella_result, audio=False).evaluate(
        "document.body.innerText"
    )


def test_the_patient_date_and_disclaimer_are_given(render_report, cookie_theft_result):
    html = render_report(cookie_theft_result)
    assert "P-0042" in html and cookie_theft_result.date in html
    assert html.count(DISCLAIMER) == 1
    assert "visits/recording.wav" in html


def test_only_an_evaluated_model_shows_the_words_that_moved_it(render_report, cookie_theft_result):
    evaluated = replace(cookie_theft_result, outcome="atypical", model=EVALUATED)
    assert list_section_ids(render_report(evaluated)).endswith("graphs influence")
    assert "influence" not in list_section_ids(
        render_report(replace(evaluated, outcome="not_scored"))
    )


def test_unvalidated_scores_are_resemblance(render_report, cookie_theft_result):
    html = render_report(cookie_theft_result)
    assert "Resemblance to the training groups" in html and "Simulated control" in html
    assert "Model scores" not in html


def test_speech_that_was_not_scored_is_placed_in_no_range(
    render_report, cinderella_result, runtime
):
    assert "Reference range" in render_report(cinderella_result)
    rejected_result = make_result(
        runtime, cinderella_result.transcript, task="cinderella", outcome="not_scored", model=None
    )
    assert "Reference range" not in render_report(rejected_result)
    html = render_report(make_result(runtime, Transcript(()), outcome="not_scored", model=None))
    assert "Not scored" in html and "not a normal result" in html


def test_the_voice_is_declared_and_can_be_left_out(render_report, cookie_theft_result):
    assert "holds the patient's voice" in render_report(cookie_theft_result, audio=True)
    html_without_audio = render_report(cookie_theft_result, audio=False)
    assert (
        "holds the patient's voice" not in html_without_audio
        and "data:audio" not in html_without_audio
    )


def test_the_longest_transcript_with_a_full_graph_stays_small(render_report, cookie_theft_result):
    transcript = make_interview(repeats=30)
    edges = np.argwhere(np.triu(np.ones((1000, 1000), bool), 1)) + 5
    detail = replace(
        cookie_theft_result.detail, audio=None, explanation=Explanation({"semantic": edges})
    )
    html = render_report(replace(cookie_theft_result, transcript=transcript, detail=detail))
    assert "499,500 links (1,500 drawn)" in html
    assert len(html) < 800_000


def test_the_page_loads_nothing_and_raises_nothing(
    open_in_browser, cookie_theft_result, cinderella_result, browser_events
):
    for result in (cookie_theft_result, cinderella_result):
        assert open_in_browser(result).evaluate("getComputedStyle(document.body).margin") == "0px"
    urls = [url for url in browser_events.urls if not url.startswith("data:")]
    assert [url.rsplit("/")[-1] for url in urls] == ["report.html"] * 2
    assert browser_events.errors == []


def test_words_are_marked(open_in_browser, cookie_theft_result):
    def find_marked_words(mark):
        return tab.evaluate(
            f"[...document.querySelectorAll('.turn .{mark}')].map(w => w.innerText)"
        )

    tab = open_in_browser(cookie_theft_result, audio=False)
    assert {"boy", "stool", "tipping"} <= set(find_marked_words("found"))
    assert find_marked_words("cued") == ["sister", "girl"]
    assert find_marked_words("doubtful") == [
        w.text for w in cookie_theft_result.transcript.words if w.confidence < 0.5
    ]
    assert (
        find_marked_words("silence")
        == ["(2.5 s)"] * cookie_theft_result.measures["long_pauses"].value
    )


def test_a_click_on_a_word_plays_that_moment(open_in_browser, cookie_theft_result):
    tab = open_in_browser(cookie_theft_result)
    tab.evaluate(
        "window.sound = document.querySelector('audio');"
        "window.sought = new Promise(done => sound.onseeking = () => done(sound.currentTime)); 0"
    )
    tab.locator(".turn [data-time]").nth(120).click()
    expected = cookie_theft_result.transcript.words[120].start - START
    assert tab.evaluate("sought") == pytest.approx(expected, abs=0.05)
    assert tab.evaluate("sound.paused") is False


def test_the_embedded_audio_keeps_the_recordings_clock(open_in_browser, cookie_theft_result):
    last_sound = open_in_browser(cookie_theft_result).evaluate(
        """(async () => {
            const text = atob(document.querySelector('audio').src.split(',')[1]);
            const bytes = Uint8Array.from(text, letter => letter.charCodeAt(0));
            const sound = await new OfflineAudioContext(1, 1, 16000).decodeAudioData(bytes.buffer);
            return sound.getChannelData(0).findLastIndex(sample => sample > 0.3) / 16000;
        })()"""
    )
    # FFmpeg 9.1 understates the encoder's delay by 33 ms. A late sound cuts off no word's start.
    assert -0.02 < last_sound - (cookie_theft_result.transcript.voiced[-1].end - START) < 0.04


def test_markup_in_a_users_text_stays_text(open_in_browser, cookie_theft_result, browser_events):
    markup = "\"><script>document.title='ran'<\\script><img src=x>=cmd()"
    closing = "</style></title></script>" + markup
    words = tuple(
        Word(closing, word.start, word.end) for word in cookie_theft_result.transcript.words
    )
    tab = open_in_browser(
        replace(
            cookie_theft_result,
            source=markup,
            patient_id=closing,
            warnings=(Notice("clipping", closing),),
            transcript=Transcript(words),
        )
    )
    assert tab.evaluate("document.querySelectorAll('script, img').length") == 1
    assert tab.evaluate("document.body.innerText").count(markup) == len(words) + 5
    assert browser_events.errors == []


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_it_prints_on_a_few_sheets(open_in_browser, cinderella_result, paper):
    assert (
        2
        <= len(
            re.findall(
                rb"/Type /Page\b", open_in_browser(cinderella_result, audio=False).pdf(format=paper)
            )
        )
        <= 4
    )
