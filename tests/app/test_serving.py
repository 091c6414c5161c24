"""A `speechdx serve` subprocess under load, under fuzzing, on a full disk, and after a kill."""

import json
import os
import shutil
import signal
import socket
import subprocess
import wave
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from websockets.sync.client import connect

from app_support import (
    ANIMAL_LIST,
    AUTH_HEADERS,
    SAMPLE_RATE,
    TOKEN,
    ServerProcess,
    add_patient,
    add_visit,
    assert_success,
    create_scored_visit,
    get_status_and_code,
    load_example_pcm,
    wait_for_visit,
    wait_until,
)
from speechdx_app import limits
from support import EXAMPLES, run_command, write_wav


@pytest.fixture(scope="module")
def server(quick_whisper, tmp_path_factory):
    with ServerProcess(tmp_path_factory.mktemp("served")) as server:
        yield server


@contextmanager
def open_live_session(server, visit):
    address = f"ws://{server.host}/api/v1/live"
    with connect(address, additional_headers=AUTH_HEADERS, proxy=None) as connection:
        connection.send(json.dumps({"sample_rate": SAMPLE_RATE, "visit": visit["id"]}))
        yield LiveClient(connection)


class LiveClient:
    def __init__(self, connection):
        self._socket = connection

    def send(self, pcm):
        for offset in range(0, len(pcm), SAMPLE_RATE):
            self._socket.send(pcm[offset : offset + SAMPLE_RATE].tobytes())

    def receive_until(self, message_type):
        while (message := json.loads(self._socket.recv(120)))["type"] not in {
            message_type,
            "error",
        }:
            pass
        return message

    def stop(self):
        self._socket.send('{"type": "stop"}')
        return self.receive_until("result")


def test_the_server_listens_on_loopback_only(server):
    connections = psutil.Process(server.process.pid).net_connections("inet")
    assert [connection.laddr for connection in connections if connection.status == "LISTEN"] == [
        ("127.0.0.1", server.port)
    ]


def test_a_port_in_use_is_reported(server, tmp_path):
    process = run_command("serve", "--port", str(server.port), "--data", tmp_path / "other")
    assert (process.returncode, f"Cannot use port {server.port}" in process.stderr) == (2, True)
    assert not (tmp_path / "other").exists()


def test_the_javascript_client_runs(server, tmp_path):
    if not (node := shutil.which("node")):
        pytest.skip("needs Node.js")
    clip = write_wav(tmp_path / "clip.wav", load_example_pcm(10) / 32768)
    command = [node, EXAMPLES / "client.mjs", clip, server.host]
    environment = {**os.environ, "SPEECHDX_TOKEN": TOKEN}
    process = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert process.returncode == 0, process.stderr
    upload_line, live_line = (
        line for line in process.stdout.splitlines() if "Information units" in line
    )
    assert upload_line.removeprefix("Upload") == live_line.removeprefix("Live")


def test_concurrent_uploads_succeed_or_get_429_during_a_live_session(server):
    def screen(_):
        form = {"files": {"file": ("a.txt", b"dog, cat")}, "data": {"task": "animal-fluency"}}
        return server.api.post("/screenings", **form)

    with (
        open_live_session(server, add_visit(server.api)) as recording,
        ThreadPoolExecutor(20) as pool,
    ):
        recording.send(load_example_pcm(10))
        responses = pool.map(screen, range(20))
        assert len(recording.stop()["result"]["transcript"]["words"]) > 20
    accepted_responses = [response for response in list(responses) if response.status_code != 429]
    assert len(accepted_responses) >= limits.MAX_CONCURRENT_UPLOADS
    assert {
        assert_success(response)["measures"]["animals"]["value"] for response in accepted_responses
    } == {2}


def test_an_upload_over_the_concurrency_limit_gets_429_before_it_is_read(server):
    request_head = (
        f"POST /api/v1/screenings HTTP/1.1\r\nHost: {server.host}\r\nContent-Length: 999\r\n"
        f"Authorization: Bearer {TOKEN}\r\nContent-Type: multipart/form-data; boundary=b\r\n\r\n"
    )
    address = ("127.0.0.1", server.port)
    stalled_connections = [
        socket.create_connection(address) for _ in range(limits.MAX_CONCURRENT_UPLOADS)
    ]
    for connection in stalled_connections:
        connection.sendall(request_head.encode())
    assert_success(server.api.get("/health"))
    response = server.api.post("/screenings", files={"file": ("a.wav", bytes(5_000_000))})
    assert get_status_and_code(response) == (429, "busy") and response.headers["retry-after"]
    for connection in stalled_connections:
        connection.close()
    wait_until(lambda: server.api.post("/screenings").status_code == 422)


