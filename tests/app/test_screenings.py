"""Screening over HTTP and over the WebSocket."""

import json
import threading
import wave
from concurrent.futures import CancelledError

import pytest

from app_support import (
    ANIMAL_LIST,
    SAMPLE_RATE,
    TEST_ASR_MODEL,
    add_visit,
    assert_success,
    get_status_and_code,
    load_example_pcm,
    wait_for_visit,
    wait_until,
)
from speechdx import Progress, Result, Screener
from speechdx_app import limits
from speechdx_app.job_queue import JobQueue
from speechdx_app.visit_service import VisitService
from support import DATA, EXAMPLE

LIVE_URL = "ws://127.0.0.1:8765/api/v1/live"


def build_upload(*paths, names=("file", "transcript")):
    return {name: (path.name, path.read_bytes()) for name, path in zip(names, paths, strict=False)}


def receive_until(socket, *types):
    while (message := socket.receive_json())["type"] not in (*types, "error"):
        pass
    return message


def send_pcm(socket, pcm):
    for offset in range(0, len(pcm), SAMPLE_RATE):
        socket.send_bytes(pcm[offset : offset + SAMPLE_RATE].tobytes())


def stop_session(socket):
    socket.send_json({"type": "stop"})
    return receive_until(socket, "result")


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ([EXAMPLE], {"end": 10.0, "patient_id": "P-1", "date": "2026-03-09"}),
        ([EXAMPLE, DATA / "formats" / "transcript-2.cha"], {"end": 10.0, "checked": True}),
        (
            [ANIMAL_LIST],
            {"task": "animal-fluency", "age": 74, "education": 12, "date": "2026-03-09"},
        ),
    ],
    ids=["recording", "with a transcript", "typed list"],
)
def test_a_screening_equals_the_sdk_result_and_stores_nothing(
    api, service: VisitService, files, options
):
    initial_mtimes = {
        path: path.stat().st_mtime_ns for path in service.store.directory.path.glob("*.*")
    }
    actual = assert_success(api.post("/screenings", files=build_upload(*files), data=options))
    screener = Screener(asr_model=TEST_ASR_MODEL, device="cpu", **options)
    expected = screener.screen(files[0], transcript=files[1] if files[1:] else None).to_dict()
    assert (actual.pop("source"), expected.pop("source")) == (files[0].name, str(files[0]))
    assert actual.pop("provenance")["content_hash"] == expected.pop("provenance")["content_hash"]
    assert actual == expected and actual["measures"]
    files = (path for path in service.store.directory.path.rglob("*") if path.is_file())
    assert {path: path.stat().st_mtime_ns for path in files} == initial_mtimes


@pytest.mark.parametrize(
    ("file", "options", "expected", "cause"),
    [
        (("a.wav", b"not sound"), {}, (422, "bad_media"), "a.wav is not audio"),
        (("a.wav", b""), {}, (422, "bad_media"), "a.wav"),
        (("../../a.pdf", b"%PDF"), {}, (422, "unreadable_file"), "a.pdf is a PDF"),
        (("a.txt", b"dog " * 6000), {}, (413, "over_limit"), "6000 words"),
        (("a.txt", b"dog"), {"age": 300}, (422, "bad_option"), "`age`"),
        (("a.txt", b"dog"), {"task": "other"}, (422, "bad_request"), "`task`"),
        (("a.txt", b"dog"), {"patientId": "7"}, (422, "bad_request"), "`patientId`"),
        (("a.txt", b"dog"), {"transcript": "notes.txt"}, (422, "bad_request"), "`transcript`"),
    ],
)
def test_bad_input_has_a_code_and_a_cause(
    api, service: VisitService, file, options, expected, cause
):
    response = api.post("/screenings", files={"file": file}, data=options)
    assert get_status_and_code(response) == expected
    assert (
        cause in response.json()["message"]
        and str(service.store.directory.path) not in response.text
    )
    assert not list(service.store.directory.upload_directory.iterdir())


def test_unexpected_or_repeated_upload_fields_are_rejected(api):
    files, recording_path = (
        [("file", ("a.txt", b"dog"))],
        f"/visits/{add_visit(api)['id']}/recording",
    )
    responses = [api.put(recording_path, files=files, data={"task": "animal-fluency"})]
    for method, path in (("POST", "/screenings"), ("PUT", recording_path)):
        responses.append(api.request(method, path, files=files, params={"task": "animal-fluency"}))
        responses.append(api.request(method, path, files=files * 2))
    assert [get_status_and_code(response) for response in responses] == [(422, "bad_request")] * 5


@pytest.mark.parametrize("name", ["C:\\scans\\list.TXT", "é" * 300 + ".txt", 'a"<b>.txt'])
def test_an_unusual_file_name_is_accepted(api, name):
    form = {"files": {"file": (name, b"dog, cat")}, "data": {"task": "animal-fluency"}}
    assert assert_success(api.post("/screenings", **form))["measures"]["animals"]["value"] == 2


def test_live_audio_gives_words_a_level_and_the_sdks_result(api, service: VisitService):
    pcm = load_example_pcm(10)
    with api.websocket_connect(LIVE_URL) as socket:
        socket.send_json({"sample_rate": SAMPLE_RATE, "patient_id": "P-1"})
        assert socket.receive_json() == {"type": "ready", "samples": 0}
        send_pcm(socket, pcm)
        assert 0 <= receive_until(socket, "level")["level"] < 1
        assert receive_until(socket, "words")["words"][0]["start"] < 2
        actual = Result.from_json(json.dumps(stop_session(socket)["result"]))
    expected = Screener(asr_model=TEST_ASR_MODEL, device="cpu").screen(pcm, sample_rate=SAMPLE_RATE)
    assert (actual.transcript, actual.measures) == (expected.transcript, expected.measures)
    assert actual.patient_id == "P-1" and not list(service.store.directory.path.rglob("*.wav"))


