"""Routes for one stored visit: its recording, result, corrections and exports."""

from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Depends, File, Response, UploadFile

from speechdx import Corrections, Progress, Result
from speechdx.integration import Options, encode_wav, read_audio
from speechdx_app import exports
from speechdx_app.api.common import (
    Id,
    ServiceDependency,
    build_download_response,
    check_form,
    describe_file_response,
)
from speechdx_app.options import RequestModel, ShortText, VisitOptions
from speechdx_app.store.records import State, Visit

router = APIRouter(prefix="/visits/{id}", tags=["visits"])


class ListedVisit(Visit):
    state: State


class VisitWithResult(ListedVisit):
    progress: Progress | None
    """Set while `state` is `scoring`."""
    result: Result | None


class RecordingForm(RequestModel):
    file: UploadFile
    """A recording, video or transcript. It is screened with the visit's options."""


class CorrectionsChange(RequestModel):
    revision: int
    """The revision that the client last read."""
    corrections: Corrections
    """The complete set, which replaces the stored one. Send an earlier set to undo a change."""


class OptionsChange(RequestModel):
    revision: int
    """The revision that the client last read."""
    options: VisitOptions
    """The complete set. An omitted option is reset, except `task` and `date`."""
    discard_corrections: bool = False
    """Proceed even if the recording must be transcribed again, which discards its corrections."""


class PatientAssignment(RequestModel):
    revision: int
    """The revision that the client last read."""
    patient: ShortText
    """The `id` of the right patient."""


@router.get("")
def get_visit(id: Id, service: ServiceDependency) -> VisitWithResult:
    """Return the visit and its result. Poll while `state` is `scoring`."""
    visit, state, result, progress = service.get_snapshot(id)
    return VisitWithResult(**dict(visit), state=state, progress=progress, result=result)


@router.delete("", status_code=204)
def delete_visit(id: Id, service: ServiceDependency) -> None:
    """Permanently delete the visit and its recording."""
    service.delete_visit(id)


@router.put("/recording", status_code=202, dependencies=[Depends(check_form)])
def add_recording(
    id: Id, form: Annotated[RecordingForm, File()], service: ServiceDependency
) -> VisitWithResult:
    """Store a recording, video or transcript in an empty visit, and start scoring it."""
    service.attach_upload(id, form.file.file, form.file.filename)
    return get_visit(id, service)


@router.post("/finish", status_code=202)
def finish_visit(id: Id, service: ServiceDependency) -> VisitWithResult:
    """Start scoring a visit that was interrupted or that failed."""
    service.finish(id)
    return get_visit(id, service)


@router.put("/corrections")
def correct_visit(id: Id, change: CorrectionsChange, service: ServiceDependency) -> VisitWithResult:
    """Rescore with a clinician's corrections. The uncorrected result is kept as `machine`."""
    service.correct(id, change.revision, change.corrections)
    return get_visit(id, service)


@router.put("/options")
def change_options(id: Id, change: OptionsChange, service: ServiceDependency) -> VisitWithResult:
    """A new `date` or `force` applies immediately. Any other change starts a new screening."""
    service.update_options(
        id, change.revision, change.options, discard_corrections=change.discard_corrections
    )
    return get_visit(id, service)


@router.put("/patient")
def move_visit(id: Id, change: PatientAssignment, service: ServiceDependency) -> VisitWithResult:
    """Move the visit to another patient. It keeps its corrections, and is ranked again."""
    service.move_visit(id, change.revision, service.store.get_patient(change.patient))
    return get_visit(id, service)


@router.get("/audio", **describe_file_response("audio/wav"))
def get_audio(id: Id, service: ServiceDependency, background_tasks: BackgroundTasks) -> Response:
    """Return the audio from `start` to `end`, peak-normalized for playback."""
    visit = service.store.get_visit(id)
    source = service.store.require_source_path(visit)
    audio, _ = read_audio(source, Options(start=visit.options.start, end=visit.options.end))
    background_tasks.add_task(service.prepare_for_corrections, id)
    return Response(encode_wav(audio), media_type="audio/wav")


@router.get(
    "/files/{format}",
    **describe_file_response(
        *(media_type for _, media_type in exports.SUFFIXES_AND_MEDIA_TYPES.values())
    ),
)
def get_file(id: Id, format: exports.Format, service: ServiceDependency) -> Response:
    """Download the result as an HTML report, a FHIR Bundle, a CHAT transcript, CSV or JSON."""
    visit, result = service.require_result(id)
    if format == "report":
        result = service.rescorer.with_detail(visit, result)
    suffix, media_type = exports.SUFFIXES_AND_MEDIA_TYPES[format]
    content = exports.render_file(service, visit, result, format)
    return build_download_response(content, exports.build_file_stem(visit) + suffix, media_type)


@router.get("/export", **describe_file_response("application/zip"))
def export_visit(id: Id, service: ServiceDependency) -> Response:
    """Download all stored data for the visit as a ZIP file."""
    visit = service.store.get_visit(id)
    archive = exports.stream_archive(service, service.store.get_patient(visit.patient), [visit])
    return build_download_response(
        archive, f"{exports.build_file_stem(visit)}.zip", "application/zip"
    )
