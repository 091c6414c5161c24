"""Runs the application on this machine's loopback address."""

import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import uvicorn

from speechdx import Progress
from speechdx.integration import DEFAULT_IDENTIFIER_SYSTEM, OptionError, check_identifier_system
from speechdx_app import limits
from speechdx_app.access import Authenticator
from speechdx_app.application import create_app
from speechdx_app.job_queue import JobQueue
from speechdx_app.screeners import ScreenerPool
from speechdx_app.store.data_directory import get_default_data_directory
from speechdx_app.store.store import Store
from speechdx_app.visit_service import VisitService

_LOOPBACK = "127.0.0.1"
_BACKUP_INTERVAL_SECONDS = 600
_SHUTDOWN_TIMEOUT_SECONDS = 3


class Server:
    """Binds the port and locks the directory first, to report a conflict before models load.

    Args:
        port: 0 selects a free port.
        data_directory: Where visits are stored. None selects the user's data directory.
        token: The bearer token. None generates one.
        identifier_system: The FHIR identifier system of the clinic's patient IDs.
        restore: Replace a damaged database with its backup.
        settings: Keywords of `Screener`.
    """

    def __init__(
        self,
        port: int,
        data_directory: Path | None,
        token: str | None,
        identifier_system: str | None,
        *,
        restore: bool = False,
        **settings: Any,
    ) -> None:
        self._identifier_system = identifier_system or DEFAULT_IDENTIFIER_SYSTEM
        check_identifier_system(self._identifier_system)
        self._authenticator = Authenticator(token)
        self._progress: Callable[[Progress], None] | None = None
        self._queue = JobQueue()
        self._screeners = ScreenerPool(self._report_progress, **settings)
        self._socket = _bind_socket(port)
        self._store = Store(data_directory or get_default_data_directory(), restore=restore)
        self.restore_message = self._store.restore_message
        self.directory = self._store.directory.path
        self.token = self._authenticator.token
        self.address = f"http://{_LOOPBACK}:{self._socket.getsockname()[1]}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()
        self._store.close()

    def _report_progress(self, progress: Progress) -> None:
        if self._progress:
            self._progress(progress)
        self._queue.report_progress(progress)

    def warm_up(self, progress: Callable[[Progress], None]) -> list[str]:
        """Load the models, then listen. Returns an error message for each unusable task."""
        self._progress = progress
        try:
            error_messages = self._screeners.warm_up()
        finally:
            self._progress = None
        self._socket.listen()
        return error_messages

    def create_launch_url(self) -> str:
        return f"{self.address}/#launch={self._authenticator.create_launch_key()}"

    def run(self) -> None:
        """Serve until SIGINT or SIGTERM."""
        # Large uploads are spooled to temporary files, which must be in the private directory.
        tempfile.tempdir = str(self._store.directory.upload_directory)
        service = VisitService(self._store, self._screeners, self._queue, self._identifier_system)
        config = uvicorn.Config(
            create_app(service, self._authenticator),
            access_log=False,
            log_level="error",
            lifespan="off",
            proxy_headers=False,
            server_header=False,
            ws_max_size=limits.MAX_LIVE_MESSAGE_BYTES,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
        )
        threading.Thread(target=self._write_backups, daemon=True).start()
        uvicorn.Server(config).run([self._socket])

    def _write_backups(self) -> None:
        while True:
            time.sleep(_BACKUP_INTERVAL_SECONDS)
            self._store.write_backup()


def _bind_socket(port: int) -> socket.socket:
    # asyncio sets TCP_NODELAY only if the protocol is explicit.
    listener = socket.socket(proto=socket.IPPROTO_TCP)
    # Skip TIME_WAIT on restart. On Windows, SO_REUSEADDR would let two servers share the port.
    if sys.platform != "win32":
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((_LOOPBACK, port))
    except OSError as error:
        listener.close()
        raise OptionError(
            f"Cannot use port {port}: {error.strerror}. If speechdx is running already, use that "
            "one. Otherwise choose another `port`."
        ) from None
    return listener