@pytest.mark.parametrize(
    ("messages", "code"),
    [
        ([b"\0\0"], "bad_request"),
        (["{"], "bad_request"),
        (['{"sample_rate": 1}'], "bad_request"),
        (['{"sample_rate": 16000, "age": -1}'], "bad_option"),
        (['{"sample_rate": 16000, "language": "es"}'], "bad_option"),
        (['{"sample_rate": 16000, "visit": ""}'], "bad_request"),
        (['{"sample_rate": 16000, "visit": "none"}'], "not_found"),
        (['{"sample_rate": 16000, "visit": "none", "age": 70}'], "bad_request"),
        (['{"sample_rate": 16000}', b"\0"], "bad_request"),
        (['{"sample_rate": 16000}', '{"type": "pause"}'], "bad_request"),
        (['{"sample_rate": 16000}'], "timed_out"),
    ],
)
def test_an_invalid_live_message_gets_an_error(api, monkeypatch, messages, code):
    if code == "timed_out":
        monkeypatch.setattr(limits, "IDLE_TIMEOUT_SECONDS", 0.5)
    with api.websocket_connect(LIVE_URL) as socket:
        for message in messages:
            (socket.send_text if isinstance(message, str) else socket.send_bytes)(message)
        assert receive_until(socket)["code"] == code


@pytest.mark.parametrize("follows_on", [True, False])
def test_a_disconnected_recording_resumes_at_its_last_sample(
    api, service: VisitService, follows_on
):
    pcm, visit = load_example_pcm(10), add_visit(api)
    start = {"sample_rate": SAMPLE_RATE, "visit": visit["id"], "follows_on": follows_on}
    with api.websocket_connect(LIVE_URL) as socket:
        socket.send_json(start)
        send_pcm(socket, pcm[: 4 * SAMPLE_RATE])
        wait_until(lambda: receive_until(socket, "level")["seconds"] == 4)
        assert get_status_and_code(api.delete(f"/visits/{visit['id']}")) == (409, "conflict")
        with api.websocket_connect(LIVE_URL) as second_tab:
            second_tab.send_json(start)
            assert receive_until(second_tab)["code"] == "conflict"
        socket.close()
        assert wait_for_visit(api, visit)["state"] == "unfinished"
    with api.websocket_connect(LIVE_URL) as socket:
        socket.send_json(start)
        send_pcm(socket, pcm[receive_until(socket, "ready")["samples"] :])
        result = stop_session(socket)["result"]
    with wave.open(
        str(service.store.find_source_path(service.store.get_visit(visit["id"])))
    ) as reader:
        assert reader.readframes(len(pcm) + 1) == pcm.tobytes()
    assert wait_for_visit(api, visit)["result"] == result
    assert result["transcript"]["words"][0]["start"] < 2 and len(result["transcript"]["words"]) > 20
    gaps = [warning["message"] for warning in result["warnings"] if warning["code"] == "microphone"]
    assert gaps == [] if follows_on else "broke off at 0:04" in gaps[0]


def test_a_recording_over_the_time_limit_is_truncated_and_playable(api, monkeypatch):
    for module in ("speechdx.limits", "speechdx_app.api.live"):
        monkeypatch.setattr(f"{module}.MAX_SCORED_SECONDS", 1)
    visit = add_visit(api)
    with api.websocket_connect(LIVE_URL) as socket:
        socket.send_json({"sample_rate": 44_100, "visit": visit["id"]})
        socket.send_bytes(bytes(100_000))
        assert "session_too_long" in str(receive_until(socket, "result")["result"]["warnings"])
    assert len(api.get(f"/visits/{visit['id']}/audio").content) == 44 + 2 * SAMPLE_RATE


def test_a_job_is_paused_and_cancelled_at_progress_reports():
    queue, has_started, is_paused = JobQueue(), threading.Event(), threading.Event()

    def report_forever(cancellation):
        has_started.set()
        while True:
            queue.report_progress(Progress("Transcribing"))

    with queue.suspend_jobs(lambda: is_paused.set() or True):
        job = queue.submit(report_forever)
        assert is_paused.wait(10) and not has_started.is_set()
    assert has_started.wait(10)
    job.cancel()
    assert queue.submit(lambda _: "next").future.result(10) == "next"


@pytest.mark.no_model_cache
def test_a_job_is_paused_and_cancelled_at_model_runs(workers):
    screeners, queue = workers
    has_started, is_paused = threading.Event(), threading.Event()

    def screen_text(cancellation):
        has_started.set()
        # Screening text reports no progress, so only the model's checkpoint can pause it.
        text = "The boy is on a stool, and takes a cookie."
        return screeners["cookie-theft"].screen_text(text, cancellation=cancellation)

    with queue.suspend_jobs(lambda: has_started.is_set() and not is_paused.set()):
        job = queue.submit(screen_text)
        assert is_paused.wait(60) and not job.future.done()
        job.cancel()
        assert isinstance(job.future.exception(10), CancelledError)
    assert queue.submit(screen_text).future.result(60).measures["words"].value == 10
