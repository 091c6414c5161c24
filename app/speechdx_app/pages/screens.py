"""Renders each screen as HTML. These routes are read-only: changes go through the API."""

import datetime
from functools import cache
from typing import Any

import jinja2
from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from jinja2.runtime import Context
from markupsafe import Markup

from speechdx import Corrections
from speechdx.integration import (
    LANGUAGES,
    MAX_SCORED_SECONDS,
    TASK_MODULES,
    build_comparison_context,
    build_report_context,
    create_environment,
    get_task,
    to_json_values,
)
from speechdx_app import limits
from speechdx_app.api.common import Id, Offset, ServiceDependency
from speechdx_app.api.patients import Search
from speechdx_app.api.tasks import PICTURE_TYPES
from speechdx_app.options import LanguageCode, TaskName
from speechdx_app.pages import editing, messages
from speechdx_app.store.records import Visit
from speechdx_app.visit_service import VisitService

router = APIRouter(prefix="/screens", default_response_class=HTMLResponse)


@router.get("/patients")
def render_patients(service: ServiceDependency) -> str:
    store = service.store
    unscored_visits = [
        (visit, store.get_patient(visit.patient)) for visit in store.list_unscored_visits()
    ]
    return _render_template(
        "patients.html",
        patients=store.find_patients(),
        query="",
        unscored_visits=unscored_visits,
        get_visit_state=service.get_visit_state,
    )


@router.post("/patients/search")
def render_search_results(search: Search, service: ServiceDependency) -> str:
    matches = service.store.find_patients(search.query)
    return _render_template("patient_list.html", patients=matches, query=search.query)


@router.get("/patients/new")
def render_new_patient_form() -> str:
    return _render_template("patient_form.html", patient=None)


@router.get("/patients/{id}")
def render_patient(
    id: Id,
    service: ServiceDependency,
    offset: Offset = 0,
    task: TaskName | None = None,
    language: LanguageCode | None = None,
) -> str:
    patient = service.store.get_patient(id)
    comparable_tasks = service.store.list_comparable_tasks(patient)
    selected_task = next((pair for pair in comparable_tasks if pair == (task, language)), None)
    selected_task = selected_task or next(iter(comparable_tasks), None)
    context = (
        build_comparison_context(service.compare_visits(patient, *selected_task))
        if selected_task
        else {}
    )
    history = service.store.list_visits(patient, offset, limits.PAGE_SIZE + 1)
    return _render_template(
        "patient.html",
        **context,
        patient=patient,
        history=history,
        offset=offset,
        comparable_tasks=comparable_tasks,
        selected_task=selected_task,
        get_visit_state=service.get_visit_state,
    )


@router.get("/patients/{id}/details")
def render_patient_form(id: Id, service: ServiceDependency) -> str:
    return _render_template("patient_form.html", patient=service.store.get_patient(id))


@router.get("/patients/{id}/tasks")
def render_tasks(id: Id, service: ServiceDependency) -> str:
    return _render_template("tasks.html", patient=service.store.get_patient(id))


@router.get("/patients/{id}/tasks/{task}")
def render_new_visit(
    id: Id,
    task: TaskName,
    service: ServiceDependency,
    date: datetime.date | None = None,
    language: LanguageCode | None = None,
) -> str:
    return _render_record_screen(service, id, task, None, date=date, language=language)


@router.get("/visits/{id}/record")
def render_resumed_visit(id: Id, service: ServiceDependency) -> str:
    visit = service.store.get_visit(id)
    if not (visit.sample_rate and service.get_visit_state(visit) == "unfinished"):
        return render_visit(id, service)
    return _render_record_screen(service, visit.patient, visit.options.task, visit)


@router.get("/visits/{id}")
def render_visit(id: Id, service: ServiceDependency) -> str:
    visit, state, result, progress = service.get_snapshot(id)
    if state == "empty":
        return _render_record_screen(service, visit.patient, visit.options.task, visit)
    context = {
        "visit": visit,
        "state": state,
        "patient": service.store.get_patient(visit.patient),
        "task": get_task(visit.options.task),
    }
    if not (result and state == "scored"):
        return _render_template("unscored.html", **context, progress=progress)
    return _render_template(
        "visit.html",
        **context,
        **build_report_context(result, audio=False),
        corrections=to_json_values(result.corrections or Corrections()),
    )


@router.get("/visits/{id}/paper")
def render_printable_report(id: Id, service: ServiceDependency) -> str:
    visit, result = service.require_result(id)
    # Graphs and poses are slow to recompute, and only these reports show them.
    if result.has_screening_outcome or "pose" in result.provenance.models:
        result = service.rescorer.with_detail(visit, result)
    return _render_template("printable_report.html", **build_report_context(result, audio=False))


@router.get("/kept")
def render_storage_info(service: ServiceDependency) -> str:
    return _render_template("storage.html", data_directory=service.store.directory.path)


def _render_record_screen(
    service: VisitService, patient_id: str, task: str, visit: Visit | None, **form_values: object
) -> str:
    return _render_template(
        "record.html",
        patient=service.store.get_patient(patient_id),
        task=get_task(task),
        visit=visit,
        has_picture=task in service.store.list_tasks_with_pictures(),
        **form_values,
    )


def _render_template(template: str, **context: Any) -> str:
    return _get_environment().get_template(template).render(today=datetime.date.today(), **context)


@jinja2.pass_context
def _format_message(context: Context, message: str) -> Markup:
    result = context.get("result")
    has_words = not result or bool((result.machine or result).transcript.words)
    return messages.format_for_page(message, has_words=has_words)


@cache
def _get_environment() -> jinja2.Environment:
    """The SDK's report templates are included, with their messages reworded for the page."""
    environment = create_environment(jinja2.PackageLoader("speechdx_app.pages"))
    environment.filters["format_code_spans"] = _format_message
    environment.globals |= {
        "build_lines": editing.build_lines,
        "build_checkboxes": editing.build_checkboxes,
        "labels": messages.OPTION_LABELS,
        "languages": LANGUAGES,
        "language_labels": messages.LANGUAGE_LABELS,
        "tasks": {name: get_task(name) for name in TASK_MODULES},
        "picture_types": PICTURE_TYPES,
        "page_size": limits.PAGE_SIZE,
        "max_compared_visits": limits.MAX_COMPARED_VISITS,
        "max_upload_bytes": limits.MAX_UPLOAD_BYTES,
        "max_minutes": MAX_SCORED_SECONDS // 60,
    }
    return environment
