"""Authentication, Host and Origin checks, request limits and log privacy."""

import logging
import re
from urllib.parse import quote

import pytest
from fastapi.testclient import TestClient
from starlette.testclient import WebSocketDenialResponse

from app_support import AUTH_HEADERS, TOKEN, add_patient, assert_success, get_status_and_code
from speechdx import InputError
from speechdx_app import limits
from speechdx_app.access import Authenticator

ORIGIN = "http://127.0.0.1:8765"
LIVE_URL = "ws://127.0.0.1:8765/api/v1/live"


@pytest.fixture
def anonymous_client(app):
    return TestClient(app, ORIGIN)


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", f"Basic {TOKEN}", TOKEN])
def test_every_route_needs_the_token(app, anonymous_client, header):
    routes = [
        (method, path) for path, methods in app.openapi()["paths"].items() for method in methods
    ]
    routes += [("get", "/api/v1/openapi.json"), ("get", "/screens/patients"), ("get", "/other")]
    assert len(routes) > 25
    for method, path in routes:
        response = anonymous_client.request(method, path, headers={"Authorization": header})
        assert get_status_and_code(response) == (401, "unauthorized"), path


def test_the_token_is_not_read_from_a_url_or_a_cookie(anonymous_client):
    anonymous_client.cookies.set("token", TOKEN)
    assert anonymous_client.get("/api/v1/health", params={"token": TOKEN}).status_code == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "clinic.example"},
        {"Host": "127.0.0.1.clinic.example:8765"},
        {"Origin": "http://clinic.example"},
        {"Origin": "http://127.0.0.1:9999"},
        {"Origin": "null"},
    ],
)
def test_another_host_or_origin_is_rejected_even_with_the_token(page_client, headers):
    for path in ("/", "/api/v1/health"):
        assert get_status_and_code(page_client.get(path, headers=headers)) == (403, "forbidden")
    with (
        pytest.raises(WebSocketDenialResponse) as denial,
        page_client.websocket_connect(LIVE_URL, headers=headers),
    ):
        pass
    assert get_status_and_code(denial.value) == (403, "forbidden")


def test_the_websocket_takes_the_token_as_a_header_or_a_protocol(anonymous_client):
    with (
        pytest.raises(WebSocketDenialResponse) as denial,
        anonymous_client.websocket_connect(LIVE_URL, ["speechdx", "bearer.wrong"]),
    ):
        pass
    assert get_status_and_code(denial.value) == (401, "unauthorized")
    protocols = ["speechdx", f"bearer.{quote(TOKEN, safe='')}"]
    with anonymous_client.websocket_connect(
        LIVE_URL, protocols, headers={"Origin": ORIGIN}
    ) as socket:
        assert socket.accepted_subprotocol == "speechdx"
    with anonymous_client.websocket_connect(LIVE_URL, headers=dict(AUTH_HEADERS)) as socket:
        assert socket.accepted_subprotocol is None


def test_a_launch_key_is_single_use_and_expires(app, anonymous_client, monkeypatch):
    def post_launch_key(key):
        return anonymous_client.post("/launch", json={"key": key})

    assert post_launch_key("").status_code == 401
    key = app.state.authenticator.create_launch_key()
    assert post_launch_key("wrong").status_code == 401
    assert assert_success(post_launch_key(key)) == {"token": TOKEN}
    assert post_launch_key(key).status_code == 401
    monkeypatch.setattr("speechdx_app.access._LAUNCH_KEY_LIFETIME_SECONDS", -1)
    assert post_launch_key(app.state.authenticator.create_launch_key()).status_code == 401


def test_a_missing_token_is_generated_and_an_invalid_one_is_rejected():
    assert len({Authenticator(token).token for token in (None, "", None)}) == 3
    with pytest.raises(InputError, match="SPEECHDX_TOKEN"):
        Authenticator("two words")


def test_the_page_is_public_has_a_strict_policy_and_is_never_cached(anonymous_client):
    for response in map(anonymous_client.get, ("/", "/static/app.js", "/api/v1/health")):
        policy = response.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'") and not re.search(r"unsafe|http|\*", policy)
        assert response.headers["cache-control"] == "no-store"
    assert anonymous_client.get("/static/report.css").status_code == 200
    assert get_status_and_code(anonymous_client.get("/static/..%2Fshell.py")) == (404, "not_found")


def test_an_oversize_body_is_rejected_with_or_without_content_length(api):
    oversize_headers = {"Content-Length": str(limits.MAX_UPLOAD_BYTES + 1)}
    assert get_status_and_code(api.post("/screenings", headers=oversize_headers)) == (
        413,
        "over_limit",
    )
    chunks = iter([b" " * limits.MAX_JSON_BYTES, b"{}"])
    headers = {"Content-Type": "application/json"}
    assert get_status_and_code(api.post("/patients", content=chunks, headers=headers)) == (
        413,
        "over_limit",
    )


def test_the_rate_limit_counts_only_authenticated_requests(app, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BURST_REQUESTS", 3)
    monkeypatch.setattr(limits, "MAX_REQUESTS_PER_SECOND", 0)
    client = TestClient(app, ORIGIN)
    assert {client.get("/api/v1/health").status_code for _ in range(5)} == {401}
    responses = [client.get("/api/v1/health", headers=AUTH_HEADERS) for _ in range(4)]
    assert [response.status_code for response in responses[:3]] == [200] * 3
    assert (
        get_status_and_code(responses[3]) == (429, "rate_limited")
        and responses[3].headers["retry-after"]
    )


def test_an_internal_error_is_logged_without_its_message(api, service, monkeypatch, caplog):
    def raise_key_error(details):
        raise KeyError(details.name)

    monkeypatch.setattr(service.store, "add_patient", raise_key_error)
    with caplog.at_level(logging.ERROR):
        response = api.post("/patients", json={"patient_id": "7", "name": "Quillfeather"})
    assert get_status_and_code(response) == (500, "internal")
    assert "KeyError" in caplog.text and "Quillfeather" not in caplog.text + response.text


def test_no_request_is_traced_even_if_a_collector_is_set_up(app, api, monkeypatch):
    from opentelemetry import trace

    tracer_requests = []

    class Collector(trace.TracerProvider):
        def get_tracer(self, *names, **_):
            tracer_requests.append(names)
            return trace.NoOpTracer()

    monkeypatch.setattr(trace, "_TRACER_PROVIDER", Collector())
    add_patient(api)
    assert tracer_requests == []
