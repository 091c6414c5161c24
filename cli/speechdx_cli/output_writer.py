"""Prints each result and writes the requested files. One failed output does not stop the others."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

import typer

from speechdx import reports
from speechdx.batch import Visit
from speechdx.errors import OutputError, SpeechdxError
from speechdx.reports.csv_row import build_failure_cells, build_result_cells
from speechdx.reports.fhir import DEFAULT_IDENTIFIER_SYSTEM, check_identifier_system
from speechdx.reports.output_fingerprint import check_replaceable
from speechdx.reports.spreadsheet import ResultTable
from speechdx.types.notice import Notice
from speechdx.types.result import Result
from speechdx_cli.destinations import (
    check_not_inputs,
    check_suffix,
    check_writable,
    resolve_output_paths,
)
from speechdx_cli.flags import OutputOptions
from speechdx_cli.messages import format_for_cli, format_list
from speechdx_cli.result_view import format_result_line, print_result
from speechdx_cli.terminal import (
    EXIT_BAD_INPUT,
    EXIT_NOT_SCORED,
    discard_stdout,
    print_error,
    print_note,
)


class OutputWriter:
    """Validates the output paths on construction, before any input is screened.

    Args:
        visits: Every input. `write_result` and `write_failure` take an index into it.
        options: The requested outputs.
        inputs: Files that no output may replace, in addition to the files of `visits`.
        brief: Show one line for each result.
    """

    def __init__(
        self,
        visits: Sequence[Visit],
        options: OutputOptions,
        inputs: Iterable[Path] = (),
        *,
        brief: bool = False,
    ) -> None:
        self._visits, self._options, self._brief = visits, options, brief
        self._identifier_system = options.identifier_system or DEFAULT_IDENTIFIER_SYSTEM
        check_identifier_system(self._identifier_system)
        report, fhir, csv = options.report, options.fhir, options.csv
        self._report_paths = (
            resolve_output_paths(visits, report, (".html", ".htm")) if report else []
        )
        self._fhir_paths = resolve_output_paths(visits, fhir, (".json",)) if fhir else []
        output_files = [*self._report_paths, *self._fhir_paths, *([csv] if csv else [])]
        check_not_inputs(
            output_files, [*inputs, *(file for visit in visits for file in visit.files)]
        )
        if csv:
            check_suffix(csv, (".csv", ".txt", ""))
            check_writable(csv.parent, csv)
        self._table = ResultTable(csv, overwrite=options.overwrite) if csv else None
        self._has_files = bool(output_files)
        self._row_count = self._failed_input_count = self._not_scored_count = 0
        self.failed_output_count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._table and self._row_count:
            with self._report_write_status():
                if duplicate_sources := self._table.close():
                    print_note(
                        f"{self._options.csv} also keeps an earlier row, with another patient, "
                        f"date or content, for: {format_list(duplicate_sources)}. "
                        "Delete it if it was a mistake."
                    )
            print_note(
                f"Wrote {self._row_count} row{'s' * (self._row_count > 1)} in {self._options.csv}"
            )

    def check_outputs_absent(self) -> None:
        """Raise if a report or FHIR file exists: a live visit can have no earlier outputs."""
        if not self._options.overwrite:
            for path in (*self._report_paths, *self._fhir_paths):
                check_replaceable(path, None)

    def write_result(self, index: int, result: Result) -> None:
        options, cli_result = self._options, _format_notices_for_cli(result)
        self._not_scored_count += result.outcome == "not_scored"
        if self._table:
            with self._report_write_status():
                self._table.add(build_result_cells(result), self._visits[index].columns)
                self._row_count += 1
        self._print_result(result, cli_result)
        if self._report_paths:
            with self._report_write_status(self._report_paths[index]) as path:
                reports.write_html(
                    cli_result, path, audio=options.audio, overwrite=options.overwrite
                )
        if self._fhir_paths:
            with self._report_write_status(self._fhir_paths[index]) as path:
                reports.write_fhir(
                    cli_result,
                    path,
                    identifier_system=self._identifier_system,
                    overwrite=options.overwrite,
                )

    def write_failure(self, index: int, error: SpeechdxError, task: str = "") -> None:
        visit = self._visits[index]
        self._failed_input_count += 1
        print_error(error, visit.source)
        if self._table:
            message = format_for_cli(str(error))
            cells = build_failure_cells(
                visit.source, task, visit.options, code=error.code, message=message
            )
            with self._report_write_status():
                self._table.add(cells, visit.columns)
                self._row_count += 1

    def make_exit(self) -> typer.Exit:
        if self._failed_input_count and len(self._visits) > 1:
            print_note(f"{self._failed_input_count} of {len(self._visits)} inputs failed.")
        if self._failed_input_count or self.failed_output_count:
            return typer.Exit(EXIT_BAD_INPUT)
        return typer.Exit(EXIT_NOT_SCORED if self._not_scored_count else 0)

    def _print_result(self, result: Result, cli_result: Result) -> None:
        try:
            if self._options.json:
                typer.echo(result.to_json())
            elif self._brief:
                typer.echo(format_result_line(cli_result))
            else:
                print_result(cli_result)
        except OSError as error:
            # The pipe is closed, as by `head`, or the disk is full. Still write the files.
            discard_stdout()
            if not self._has_files:
                raise
            if not isinstance(error, BrokenPipeError):
                self.failed_output_count += 1
                print_error(error)

    @contextmanager
    def _report_write_status(self, path: Path = Path()) -> Iterator[Path]:
        """Print and count an `OutputError` instead of raising it. On success, print `path`."""
        try:
            yield path
        except OutputError as error:
            self.failed_output_count += 1
            print_error(error)
        else:
            if path.name and not self._brief:
                print_note(f"Wrote {path}")


def _format_notices_for_cli(result: Result) -> Result:
    def format_messages(notices: Iterable[Notice]) -> tuple[Notice, ...]:
        return tuple(replace(notice, message=format_for_cli(notice.message)) for notice in notices)

    return replace(
        result,
        reasons=format_messages(result.reasons),
        warnings=format_messages(result.warnings),
        notes=format_messages(result.notes),
        no_finding=format_messages([result.no_finding])[0] if result.no_finding else None,
    )
