"""Forking after the models are loaded, as a pre-fork server or multiprocessing does."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from speechdx import DeviceError
from speechdx.model_store.convert.onnx_graph import Graph
from speechdx.runtime.forking import _UNSHARED_INSTANCES, PerProcess
from speechdx.runtime.onnx_session import OnnxSession
from support import EXAMPLES

pytestmark = pytest.mark.slow

SERVER_SCRIPT = """
import gc, os, sys
from speechdx import Screener

task, engine, threads, recording = sys.argv[1:]
screener = Screener(
    task, model="starter", device="cpu", asr_model="tiny.en", asr_engine=engine,
    threads=int(threads)
)
screener.warm_up()
gc.disable()  # So that each child inherits garbage.

def screen_recording():
    result = screener.screen(recording, end=7, force=True)
    return result.transcript, result.measures, result.model

def run_in_child(function):
    if (child := os.fork()) == 0:
        function()
        gc.collect()
        sys.exit()  # A full interpreter shutdown, which frees the models.
    assert os.waitpid(child, 0)[1] == 0

def assert_same_result():
    assert screen_recording() == expected

run_in_child(lambda: None)
run_in_child(screen_recording)
expected = screen_recording()
assert len(expected[0].words) > 10
run_in_child(lambda: (assert_same_result(), run_in_child(assert_same_result)))
assert_same_result()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.parametrize(
    ("task", "engine", "threads"),
    [("cookie-theft", "auto", 2), ("cinderella", "ctranslate2", 2), ("cinderella", "auto", 1)],
)
def test_a_forked_child_screens_as_its_parent_does(task, engine, threads, monkeypatch):
    # OpenMP threads that spin are very slow while another test holds a core.
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    recording = EXAMPLES / f"{task.replace('-', '_')}.wav"
    command = [
        sys.executable,
        "-W",
        "ignore",
        "-c",
        SERVER_SCRIPT,
        task,
        engine,
        str(threads),
        recording,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as server:
        try:
            assert (server.communicate(timeout=240)[1], server.returncode) == (b"", 0)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


def test_a_gpu_model_raises_in_a_forked_child():
    model = PerProcess(object, after_fork="refuse")
    model.discard_value()
    with pytest.raises(DeviceError, match="spawn"):
        model.get()


@pytest.mark.parametrize(("threads", "is_reloaded"), [(1, False), (2, True)])
def test_only_a_session_with_a_thread_pool_is_reloaded_after_a_fork(threads, is_reloaded, tmp_path):
    graph = Graph()
    graph.add_output("output", graph.add_input("input", [1]), [1])
    graph.save(tmp_path / "identity.onnx")
    session = OnnxSession(tmp_path / "identity.onnx", threads)
    assert (session._session in _UNSHARED_INSTANCES) == is_reloaded
