"""`speechdx report`."""

from pathlib import Path
from typing import Annotated

import typer

from speechdx.errors import InputError
from speechdx_cli import flags


def report_results(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="RESULT.json...", help="Results saved from `screen --json`."),
    ],
    output_options: flags.OutputOptions,
) -> None:
    """Show stored results, or write them as HTML, FHIR or CSV, without screening again."""
    from speechdx import Result
    from speechdx.batch import Visit
    from speechdx.io.results import read_results
    from speechdx.tasks.registry import get_task
    from speechdx_cli.output_writer import OutputWriter

    entries: list[tuple[Visit, Result | InputError]] = []
    for file in dict.fromkeys(files):
        try:
            results = read_results(file)
            for result in results:
                get_task(result.task)
        except InputError as error:
            entries.append((Visit(file, file.parent), error))
            continue
        for result in results:
            # Outputs are named after the file or, if it holds many results, after their sources.
            source = file if len(results) == 1 else Path(result.source)
            entries.append((Visit(source, source.parent, task=result.task), result))
    with OutputWriter([visit for visit, _ in entries], output_options, files) as writer:
        for index, (_, entry) in enumerate(entries):
            if isinstance(entry, InputError):
                writer.write_failure(index, entry)
            else:
                writer.write_result(index, entry)
    raise writer.make_exit()
