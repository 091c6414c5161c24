"""Access control: a client needs the bearer token, a loopback Host and a matching Origin."""

import re
import secrets
import time
from urllib.parse import unquote

from starlette.requests import HTTPConnection

from speechdx.integration import OptionError
from speechdx_app.errors import ApiError

_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)
_LAUNCH_KEY_LIFETIME_SECONDS = 120


class Authenticator:
    def __init__(self, token: str | None = None) -> None:
        self.token = token or secrets.token_urlsafe(24)
        if not re.fullmatch(r"[!-~]+", self.token):
            raise OptionError("SPEECHDX_TOKEN must be printable ASCII, with no spaces.")
        self._launch_key: str | None = None
        self._launch_key_deadline = 0.0

    def create_launch_key(self) -> str:
        """Return a single-use key for a browser's command line, which other users can read."""
        self._launch_key = secrets.token_urlsafe(24)
        self._launch_key_deadline = time.monotonic() + _LAUNCH_KEY_LIFETIME_SECONDS
        return self._launch_key

    def consume_launch_key(self, key: str) -> str:
        """Invalidate the launch key, and return the bearer token."""
        is_unexpired = time.monotonic() < self._launch_key_deadline
        if not (self._launch_key and is_unexpired and _matches_secret(key, self._launch_key)):
            raise ApiError("unauthorized", "This link has been used. Open the terminal's link.")
        self._launch_key = None
        return self.token

    def check_token(self, connection: HTTPConnection) -> None:
        scheme, _, bearer = connection.headers.get("authorization", "").partition(" ")
        candidate_tokens = [bearer.strip()] if scheme.lower() == "bearer" else []
        # A browser cannot set a header on a WebSocket.
        for protocol in connection.scope.get("subprotocols", ()):
            if protocol.startswith("bearer."):
                candidate_tokens.append(unquote(protocol.removeprefix("bearer.")))
        if not any(_matches_secret(token, self.token) for token in candidate_tokens):
            raise ApiError(
                "unauthorized", "Send the server's token: `Authorization: Bearer TOKEN`."
            )


def check_host_and_origin(connection: HTTPConnection) -> None:
    """Block DNS rebinding (Host) and cross-site requests (Origin)."""
    host = connection.headers.get("host", "")
    if not _LOOPBACK_HOST.fullmatch(host):
        raise ApiError("forbidden", "The Host must be 127.0.0.1 or localhost.")
    if connection.headers.get("origin", f"http://{host}") != f"http://{host}":
        raise ApiError("forbidden", "Only this server's own page may call it from a browser.")


def _matches_secret(candidate: str, secret: str) -> bool:
    return secrets.compare_digest(candidate.encode(errors="replace"), secret.encode())
