"""Routes for the tasks and their stimulus pictures."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from speechdx.integration import TASK_MODULES, get_task
from speechdx_app.api.common import ServiceDependency, describe_file_response
from speechdx_app.errors import ApiError
from speechdx_app.options import TaskName

router = APIRouter(prefix="/tasks", tags=["tasks"])

# SVG is excluded because it can contain scripts.
PICTURE_TYPES = ("image/png", "image/jpeg", "image/webp")
_BINARY_SCHEMA = {"schema": {"type": "string", "format": "binary"}}


class TaskDescription(BaseModel):
    name: str
    title: str
    instructions: str
    seconds: int | None
    has_picture: bool


@router.get("")
def list_tasks(service: ServiceDependency) -> list[TaskDescription]:
    """List the tasks. `seconds` is the time limit, or null for an untimed task."""
    tasks_with_pictures = service.store.list_tasks_with_pictures()
    return [
        TaskDescription(
            name=task.name,
            title=task.title,
            instructions=task.instructions,
            seconds=task.seconds,
            has_picture=task.name in tasks_with_pictures,
        )
        for task in map(get_task, TASK_MODULES)
    ]


@router.get("/{task}/picture", **describe_file_response(*PICTURE_TYPES))
def get_picture(task: TaskName, service: ServiceDependency) -> Response:
    """The picture that is shown to the patient, if one was added."""
    if not (picture := service.store.get_picture(task)):
        raise ApiError("not_found", "No picture has been added for this task.")
    media_type, image = picture
    return Response(image, media_type=media_type)


@router.put(
    "/{task}/picture",
    status_code=204,
    openapi_extra={"requestBody": {"content": dict.fromkeys(PICTURE_TYPES, _BINARY_SCHEMA)}},
)
async def set_picture(task: TaskName, request: Request, service: ServiceDependency) -> None:
    """Store the clinic's picture for a task. The request body is the image."""
    media_type = request.headers.get("content-type", "")
    if media_type not in PICTURE_TYPES or not (image := await request.body()):
        raise ApiError("bad_request", "A picture is a PNG, JPEG or WebP file.")
    await run_in_threadpool(service.store.save_picture, task, media_type, image)


@router.delete("/{task}/picture", status_code=204)
def delete_picture(task: TaskName, service: ServiceDependency) -> None:
    """Remove the task's picture."""
    service.store.delete_picture(task)
