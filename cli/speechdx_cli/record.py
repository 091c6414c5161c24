"""`speechdx record`."""

import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from speechdx.errors import OptionError
from speechdx_cli import flags
from speechdx_cli.terminal import EXIT_BAD_INPUT, TERMINATING_SIGNALS, ProgressDisplay, print_note

_METER_CELLS = 20
_METER_RANGE_DB = 60


def record_visit(
    speech_options: flags.SpeechOptions,
    scoring_options: flags.ScoringOptions,
    visit_options: flags.VisitOptions,
    patient_options: flags.PatientOptions,
    output_options: flags.OutputOptions,
    model_options: flags.ModelOptions,
    save: Annotated[
        Path | None,
        typer.Option(metavar="FILE.wav", help="Save the audio as it arrives, to survive a crash."),
    ] = None,
    microphone: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The input device: its number, or part of its name."),
    ] = None,
) -> None:
    """Screen from the microphone, transcribing while the patient speaks. Press Enter to stop."""
    from speechdx.batch import Visit
    from speechdx.io.media.microphone import Microphone
    from speechdx.tasks.registry import get_task
    from speechdx.types.notice import Notice
    from speechdx_cli.batches import wrap_unexpected_errors
    from speechdx_cli.destinations import check_writable
    from speechdx_cli.output_writer import OutputWriter
    from speechdx_cli.recording_buffer import RecordingBuffer

    if save and (save.exists() or save.suffix.lower() != ".wav"):
        raise OptionError(f"--save needs a .wav file that does not exist yet, not {save}.")
    if save:
        check_writable(save.parent, save)
    # The name appears on reports, so it must differ between patients.
    name = time.strftime("live-%Y%m%d-%H%M%S")
    source = save or Path(name)
    writer = OutputWriter([Visit(source, source.parent)], output_options)
    writer.check_outputs_absent()
    recorder = Microphone(microphone)
    speech_options = speech_options.with_bundle_task(model_options.model)
    with ProgressDisplay() as progress:
        groups = (speech_options, scoring_options, visit_options, patient_options, model_options)
        screener = flags.make_screener(
            *groups, progress=progress, detail=bool(output_options.report)
        )
        screener.warm_up()

    # From here on, Enter or a signal stops only the recording, as the test cannot be repeated.
    with _capture_stop_requests() as should_stop, screener.start(recorder.sample_rate) as session:
        buffer, is_written = RecordingBuffer(recorder.sample_rate, save), False
        try:
            print_note(get_task(speech_options.task_or_default).instructions)
            with recorder:
                print_note("Recording. Press Enter to stop.")
                for block in recorder.iter_blocks(should_stop):
                    buffer.append_block(block)
                    session.feed(block)
                    _draw_meter(session.level, session.seconds, len(session.words))
            print_note("")
            with wrap_unexpected_errors():
                result = session.finish()
            microphone_warnings = tuple(Notice("microphone", fault) for fault in recorder.warnings)
            result = replace(
                result, source=str(source), warnings=result.warnings + microphone_warnings
            )
            with writer:
                writer.write_result(0, result)
            is_written = not writer.failed_output_count
        finally:
            buffer.close()
            if not is_written or buffer.has_write_error:
                buffer.recover_recording(f"{name}.wav")
    raise typer.Exit(EXIT_BAD_INPUT) if buffer.has_write_error else writer.make_exit()


@contextmanager
def _capture_stop_requests() -> Iterator[Callable[[], bool]]:
    """Yield a predicate that is true once Enter, Ctrl-C or a terminating signal is received."""
    stop_event = threading.Event()

    def wait_for_enter() -> None:
        # Unbuffered, so that this thread holds no buffer lock at interpreter exit.
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as stdin:
            if stdin.readline():
                stop_event.set()

    threading.Thread(target=wait_for_enter, daemon=True).start()
    with ExitStack() as stack:
        for signal_number in (signal.SIGINT, *TERMINATING_SIGNALS):
            previous_handler = signal.signal(signal_number, lambda *_: stop_event.set())
            stack.callback(signal.signal, signal_number, previous_handler)
        yield stop_event.is_set


def _draw_meter(level: float, seconds: float, word_count: int) -> None:
    from speechdx.reports.formatting import format_clock

    if sys.stderr.isatty():
        fraction = 1 + 20 * math.log10(max(level, 1e-6)) / _METER_RANGE_DB
        meter = ("#" * round(_METER_CELLS * fraction)).ljust(_METER_CELLS)
        with suppress(OSError):  # The terminal has been closed.
            typer.echo(
                f"\r{format_clock(seconds)} [{meter}] {word_count} words so far", nl=False, err=True
            )
