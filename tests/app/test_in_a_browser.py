"""End-to-end tests of the page, in Chromium, against a `speechdx serve` subprocess."""

import datetime
import json
import re
import wave

import pytest
from playwright.sync_api import expect

from app_support import (
    ANIMAL_LIST,
    ServerProcess,
    add_patient,
    assert_success,
    create_scored_visit,
    load_example_pcm,
    read_directory_bytes,
    wait_until,
)
from page_support import (
    check_accessible,
    find_button,
    focus_with_tab,
    launch_chromium,
    press_button,
)
from support import EXAMPLES, ROOT, write_wav


@pytest.fixture(scope="module")
def server(quick_whisper, tmp_path_factory):
    """The server generates its token. Its BROWSER is a script that writes the URL to a file."""
    directory = tmp_path_factory.mktemp("page")
    browser_script = directory / "browser"
    browser_script.write_text('#!/bin/sh\necho "$1" > opened.partial && mv opened.partial opened\n')
    browser_script.chmod(0o700)
    with ServerProcess(directory, token=None, BROWSER=str(browser_script)) as server:
        yield server


@pytest.fixture(scope="module")
def context(server):
    # The 12 s clip loops, so even a slow machine never records the rest of the description.
    microphone_path = write_wav(server.data.parent / "microphone.wav", load_example_pcm(12) / 32768)
    with launch_chromium(microphone_path) as context:
        open_launch_url(context, server).close()
        yield context


@pytest.fixture
def page(context, server):
    page = context.new_page()
    page.goto(f"http://{server.host}/")
    yield page
    for tab in context.pages:
        tab.close()


def open_launch_url(context, server):
    link_path = server.data.parent / "opened"
    wait_until(link_path.exists)
    link, token = link_path.read_text().strip(), server.link.partition("#token=")[2]
    link_path.unlink()
    assert token and token not in link
    server.api.headers["Authorization"] = f"Bearer {token}"
    page = context.new_page()
    page.goto(link)
    expect(find_button(page, "Add a patient")).to_be_visible()
    assert page.url == f"http://{server.host}/#/patients"
    return page


def download_file(page, name):
    page.get_by_text("Save as").click()
    with page.expect_download() as download:
        find_button(page, name).click()
    return download.value.path().read_text("utf-8")


def read_score(page):
    expect(page.locator("#editor")).not_to_have_attribute("aria-busy", "true")
    return int(page.locator("#score").inner_text().split()[0])


def test_the_empty_page_offers_the_example(page):
    check_accessible(page)
    find_button(page, "Try the example").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.locator("#finding")).to_contain_text("Finding: low (provisional)")
    check_accessible(page)
    find_button(page, "What is kept").click()
    expect(page.get_by_role("main")).to_contain_text("only your account can open")


