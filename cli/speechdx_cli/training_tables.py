"""Prints a corpus and its evaluation in the terminal."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table

from speechdx.nlp.printable import to_printable
from speechdx.types.result import DISCLAIMER
from speechdx_cli.messages import format_for_cli
from speechdx_cli.terminal import print_note

if TYPE_CHECKING:
    from speechdx_training.corpora.corpus import Corpus, SkippedFile
    from speechdx_training.evaluate.evaluation import Evaluation
    from speechdx_training.evaluate.summary import TextTable

_UNLIMITED_WIDTH = 1000


def print_corpus(corpus: Corpus, asr_model: str) -> None:
    from speechdx_training.evaluate.summary import build_people_table

    source = f"speech recognition ({asr_model})" if corpus.recognised else "the transcripts"
    print_note(f"Found: {corpus.layout}, for {corpus.task}. The words come from {source}.")
    if corpus.entries:
        _print_table(build_people_table(corpus.entries, corpus.display_names), stderr=True)
    print_skipped(corpus.skipped, corpus.root)
    for note in corpus.notes:
        print_note(note)


def print_skipped(skipped: Sequence[SkippedFile], root: Path) -> None:
    for entry in skipped:
        print_note(f"Skipped {os.path.relpath(entry.path, root)}: {format_for_cli(entry.reason)}")


def print_evaluation(evaluation: Evaluation, *, confounds: bool) -> None:
    from speechdx_training.evaluate.summary import iter_evaluation_tables

    for table in iter_evaluation_tables(evaluation, confounds=confounds):
        _print_table(table)
    print_verdict(evaluation)


def print_verdict(evaluation: Evaluation) -> None:
    """Print the warnings, the evidence level, and the outcomes that the model may report."""
    claims = evaluation.claims
    for warning in evaluation.warnings:
        typer.secho(f"Warning: {to_printable(format_for_cli(warning))}", fg="yellow")
    verdict = [f"Evidence: {claims.evidence}.", *claims.shortcomings]
    if claims.evidence != "evaluated":
        verdict.append("This model gives no screening outcome.")
    elif claims.modalities and len(evaluation.classes) > 2:
        inputs = "; ".join(" + ".join(modalities) for modalities in claims.modalities)
        types = ", ".join(claims.nameable_types) or "none"
        verdict.append(
            f"Inputs that get an outcome: {inputs}. Aphasia types that it may name: {types}."
        )
    typer.secho(" ".join(verdict), bold=True)
    typer.echo(DISCLAIMER)


def _print_table(content: TextTable, *, stderr: bool = False) -> None:
    label_heading, *value_headings = content.header
    columns = [
        Column(label_heading, overflow="fold"),
        *(Column(heading, justify="right", overflow="fold") for heading in value_headings),
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in content.rows:
        table.add_row(*map(to_printable, row))
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    # Piped output would otherwise be wrapped at 80 columns.
    if not console.is_terminal:
        console.width = _UNLIMITED_WIDTH
    console.print(f"\n{content.title}", style="bold")
    console.print(table)
    console.print(f"{content.note}\n" if content.note else "", style="dim")