def test_requests_from_the_openapi_document_cause_no_500(server):
    """Each request uses an existing patient or visit ID, so that it gets past the 404."""
    document = assert_success(server.api.get("/openapi.json"))
    schemathesis.serializer.alias("application/zip", "application/octet-stream")
    schema = schemathesis.openapi.from_dict(document)
    statuses = set()
    for operation in (parsed_operation.ok() for parsed_operation in schema.get_all_operations()):
        if operation.path.endswith("/example"):
            continue
        visit = create_scored_visit(server.api)
        record_id = visit["id" if "/visits/{id}" in operation.path else "patient"]
        strategies = [operation.as_strategy(mode) for mode in schemathesis.GenerationMode]

        @settings(
            max_examples=12,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(case=strategies[0] | strategies[1])
        def send(case, record_id):
            if "id" in (case.path_parameters or {}):
                case.path_parameters["id"] = record_id
            if isinstance(case.body, dict) and "revision" in case.body:
                record = server.api.get(f"/{case.path.split('/')[3]}/{record_id}").json()
                case.body["revision"] = record.get("revision")
            response = case.call(base_url=f"http://{server.host}", headers=AUTH_HEADERS)
            statuses.add(response.status_code)
            assert response.status_code < 500, response.text
            assert response.status_code < 400 or response.json()["code"]

        send(record_id=record_id)
    assert statuses >= {200, 201, 204, 409, 422}


def test_a_full_disk_and_a_kill_lose_nothing_that_was_saved(server):
    patient = add_patient(server.api, name="Quillfeather")
    saved_visit, interrupted_visit = (
        create_scored_visit(server.api, patient),
        add_visit(server.api, patient),
    )
    pcm, process = load_example_pcm(30), psutil.Process(server.process.pid)
    original_limit = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (600_001, original_limit[1]))
    oversize_upload = {"file": (ANIMAL_LIST.name, bytes(2_000_000))}
    assert get_status_and_code(server.api.post("/screenings", files=oversize_upload)) == (
        507,
        "disk_full",
    )
    with open_live_session(server, interrupted_visit) as recording:
        recording.send(pcm[: 19 * SAMPLE_RATE])
        assert recording.receive_until("error")["code"] == "disk_full"
    process.rlimit(psutil.RLIMIT_FSIZE, original_limit)

    with open_live_session(server, wait_for_visit(server.api, interrupted_visit)) as recording:
        assert recording.receive_until("ready")["samples"] == 18 * SAMPLE_RATE
        recording.send(pcm[18 * SAMPLE_RATE : 20 * SAMPLE_RATE])
        wait_until(lambda: recording.receive_until("level")["seconds"] == 20)
        server.kill()
    server.start()
    assert wait_for_visit(server.api, saved_visit) == saved_visit
    with wave.open(
        str(server.data / "recordings" / interrupted_visit["id"] / "recording.wav")
    ) as file:
        assert file.readframes(len(pcm)) == pcm[: 20 * SAMPLE_RATE].tobytes()
    finished_visit = wait_for_visit(
        server.api, assert_success(server.api.post(f"/visits/{interrupted_visit['id']}/finish"))
    )
    assert len(finished_visit["result"]["transcript"]["words"]) > 40


def test_sigint_stops_the_server_during_a_screening_and_no_request_is_logged(server):
    visit = add_visit(server.api)
    recording = {"file": ("Quillfeather.wav", (EXAMPLES / "cinderella.wav").read_bytes())}
    assert_success(server.api.put(f"/visits/{visit['id']}/recording", files=recording))
    server.process.send_signal(signal.SIGINT)
    assert (server.process.stdout.read(), server.process.wait(60)) == ("", 0)
    lines = set(server.log.read_text().splitlines())
    assert {line.split()[0] for line in lines} == {"Loading", "Visits"}, lines
    assert TOKEN not in server.link
