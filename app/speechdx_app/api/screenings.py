"""Stateless screening, and the health check."""

import asyncio
from contextlib import ExitStack
from importlib.metadata import version
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, File, Request, Response, UploadFile
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from speechdx import CancellationToken, Result
from speechdx_app.api.common import ServiceDependency, build_json_response, check_form
from speechdx_app.options import FileOptions, PatientOptions

router = APIRouter(tags=["screening"])

_UPLOAD_FIELDS = ("file", "transcript", "segments")
_DISCONNECT_POLL_SECONDS = 1


class Health(BaseModel):
    status: Literal["ok"]
    version: str


class ScreeningForm(FileOptions, PatientOptions):
    file: UploadFile
    """A recording, video or transcript. A transcript is detected by its file extension."""
    transcript: UploadFile | None = None
    """The recording's words and speakers. Recognition is then skipped."""
    checked: bool = False
    """A person has verified the transcript against the recording."""
    segments: UploadFile | None = None
    """Speaker turns: an ADReSSo CSV, an RTTM file or a transcript with timestamps."""


@router.get("/health")
async def health() -> Health:
    """The server responds only after its models are loaded."""
    return Health(status="ok", version=version("speechdx"))


@router.post("/screenings", response_model=Result, dependencies=[Depends(check_form)])
async def screen(
    form: Annotated[ScreeningForm, File()], request: Request, service: ServiceDependency
) -> Response:
    """Screen one file, and return the SDK's result. Nothing is stored."""

    def screen_upload(cancellation: CancellationToken) -> str:
        sdk_options = form.to_sdk_options()
        with ExitStack() as stack:
            for name in sdk_options.keys() & _UPLOAD_FIELDS:
                staged_upload = service.store.directory.stage_upload(
                    sdk_options[name].file, sdk_options[name].filename
                )
                sdk_options[name] = stack.enter_context(staged_upload)
            return service.screeners.screen(
                form.task, sdk_options.pop("file"), cancellation=cancellation, **sdk_options
            ).to_json()

    job = service.queue.submit(screen_upload)
    future = asyncio.wrap_future(job.future)
    while not (await asyncio.wait([future], timeout=_DISCONNECT_POLL_SECONDS))[0]:
        if await request.is_disconnected():
            job.cancel()
            future.cancel()
            raise ClientDisconnect
    return build_json_response(future.result())