def test_recording_correction_comparison_restart_and_deletion(context, server, page):
    urls = []
    page.on("request", lambda request: urls.append(request.url))

    # The first visit is done with the keyboard alone.
    press_button(page, "Add a patient")
    focus_with_tab(page, page.get_by_label("Patient ID"))
    page.keyboard.type("MRN-20417\tQuillfeather")
    check_accessible(page)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Choose a task")).to_be_focused()
    check_accessible(page)
    press_button(page, "Cookie Theft")
    expect(page.locator(".instruction")).to_contain_text("Show the picture")
    page.locator("#picture-file").set_input_files(ROOT / "docs" / "report.png")
    expect(page.get_by_alt_text("Your clinic's picture")).to_be_visible()
    check_accessible(page)
    press_button(page, "Check the microphone")
    expect(page.locator("#microphone-status")).to_contain_text("The microphone works")
    press_button(page, "Start recording")
    expect(page.locator("#words")).to_contain_text(re.compile("cookie|jar|stool"))
    check_accessible(page)
    expect(page.locator("#clock")).to_have_text(re.compile("0:[1-5]"))
    press_button(page, "Stop and score")

    initial_score = read_score(page)
    assert initial_score >= 3
    expect(page.locator("#play")).to_be_enabled()
    page.evaluate("""() => {
        const play = HTMLMediaElement.prototype.play;
        HTMLMediaElement.prototype.play = function () {
            window.playedFrom = this.currentTime;
            return play.call(this);
        };
    }""")
    focus_with_tab(page, page.locator("#word-0"))
    last_word = page.locator(".word").last
    page.keyboard.press("End")
    page.keyboard.press("Space")
    played_from = page.wait_for_function("() => window.playedFrom").json_value()
    assert played_from == pytest.approx(float(last_word.get_attribute("data-start")), abs=0.2)
    original_text = last_word.inner_text()
    page.keyboard.press("Enter")
    page.keyboard.type(f"{original_text}. The curtains are open at the window\n")
    assert read_score(page) >= initial_score + 2
    expect(last_word).to_be_focused()
    page.keyboard.press("s")
    expect(page.locator(".speaker-label").last).to_have_text("Examiner")
    assert read_score(page) <= initial_score
    page.keyboard.press("Control+z")
    corrected_score = read_score(page)
    assert corrected_score >= initial_score + 2
    focus_with_tab(page, page.get_by_role("checkbox", name="dishcloth"))
    page.keyboard.press("Space")
    assert read_score(page) == corrected_score + 1
    expect(page.locator("#changes")).to_contain_text(
        f"Before that: information units {initial_score} of"
    )
    press_button(page, "Mark as checked")
    expect(page.locator("#origin")).to_have_text("Automatic, then checked")
    check_accessible(page)

    assert "curtains are open" in download_file(page, "CHAT")
    assert "Ticked by the clinician: dishcloth" in download_file(page, "FHIR")
    assert "MRN-20417" in download_file(page, "CSV")
    assert "audio/mpeg" in download_file(page, "Report")
    page.evaluate("() => { window.print = () => (window.printed = true); }")
    find_button(page, "Print").click()
    page.wait_for_function("() => window.printed")
    page.emulate_media(media="print")
    expect(page.get_by_role("heading", name="Changes by the clinician")).to_be_visible()
    expect(page.locator("#screen")).to_be_hidden()
    page.emulate_media(media="screen")

    find_button(page, "Quillfeather").click()
    find_button(page, "New visit").click()
    find_button(page, "Cookie Theft").click()
    page.get_by_label("Date of the visit").fill("2026-01-05")
    data_transfer = page.evaluate_handle(
        """text => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], "earlier.txt"));
            return transfer;
        }""",
        (EXAMPLES / "cookie_theft.txt").read_text(),
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": data_transfer})
    change = f"fell from {read_score(page)} to {corrected_score + 1} of 23 between 2026-01-05"
    find_button(page, "Quillfeather").click()
    expect(page.locator("#comparison")).to_contain_text(change)
    check_accessible(page)

    # The server is killed during a third visit. The tab keeps recording, and nothing is lost.
    find_button(page, "New visit").click()
    find_button(page, "Connected speech").click()
    find_button(page, "Start recording").click()
    expect(page.locator("#clock")).not_to_have_text(re.compile("0:0[01]"))
    recording = server.data / "recordings" / page.url.rpartition("/")[2] / "recording.wav"
    server.kill()
    expect(page.locator("#connection-error")).to_contain_text("This tab holds the recording")
    server.start()
    find_button(page, "Stop and score").click()
    with page.expect_download() as download:
        find_button(page, "Save the recording as a file").click()
    open_launch_url(context, server).close()
    expect(page.locator("#origin")).to_be_visible()
    assert recording.read_bytes() == download.value.path().read_bytes()

    find_button(page, "Patients").click()
    page.get_by_role("searchbox").fill("quill")
    expect(page.locator("#count")).to_have_text("1 patient found.")
    check_accessible(page)
    find_button(page, "Quillfeather").click()
    expect(page.locator("#comparison")).to_contain_text(change)

    assert b"earlier.txt" not in read_directory_bytes(server.data)
    traces = [b"Quillfeather", b"MRN-20417", b"curtains", b"recording.wav"]
    assert all(trace in read_directory_bytes(server.data) for trace in traces)
    find_button(page, "Delete this patient").click()
    find_button(page, "Delete for good").click()
    expect(page.get_by_role("searchbox")).to_be_visible()
    assert [trace for trace in traces if trace in read_directory_bytes(server.data)] == []
    assert not re.search("quill|MRN", "".join(urls) + server.log.read_text(), re.IGNORECASE)


def test_a_closed_tab_loses_under_two_seconds_and_the_visit_is_finished_later(
    context, server, page
):
    patient = add_patient(server.api)
    page.goto(f"http://{server.host}/#/patients/{patient['id']}/tasks/animal-fluency")
    find_button(page, "Start recording").click()
    find_button(page, "count down").click()
    expect(page.locator("#countdown")).to_contain_text("0:5")
    page.go_back()
    expect(page.get_by_role("dialog")).to_contain_text("Leave this recording?")
    find_button(page, "Cancel").click()
    displayed_seconds = page.wait_for_function("""() => {
        const seconds = Number(document.querySelector("#clock").textContent.slice(2));
        return seconds >= 4 && seconds;
    }""").json_value()
    visit = page.url.rpartition("/")[2]
    page.close()
    wait_until(lambda: assert_success(server.api.get(f"/visits/{visit}"))["state"] == "unfinished")
    with wave.open(str(server.data / "recordings" / visit / "recording.wav")) as file:
        assert file.getnframes() / file.getframerate() > displayed_seconds - 1

    page = context.new_page()
    page.goto(f"http://{server.host}/")
    find_button(page, "Not finished").click()
    expect(page.locator("audio")).to_be_visible()
    check_accessible(page)
    find_button(page, "Continue recording").click()
    expect(page.get_by_text("60 seconds do not start again")).to_be_visible()
    expect(page.locator("#go, #countdown")).to_have_count(0)
    find_button(page, "Continue recording").click()
    expect(page.locator("#clock")).not_to_have_text(re.compile("0:0[0-4]"))
    find_button(page, "Stop and score").click()
    expect(page.locator("#warnings")).to_contain_text("The recording broke off at 0:0")


def test_a_second_tab_cannot_overwrite_a_correction(context, server, page):
    visit = create_scored_visit(server.api, file=ANIMAL_LIST)
    other_page = context.new_page()
    for tab in (page, other_page):
        tab.goto(f"http://{server.host}/#/visits/{visit['id']}")
        expect(tab.locator("#score")).to_be_visible()
    page.get_by_role("checkbox", name="dog").first.click()
    expect(page.locator("#changes")).to_contain_text("“dog” unticked")
    other_page.locator("#word-1").click()
    find_button(other_page, "Remove").click()
    expect(other_page.get_by_role("alert")).to_contain_text("your change was not saved")
    expect(other_page.locator("#changes")).to_contain_text("“dog” unticked")
    corrections = json.loads(download_file(other_page, "JSON"))["corrections"]
    assert (corrections["words"], len(corrections["ticks"])) == ([], 1)


def open_animal_list_visit(server, page):
    path = f"/visits/{create_scored_visit(server.api, file=ANIMAL_LIST)['id']}"
    page.goto(f"http://{server.host}/#{path}")
    expect(page.locator("#score")).to_be_visible()
    return path


def test_a_visit_is_moved_to_the_right_patient(server, page):
    add_patient(server.api, patient_id="Right-1", name="Ada")
    open_animal_list_visit(server, page)
    page.get_by_text("Wrong patient?").click()
    page.get_by_label("ID of the right patient").fill("right-1")
    check_accessible(page)
    find_button(page, "Move this visit").click()
    expect(page.locator("#confirm-title")).to_have_text("Move to Right-1, Ada, 1950-03-02?")
    find_button(page, "Move the visit").click()
    expect(page.locator("#about")).to_contain_text("Right-1")


def test_a_tick_that_is_pressed_while_another_is_being_saved_is_kept(server, page):
    open_animal_list_visit(server, page)
    initial_score = read_score(page)
    page.get_by_role("checkbox", name="horse").hover()
    pending_routes = []
    page.route("**/corrections", lambda route: pending_routes.append(route), times=1)
    page.get_by_role("checkbox", name="dog").first.evaluate("box => box.click()")
    page.mouse.down()
    with page.expect_response("**/screens/visits/*"):
        wait_until(lambda: page.evaluate("true") and pending_routes)[0].continue_()
    page.wait_for_timeout(200)
    page.mouse.up()
    assert read_score(page) == initial_score - 2


def test_a_word_is_saved_after_a_failure_and_when_back_is_pressed_while_typing(server, page):
    path = open_animal_list_visit(server, page)
    page.route("**/corrections", lambda route: route.abort(), times=1)
    page.locator("#word-0").dblclick()
    page.keyboard.type("yak\n")
    expect(page.get_by_role("alert")).to_contain_text("Your change was not saved")
    find_button(page, "Not saved: try again").click()
    expect(page.locator("#word-0")).to_contain_text("yak")
    page.locator("#word-0").dblclick()
    page.keyboard.type("emu")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_be_visible()
    (change,) = assert_success(server.api.get(path))["result"]["corrections"]["words"]
    assert change["text"] == "emu"


def test_print_is_refused_until_a_failed_save_succeeds(server, page):
    open_animal_list_visit(server, page)
    page.evaluate("() => { window.print = () => (window.printed = true); }")
    page.route("**/corrections", lambda route: route.abort())
    page.locator("#word-0").dblclick()
    page.keyboard.type("yak\n")
    expect(page.locator("#retry-save")).to_be_visible()
    with page.expect_event("requestfailed"):
        page.locator("#print").click()
    expect(page.get_by_role("alert")).to_contain_text("Your change was not saved")
    expect(page.locator("#retyped")).to_have_value("yak")
    expect(page.locator("#undo")).to_be_enabled()
    assert not page.evaluate("window.printed")
    find_button(page, "Patients").click()
    expect(page.get_by_role("dialog")).to_contain_text("Leave without saving?")
    find_button(page, "Cancel").click()
    page.unroute("**/corrections")
    page.locator("#print").click()
    expect(page.locator("#print-area")).to_contain_text("yak")
    expect(page.locator("#retry-save")).to_be_hidden()


def test_the_browser_print_command_prints_the_report(server, page):
    open_animal_list_visit(server, page)
    page.get_by_role("checkbox", name="dog").first.click()
    read_score(page)
    page.pdf()
    expect(page.locator("#print-area")).to_contain_text("Changes by the clinician")


def test_a_redraw_keeps_typed_options_and_the_focus(server, page):
    open_animal_list_visit(server, page)
    page.locator("#visit-options summary").click()
    page.get_by_label("Date of the visit").fill("2026-01-05")
    page.get_by_role("checkbox", name="dog").first.click()
    read_score(page)
    expect(page.get_by_label("Date of the visit")).to_have_value("2026-01-05")
    page.locator("#undo").press("Enter")
    read_score(page)
    expect(page.locator("#undo")).to_be_disabled()
    expect(page.locator("#undo")).to_be_focused()
    page.locator("#word-1").press("Delete")
    read_score(page)
    page.locator("[data-restore]").press("Enter")
    read_score(page)
    expect(page.locator("#word-1")).to_be_focused()
    expect(page.locator("#word-1")).to_be_in_viewport()


def open_record_screen(server, page, patient_id, **details):
    patient = add_patient(server.api, patient_id=patient_id, **details)
    page.goto(f"http://{server.host}/#/patients/{patient['id']}/tasks/animal-fluency")
    expect(page.locator("#start")).to_be_visible()


def test_the_visit_date_survives_adding_the_birth_date(server, page):
    open_record_screen(server, page, "Date-1", birth_date=None)
    page.get_by_label("Date of the visit").fill("2026-01-05")
    find_button(page, "add the date of birth").click()
    page.get_by_label("Date of birth").fill("1950-03-02")
    find_button(page, "Save").click()
    expect(page.get_by_label("Date of the visit")).to_have_value("2026-01-05")
    find_button(page, "Start recording").click()
    expect(page.get_by_role("dialog")).to_contain_text("File this recording under 2026-01-05?")


def test_a_screen_rendered_yesterday_files_under_today(server, page):
    open_record_screen(server, page, "Date-2")
    today = datetime.date.today()
    page.get_by_label("Date of the visit").evaluate(
        "(field, date) => { field.max = field.value = date; }", str(today - datetime.timedelta(1))
    )
    page.locator("#file").set_input_files(
        {"name": "list.txt", "mimeType": "text/plain", "buffer": b"dog, cat, horse, cow, pig"}
    )
    expect(page.locator("#about")).to_contain_text(str(today))


def test_recording_is_shown_only_while_audio_flows(server, page):
    open_record_screen(server, page, "Audio-1")
    page.evaluate("""() => {
        AudioContext.prototype.start = AudioContext.prototype.resume;
        AudioContext.prototype.resume = function () {
            window.audioContext = this;
            return this.suspend();
        };
    }""")
    find_button(page, "Start recording").click()
    expect(page.locator("#microphone-status")).to_contain_text("nothing is being recorded")
    expect(page.locator("#clock-state")).to_have_text("Waiting for the microphone")
    page.evaluate("audioContext.start()")
    expect(page.locator("#clock-state")).to_have_text("Recording")
    expect(page.locator("#microphone-status")).to_be_empty()


def test_a_dropped_directory_is_rejected(server, page, tmp_path):
    open_record_screen(server, page, "Drop-1")
    box = page.locator("#start").bounding_box()
    data = {"items": [], "files": [str(tmp_path)], "dragOperationsMask": 1}
    session = page.context.new_cdp_session(page)
    for event_type in ("dragEnter", "dragOver", "drop"):
        event = {"type": event_type, "x": box["x"] + 5, "y": box["y"] + 5, "data": data}
        session.send("Input.dispatchDragEvent", event)
    expect(page.locator("#error-banner")).to_contain_text("That is a folder")


def test_an_outdated_link_does_not_replace_the_token(server, page):
    page.goto(f"http://{server.host}/#token=outdated")
    page.wait_for_url("**/#/patients")
    page.reload()
    expect(find_button(page, "Add a patient")).to_be_visible()


def test_without_the_token_the_page_asks_for_it(context, server):
    page = context.browser.new_page()
    page.goto(f"http://{server.host}/")
    page.get_by_label("Link or token").fill(server.link)
    check_accessible(page)
    page.keyboard.press("Enter")
    expect(find_button(page, "Add a patient")).to_be_visible()
    page.close()


def test_a_being_recorded_badge_is_updated_after_scoring(server, page):
    visit = create_scored_visit(server.api, file=ANIMAL_LIST)
    row = f"""<div data-title="Patient"><h1>Patient</h1><ul><li><a href="#/visits/{visit["id"]}">
        <span data-transient-state="recording">Being recorded</span></a></li></ul></div>"""
    page.route("**/screens/patients/*", lambda route: route.fulfill(body=row), times=1)
    page.goto(f"http://{server.host}/#/patients/{visit['patient']}")
    expect(page.locator("#screen li a")).to_contain_text("Animal fluency")
    expect(page.get_by_role("heading", level=1)).to_have_text("Patient")


def test_record_again_keeps_the_visit_date(server, page):
    visit = create_scored_visit(server.api, date="2026-01-05", speaker="nobody")
    page.goto(f"http://{server.host}/#/visits/{visit['id']}")
    find_button(page, "Record again").click()
    expect(page.locator("#start")).to_be_visible()
    expect(page.get_by_label("Date of the visit")).to_have_value("2026-01-05")
