"""`speechdx compare`."""

from pathlib import Path
from typing import Annotated

import typer

from speechdx_cli.terminal import print_note


def compare_visits(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="RESULT.json...", help="Results saved from `screen --json`."),
    ],
    task: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The task to compare, if the files hold several."),
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print one line of JSON.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write an HTML report with a chart.")
    ] = None,
    overwrite: Annotated[
        bool,
        typer.Option("--overwrite", help="Replace a file that is not this comparison's report."),
    ] = False,
) -> None:
    """Show how one patient changed between visits, from stored results."""
    import speechdx
    from speechdx.io.results import read_results
    from speechdx.reports import write_comparison
    from speechdx_cli.comparison_view import print_comparison
    from speechdx_cli.destinations import check_not_inputs, check_suffix

    if report:
        check_suffix(report, (".html", ".htm"))
        check_not_inputs([report], files)
    results = [result for file in dict.fromkeys(files) for result in read_results(file)]
    comparison = speechdx.compare(results, task=task)
    try:
        if json:
            typer.echo(comparison.to_json())
        else:
            print_comparison(comparison)
    finally:  # Write the report even if stdout is a closed pipe, as with `head`.
        if report:
            write_comparison(comparison, report, overwrite=overwrite)
            print_note(f"Wrote {report}")
