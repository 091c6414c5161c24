"""Tests the wheel as a user would install it: with no extras, in a new environment."""

import json
import subprocess
import venv

import pytest
from playwright.sync_api import expect
from uv import find_uv_bin

from app_support import TEST_ASR_MODEL, ServerProcess
from page_support import find_button, launch_chromium
from support import EXAMPLE, EXAMPLES, ROOT

pytestmark = pytest.mark.slow


def install_package(install_directory, extra=""):
    """uv builds the wheel, then installs it with the newest libraries that it allows."""
    options = ["--quiet", "--python", install_directory / "env", "--reinstall-package", "speechdx"]
    subprocess.run([find_uv_bin(), "pip", "install", *options, f"{ROOT}{extra}"], check=True)


@pytest.fixture(scope="module")
def install_directory(tmp_path_factory):
    install_directory = tmp_path_factory.mktemp("install")
    venv.create(install_directory / "env")
    install_package(install_directory)
    assert not list(install_directory.glob("env/lib/*/site-packages/torch"))
    return install_directory


@pytest.fixture(scope="module")
def run(install_directory):
    command = install_directory / "env" / "bin" / "speechdx"
    return lambda *args: subprocess.run(
        [command, *args], cwd=install_directory, capture_output=True, text=True
    )


def test_both_tasks_screen_and_report_outside_the_checkout(run):
    for task, source in (("cookie-theft", EXAMPLE), ("cinderella", EXAMPLES / "cinderella.wav")):
        outputs = ("--json", "--report", f"{task}.html")
        process = run("screen", source, "--task", task, "--end", "15", *outputs)
        assert process.returncode == 0, process.stderr
        assert json.loads(process.stdout)["outcome"] == "unvalidated"


def test_training_names_its_missing_extra(run):
    process = run("train", "corpus", "-o", "run")
    assert (process.returncode, '".[train]"' in process.stderr) == (2, True)


def test_video_without_its_extra_falls_back_to_speech(run, media):
    video = media / "formats" / "video_mpeg4.avi"
    result = json.loads(run("screen", video, "--task", "cinderella", "--force", "--json").stdout)
    assert result["model"]["modalities"] == ["text", "audio"]
    assert any('".[video]"' in warning["message"] for warning in result["warnings"])


def test_the_page_works_once_its_extra_is_installed(install_directory, run, runtime):
    process = run("serve")
    assert (process.returncode, '".[app]"' in process.stderr) == (2, True)
    install_package(install_directory, "[app]")
    runtime.store.ensure_model(f"whisper-{TEST_ASR_MODEL}")
    command = install_directory / "env" / "bin" / "speechdx"
    with (
        ServerProcess(install_directory, command, token=None, PYTHONPATH="") as server,
        launch_chromium() as profile,
    ):
        page = profile.new_page()
        page.goto(server.link)
        find_button(page, "Try the example").click()
        expect(page.locator("#finding")).to_contain_text("Finding: low")
