"""ASGI middleware that checks access, rate and size limits before a request's body is read."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from speechdx_app import limits
from speechdx_app.access import Authenticator, check_host_and_origin
from speechdx_app.errors import ApiError, to_api_error

_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' blob:; media-src blob:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class ConcurrencyLimiter:
    """Raises `ApiError("busy")` above `max_concurrent`. Not thread-safe: use on the event loop."""

    def __init__(self, max_concurrent: int, label: str) -> None:
        self._max_concurrent, self._label = max_concurrent, label
        self._active_count = 0

    @contextmanager
    def acquire(self) -> Iterator[None]:
        if self._active_count >= self._max_concurrent:
            raise ApiError(
                "busy", f"{self._max_concurrent} {self._label} are under way. Try again shortly."
            )
        self._active_count += 1
        try:
            yield
        finally:
            self._active_count -= 1


class AccessMiddleware:
    def __init__(self, app: ASGIApp, authenticator: Authenticator) -> None:
        self._app = app
        self._authenticator = authenticator
        self._upload_limiter = ConcurrencyLimiter(limits.MAX_CONCURRENT_UPLOADS, "uploads")
        self._bucket_level, self._last_refill_time = (
            float(limits.MAX_BURST_REQUESTS),
            time.monotonic(),
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        has_responded = False

        async def send_with_headers(message: Message) -> None:
            nonlocal has_responded
            has_responded = True
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        try:
            await self._dispatch_request(HTTPConnection(scope), receive, send_with_headers)
        except ClientDisconnect:
            pass
        except Exception as error:
            response = to_api_error(error).to_response()
            if not has_responded:
                await response(scope, receive, send_with_headers)

    async def _dispatch_request(
        self, connection: HTTPConnection, receive: Receive, send: Send
    ) -> None:
        scope, path = connection.scope, connection.scope["path"]
        check_host_and_origin(connection)
        if not (scope["type"] == "http" and _is_public(path)):
            self._authenticator.check_token(connection)
            self._check_rate_limit()
        max_bytes = _get_max_body_bytes(path)
        if scope["type"] == "http":
            _check_body_size(int(connection.headers.get("content-length", 0)), max_bytes)
            receive = _wrap_with_limits(receive, max_bytes)
        with (
            self._upload_limiter.acquire()
            if max_bytes == limits.MAX_UPLOAD_BYTES
            else nullcontext()
        ):
            await self._app(scope, receive, send)

    def _check_rate_limit(self) -> None:
        """Token bucket. Only authenticated requests count, so that others cannot exhaust it."""
        now = time.monotonic()
        refill = (now - self._last_refill_time) * limits.MAX_REQUESTS_PER_SECOND
        self._bucket_level = min(self._bucket_level + refill, limits.MAX_BURST_REQUESTS)
        self._last_refill_time = now
        if self._bucket_level < 1:
            message = f"The limit is {limits.MAX_REQUESTS_PER_SECOND} requests a second."
            raise ApiError("rate_limited", message)
        self._bucket_level -= 1


def _is_public(path: str) -> bool:
    """Whether `path` needs no token: the launch route and the static files hold no data."""
    return path in {"/", "/launch"} or path.startswith("/static/")


def _get_max_body_bytes(path: str) -> int:
    if _is_public(path):
        return limits.MAX_JSON_BYTES
    if path.endswith(("/screenings", "/recording", "/imports")):
        return limits.MAX_UPLOAD_BYTES
    return limits.MAX_PICTURE_BYTES if path.endswith("/picture") else limits.MAX_JSON_BYTES


def _check_body_size(byte_count: int, max_bytes: int) -> None:
    if byte_count > max_bytes:
        raise ApiError("over_limit", f"This is too large: the limit is {max_bytes >> 20:,} MB.")


def _wrap_with_limits(receive: Receive, max_bytes: int) -> Receive:
    """Enforce `max_bytes` on a body with no Content-Length, and time out a stalled one."""
    byte_count, is_complete = 0, False

    async def receive_within_limits() -> Message:
        nonlocal byte_count, is_complete
        try:
            async with asyncio.timeout(None if is_complete else limits.IDLE_TIMEOUT_SECONDS):
                message = await receive()
        except TimeoutError:
            raise ApiError("timed_out", "The upload stopped before its end.") from None
        byte_count += len(message.get("body", b""))
        is_complete = not message.get("more_body")
        _check_body_size(byte_count, max_bytes)
        return message

    return receive_within_limits
