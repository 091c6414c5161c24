"""Validates a visit's recording or transcript, and removes its file name, which may identify."""

from dataclasses import replace
from pathlib import Path, PureWindowsPath

from speechdx import InputError, Result
from speechdx.integration import MEDIA_SUFFIXES, TRANSCRIPT_SUFFIXES, Options, read_audio
from speechdx_app.errors import ApiError
from speechdx_app.options import VisitOptions
from speechdx_app.store.records import Visit

_PDF_AND_IMAGE_SIGNATURES = (b"%PDF-", b"\xff\xd8\xff", b"\x89PNG")


def anonymize_filename(filename: str) -> str:
    """Return a generic name with the same suffix, from which the SDK detects a transcript."""
    suffix = PureWindowsPath(filename).suffix.lower()
    if suffix in TRANSCRIPT_SUFFIXES:
        return f"transcript{suffix}"
    # An unknown suffix is dropped, because "Ann.Lee" has the suffix ".Lee".
    return f"recording{suffix}" if suffix in MEDIA_SUFFIXES else "recording"


def anonymize_visit(visit: Visit) -> Visit:
    """Replace the upload's file name, which earlier releases stored."""
    if not visit.source:
        return visit
    source, error = anonymize_filename(visit.source), visit.error
    if error:
        error = error.model_copy(update={"message": error.message.replace(visit.source, source)})
    return visit.model_copy(update={"source": source, "error": error})


def anonymize_result(result: Result) -> Result:
    """Replace the upload's file name, which earlier releases stored."""
    if (source := anonymize_filename(result.source)) == result.source:
        return result
    warnings = tuple(
        replace(warning, message=warning.message.replace(result.source, source))
        for warning in result.warnings
    )
    machine = result.machine and anonymize_result(result.machine)
    return replace(result, source=source, warnings=warnings, machine=machine)


def validate_upload(path: Path, options: VisitOptions) -> None:
    """Reject a file that is neither a transcript nor decodable audio."""
    with path.open("rb") as file:
        if not (header := file.read(8)):
            raise ApiError("unreadable_file", "This file is empty, so it was not kept.", 422)
    if path.suffix in TRANSCRIPT_SUFFIXES:
        is_supported = not header.startswith(_PDF_AND_IMAGE_SIGNATURES)
    else:
        is_supported = _has_audio(path, None, 1) or _has_audio(path, options.start, options.end)
    if not is_supported:
        message = (
            "This file has no readable sound and is not a supported transcript, so it was not "
            "kept. For a photo, a PDF or another document, save the words as .docx or .txt."
        )
        raise ApiError("unreadable_file", message, 422)


def _has_audio(path: Path, start: float | None, end: float | None) -> bool:
    """An error other than `bad_media`, such as `cut_short`, is left for the screening to report."""
    try:
        read_audio(path, Options(start=start, end=end))
    except InputError as error:
        return error.code != "bad_media"
    return True
