"""Recognize form fields, such as "Patient ID" and "Date of visit"."""

import re

from speechdx.io.transcripts.roles import normalize_label

_PATIENT_TERMS = "patient|participant|subject|client|pt"
_VISIT_TERMS = "visit|session|recording|test|testing|interview|assessment|exam|examination"
_ID_NAMES = (
    rf"(?:{_PATIENT_TERMS})(?: s)? ?id",
    rf"(?:{_PATIENT_TERMS})(?: s)? (?:number|no|code)",
    "id",
    "mrn",
)
_DATE_NAMES = (rf"(?:{_VISIT_TERMS}) date|date of (?:{_VISIT_TERMS})", "date", "recorded")
_MISSING_VALUES = frozenset({"n/a", "na", "none", "unknown", "redacted", "xxx"})
_FIELD_NAME = (
    "|".join((*_ID_NAMES, *_DATE_NAMES))
    + rf"|(?:{_PATIENT_TERMS}|study)(?: s)? (?:name|number|no|code)"
    r"|(?:\w+ )?(?:id|date)|date of \w+|name|dob|age|sex|gender|task|title|file|recording"
    r"|duration|session|visit|diagnosis"
)
# A further field on the same line starts at a known field name, or at any name after a separator.
_FIELD_BOUNDARY = re.compile(
    r"(?<!:)(?:\t|[,;] | [|-] )(?=[A-Z][\w ]{0,30}:(?!\d))"
    rf"|(?<=[\d_])[ \t](?=(?i:{_FIELD_NAME})[:\t])|\t(?=(?i:{_FIELD_NAME}):)"
)


def is_field_name(name: str) -> bool:
    return re.fullmatch(_FIELD_NAME, normalize_label(name)) is not None


def rank_id_field(name: str, value: str) -> int | None:
    """Return the field's priority as a patient ID (0 is highest), or None if it is not one."""
    if (
        not re.fullmatch(r"\w[^:]*", value)
        or is_field_name(value)
        or value.lower() in _MISSING_VALUES
    ):
        return None
    # "Patient: P017" is an ID, but "Patient: Mary Smith" and "Patient: 72F" are not.
    if re.fullmatch(_PATIENT_TERMS, normalize_label(name)) and re.fullmatch(
        r"[A-Za-z]+[-_]?\d\S*", value
    ):
        return len(_ID_NAMES)
    return _find_pattern_index(name, _ID_NAMES)


def rank_date_field(name: str) -> int | None:
    """Return the field's priority as the visit date (0 is highest), or None if it is not one."""
    return _find_pattern_index(name, _DATE_NAMES)


def _find_pattern_index(name: str, patterns: tuple[str, ...]) -> int | None:
    indices = (
        index
        for index, pattern in enumerate(patterns)
        if re.fullmatch(pattern, normalize_label(name))
    )
    return next(indices, None)


def parse_field(field: str) -> tuple[str, str]:
    """Return the name and value of a "Name: value" string."""
    name, _, value = field.partition(":")
    return name.strip(), value.strip()


def split_fields(line: str) -> list[str]:
    """Split `line` into "Name: value" strings."""
    return [re.sub(r"^([^:\t]+)\t", r"\1: ", field) for field in _FIELD_BOUNDARY.split(line)]
