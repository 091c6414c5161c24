"""Create the virtual environment and run a task in it: `python run.py demo`.

This file runs on Python 3.8 or later and imports only the standard library. uv provides the
interpreter that `.python-version` names and installs the versions in `constraints.txt`.
"""

from __future__ import annotations

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
GPU_MARKER = ENVIRONMENT / "installed-onnxruntime-gpu"
TOOLS_DIRECTORY = ROOT / ".tools"
CONSTRAINTS = ROOT / "constraints.txt"
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
MIN_UV_VERSION = (0, 14)
IS_WINDOWS = os.name == "nt"
EXTRAS = ("app", "video", "train", "webgpu", "cuda", "tensorrt", "gpu", "dev")

# From 1.27, onnxruntime-gpu needs CUDA 13, while CTranslate2 needs CUDA 12.
ONNXRUNTIME_GPU = "onnxruntime-gpu[cuda,cudnn]>=1.26,<1.27"
PYTEST = ("pytest", "-n", "auto", "--maxprocesses=4", "--dist=loadfile", "--no-loadscope-reorder")
CONDA_INSTALL_SCRIPT = """
import asyncio, sys, rattler
async def install(spec, prefix):
    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [spec], virtual_packages=system)
    await rattler.install(records, prefix, show_progress=False)
asyncio.run(install(*sys.argv[1:]))
"""


def get_executable(name: str, environment: Path = ENVIRONMENT) -> Path:
    return environment / (f"Scripts/{name}.exe" if IS_WINDOWS else f"bin/{name}")


def run_command(*command: str | Path) -> None:
    subprocess.run([str(part) for part in command], check=True)


def capture_output(*command: str | Path) -> str:
    """Return the command's stdout, or an empty string if it fails or cannot start."""
    try:
        arguments = [str(part) for part in command]
        return subprocess.check_output(arguments, stderr=subprocess.DEVNULL, text=True).strip()
    except (OSError, subprocess.CalledProcessError):
        return ""


def run_tool(name: str, *arguments: str) -> None:
    run_command(get_executable(name), *arguments)


def run_uv(*arguments: str | Path) -> None:
    run_command(ensure_uv(), "--quiet", *arguments)


def ensure_uv() -> Path:
    system_uv = shutil.which("uv")
    # Output such as "uv 0.14.1 (x86_64-unknown-linux-gnu)".
    version = re.findall(r"\d+", capture_output(system_uv, "--version")) if system_uv else []
    if system_uv and tuple(map(int, version[:2])) >= MIN_UV_VERSION:
        return Path(system_uv)
    environment = TOOLS_DIRECTORY / "uv"
    if not get_executable("uv", environment).exists():
        print("Installing uv...", file=sys.stderr)
        run_command(sys.executable, "-m", "venv", "--clear", environment)
        pip = (get_executable("python", environment), "-m", "pip", "--disable-pip-version-check")
        run_command(*pip, "install", "--quiet", "--constraint", CONSTRAINTS, "uv")
    return get_executable("uv", environment)


def has_required_version(python: Path) -> bool:
    version = capture_output(python, "-c", "import sys; print('%d.%d' % sys.version_info[:2])")
    return version == PYTHON_VERSION


def ensure_python() -> Path:
    """Find the required interpreter, or fetch uv's build, or else conda-forge's."""
    prefix = TOOLS_DIRECTORY / "python"
    conda_python = prefix / ("python.exe" if IS_WINDOWS else "bin/python")
    if has_required_version(conda_python):
        return conda_python
    request = f"{PYTHON_VERSION}+gil"  # The libraries have no free-threaded wheels.
    find_command = (ensure_uv(), "python", "find", "--system", "--no-project", request)
    if python := capture_output(*find_command):
        return Path(python)
    print(f"Fetching Python {PYTHON_VERSION}...", file=sys.stderr)
    capture_output(ensure_uv(), "python", "install", "--no-bin", request)
    if python := capture_output(*find_command):
        return Path(python)
    # uv downloads its builds from GitHub, which some networks block.
    spec = f"python {PYTHON_VERSION}.* *_cp{PYTHON_VERSION.replace('.', '')}"
    options = ("--no-project", "--isolated", "--python", sys.executable, "--with", "py-rattler")
    run_uv("run", *options, "python", "-c", CONDA_INSTALL_SCRIPT, spec, prefix)
    return conda_python


