"""A result as a FHIR R4 transaction: a preliminary DiagnosticReport and its Observations."""

import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from uuid import NAMESPACE_URL, uuid5

from speechdx.errors import OptionError
from speechdx.files import write_text
from speechdx.nlp.percentile_labels import MAX_PERCENTILE, MIN_PERCENTILE
from speechdx.nlp.printable import replace_control_characters
from speechdx.reports import changes, formatting, summary
from speechdx.reports.output_fingerprint import OutputFingerprint, check_replaceable, get_stated_day
from speechdx.types.options import PathLike
from speechdx.types.provenance import get_timestamp
from speechdx.types.result import DISCLAIMER, Finding, Measure, Result

_Json = dict[str, Any]

# No standard terminology has codes for these measures.
_CODES = "urn:speechdx:codes"
_ABSENT_REASONS = "http://terminology.hl7.org/CodeSystem/data-absent-reason"
_INTERPRETATIONS = "http://terminology.hl7.org/CodeSystem/v3-ObservationInterpretation"
# The interpretation code system has no code for borderline.
_INTERPRETATION_CODES = {"low": "L", "expected": "N"}
_IDENTIFIERS = "urn:ietf:rfc:3986"
_UCUM = "http://unitsofmeasure.org"
# Any other unit is a count or a ratio, which UCUM writes as 1.
_UCUM_CODES = {"s": "s", "years": "a", "words/min": "{words}/min", "per min": "/min"}
_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:[!-~]+")

DEFAULT_IDENTIFIER_SYSTEM = "urn:speechdx:patient-id"


def write_fhir(
    result: Result,
    path: PathLike,
    *,
    identifier_system: str = DEFAULT_IDENTIFIER_SYSTEM,
    overwrite: bool = False,
) -> None:
    """Write a result as a FHIR R4 transaction Bundle. Posting it is idempotent.

    Args:
        result: A result of `Screener.screen` or `Result.from_json`.
        path: The `.json` file to write.
        identifier_system: The URI of the receiving system's patient identifiers.
        overwrite: Replace the file even if it is not an earlier Bundle of this visit.
    """
    text = render_fhir(result, identifier_system)
    if not overwrite:
        check_replaceable(Path(path), OutputFingerprint.from_result(result))
    write_text(Path(path), text)


def render_fhir(result: Result, identifier_system: str = DEFAULT_IDENTIFIER_SYSTEM) -> str:
    check_identifier_system(identifier_system)
    contents = [
        _build_finding_observation(result),
        _build_outcome_observation(result),
        *(_build_measure_observation(result, name) for name in result.measures),
        *_build_demographic_observations(result),
    ]
    observations = [
        _build_entry(result, "Observation", content, identifier_system) for content in contents
    ]
    report = {
        "code": _build_concept(
            result.task, f"Speech screening: {formatting.get_task_title(result)}"
        ),
        "result": [{"reference": entry["fullUrl"]} for entry in observations],
        "conclusion": _format_conclusion(result),
        "conclusionCode": [
            *([_build_level_concept(result.finding)] if result.finding else []),
            _build_concept(result.outcome, formatting.HEADLINES[result.outcome]),
        ],
    }
    bundle = {
        "resourceType": "Bundle",
        "identifier": {
            "system": "urn:speechdx:visit",
            "value": str(OutputFingerprint.from_result(result)),
        },
        "type": "transaction",
        "timestamp": result.provenance.screened_at or get_timestamp(),
        "entry": [
            _build_entry(result, "DiagnosticReport", report, identifier_system),
            *observations,
        ],
    }
    text = json.dumps(
        _strip_controls_recursively(bundle), indent=1, ensure_ascii=False, allow_nan=False
    )
    return text + "\n"


def check_identifier_system(system: str) -> None:
    if not _URI.fullmatch(system):
        raise OptionError(
            f"`identifier_system` is a URI, such as https://clinic.example/mrn, not '{system}'."
        )


def _build_entry(
    result: Result, resource_type: str, content: _Json, identifier_system: str
) -> _Json:
    """Build a conditional update, which creates the resource or replaces its earlier version."""
    patient = (result.patient_id or "").strip()
    resource_id = _compute_resource_id(
        result, f"{identifier_system}|{patient}" if patient else None, content["code"]
    )
    resource = {
        "resourceType": resource_type,
        "identifier": [{"system": _IDENTIFIERS, "value": resource_id}],
        "status": "preliminary",
        "effectiveDateTime": result.date,
        **content,
    }
    if patient:
        identifier = {"system": identifier_system, "value": patient}
        resource["subject"] = {"type": "Patient", "identifier": identifier}
    query = urlencode({"identifier": f"{_IDENTIFIERS}|{resource_id}"}, safe=":")
    request = {"method": "PUT", "url": f"{resource_type}?{query}"}
    return {"fullUrl": resource_id, "resource": resource, "request": request}


def _compute_resource_id(result: Result, patient: str | None, code: _Json) -> str:
    """Derive an id that is stable for a visit's speech, also after transcript corrections."""
    fingerprint = OutputFingerprint.from_result(result)
    day = get_stated_day(result)
    parts = (
        patient or fingerprint.location,
        fingerprint.content,
        fingerprint.task,
        day,
        code["coding"][0]["code"],
    )
    return uuid5(NAMESPACE_URL, f"urn:speechdx:{parts!a}").urn


