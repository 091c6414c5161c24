"""Times `speechdx serve` against the SDK, in a browser, under load and with a large database.

Run it with `tests` on the path: PYTHONPATH=tests python benchmarks/server.py RECORDINGS
"""

import argparse
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import quote

import psutil
from playwright.sync_api import expect
from websockets.sync.client import connect

from app_support import (
    AUTH_HEADERS,
    SAMPLE_RATE,
    TOKEN,
    ServerProcess,
    add_patient,
    assert_success,
    create_scored_visit,
)
from page_support import find_button, launch_chromium
from recordings import concatenate_recordings, extract_excerpts, find_recordings
from speechdx import Result, Screener
from speechdx_app.options import VisitOptions
from speechdx_app.store.records import PatientDetails
from speechdx_app.store.store import Store
from support import EXAMPLE, EXAMPLES, read_samples, write_wav

EXAMPLES_BY_TASK = {
    "cookie-theft": EXAMPLE,
    "cinderella": EXAMPLES / "cinderella.wav",
    "animal-fluency": EXAMPLES / "animal_fluency.ogg",
}


def time_call(action, *arguments):
    start_time = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start_time


def upload(server, path, **options):
    return server.api.post(
        "/screenings", files={"file": (path.name, path.read_bytes())}, data=options
    )


def compare_with_sdk(server, speech, directory):
    screener = Screener(asr_model=server.asr_model)
    clips = [
        write_wav(directory / f"{n}s.wav", extract_excerpts(speech, n, 1)[0]) for n in (20, 90)
    ]
    screener.screen(clips[0])
    for path, rounds in ((EXAMPLES / "cookie_theft.txt", 21), (clips[0], 5), (clips[1], 3)):
        pairs = [
            (
                time_call(screener.screen, path),
                time_call(lambda path: assert_success(upload(server, path)), path),
            )
            for _ in range(rounds)
        ]
        sdk_seconds, http_seconds = map(median, zip(*pairs, strict=True))
        print(
            f"{path.name}: SDK {sdk_seconds:.3f} s, HTTP {http_seconds:.3f} s, ratio "
            f"{http_seconds / sdk_seconds:.2f}"
        )


def measure_stop_latency(server, speech, directory):
    """From the click on Stop, a second after the last word, until the words are on the screen."""
    for task, example in EXAMPLES_BY_TASK.items():
        samples = read_samples(example)
        with launch_chromium(
            write_wav(directory / "microphone.wav", samples), loops=False
        ) as profile:
            page = profile.new_page()
            page.goto(f"http://{server.host}/#token={quote(TOKEN, safe='')}")
            expect(find_button(page, "Add a patient")).to_be_visible()
            patient = add_patient(server.api)["id"]
            page.goto(f"http://{server.host}/#/patients/{patient}/tasks/{task}")
            find_button(page, "Start recording").click()
            page.wait_for_timeout(1000 * (len(samples) / SAMPLE_RATE + 1))
            latency = page.evaluate(_CLICK_TIMER_SCRIPT, ["#stop", ".word"])
            print(f"{task}: the result shows {latency:.2f} s after Stop", flush=True)
            measure_corrections(page, task)


_CLICK_TIMER_SCRIPT = """([button, awaited]) => new Promise((resolve) => {
    const began = performance.now();
    document.querySelector(button).click();
    const look = () => document.querySelector(awaited)
        ? requestAnimationFrame(() => resolve((performance.now() - began) / 1000))
        : setTimeout(look, 5);
    look();
})"""


def measure_corrections(page, task):
    """From the click until the new measures are drawn."""
    page.wait_for_timeout(1000)
    buttons = {"retype": "#editor fieldset button", "remove": "#remove", "tick": ".ticks input"}
    times = {kind: [] for kind in buttons}
    words = page.locator(".by-participant .word").count()
    for share in (0.1, 0.5, 0.9):
        page.locator(".by-participant .word").nth(int(share * words)).focus()
        page.fill("#retyped", "window")
        for kind, target in buttons.items():
            times[kind].append(
                page.evaluate(_CLICK_TIMER_SCRIPT, [target, "#editor:not([aria-busy])"])
            )
    summaries = (
        f"{kind} {min(durations):.2f} to {max(durations):.2f} s"
        for kind, durations in times.items()
    )
    print(f"{task}, {words} words: {', '.join(summaries)}", flush=True)


