"""Maps any exception to an HTTP status, a stable `code` and a message."""

import errno
import json
import logging
import sqlite3
import traceback
from typing import Literal

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from speechdx import InputError, LimitError, SpeechdxError
from speechdx.integration import ErrorCode

ServerCode = Literal[
    "bad_request",
    "unauthorized",
    "forbidden",
    "not_found",
    "method_not_allowed",
    "timed_out",
    "stale",
    "conflict",
    "has_corrections",
    "busy",
    "rate_limited",
    "disk_full",
    "internal",
]
_STATUS_BY_CODE: dict[ServerCode | ErrorCode, int] = {
    "bad_request": 422,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "timed_out": 408,
    "stale": 409,
    "conflict": 409,
    "has_corrections": 409,
    "over_limit": 413,
    "busy": 429,
    "rate_limited": 429,
    "internal": 500,
    "disk_full": 507,
}
_HEADERS_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}}
_SERVICE_UNAVAILABLE = 503
_logger = logging.getLogger("speechdx")


class Problem(BaseModel):
    """An error response. Clients should match on `code`: `message` may be reworded."""

    code: ServerCode | ErrorCode
    message: str


class ApiError(HTTPException):
    """Subclasses HTTPException, the only type that FastAPI propagates while it reads a body."""

    def __init__(self, code: ServerCode | ErrorCode, message: str, status: int = 0) -> None:
        status = status or _STATUS_BY_CODE[code]
        super().__init__(status, message, _HEADERS_BY_STATUS.get(status))
        self.problem = Problem.model_construct(code=code, message=message)

    def to_response(self) -> Response:
        # JSONResponse would fail on a message that quotes invalid Unicode.
        body = json.dumps(dict(self.problem))
        return Response(body, self.status_code, self.headers, "application/json")


def to_api_error(error: BaseException) -> ApiError:
    if isinstance(error, ApiError):
        return error
    if _is_disk_full(error):
        message = "The disk is full, so this was not saved. Free some space, and try again."
        return ApiError("disk_full", message)
    if isinstance(error, InputError):
        return ApiError(error.code, str(error), 413 if isinstance(error, LimitError) else 422)
    if isinstance(error, SpeechdxError):
        return ApiError(error.code, str(error), _SERVICE_UNAVAILABLE)
    if isinstance(error, sqlite3.OperationalError):
        message = f"The visits' database cannot be used: {error}. Check its directory and disk."
        return ApiError("cannot_write", message, _SERVICE_UNAVAILABLE)
    if isinstance(error, RequestValidationError | ValidationError):
        first_error = error.errors()[0]
        field = ".".join(str(part) for part in first_error["loc"] if part != "body")
        cause = first_error["msg"].removeprefix("Value error, ").rstrip(".")
        return ApiError("bad_request", f"`{field}`: {cause}." if field else f"{cause}.")
    if isinstance(error, HTTPException):
        codes: dict[int, ServerCode] = {404: "not_found", 405: "method_not_allowed"}
        api_error = ApiError(codes.get(error.status_code, "bad_request"), error.detail)
        api_error.headers = error.headers
        return api_error
    # An exception's message may contain patient data, so log only its type and stack frames.
    frames = "".join(traceback.format_tb(error.__traceback__))
    _logger.error("Internal error in speechdx: %s\n%s", type(error).__name__, frames)
    return ApiError(
        "internal", "speechdx failed. What was saved is safe. Its terminal has details."
    )


def _is_disk_full(error: BaseException | None) -> bool:
    while error is not None:
        if isinstance(error, OSError) and error.errno in {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}:
            return True
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
            return True
        error = error.__cause__
    return False