def run_pip(subcommand: str, *arguments: str | Path) -> None:
    run_uv("pip", subcommand, "--python", get_executable("python"), *arguments)


def install_package(*extras: str) -> None:
    """Install speechdx with `extras`. An up-to-date environment needs neither uv nor a network."""
    if not has_required_version(get_executable("python")):
        python = ensure_python()
        print(f"Creating {ENVIRONMENT.name} with Python {PYTHON_VERSION}...", file=sys.stderr)
        run_uv("venv", "--clear", "--no-project", "--python", python, ENVIRONMENT)
    inputs = (bytes(ROOT), (ROOT / "pyproject.toml").read_bytes(), CONSTRAINTS.read_bytes())
    digest = hashlib.sha256(b"".join(inputs)).hexdigest()
    markers = [ENVIRONMENT / f"installed-{name}" for name in ("base", *extras)]
    if all(marker.exists() and marker.read_text() == digest for marker in markers):
        return
    requirement = f".[{','.join(extras)}]" if extras else "."
    print(f"Installing speechdx{requirement[1:]}...", file=sys.stderr)
    options = ["--constraint", CONSTRAINTS.name, "--only-binary", "opencv-contrib-python"]
    # Most of the dev extra's code is never imported, so it is compiled on first use.
    options += [] if "dev" in extras else ["--compile"]
    run_pip("install", *options, "--editable", requirement)
    if GPU_MARKER.exists():
        replace_onnxruntime()
    for marker in markers:
        marker.write_text(digest)


def install_optional_extra(extra: str) -> None:
    try:
        install_package(extra)
    except subprocess.CalledProcessError:
        print(f"Continuing without the '{extra}' extra.", file=sys.stderr)


def replace_onnxruntime() -> None:
    # The two distributions own the same files, so both are removed first.
    run_pip("uninstall", "onnxruntime", "onnxruntime-gpu")
    run_pip("install", ONNXRUNTIME_GPU)
    GPU_MARKER.touch()


def install_gpu_runtime() -> None:
    install_package("cuda")
    install_optional_extra("gpu")
    replace_onnxruntime()


def run_demo() -> None:
    install_package()
    run_tool("speechdx", "screen", "examples/cinderella.wav", "--task", "cinderella")


def run_app() -> None:
    install_package("app")
    install_optional_extra("video")
    run_tool("speechdx", "serve")


def run_linters() -> None:
    install_package("dev")
    run_tool("ruff", "check", ".")
    run_tool("ruff", "format", "--check", ".")
    run_tool("lint-imports")
    run_tool("mypy")


def run_pytest(*arguments: str) -> None:
    # There is one worker process per core, so each is limited to one thread.
    os.environ.update(SPEECHDX_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    run_tool(*PYTEST, *arguments)


def run_quick_tests() -> None:
    install_package("dev")
    run_pytest("--quick")


def run_all_tests() -> None:
    run_linters()
    run_tool("speechdx", "setup", "--language", "pt", "--language", "es")
    run_tool("speechdx", "setup", "--asr-model", "small")
    run_pytest()


TASKS = {
    "demo": (run_demo, "screen an example recording"),
    "app": (run_app, "serve the page"),
    "install": (install_package, "install the speechdx command into .venv"),
    "gpu": (install_gpu_runtime, "install the routes for an NVIDIA data-centre card"),
    "lint": (run_linters, "run ruff, import-linter and mypy"),
    "test-quick": (run_quick_tests, "run the tests that need no model, browser or training"),
    "test": (run_all_tests, "run the linters and every test"),
}


def main() -> int:
    parser = argparse.ArgumentParser(description="Create .venv if needed, and run a task in it.")
    subparsers = parser.add_subparsers(dest="task", required=True)
    for name, (_, description) in TASKS.items():
        subparsers.add_parser(name, help=description)
    subparsers.choices["install"].add_argument("extras", nargs="*", help=", ".join(EXTRAS))
    arguments = parser.parse_args()
    extras = getattr(arguments, "extras", [])
    if unknown_extras := set(extras) - set(EXTRAS):
        parser.error(f"unknown extra '{min(unknown_extras)}'; choose from {', '.join(EXTRAS)}")
    os.chdir(ROOT)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    try:
        TASKS[arguments.task][0](*extras)
    except subprocess.CalledProcessError as error:
        return error.returncode  # The command has printed its own error.
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
