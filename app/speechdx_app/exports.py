"""Renders visits as downloadable files and ZIP archives, in memory."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any, Literal, get_args

from speechdx import Result
from speechdx.integration import format_transcript, render_csv, render_fhir, render_page
from speechdx_app.source_files import anonymize_filename, anonymize_visit
from speechdx_app.store.records import Patient, Visit
from speechdx_app.visit_service import VisitService

Format = Literal["report", "fhir", "chat", "csv", "json"]

SUFFIXES_AND_MEDIA_TYPES: dict[Format, tuple[str, str]] = {
    "report": (".html", "text/html"),
    "fhir": (".fhir.json", "application/fhir+json"),
    "chat": (".cha", "text/plain"),
    "csv": (".csv", "text/csv"),
    "json": (".json", "application/json"),
}
_BLOCK_BYTES = 1024**2


def build_file_stem(visit: Visit) -> str:
    """Return a stem that identifies the visit without naming the patient."""
    return f"{visit.options.date}-{visit.options.task}-{visit.id[:6]}"


def render_file(service: VisitService, visit: Visit, result: Result, format: Format) -> bytes:
    match format:
        case "report":
            text = render_page(result, audio=True)
        case "fhir":
            text = render_fhir(result, service.identifier_system)
        case "chat":
            name, recording = build_file_stem(visit), PurePath(result.source)
            text = format_transcript(
                result.transcript, name, recording, result.patient_id, result.date
            )
        case "csv":
            text = render_csv([result])
        case "json":
            text = result.to_json() + "\n"
    return text.encode(errors="replace")


def stream_archive(
    service: VisitService, patient: Patient, visits: Sequence[Visit]
) -> Iterator[bytes]:
    """Yield the visits' stored data as the chunks of a ZIP file, using no disk space."""
    buffer = _WriteBuffer()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("patient.json", patient.model_dump_json(indent=1))
        for visit in visits:
            stem = build_file_stem(visit)
            archive.writestr(f"{stem}/visit.json", anonymize_visit(visit).model_dump_json(indent=1))
            if result := service.load_result(visit):
                for format in get_args(Format):
                    name = f"{stem}/{stem}{SUFFIXES_AND_MEDIA_TYPES[format][0]}"
                    archive.writestr(name, render_file(service, visit, result, format))
            if source := service.store.find_source_path(visit):
                name = f"{stem}/{anonymize_filename(source.name)}"
                with (
                    source.open("rb") as file,
                    archive.open(name, "w", force_zip64=True) as entry,
                ):
                    while block := file.read(_BLOCK_BYTES):
                        entry.write(block)
                        yield buffer.drain()
            elif visit.source:
                message = "This visit's recording or transcript is missing from the data directory."
                archive.writestr(f"{stem}/MISSING-RECORDING.txt", message)
            yield buffer.drain()
    yield buffer.drain()


class _WriteBuffer(io.RawIOBase):
    """An unseekable stream that buffers writes until they are drained."""

    def __init__(self) -> None:
        self._blocks: list[bytes] = []

    def write(self, data: Any) -> int:
        self._blocks.append(bytes(data))
        return len(self._blocks[-1])

    def drain(self) -> bytes:
        blocks, self._blocks = self._blocks, []
        return b"".join(blocks)
