"""Dependencies and response builders that the routes share."""

from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.requests import HTTPConnection

from speechdx_app.errors import ApiError
from speechdx_app.visit_service import VisitService


async def _get_service(connection: HTTPConnection) -> VisitService:
    service: VisitService = connection.app.state.service
    return service


ServiceDependency = Annotated[VisitService, Depends(_get_service)]
Id = Annotated[str, Path(max_length=64, description="The server-generated `id`.")]
Offset = Annotated[int, Query(ge=0, le=10**9, description="How many rows to skip.")]


async def check_form(request: Request) -> None:
    """Reject query parameters and repeated fields, which FastAPI would silently ignore."""
    if request.query_params:
        raise ApiError("bad_request", "This route takes no options in its URL.")
    form = await request.form()
    for name in form:
        if len(form.getlist(name)) > 1:
            raise ApiError("bad_request", f"`{name}` is given more than once.")


def build_json_response(json_text: str) -> Response:
    """Send JSON that the SDK serialized, without encoding it again."""
    return Response(json_text, media_type="application/json")


def build_download_response(content: Any, filename: str, media_type: str) -> Response:
    """`content` is bytes or an iterator of bytes. `filename` is not escaped: no user input."""
    response_class = Response if isinstance(content, bytes) else StreamingResponse
    headers = {"Content-Disposition": f'attachment; filename="{filename}"'}
    return response_class(content, headers=headers, media_type=media_type)


def describe_file_response(*media_types: str) -> dict[str, Any]:
    """Return the route arguments that declare a file response in the OpenAPI document."""
    content: dict[str, Any] = {media_type: {} for media_type in media_types}
    return {"response_class": Response, "responses": {200: {"content": content}}}
