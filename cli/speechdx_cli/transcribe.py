"""`speechdx transcribe`."""

import json as jsonlib
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from speechdx.errors import DeviceError, InputError, ModelError, OutputError, SpeechdxError
from speechdx.nlp.printable import to_printable
from speechdx_cli import flags
from speechdx_cli.messages import format_for_cli
from speechdx_cli.terminal import (
    EXIT_BAD_INPUT,
    EXIT_NOT_SCORED,
    ProgressDisplay,
    print_error,
    print_note,
)

if TYPE_CHECKING:
    from speechdx.batch import Visit
    from speechdx.types.speech import TranscribedRecording

_SUFFIX_BY_FORMAT = {"cha": ".cha", "textgrid": ".TextGrid", "txt": ".txt"}


def transcribe_inputs(
    inputs: Annotated[
        list[Path], typer.Argument(help="Recordings, directories, or a CSV or Excel sheet.")
    ],
    speech_options: flags.SpeechOptions,
    selection_options: flags.SelectionOptions,
    visit_options: flags.VisitOptions,
    model_options: flags.ModelOptions,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="Write to a .cha, .TextGrid or .txt file, or a directory, instead of printing.",
        ),
    ] = None,
    output_format: Annotated[
        str,
        typer.Option(
            "--format", metavar="NAME", help="The format for a directory: cha, TextGrid or txt."
        ),
    ] = "cha",
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace existing transcripts.")
    ] = False,
    json: flags.JsonOption = False,
) -> None:
    """Transcribe recordings as `screen` does: verbatim, with fillers and repetitions."""
    from speechdx.io.transcripts.reading import is_transcript
    from speechdx_cli.batches import collect_visits, wrap_unexpected_errors

    visits = collect_visits(inputs, {**asdict(selection_options), **asdict(visit_options)})
    # Skip transcripts found in a directory. One that is listed in `inputs` is converted.
    visits = [
        visit for visit in visits if visit.source in inputs or not is_transcript(visit.source)
    ]
    if not visits:
        raise InputError("There is no recording to transcribe.")
    paths = (
        _resolve_transcript_paths(visits, output, output_format, selection_options.segments)
        if output
        else []
    )
    progress = ProgressDisplay()
    speech_options = speech_options.with_bundle_task(model_options.model)
    screener = flags.make_screener(
        speech_options, selection_options, visit_options, model_options, progress=progress
    )
    is_batch, exit_codes = len(visits) > 1, {0}
    for index, visit in enumerate(visits):
        path = paths[index] if paths else None
        try:
            if (
                path
                and not overwrite
                and (existing_path := _find_existing_transcript(path, visit, is_batch))
            ):
                message = (
                    f"{existing_path} exists, and may hold corrections. "
                    "Add --overwrite to replace it."
                )
                if not is_batch:
                    raise OutputError(message, "would_overwrite")
                print_note(message)
                continue
            if visit.error and not visit.has_several_transcripts:
                raise visit.error
            with progress, wrap_unexpected_errors():
                recording = screener.transcribe(visit.source, **visit.drop_transcript().options)
            exit_codes.add(_emit_transcript(recording, path, as_json=json, with_name=is_batch))
        except ModelError, DeviceError:  # These would fail every remaining input too.
            raise
        except SpeechdxError as error:
            print_error(error, visit.source)
            exit_codes.add(EXIT_BAD_INPUT)
    raise typer.Exit(EXIT_BAD_INPUT if EXIT_BAD_INPUT in exit_codes else max(exit_codes))


def _find_existing_transcript(path: Path, visit: Visit, is_batch: bool) -> Path | None:
    """In a batch, other formats count too: a recording with two transcripts is not screened."""
    if path.exists():
        return path
    paired_path = Path(visit.options.get("transcript") or path)
    is_same_directory = (
        paired_path.exists() and paired_path.parent.resolve() == path.parent.resolve()
    )
    return paired_path if is_batch and is_same_directory else None


def _resolve_transcript_paths(
    visits: list[Visit], output: Path, output_format: str, segments: Path | None
) -> list[Path]:
    from speechdx_cli.destinations import check_not_inputs, resolve_output_paths

    if (suffix := _SUFFIX_BY_FORMAT.get(output_format.lower().lstrip("."))) is None:
        raise InputError(f"--format is cha, TextGrid or txt, not '{output_format}'.", "bad_option")
    paths = resolve_output_paths(
        visits, output, list(dict.fromkeys([suffix, *_SUFFIX_BY_FORMAT.values()]))
    )
    input_files = (file for visit in visits for file in visit.drop_transcript().files)
    check_not_inputs(paths, [*filter(None, [segments]), *input_files])
    return paths


def _emit_transcript(
    recording: TranscribedRecording, path: Path | None, *, as_json: bool, with_name: bool
) -> int:
    """Write or print one transcript, and return its exit code."""
    from speechdx import messages
    from speechdx.io.source_validation import encode_loudness_envelope
    from speechdx.io.transcripts.writing import write_transcript
    from speechdx.types.provenance import get_timestamp
    from speechdx.types.transcript import join_words

    transcript, date = recording.transcript, recording.date or get_timestamp()
    notices = [*recording.warnings, *recording.notes]
    if recording.foreign_language:
        notices.append(
            messages.describe_wrong_language(recording.foreign_language, transcript.language)
        )
    elif not transcript.words:
        notices.append(messages.describe_no_speech(recording))
    for notice in notices:
        print_note(f"{recording.source if with_name else 'Note'}: {format_for_cli(notice.message)}")
    if path and transcript.words:
        start_time = transcript.words[0].start or 0
        write_transcript(
            transcript,
            path,
            source=recording.source,
            patient_id=recording.patient_id,
            date=date,
            loudness_envelope=encode_loudness_envelope(recording.audio, start_time)
            if recording.audio
            else None,
        )
        print_note(f"Wrote {path}")
    if as_json:
        metadata = {
            "source": recording.source,
            "patient_id": recording.patient_id,
            "date": date[:10],
        }
        typer.echo(jsonlib.dumps({**transcript.to_dict(), **metadata}))
    elif not path:
        if with_name:
            typer.echo(f"# {to_printable(recording.source)}")
        has_examiner = len(transcript.participant_words) < len(transcript.words)
        for words in transcript.split_utterances():
            label = f"{words[0].speaker.title()}: " if has_examiner else ""
            typer.echo(label + to_printable(join_words(words)))
    return 0 if transcript.words else EXIT_NOT_SCORED
