"""Batch handling shared by `screen` and `transcribe`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import cast

from speechdx.batch import PER_VISIT_OPTIONS, Visit, find_visits
from speechdx.errors import OptionError, SpeechdxError
from speechdx.types.options import OptionValues
from speechdx_cli.messages import format_list
from speechdx_cli.terminal import print_note


def collect_visits(inputs: Sequence[Path], options: Mapping[str, object]) -> list[Visit]:
    """Find the visits in `inputs`, and print the files and columns that are not used.

    Raises `OptionError` if `options` sets a per-visit option and there are several visits.
    """
    visits, skipped_paths = find_visits(inputs)
    visit_options = {
        name: options[name] for name in PER_VISIT_OPTIONS if options.get(name) is not None
    }
    if visit_options and len(visits) > 1:
        option = next(iter(visit_options))
        raise OptionError(
            f"`{option}` describes one visit, and there are {len(visits)}. Give only that "
            f"one, or list them in a sheet with the columns path and {option}."
        )
    # Command-line options override those derived from a directory or a sheet.
    visits = [
        replace(visit, options=cast(OptionValues, {**visit.options, **visit_options}))
        for visit in visits
    ]
    if skipped_paths:
        print_note(
            f"Skipped, as neither a recording nor a transcript: {format_list(skipped_paths)}"
        )
    if extra_columns := dict.fromkeys(heading for visit in visits for heading in visit.columns):
        print_note(
            f"These columns are passed through, and change nothing: {format_list([*extra_columns])}"
        )
    return visits


@contextmanager
def wrap_unexpected_errors() -> Iterator[None]:
    """Convert any exception to `SpeechdxError`, so that a bug does not abort a whole batch."""
    try:
        yield
    except SpeechdxError:
        raise
    except Exception as error:
        message = f"speechdx failed on this input ({type(error).__name__}: {error})."
        raise SpeechdxError(message) from error
