"""The patient screens, in Chromium, against a `speechdx serve` subprocess."""

import pytest
from playwright.sync_api import expect

from app_support import TOKEN, ServerProcess, add_patient, add_visit, assert_success
from page_support import check_accessible, find_button, launch_chromium
from support import EXAMPLE


@pytest.fixture(scope="module")
def server(quick_whisper, tmp_path_factory):
    with ServerProcess(tmp_path_factory.mktemp("patients")) as server:
        yield server


@pytest.fixture(scope="module")
def page(server):
    with launch_chromium(EXAMPLE) as context:
        page = context.new_page()
        page.goto(f"http://{server.host}/")
        page.evaluate("(token) => localStorage.setItem('speechdx-token', token)", TOKEN)
        yield page


def test_import_asks_before_using_a_patient_with_an_equal_id(server, page, tmp_path):
    patient = add_patient(server.api, patient_id="MRN-1", name="Ann Lee")
    add_visit(server.api, patient)
    archive_path = tmp_path / "export.zip"
    archive_path.write_bytes(server.api.get(f"/patients/{patient['id']}/export").content)
    assert_success(server.api.delete(f"/patients/{patient['id']}"))
    add_patient(server.api, patient_id="MRN-1", name="Ann Ray")
    page.goto(f"http://{server.host}/#/patients")
    expect(find_button(page, "Import a ZIP file")).to_be_visible()
    check_accessible(page)
    page.locator("#import-file").set_input_files(archive_path)
    expect(page.get_by_role("dialog")).to_contain_text("Ann Lee")
    find_button(page, "Same person: import").click()
    find_button(page, "Delete this patient").click()
    expect(page.get_by_role("dialog")).to_contain_text("patient ID MRN-1 and 1 visit,")


def test_back_restores_the_search(server, page):
    for name in ("Søren", "Other"):
        add_patient(server.api, name=name)
    page.goto(f"http://{server.host}/#/patients")
    page.get_by_role("searchbox").fill("soren")
    expect(page.locator("#count")).to_have_text("1 patient found.")
    page.get_by_role("link", name="Søren").click()
    expect(find_button(page, "Delete this patient")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("soren")
    expect(page.locator("#count")).to_have_text("1 patient found.")


def test_the_details_form_merges_a_concurrent_change(server, page):
    patient = add_patient(server.api)
    path = f"/patients/{patient['id']}"
    page.goto(f"http://{server.host}/#{path}/details")
    page.locator("[name=name]").fill("Bo Ray")
    change = {"revision": 1, "patient_id": patient["patient_id"], "education": 16}
    assert_success(server.api.put(path, json=change))
    find_button(page, "Save").click()
    expect(page.locator("#error-banner")).to_contain_text("save again")
    find_button(page, "Save").click()
    expect(find_button(page, "Delete this patient")).to_be_visible()
    saved_patient = assert_success(server.api.get(path))
    assert (saved_patient["name"], saved_patient["education"]) == ("Bo Ray", 16)
