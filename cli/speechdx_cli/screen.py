"""`speechdx screen`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

import speechdx
from speechdx.errors import DeviceError, ModelError, SpeechdxError
from speechdx_cli import flags
from speechdx_cli.terminal import ProgressDisplay, print_note


def screen_inputs(
    inputs: Annotated[
        list[Path],
        typer.Argument(help="Recordings, transcripts, directories, or a CSV or Excel sheet."),
    ],
    speech_options: flags.SpeechOptions,
    scoring_options: flags.FileScoringOptions,
    selection_options: flags.SelectionOptions,
    visit_options: flags.VisitOptions,
    patient_options: flags.PatientOptions,
    output_options: flags.OutputOptions,
    model_options: flags.ModelOptions,
) -> None:
    """Screen recordings or transcripts.

    The exit code is 0 if every input is scored, 2 on an error, and 3 if an input is not scored.
    """
    from speechdx.batch import Visit, is_sheet, split_by_task
    from speechdx.io.transcripts.reading import is_transcript
    from speechdx_cli.batches import collect_visits, wrap_unexpected_errors
    from speechdx_cli.output_writer import OutputWriter
    from speechdx_cli.result_view import format_result_line

    cli_options = {
        **asdict(scoring_options),
        **asdict(selection_options),
        **asdict(visit_options),
        **asdict(patient_options),
    }
    visits = collect_visits(inputs, cli_options)
    is_single_input = len(visits) == 1
    speech_options = speech_options.with_bundle_task(model_options.model)
    # A bundle is for one task, so with `--model` the tasks in the file are ignored.
    if speech_options.task is None and model_options.model is None:
        visits = [task_visit for visit in visits for task_visit in split_by_task(visit)]
    sheets = [path for path in inputs if is_sheet(path)]
    writer = OutputWriter(visits, output_options, sheets, brief=bool(sheets) and len(visits) > 1)
    progress = ProgressDisplay()
    screeners: dict[str, speechdx.Screener] = {}

    def get_screener(task: str) -> speechdx.Screener:
        if not screeners:
            groups = (
                replace(speech_options, task=task),
                scoring_options,
                selection_options,
                visit_options,
                patient_options,
                model_options,
            )
            detail = output_options.report is not None
            screeners[task] = flags.make_screener(*groups, progress=progress, detail=detail)
        elif task not in screeners:
            screeners[task] = next(iter(screeners.values())).with_task(
                task, model=model_options.model
            )
        return screeners[task]

    def screen_visit(visit: Visit, task: str) -> speechdx.Result:
        if visit.error:
            raise visit.error
        options = visit.options.copy()
        # In a batch, `--checked` applies only to the visits that have a transcript.
        if len(visits) > 1 and not (is_transcript(visit.source) or "transcript" in options):
            options["checked"] = False
        with progress, wrap_unexpected_errors():
            return get_screener(task).screen(visit.source, **options)

    # An invalid option or bundle would fail every input, so detect it before the first.
    if not all(visit.task for visit in visits):
        get_screener(speech_options.task_or_default)
    summary_lines = []
    with writer:
        for index, visit in enumerate(visits):
            task = visit.task or speech_options.task_or_default
            try:
                result = screen_visit(visit, task)
            except ModelError, DeviceError:  # These would fail every remaining input too.
                raise
            except SpeechdxError as error:
                writer.write_failure(index, error, task)
            else:
                writer.write_result(index, result)
                summary_lines.append(format_result_line(result))
    if is_single_input and len(summary_lines) > 1 and not (output_options.json or sheets):
        for line in summary_lines:
            print_note(line)
    raise writer.make_exit()
