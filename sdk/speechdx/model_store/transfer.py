"""Resumable HTTP downloads with retries and timeouts.

huggingface_hub deletes its partial file when a download fails, and does not retry a 5xx response,
so it is used only to build URLs.
"""

import hashlib
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

# Called with the number of bytes downloaded and the total number of bytes.
ByteProgressCallback = Callable[[float, float], None]

_STATUS_HINTS = {
    401: "; check HF_TOKEN",
    403: "; check HF_TOKEN and any proxy",
    404: "; check HF_ENDPOINT",
}


@dataclass(frozen=True)
class RetryPolicy:
    """Time limits of a download, in seconds."""

    connect_timeout: float = 10
    read_timeout: float = 60
    unreachable_timeout: float = 15
    """Stop retrying after this long if the host was never reached, as on an offline machine."""
    outage_timeout: float = 120
    """Stop retrying after this long without new data, once the host has been reached."""
    max_retry_after: float = 300
    """Fail at once if a `Retry-After` header asks for a longer delay."""
    initial_delay: float = 0.5
    max_delay: float = 4


class TransientError(ConnectionError):
    """A failure that a later attempt may not have. `retry_after` is the server's minimum delay."""

    def __init__(self, message: str, *, was_reached: bool, retry_after: float = 0) -> None:
        super().__init__(message)
        self.was_reached = was_reached
        self.retry_after = retry_after


def run_with_retries(
    attempt: Callable[[], None], policy: RetryPolicy, get_size: Callable[[], int] = lambda: 0
) -> None:
    """Repeat `attempt` while it raises `TransientError`. Growth of `get_size` resets the limits."""
    timeout, delay = policy.unreachable_timeout, policy.initial_delay
    max_size, start_time = -1, 0.0
    while True:
        try:
            return attempt()
        except TransientError as error:
            if error.was_reached:
                timeout = policy.outage_timeout
            if (size := get_size()) > max_size:  # The first failure, or the first after new data.
                max_size, start_time, delay = size, time.monotonic(), policy.initial_delay
            is_expired = time.monotonic() - start_time >= timeout
            if is_expired or error.retry_after > policy.max_retry_after:
                raise
            time.sleep(max(delay, error.retry_after))
            delay = min(2 * delay, policy.max_delay)


def download_file(
    url: str,
    path: Path,
    progress: ByteProgressCallback,
    policy: RetryPolicy,
    headers: Mapping[str, str] | None = None,
) -> None:
    """Download `url` to `path`. After a failure, the next call resumes the partial file."""
    # The URL names the revision, so a partial file of another revision is never resumed.
    url_hash = hashlib.sha256(url.encode()).hexdigest()[:12]
    partial_path = path.with_name(f"{path.name}.{url_hash}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_path.touch()
    run_with_retries(
        lambda: _append_remainder(url, partial_path, progress, policy, headers or {}),
        policy,
        lambda: partial_path.stat().st_size,
    )
    partial_path.replace(path)


def _append_remainder(
    url: str,
    path: Path,
    progress: ByteProgressCallback,
    policy: RetryPolicy,
    headers: Mapping[str, str],
) -> None:
    import httpx2

    offset = path.stat().st_size
    # Byte offsets refer to the stored file only if the response is not compressed.
    headers = {**headers, "Accept-Encoding": "identity"}
    if offset:
        headers["Range"] = f"bytes={offset}-"
    timeout = httpx2.Timeout(policy.read_timeout, connect=policy.connect_timeout)
    try:
        with httpx2.stream(
            "GET", url, headers=headers, timeout=timeout, follow_redirects=True
        ) as response:
            status = response.status_code
            if offset and status == HTTPStatus.RANGE_NOT_SATISFIABLE:
                return  # The partial file is complete.
            if not response.is_success:
                message = f"{response.url.host} answered {status} {response.reason_phrase}"
                if status not in {408, 429} and not response.is_server_error:
                    raise ConnectionError(message + _STATUS_HINTS.get(status, ""))
                retry_after = response.headers.get("Retry-After", "")
                delay = int(retry_after) if retry_after.isdecimal() else 0
                message += f"; retry in {delay} s" if delay else ""
                raise TransientError(message, was_reached=True, retry_after=delay)
            if response.headers.get("Content-Type", "").startswith("text/html"):
                message = f"{response.url.host} answered with a web page, as a captive portal does"
                raise TransientError(message, was_reached=False)
            # A server that ignores `Range` sends the whole file.
            with path.open("ab" if status == HTTPStatus.PARTIAL_CONTENT else "wb") as file:
                total = file.tell() + int(response.headers.get("Content-Length", 0))
                for chunk in response.iter_bytes():
                    file.write(chunk)
                    progress(file.tell(), total)
    except httpx2.UnsupportedProtocol as error:
        raise ConnectionError(f"'{url}' is not an HTTP URL; check HF_ENDPOINT") from error
    except httpx2.TransportError as error:
        connect_errors = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)
        was_reached = not isinstance(error, connect_errors)
        message = f"connection to {error.request.url.host} failed: {error}"
        raise TransientError(message, was_reached=was_reached) from error
