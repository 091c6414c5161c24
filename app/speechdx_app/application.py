"""Builds the FastAPI application from the routes and the middleware."""

from importlib.metadata import version

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from speechdx_app import limits
from speechdx_app.access import Authenticator
from speechdx_app.api import live, patients, screenings, tasks, visits
from speechdx_app.errors import Problem, to_api_error
from speechdx_app.middleware import AccessMiddleware, ConcurrencyLimiter
from speechdx_app.pages import screens, shell
from speechdx_app.visit_service import VisitService

_PREFIX = "/api/v1"
_DESCRIPTION = (
    "Offline speech screening: a research aid, not a diagnosis. Live audio goes to the WebSocket "
    f"{_PREFIX}/live, which docs/api.md describes."
)


def create_app(service: VisitService, authenticator: Authenticator) -> FastAPI:
    app = FastAPI(
        title="speechdx",
        version=version("speechdx"),
        description=_DESCRIPTION,
        openapi_url=f"{_PREFIX}/openapi.json",
        # These two pages would load their scripts from the internet.
        docs_url=None,
        redoc_url=None,
        # FastAPI reports to any OpenTelemetry collector that the environment names.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={HTTPException: _handle_error, RequestValidationError: _handle_error},
    )
    app.state.service, app.state.authenticator = service, authenticator
    app.state.session_limiter = ConcurrencyLimiter(limits.MAX_LIVE_SESSIONS, "live sessions")
    api = APIRouter(
        prefix=_PREFIX,
        # Only for the OpenAPI document. The middleware checks the token.
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        responses={"default": {"model": Problem, "description": "An error, with a stable `code`."}},
    )
    for module in (screenings, tasks, patients, visits):
        api.include_router(module.router)
    app.include_router(api)
    app.include_router(live.router, prefix=_PREFIX)
    app.include_router(screens.router, include_in_schema=False)
    app.include_router(shell.router, include_in_schema=False)
    app.add_middleware(AccessMiddleware, authenticator)
    return app


async def _handle_error(_: Request, error: Exception) -> Response:
    return to_api_error(error).to_response()