def measure_under_load(server, speech, directory):
    """Twenty uploads of 20 s, during the example in real time."""
    clips = [
        write_wav(directory / f"{n}.wav", clip)
        for n, clip in enumerate(extract_excerpts(speech, 20, 20))
    ]
    pcm, backlogs = (read_samples(EXAMPLE) * 32767).astype("<i2"), [0.0]
    address = f"ws://{server.host}/api/v1/live"
    with (
        connect(address, additional_headers=AUTH_HEADERS, proxy=None) as socket,
        ThreadPoolExecutor(21) as pool,
    ):

        def receive_messages():
            while (message := json.loads(socket.recv()))["type"] != "result":
                backlogs.append(message.get("backlog_seconds", 0))

        socket.send(json.dumps({"sample_rate": SAMPLE_RATE}))
        receiver, responses = (
            pool.submit(receive_messages),
            [pool.submit(upload, server, clip) for clip in clips],
        )
        start_time = time.perf_counter()
        for offset in range(0, len(pcm), SAMPLE_RATE // 10):
            time.sleep(max(0, start_time + offset / SAMPLE_RATE - time.perf_counter()))
            socket.send(pcm[offset : offset + SAMPLE_RATE // 10].tobytes())
        socket.send('{"type": "stop"}')
        latency = time_call(receiver.result)
    statuses = [response.result().status_code for response in responses]
    print(f"Uploads: {statuses.count(200)} finished, and {statuses.count(429)} were told to wait")
    print(f"Live: at most {max(backlogs):.1f} s behind, and its result {latency:.1f} s after stop")


def measure_memory(server, speech, directory):
    process = psutil.Process(server.process.pid)
    for count, clip in enumerate(extract_excerpts(speech, 12, 200), 1):
        path = write_wav(directory / "clip.wav", clip[: (4 + count % 9) * SAMPLE_RATE])
        if count % 2:
            assert_success(upload(server, path, force=True))
        else:
            create_scored_visit(server.api, file=path, task="cookie-theft", force=True)
        if count % 25 == 0:
            print(f"{count} screenings: {process.memory_info().rss / 1e6:.0f} MB", flush=True)


def measure_large_database(server, speech, directory):
    """10,000 visits: one patient has 2,000, and 4,000 others have two each."""
    stored = create_scored_visit(server.api, file=EXAMPLE, task="cookie-theft")["result"]
    result = Result.from_json(json.dumps(stored))
    server.kill()
    with closing(Store(server.data)) as store, store.transaction():
        for number in range(4001):
            patient = store.add_patient(
                PatientDetails(patient_id=f"MRN-{number}", name=f"Name {number}")
            )
            for _ in range(2000 if number == 4000 else 2):
                visit = store.save_visit(store.add_visit(patient, VisitOptions()), result)
    server.start()
    screens = f"http://{server.host}/screens"
    calls = {
        "search": lambda: server.api.post("/patients/search", json={"query": "name 7"}),
        "patients": lambda: server.api.get("/patients"),
        "visits": lambda: server.api.get(f"/patients/{patient.id}/visits"),
        "search screen": lambda: server.api.post(f"{screens}/patients/search", json={"query": "9"}),
        "first screen": lambda: server.api.get(f"{screens}/patients"),
        "patient's screen": lambda: server.api.get(f"{screens}/patients/{patient.id}"),
    }
    for name, call in calls.items():
        durations = [time_call(lambda call: call().raise_for_status(), call) for _ in range(11)]
        print(f"{name}: median {median(durations):.3f} s, slowest {max(durations):.3f} s")
    delete_seconds = time_call(lambda: assert_success(server.api.delete(f"/visits/{visit.id}")))
    print(f"deleting a visit: {delete_seconds:.2f} s")


PARTS = {
    "beside_the_sdk": compare_with_sdk,
    "after_stop": measure_stop_latency,
    "under_load": measure_under_load,
    "memory": measure_memory,
    "many_visits": measure_large_database,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--asr-model", default="turbo")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    speech = concatenate_recordings(find_recordings(arguments.recordings))
    with (
        TemporaryDirectory() as directory,
        ServerProcess(Path(directory), asr_model=arguments.asr_model) as server,
    ):
        for part in arguments.parts:
            PARTS[part](server, speech, Path(directory))
