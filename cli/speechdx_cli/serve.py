"""`speechdx serve`."""

import os
import sys
import threading
from contextlib import suppress
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from speechdx.errors import MissingExtraError
from speechdx_cli import flags
from speechdx_cli.terminal import ProgressDisplay, print_note

_APP_MODULES = ("fastapi", "python_multipart", "uvicorn", "websockets")


def serve_app(
    model_options: flags.ModelOptions,
    port: Annotated[
        int,
        typer.Option(
            min=0, max=65535, metavar="N", help="The port on 127.0.0.1. 0 selects a free port."
        ),
    ] = 8765,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The private directory that stores visits.")
    ] = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Do not open the app in a browser.")
    ] = False,
    restore: Annotated[
        bool, typer.Option("--restore", help="Replace a damaged database with its backup.")
    ] = False,
    identifier_system: flags.IdentifierSystemOption = None,
) -> None:
    """Serve the browser app and the HTTP API on this machine."""
    if not all(map(find_spec, _APP_MODULES)):
        raise MissingExtraError.from_extra("app", "`speechdx serve`")
    import webbrowser

    from speechdx_app.server import Server

    user_token = os.environ.get("SPEECHDX_TOKEN")
    with Server(
        port, data, user_token, identifier_system, restore=restore, **asdict(model_options)
    ) as server:
        if server.restore_message:
            print_note(server.restore_message)
        print_note("Loading the models...")
        with ProgressDisplay() as progress:
            error_messages = server.warm_up(progress)
        for message in error_messages:
            print_note(message)
        # A user-supplied token outlives this process, so it must not be logged.
        url = f"{server.address}/" + ("" if user_token else f"#token={quote(server.token)}")
        typer.echo(f"speechdx is ready at {url}")
        print_note(f"Visits are kept in {server.directory}. Press Ctrl-C to stop.")
        if not no_browser:
            # `webbrowser.open` blocks until some browsers are closed.
            url = server.create_launch_url()
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        with suppress(KeyboardInterrupt, SystemExit):
            server.run()
    # All data is saved. Skip cleanup: a running screening cannot be interrupted or safely unloaded.
    sys.stdout.flush()
    os._exit(0)
