import inspect
import re
import runpy
import shlex
from dataclasses import fields
from typing import get_args

import pytest

from speechdx import Result, Screener, Session, reports
from speechdx.errors import ErrorCode
from speechdx.types.notice import NoticeCode
from speechdx.types.options import Options, OptionValues
from speechdx_app.errors import ServerCode
from support import EXAMPLES, ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), EXAMPLES / "README.md"]


def extract_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


@pytest.fixture
def tiny_asr_model(runtime, monkeypatch):
    """These tests are of the examples' code, which the smallest Whisper runs as well as any."""
    runtime.store.ensure_model("whisper-tiny.en")
    monkeypatch.setenv("SPEECHDX_ASR_MODEL", "tiny.en")


@pytest.fixture
def workspace(tiny_asr_model, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", ["README.md", "docs/sdk.md", "tests/data/released/sdk.md"])
def test_the_python_examples_run(workspace, capsys, page):
    exec("\n".join(extract_code_blocks(page, "python")), {})
    assert capsys.readouterr().out.startswith("unvalidated")


def test_the_readmes_commands_on_the_examples_run(workspace, command):
    lines = [
        line for block in extract_code_blocks("README.md", "sh") for line in block.splitlines()
    ]
    commands = [line for line in lines if line.startswith("speechdx") and "examples/" in line]
    assert commands
    for line in commands:
        command(*shlex.split(line, comments=True)[1:])


def test_the_clinic_example_runs(tiny_asr_model, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["clinic_app.py"])
    runpy.run_path(str(EXAMPLES / "clinic_app.py"))
    assert re.search(r"Information units: 2\d of 23", capsys.readouterr().out)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_generated_references_are_up_to_date():
    generator = runpy.run_path(str(ROOT / "docs" / "generate_reference.py"))
    stale_pages = [
        name
        for name in generator["RENDERERS"]
        if generator["render_page"](name) != (ROOT / "docs" / name).read_text(encoding="utf-8")
    ]
    assert stale_pages == [], "Run `make docs` to regenerate these pages."


def test_every_code_is_explained():
    page = (ROOT / "docs" / "codes.md").read_text()
    documented_codes = set(re.findall(r"^\| `(\w+)` \|", page, re.M))
    assert documented_codes == {*get_args(NoticeCode), *get_args(ErrorCode), *get_args(ServerCode)}


def test_every_option_is_a_documented_keyword():
    names = {field.name for field in fields(Options)}
    assert names == OptionValues.__annotations__.keys()
    assert [name for name in names if f"  {name}: " not in Screener.__doc__] == []


@pytest.mark.parametrize(
    "function",
    [
        *(
            getattr(Screener, name)
            for name in ("screen", "screen_text", "transcribe", "start", "correct")
        ),
        *(getattr(reports, name) for name in reports.__all__),
        Screener,
        Session.feed,
        Result.from_json,
    ],
)
def test_every_public_parameter_is_documented(function):
    parameters = inspect.signature(function).parameters.keys() - {"self"}
    assert [name for name in parameters if f"{name}: " not in function.__doc__] == []


def test_the_architecture_page_names_only_files_that_exist():
    page = (ROOT / "docs" / "architecture.md").read_text()
    file_names = re.findall(r"`([\w/]+(?:\.py|/))`", page)
    files = [*ROOT.glob("*/speechdx*/**/*"), *ROOT.glob("*/speechdx*"), *ROOT.glob("tests/**/*")]
    paths = [file.as_posix() + ("/" if file.is_dir() else "") for file in files]
    missing = [name for name in file_names if not any(path.endswith(f"/{name}") for path in paths)]
    assert file_names and [name for name in missing if "NAME" not in name] == []
