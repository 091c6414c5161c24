"""What a host application, such as the server of `speechdx serve`, needs beyond screening.

It covers the tasks, languages and input limits, private files, audio I/O, in-memory renderers,
the report's templates, and the types nested in a `Result`. Importing it loads the audio and
template libraries, which `import speechdx` does not.
"""

from speechdx.bundle.defaults import STARTER, get_starter_directory, read_bundle_task
from speechdx.errors import ErrorCode, OptionError
from speechdx.files import (
    PRIVATE_DIRECTORY_MODE,
    PRIVATE_FILE_MODE,
    ensure_private_directory,
    open_private,
    wrap_write_errors,
)
from speechdx.io.media.audio import read_audio
from speechdx.io.media.wav_writer import WavWriter
from speechdx.io.transcripts.reading import TRANSCRIPT_SUFFIXES
from speechdx.io.transcripts.writing import format_transcript
from speechdx.limits import MAX_SCORED_SECONDS
from speechdx.nlp.languages import LANGUAGES
from speechdx.nlp.printable import replace_control_characters
from speechdx.reports.audio_encoding import encode_wav
from speechdx.reports.changes import describe_word_change
from speechdx.reports.fhir import DEFAULT_IDENTIFIER_SYSTEM, check_identifier_system, render_fhir
from speechdx.reports.formatting import format_clock, format_value, get_main_measure
from speechdx.reports.marked_text import MarkedWord
from speechdx.reports.page import (
    build_comparison_context,
    build_report_context,
    create_environment,
    read_asset,
    render_page,
)
from speechdx.reports.spreadsheet import render_csv
from speechdx.tasks.registry import DEFAULT_TASK, TASK_MODULES, get_task
from speechdx.types.detail import Detail, Explanation
from speechdx.types.media_suffixes import MEDIA_SUFFIXES
from speechdx.types.notice import Notice
from speechdx.types.options import MAX_AGE, MAX_EDUCATION_YEARS, Options
from speechdx.types.result import Item, Level, Measure
from speechdx.types.serialization import to_json_values
from speechdx.types.transcript import Origin, Speaker, join_words

__all__ = [
    "DEFAULT_IDENTIFIER_SYSTEM",
    "DEFAULT_TASK",
    "LANGUAGES",
    "MAX_AGE",
    "MAX_EDUCATION_YEARS",
    "MAX_SCORED_SECONDS",
    "MEDIA_SUFFIXES",
    "PRIVATE_DIRECTORY_MODE",
    "PRIVATE_FILE_MODE",
    "STARTER",
    "TASK_MODULES",
    "TRANSCRIPT_SUFFIXES",
    "Detail",
    "ErrorCode",
    "Explanation",
    "Item",
    "Level",
    "MarkedWord",
    "Measure",
    "Notice",
    "OptionError",
    "Options",
    "Origin",
    "Speaker",
    "WavWriter",
    "build_comparison_context",
    "build_report_context",
    "check_identifier_system",
    "create_environment",
    "describe_word_change",
    "encode_wav",
    "ensure_private_directory",
    "format_clock",
    "format_transcript",
    "format_value",
    "get_main_measure",
    "get_starter_directory",
    "get_task",
    "join_words",
    "open_private",
    "read_asset",
    "read_audio",
    "read_bundle_task",
    "render_csv",
    "render_fhir",
    "render_page",
    "replace_control_characters",
    "to_json_values",
    "wrap_write_errors",
]
