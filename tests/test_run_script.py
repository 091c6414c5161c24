"""`run.py`, with its subprocesses replaced by a recorder."""

import ast
import importlib.util
import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support import ROOT


@pytest.fixture
def script(tmp_path, monkeypatch):
    for name in ("run.py", ".python-version", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    spec = importlib.util.spec_from_file_location("run", tmp_path / "run.py")
    script = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(script)
    script.uv_calls = []

    def record_uv_call(*arguments):
        script.uv_calls.append(arguments)
        if arguments[0] == "venv":
            shutil.rmtree(script.ENVIRONMENT, ignore_errors=True)
            script.get_executable("python").parent.mkdir(parents=True)
            script.get_executable("python").symlink_to(sys.executable)
        if arguments[-1] == ".[video]":
            raise subprocess.CalledProcessError(1, "uv")

    monkeypatch.setattr(script, "run_uv", record_uv_call)
    monkeypatch.setattr(script, "ensure_python", lambda: sys.executable)
    return script


def test_the_script_has_only_python_3_8_syntax():
    assert ast.parse((ROOT / "run.py").read_text(), feature_version=(3, 8)).body


def test_an_environment_of_another_python_is_replaced(script):
    python = script.get_executable("python")
    python.parent.mkdir(parents=True)
    python.write_text("#!/bin/sh\necho 3.11\n")
    python.chmod(0o755)
    script.install_package()
    assert [call[0] for call in script.uv_calls] == ["venv", "pip"]


def test_libraries_are_installed_only_when_the_requirements_change(script):
    script.install_package("app")
    script.uv_calls.clear()
    script.install_package("app")
    script.install_package()
    assert script.uv_calls == []
    script.CONSTRAINTS.write_text("numpy==3")
    script.install_package("app")
    assert [call[-1] for call in script.uv_calls] == [".[app]"]


def test_an_optional_extra_that_failed_is_tried_again(script):
    script.install_optional_extra("video")
    script.install_optional_extra("video")
    assert [call[-1] for call in script.uv_calls[1:]] == [".[video]"] * 2


def test_a_later_install_keeps_the_gpu_build_of_onnxruntime(script):
    script.install_gpu_runtime()
    script.install_package("app")
    assert [call[-1] for call in script.uv_calls[-3::2]] == [".[app]", script.ONNXRUNTIME_GPU]


def test_the_constraints_pin_every_dependency_within_its_range():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    versions = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for requirement in map(Requirement, project["dependencies"]):
        assert versions[canonicalize_name(requirement.name)] in requirement.specifier
    assert [pin.url for pin in pins if pin.url] == []