def _strip_controls_recursively(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strip_controls_recursively(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_strip_controls_recursively(item) for item in value]
    return replace_control_characters(value) if isinstance(value, str) else value


def _format_conclusion(result: Result) -> str:
    parts = [
        " ".join((f"{statement.headline}.", *statement.sentences))
        for statement in summary.build_statements(result)
    ]
    parts += [*summary.list_cautions(result), *(note.message for note in result.notes)]
    parts += filter(None, [changes.summarize_changes(result)])
    if result.model and result.model.evidence != "evaluated":
        parts.append(
            f"{formatting.format_model_title(result.model)}. {summary.format_model_caveat(result)}"
        )
    return " ".join([*parts, DISCLAIMER, f"Source: {result.source}"])


def _build_finding_observation(result: Result) -> _Json:
    """An absent finding is filed too, so that it replaces an earlier finding of the visit."""
    code = _build_concept("finding", "Finding")
    if not (finding := result.finding):
        return _build_absent_observation(
            code, result.no_finding.message if result.no_finding else "Not ranked"
        )
    label = f"Percentile among {finding.group} ({formatting.format_percentile(finding.percentile)})"
    return {
        "code": code,
        "valueCodeableConcept": _build_level_concept(finding),
        "note": [{"text": finding.text}],
        "component": [_build_percentile_component(label, finding.percentile)],
    }


def _build_level_concept(finding: Finding) -> _Json:
    return _build_concept(finding.level, formatting.format_level(finding).capitalize())


def _build_absent_observation(code: _Json, reason_text: str) -> _Json:
    reason = {"coding": [{"system": _ABSENT_REASONS, "code": "unknown"}], "text": reason_text}
    return {"code": code, "dataAbsentReason": reason}


def _build_outcome_observation(result: Result) -> _Json:
    code = _build_concept("screening_outcome", "Screening outcome")
    headline = formatting.HEADLINES[result.outcome]
    if not (result.model and result.has_screening_outcome):
        return _build_absent_observation(code, headline)
    components = [
        _build_component(
            f"score_{name}", f"Model score: {formatting.format_class_label(name)}", score
        )
        for name, score in result.model.scores.items()
    ]
    if aphasia_type := result.model.aphasia_type:
        value = _build_concept(aphasia_type, formatting.format_class_label(aphasia_type))
        components.append(
            {"code": _build_concept("aphasia_type", "Aphasia type"), "valueCodeableConcept": value}
        )
    return {
        "code": code,
        "valueCodeableConcept": _build_concept(result.outcome, headline),
        "method": {"text": f"speechdx model {result.model.name}"},
        "component": components,
    }


def _build_measure_observation(result: Result, name: str) -> _Json:
    content = _build_quantity_observation(name, result.measures[name])
    if description := formatting.describe_measure(result.task, name):
        content["note"] = [*content.get("note", []), {"text": description}]
    if (finding := result.finding) and finding.measure == name:
        interpretation: _Json = {"text": formatting.format_level(finding).capitalize()}
        # An EHR flags results by this code, so a provisional finding gets only text.
        if finding.level in _INTERPRETATION_CODES and not finding.provisional:
            code = _INTERPRETATION_CODES[finding.level]
            interpretation["coding"] = [{"system": _INTERPRETATIONS, "code": code}]
        content["interpretation"] = [interpretation]
    return content


def _build_quantity_observation(name: str, measure: Measure) -> _Json:
    content: _Json = {
        "code": _build_concept(name, measure.label),
        "valueQuantity": _build_quantity(measure.value, measure.unit),
    }
    if reference := measure.reference:
        text = f"{formatting.format_range(reference)}: 5th to 95th percentile of {reference.group}."
        bounds = {
            "low": _build_quantity(reference.low, measure.unit),
            "high": _build_quantity(reference.high, measure.unit),
        }
        # An EHR flags values outside the bounds, so an approximate range gets only text.
        content["referenceRange"] = [{"text": text, **({} if reference.approximate else bounds)}]
    if measure.percentile is not None:
        label = f"Percentile among controls ({formatting.format_percentile(measure.percentile)})"
        content["component"] = [_build_percentile_component(label, measure.percentile)]
    notes = [formatting.PROVISIONAL] if measure.provisional else []
    for status, title in formatting.STATUSES.items():
        # For a fixed checklist, the found items are implied by the others.
        if (measure.open_ended or status != "found") and (
            names := formatting.format_item_names(measure, status)
        ):
            notes.append(f"{title}: {names}.")
    if ticked_names := [
        item.name for item in measure.items if item.by_clinician and item.status == "found"
    ]:
        notes.append(f"Ticked by the clinician: {', '.join(ticked_names)}.")
    if notes:
        content["note"] = [{"text": note} for note in notes]
    return content


def _build_demographic_observations(result: Result) -> list[_Json]:
    demographics = {"age": ("Age", result.age), "education": ("Schooling", result.education)}
    return [
        _build_quantity_observation(name, Measure(label, years, "years"))
        for name, (label, years) in demographics.items()
        if years is not None
    ]


def _build_component(code: str, label: str, value: float) -> _Json:
    return {"code": _build_concept(code, label), "valueQuantity": _build_quantity(value)}


def _build_percentile_component(label: str, percentile: float) -> _Json:
    """The norms do not resolve the tails, so a percentile there is filed as a bound."""
    bounded_percentile = min(max(percentile, MIN_PERCENTILE), MAX_PERCENTILE)
    component = _build_component("percentile", label, bounded_percentile)
    if not MIN_PERCENTILE <= percentile < MAX_PERCENTILE:
        component["valueQuantity"]["comparator"] = "<" if percentile < MIN_PERCENTILE else ">="
    return component


def _build_quantity(value: float, unit: str = "") -> _Json:
    code = _UCUM_CODES.get(unit, "1")
    return {"value": value, "unit": unit or code, "system": _UCUM, "code": code}


def _build_concept(code: str, label: str) -> _Json:
    return {"coding": [{"system": _CODES, "code": code}], "text": label}
