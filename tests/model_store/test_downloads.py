"""Downloads from a local mock of Hugging Face, conda-forge and a package index."""

import asyncio
import hashlib
import os
import random
import subprocess
import sys
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from speechdx import ModelError
from speechdx.model_store import catalog
from speechdx.model_store.sources import CondaPackage, HubFiles, WheelFiles
from speechdx.model_store.store import ModelStore
from speechdx.model_store.transfer import RetryPolicy, download_file

WEIGHTS = random.Random(0).randbytes(3_000_000)
WEIGHTS_SHA256 = hashlib.sha256(WEIGHTS).hexdigest()
REVISION = "a" * 40
TRUNCATED_SIZE = 1_000_000
FAST_POLICY = RetryPolicy(unreachable_timeout=0.2, outage_timeout=1, initial_delay=0.01)


class MockHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        mock = self.server.mock
        offset = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        mock.offsets.append(offset)
        mock.authorization = self.headers.get("Authorization")
        fault = mock.faults.pop(0) if mock.faults else None
        if fault == "stall":
            time.sleep(1)
            return
        if fault == "portal":
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            return
        if fault == "ignore_range":
            offset = 0
        if offset >= len(WEIGHTS):
            fault = 416
        if isinstance(fault, int):
            self.send_response(fault)
            if mock.retry_after:
                self.send_header("Retry-After", mock.retry_after)
            self.end_headers()
            return
        self.send_response(206 if offset else 200)
        self.send_header("Content-Length", len(WEIGHTS) - offset)
        self.end_headers()
        end = offset + TRUNCATED_SIZE if fault in {"truncate", "outage"} else None
        self.wfile.write(WEIGHTS[offset:end])
        if fault == "outage":
            mock.stop()
            threading.Timer(10, mock.start).start()

    def log_message(self, *_):
        pass


class MockServer:
    """Serves WEIGHTS at every path. Each request consumes the next entry of `faults`."""

    def __init__(self):
        self.faults, self.offsets = [], []
        self.port, self.retry_after = 0, None

    def start(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), MockHandler)
        self._server.mock = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.socket.close()


