"""Terminal layout helpers for results and comparisons."""

from collections.abc import Iterable

import typer
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from speechdx.nlp.printable import to_printable

_MAX_WIDTH = 88


def print_sections(sections: Iterable[RenderableType]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = min(console.width, _MAX_WIDTH) if console.is_terminal else _MAX_WIDTH
    # Capture the output, because rich exits the process on a broken pipe.
    with console.capture() as capture:
        for line in console.render_lines(Group(*sections), pad=False):
            text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
            text.rstrip()
            console.print(text)
    typer.echo(capture.get(), nl=False)


def build_section(title: str, *parts: RenderableType, style: str = "bold") -> Group:
    body = Padding(Group(*parts), (0, 0, 1, 2), expand=False)
    return Group(Text(to_printable(title), style), body)


def build_bullet_list(messages: Iterable[str]) -> Table:
    table = Table.grid(padding=(0, 1))
    for message in messages:
        table.add_row("-", to_printable(message))
    return table


def build_labeled_table(rows: Iterable[tuple[str, str]]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    for label, text in rows:
        table.add_row(to_printable(label), to_printable(text))
    return table
