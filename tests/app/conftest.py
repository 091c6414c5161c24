import pytest
from fastapi.testclient import TestClient

from app_support import AUTH_HEADERS, TEST_ASR_MODEL, TOKEN
from speechdx_app.access import Authenticator
from speechdx_app.application import create_app
from speechdx_app.job_queue import JobQueue
from speechdx_app.screeners import ScreenerPool
from speechdx_app.store.store import Store
from speechdx_app.visit_service import VisitService


@pytest.fixture(scope="session")
def quick_whisper(runtime):
    runtime.store.ensure_model(f"whisper-{TEST_ASR_MODEL}")


@pytest.fixture(scope="session")
def workers(quick_whisper):
    queue = JobQueue()
    return ScreenerPool(queue.report_progress, asr_model=TEST_ASR_MODEL, device="cpu"), queue


@pytest.fixture
def service(workers, tmp_path):
    service = VisitService(Store(tmp_path / "visits"), *workers)
    yield service
    service.store.close()


@pytest.fixture
def app(service):
    return create_app(service, Authenticator(TOKEN))


@pytest.fixture
def api(app):
    with TestClient(app, "http://127.0.0.1:8765/api/v1", headers=AUTH_HEADERS) as client:
        yield client


@pytest.fixture
def page_client(app):
    with TestClient(app, "http://127.0.0.1:8765", headers=AUTH_HEADERS) as client:
        yield client
