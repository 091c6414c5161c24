"""A `speechdx serve` subprocess, and API helpers that the app's tests share."""

import os
import re
import subprocess
import time

import httpx2
import numpy as np

from support import COMMAND, EXAMPLE, EXAMPLES, read_samples

TOKEN = "a-token+for/tests"
AUTH_HEADERS = {"Authorization": f"Bearer {TOKEN}"}
ANIMAL_LIST = EXAMPLES / "animal_list.txt"
# The smallest Whisper is enough, because these tests are of the server.
TEST_ASR_MODEL = "tiny.en"
SAMPLE_RATE = 16_000
TIMEOUT_SECONDS = 180


def load_example_pcm(seconds):
    return (read_samples(EXAMPLE)[: seconds * SAMPLE_RATE] * 32768).astype(np.int16)


def wait_until(predicate):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := predicate()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def assert_success(response):
    assert response.is_success, response.text
    return response.json() if response.content else None


def get_status_and_code(response):
    return response.status_code, response.json()["code"]


def add_patient(api, **details):
    defaults = {"patient_id": os.urandom(4).hex(), "birth_date": "1950-03-02", "education": 12}
    return assert_success(api.post("/patients", json={**defaults, **details}))


def add_visit(api, patient=None, **options):
    patient = patient or add_patient(api)
    return assert_success(api.post(f"/patients/{patient['id']}/visits", json=options))


def wait_for_visit(api, visit):
    """Return the visit once it is neither being recorded nor being scored."""

    def get_if_idle():
        current_visit = assert_success(api.get(f"/visits/{visit['id']}"))
        return current_visit["state"] not in {"scoring", "recording"} and current_visit

    return wait_until(get_if_idle)


def create_scored_visit(api, patient=None, file=ANIMAL_LIST, task="animal-fluency", **options):
    visit = add_visit(api, patient, task=task, **options)
    upload = {"file": (file.name, file.read_bytes())}
    assert_success(api.put(f"/visits/{visit['id']}/recording", files=upload))
    return wait_for_visit(api, visit)


def put_corrections(api, visit, **corrections):
    body = {"revision": visit["revision"], "corrections": corrections}
    return api.put(f"/visits/{visit['id']}/corrections", json=body)


def read_directory_bytes(directory):
    """Concatenate every file name and all file contents under `directory`."""
    paths = list(directory.rglob("*"))
    names = "".join(path.name for path in paths).encode()
    return names + b"".join(path.read_bytes() for path in paths if path.is_file())


class ServerProcess:
    """Runs `speechdx serve`. After `kill`, `start` reuses the port and the data directory."""

    def __init__(
        self, directory, command=COMMAND, token=TOKEN, asr_model=TEST_ASR_MODEL, **environment
    ):
        self.data, self.log = directory / "visits", directory / "log"
        self._command, self.asr_model, self.port = command, asr_model, 0
        self._environment = {**os.environ, "SPEECHDX_TOKEN": token or "", **environment}
        self._should_open_browser = "BROWSER" in environment

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        flags = ["--port", str(self.port), "--data", self.data, "--asr-model", self.asr_model]
        flags += [] if self._should_open_browser else ["--no-browser"]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [self._command, "serve", *flags],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=self._environment,
                cwd=self.data.parent,
            )
        url_match = re.search(r"http://[\d.]+:(\d+)\S*", self.process.stdout.readline())
        assert url_match, self.log.read_text()
        self.link, self.port = url_match[0], int(url_match[1])
        self.host = f"127.0.0.1:{self.port}"
        self.api = httpx2.Client(
            base_url=f"http://{self.host}/api/v1",
            headers=AUTH_HEADERS,
            timeout=TIMEOUT_SECONDS,
            trust_env=False,
        )

    def kill(self):
        self.process.kill()
        self.process.communicate()
        self.api.close()
