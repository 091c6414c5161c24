"""Drives the page in Chromium, with a fake microphone that plays a recording."""

import shutil
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from app_support import TIMEOUT_SECONDS

LAPTOP_VIEWPORT, TABLET_VIEWPORT = {"width": 1366, "height": 768}, {"width": 820, "height": 1180}
_CHROMIUM_FLAGS = [
    "--use-fake-ui-for-media-stream",
    "--use-fake-device-for-media-stream",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-quic",
]


@contextmanager
def launch_chromium(microphone=None, *, loops=True):
    """Yield a browser context. Fails on a script error, a CSP violation or an external request."""
    if not (executable := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    expect.set_options(timeout=1000 * TIMEOUT_SECONDS)
    errors = []
    audio_flag = f"--use-file-for-fake-audio-capture={microphone}{'' if loops else '%noloop'}"

    def check_request(request):
        if not request.url.removeprefix("blob:").startswith("http://127.0.0.1:"):
            errors.append(request.url)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=executable,
            args=[*_CHROMIUM_FLAGS, audio_flag] if microphone else _CHROMIUM_FLAGS,
        )
        context = browser.new_context(viewport=LAPTOP_VIEWPORT)
        context.set_default_timeout(1000 * TIMEOUT_SECONDS)
        context.on("weberror", lambda error: errors.append(error.error))
        context.on(
            "console", lambda message: "Policy" in message.text and errors.append(message.text)
        )
        context.on("request", check_request)
        context.on("dialog", lambda dialog: dialog.accept())
        yield context
        browser.close()
    assert errors == []


def check_accessible(page):
    """Assert no axe violations (WCAG 2.2 AA), and no horizontal overflow in either viewport."""
    options = {"resultTypes": ["violations"], "rules": {"target-size": {"enabled": True}}}
    report = Axe().run(page, options=options)
    assert report.response["passes"] and not report.violations_count, report.generate_report()
    for viewport in (TABLET_VIEWPORT, LAPTOP_VIEWPORT):
        page.set_viewport_size(viewport)
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]


def find_button(page, name):
    return page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first


def focus_with_tab(page, target):
    """Press Tab until `target` has the focus."""
    expect(target).to_be_visible()
    for _ in range(80):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {target}")


def press_button(page, name):
    focus_with_tab(page, find_button(page, name))
    page.keyboard.press("Enter")
