"""The static files and the launch route. They hold no patient data, so they need no token."""

from importlib.resources import files
from pathlib import PurePath

from fastapi import APIRouter, Request, Response

from speechdx.integration import read_asset
from speechdx_app.errors import ApiError
from speechdx_app.options import RequestModel, ShortText

router = APIRouter()

# On Windows, `mimetypes` may report JavaScript as text/plain.
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_STATIC_FILES = {file.name: file for file in (files("speechdx_app.pages") / "static").iterdir()}


class LaunchRequest(RequestModel):
    key: ShortText


@router.get("/")
def get_index() -> Response:
    return get_static_file("index.html")


@router.get("/static/report.css")
def get_report_styles() -> Response:
    return Response(read_asset("report.css"), media_type="text/css")


@router.get("/static/{name}")
def get_static_file(name: str) -> Response:
    if name not in _STATIC_FILES:
        raise ApiError("not_found", "There is no such file.")
    return Response(
        _STATIC_FILES[name].read_bytes(), media_type=_MEDIA_TYPES.get(PurePath(name).suffix)
    )


@router.post("/launch")
async def authenticate_launch_key(body: LaunchRequest, request: Request) -> dict[str, str]:
    return {"token": request.app.state.authenticator.consume_launch_key(body.key)}
