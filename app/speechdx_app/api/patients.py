"""Routes for patients, and for operations on all of a patient's visits."""

import io
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from speechdx_app.api.common import (
    Id,
    Offset,
    ServiceDependency,
    build_download_response,
    build_json_response,
    describe_file_response,
)
from speechdx_app.api.visits import ListedVisit, VisitWithResult, get_visit
from speechdx_app.example import add_example
from speechdx_app.exports import stream_archive
from speechdx_app.imports import ImportSummary, import_archive
from speechdx_app.limits import PAGE_SIZE
from speechdx_app.options import LanguageCode, RequestModel, ShortText, TaskName, VisitOptions
from speechdx_app.store.records import Patient, PatientDetails

router = APIRouter(tags=["patients"])


class Search(RequestModel):
    query: ShortText = ""
    """Each word must occur in the name, ID or date of birth, ignoring case and accents."""
    offset: Annotated[int, Field(ge=0, le=10**9)] = 0


class PatientChange(PatientDetails):
    revision: int
    """The revision that the client last read."""


@router.get("/patients")
def list_patients(service: ServiceDependency, offset: Offset = 0) -> list[Patient]:
    """List up to 50 patients, most recently seen first."""
    return service.store.find_patients(offset=offset)


@router.post("/patients/search")
def find_patients(search: Search, service: ServiceDependency) -> list[Patient]:
    """Find up to 50 patients. This is a POST so that no name appears in a URL."""
    return service.store.find_patients(search.query, search.offset)


@router.post("/patients", status_code=201)
def add_patient(details: PatientDetails, service: ServiceDependency) -> Patient:
    return service.store.add_patient(details)


@router.get("/patients/{id}")
def get_patient(id: Id, service: ServiceDependency) -> Patient:
    """One patient's details."""
    return service.store.get_patient(id)


@router.put("/patients/{id}")
def change_patient(id: Id, change: PatientChange, service: ServiceDependency) -> Patient:
    """Replace the details. Results are updated to match, and keep their corrections."""
    details = PatientDetails(**change.model_dump(exclude={"revision"}))
    return service.update_patient(id, change.revision, details)


@router.delete("/patients/{id}", status_code=204)
def delete_patient(id: Id, service: ServiceDependency) -> None:
    """Permanently delete the patient, with every visit and recording."""
    service.delete_patient(id)


@router.get("/patients/{id}/visits")
def list_visits(id: Id, service: ServiceDependency, offset: Offset = 0) -> list[ListedVisit]:
    """List up to 50 visits, newest first."""
    visits = service.store.list_visits(service.store.get_patient(id), offset, PAGE_SIZE)
    return [ListedVisit(**dict(visit), state=service.get_visit_state(visit)) for visit in visits]


@router.post("/patients/{id}/visits", status_code=201)
def add_visit(id: Id, options: VisitOptions, service: ServiceDependency) -> VisitWithResult:
    """Create an empty visit. Add its recording by upload or through `live`."""
    return get_visit(service.add_visit(service.store.get_patient(id), options).id, service)


@router.get("/patients/{id}/comparison", response_model=dict[str, Any])
def compare_visits(
    id: Id, task: TaskName, service: ServiceDependency, language: LanguageCode = "en"
) -> Response:
    """Return the output of `speechdx compare --json` for the first visit and the latest 19."""
    return build_json_response(
        service.compare_visits(service.store.get_patient(id), task, language).to_json()
    )


@router.get("/patients/{id}/export", **describe_file_response("application/zip"))
def export_patient(id: Id, service: ServiceDependency) -> Response:
    """Download all stored data for the patient as a ZIP file."""
    patient = service.store.get_patient(id)
    archive = stream_archive(service, patient, service.store.list_visits(patient))
    return build_download_response(archive, f"patient-{patient.id[:6]}.zip", "application/zip")


@router.post(
    "/imports",
    openapi_extra={
        "requestBody": {
            "required": True,
            "content": {"application/zip": {"schema": {"type": "string", "format": "binary"}}},
        }
    },
)
async def import_export(
    request: Request,
    service: ServiceDependency,
    same_patient: Annotated[
        bool, Query(description="Confirms that the stored patient with this ID is the same person.")
    ] = False,
) -> ImportSummary:
    """Import an exported patient or visit. The body is the ZIP file. Stored visits are skipped."""
    with service.store.directory.stage_upload(io.BytesIO(), "import.zip") as path:
        with path.open("wb") as file:
            async for chunk in request.stream():
                await run_in_threadpool(file.write, chunk)
        return await run_in_threadpool(import_archive, service, path, same_patient=same_patient)


@router.post("/example", status_code=202)
def add_example_visit(service: ServiceDependency) -> VisitWithResult:
    """Create a fictional patient with a synthetic recording, and start scoring it."""
    return get_visit(add_example(service).id, service)