@pytest.fixture
def server(monkeypatch):
    server = MockServer()
    server.start()
    for name in list(os.environ):
        if name.startswith(("HF_", "XDG_", "PIP_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    source = HubFiles("our/toy", REVISION, WEIGHTS_SHA256, ())
    monkeypatch.setitem(catalog.CATALOG, "toy", catalog.PretrainedModel(source))
    yield server
    server.stop()


def fetch_weights(home, policy=FAST_POLICY, **options):
    directory = ModelStore(home, retry_policy=policy, **options).get_directory("toy")
    return (directory / "model.safetensors").read_bytes()


def test_a_download_in_an_event_loop_is_silent_and_accepts_huge_timeouts(server, tmp_path):
    script = f"""
import asyncio, pathlib
from speechdx.model_store import catalog, sources, store

source = sources.HubFiles("our/toy", {REVISION!r}, {WEIGHTS_SHA256!r}, ())
catalog.CATALOG["toy"] = catalog.PretrainedModel(source)
updates = []

async def serve():
    store.ModelStore(pathlib.Path("models"), progress=updates.append).get_directory("toy")

asyncio.run(serve())
assert any(update.total == {len(WEIGHTS)} for update in updates)
"""
    server.faults = [503]
    (tmp_path / "home").mkdir()
    variables = dict.fromkeys(("HOME", "TMPDIR"), str(tmp_path / "home"))
    variables |= dict.fromkeys(("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"), "1500000000")
    process = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=os.environ | variables | {"HF_TOKEN": "secret"},
        capture_output=True,
    )
    assert (process.returncode, process.stdout, process.stderr) == (0, b"", b"")
    assert (tmp_path / "models/models/toy/model.safetensors").read_bytes() == WEIGHTS
    assert server.authorization == "Bearer secret"
    assert list((tmp_path / "home").iterdir()) == []


@pytest.mark.slow
def test_a_download_survives_429_503_and_a_10_second_outage(server, tmp_path):
    server.faults = [429, 503, "outage", 503, 429]
    assert fetch_weights(tmp_path, RetryPolicy()) == WEIGHTS
    assert server.offsets == [0] * 3 + [TRUNCATED_SIZE] * 3


@pytest.mark.parametrize("seed", range(10))
def test_any_sequence_of_transient_faults_gives_the_same_file(server, tmp_path, seed):
    faults = [408, 429, 500, 502, 503, 504, "truncate", "truncate", "ignore_range"]
    server.faults = random.Random(seed).choices(faults, k=5)
    assert fetch_weights(tmp_path, replace(FAST_POLICY, outage_timeout=30)) == WEIGHTS


def test_retry_after_delays_the_next_request(server, tmp_path):
    server.faults, server.retry_after = [429], "1"
    start_time = time.monotonic()
    assert fetch_weights(tmp_path, replace(FAST_POLICY, outage_timeout=30)) == WEIGHTS
    assert time.monotonic() - start_time >= 1


def test_too_long_a_retry_after_is_reported(server, tmp_path):
    server.faults, server.retry_after = [429], "3600"
    with pytest.raises(ModelError, match="retry in 3600 s"):
        fetch_weights(tmp_path)


def test_a_captive_portal_does_not_replace_the_partial_file(server, tmp_path):
    server.faults = ["truncate", "portal"]
    assert fetch_weights(tmp_path) == WEIGHTS
    assert server.offsets == [0, TRUNCATED_SIZE, TRUNCATED_SIZE]


def test_a_stalled_request_times_out_and_is_retried(server, tmp_path):
    server.faults = ["stall"] * 100
    policy = replace(FAST_POLICY, read_timeout=0.1)
    with pytest.raises(ConnectionError, match="timed out"):
        download_file(server.url, tmp_path / "file", print, policy)
    assert len(server.offsets) > 1


def test_a_failed_download_is_resumed_by_the_next_call(server, tmp_path):
    server.faults = ["truncate"] + [503] * 100
    with pytest.raises(ModelError, match=r"503 Service Unavailable.*speechdx setup"):
        fetch_weights(tmp_path)
    server.faults = []
    assert fetch_weights(tmp_path) == WEIGHTS
    assert server.offsets[-1] == TRUNCATED_SIZE


@pytest.mark.parametrize("min_size", [TRUNCATED_SIZE, len(WEIGHTS)])
def test_an_interrupted_download_is_resumed(server, tmp_path, min_size):
    def interrupt(update):
        if update.done >= min_size:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fetch_weights(tmp_path, progress=interrupt)
    assert fetch_weights(tmp_path) == WEIGHTS
    assert server.offsets[-1] >= min_size


def test_a_corrupt_partial_file_is_discarded(server, tmp_path):
    server.faults = ["truncate", 404]
    with pytest.raises(ModelError):
        fetch_weights(tmp_path)
    (partial_path,) = tmp_path.rglob("*.partial")
    partial_path.write_bytes(bytes(10))
    with pytest.raises(ModelError, match="damaged"):
        fetch_weights(tmp_path)
    assert fetch_weights(tmp_path) == WEIGHTS


def test_a_permanent_error_is_reported_without_a_retry(server, tmp_path):
    server.faults = [404]
    with pytest.raises(ModelError, match=r"404 Not Found.*speechdx setup"):
        fetch_weights(tmp_path)
    assert len(server.offsets) == 1


def test_an_unreachable_host_is_named(server, tmp_path):
    server.stop()
    with pytest.raises(ModelError, match=r"connection to 127\.0\.0\.1 failed.*refused"):
        fetch_weights(tmp_path)


def test_an_optional_model_is_retried_only_if_the_host_is_reachable(server, tmp_path, monkeypatch):
    server.faults = [503]
    assert ModelStore(tmp_path / "online").find_optional_directory("toy")
    server.stop()
    monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("retried an unreachable host"))
    assert ModelStore(tmp_path / "offline").find_optional_directory("toy") is None


def test_a_conda_package_is_resumed_inside_an_event_loop(server, tmp_path, monkeypatch):
    monkeypatch.setattr("rattler.package_streaming.extract", lambda *_: None)
    monkeypatch.setattr("rattler.Channel", lambda _: SimpleNamespace(base_url=f"{server.url}/"))
    server.faults = ["truncate", 429]

    async def serve():
        CondaPackage("toy.conda", WEIGHTS_SHA256).download(tmp_path, print, FAST_POLICY)

    asyncio.run(serve())
    assert (tmp_path / "toy.conda").read_bytes() == WEIGHTS
    assert server.offsets == [0, TRUNCATED_SIZE, TRUNCATED_SIZE]


def test_a_failing_package_index_is_retried_and_its_status_reported(server, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", server.url)
    server.faults = [429] * 100
    with pytest.raises(ConnectionError, match="429") as error:
        WheelFiles("toy==1", WEIGHTS_SHA256, ()).download(tmp_path, print, FAST_POLICY)
    assert error.value.was_reached and len(server.offsets) > 1
