"""Regenerate the CLI, SDK and HTTP references: `python docs/generate_reference.py`.

Each reference replaces the text between `START_MARKER` and `END_MARKER` on its page.
"""

import dataclasses
import inspect
import re
from annotationlib import Format
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any
from unittest.mock import Mock

import typer.main

import speechdx
from speechdx import integration, reports
from speechdx_app.application import create_app
from speechdx_cli.main import app as cli_app

DOCS_DIRECTORY = Path(__file__).parent
START_MARKER = "<!-- generated:start -->"
END_MARKER = "<!-- generated:end -->"
API_PREFIX = "/api/v1/"
MEMBER_TYPES = (property, classmethod, staticmethod, FunctionType)


def join_lines(text: str | None) -> str:
    return " ".join((text or "").split())


def format_names(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def format_cli_parameter(parameter: Any) -> str:
    """Return the list item for one Typer argument or option."""
    help_text = join_lines(parameter.help)
    if parameter.param_type_name == "argument":
        return f"- `{parameter.metavar or parameter.name.upper()}`: {help_text}"
    usage = "/".join([*parameter.opts, *parameter.secondary_opts])
    if not parameter.is_flag:
        usage += f" {parameter.metavar or parameter.name.upper()}"
        if parameter.default is not None:
            help_text += f" Default: {parameter.default}."
    return f"- `{usage}`: {help_text}"


def render_cli_reference() -> Iterator[str]:
    """List each command's own parameters, then the shared options, grouped by their commands."""
    group: Any = typer.main.get_command(cli_app)
    commands_by_item: dict[str, list[str]] = defaultdict(list)
    for name, command in group.commands.items():
        for parameter in command.params:
            if parameter.param_type_name == "option" and not parameter.hidden:
                commands_by_item[format_cli_parameter(parameter)].append(name)
    shared_items = {item: names for item, names in commands_by_item.items() if len(names) > 1}

    yield "\n".join(["### speechdx\n", *map(format_cli_parameter, group.params)])
    for name, command in group.commands.items():
        items = [format_cli_parameter(param) for param in command.params if not param.hidden]
        yield f"### {name}"
        yield join_lines(command.help)
        yield "\n".join(item for item in items if item not in shared_items)

    items_by_commands: dict[str, list[str]] = defaultdict(list)
    for item, names in shared_items.items():
        items_by_commands[format_names(names)].append(item)
    yield "### Shared options"
    for command_names, items in items_by_commands.items():
        yield f"For {command_names}:"
        yield "\n".join(items)


def format_signature(function: Callable[..., object]) -> str:
    """Return the parameters and the return type. Parameter types are left to the type hints."""
    signature = inspect.signature(function, annotation_format=Format.STRING)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    text = str(inspect.Signature(parameters))
    # A default's repr may hold its memory address, which differs between runs.
    text = re.sub(r"<factory>|<.*? at 0x\w+>", "...", text)
    if signature.return_annotation in (signature.empty, "None"):
        return text
    return f"{text} -> {signature.return_annotation}"


def format_entry(usage: str, documented_object: object) -> str:
    """Return a list item, with the entries of a Google-style docstring's sections nested in it."""
    description, *sections = re.split(
        r"^(Args|Returns|Raises|Attributes):\n", inspect.getdoc(documented_object) or "", flags=re.M
    )
    lines = [f"- `{usage}`: {join_lines(description)}".removesuffix(": ")]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title in ("Returns", "Raises"):
            lines.append(f"  - {title}: {join_lines(body)}")
            continue
        for name, text in re.findall(r"([*\w]+): (.*?)(?=^ +[*\w]+: |\Z)", body, re.M | re.S):
            # A parameter that only refers to another function's is described there.
            if not re.fullmatch(r"As (listed )?for `\w+`\.", text.strip()):
                lines.append(f"  - `{name}`: {join_lines(text)}")
    return "\n".join(lines)


def list_public_members(cls: type) -> dict[str, Any]:
    """Return the public methods and properties that `cls` defines, by name."""
    return {
        name: getattr(cls, name)
        for name, member in vars(cls).items()
        if not name.startswith("_") and isinstance(member, MEMBER_TYPES)
    }


def format_class(cls: type) -> Iterator[str]:
    """Yield the entries for a class. The members of a dataclass are listed without docstrings."""
    name = cls.__name__
    members = list_public_members(cls)
    if issubclass(cls, BaseException):
        yield format_entry(f"{name}({', '.join(base.__name__ for base in cls.__bases__)})", cls)
    elif dataclasses.is_dataclass(cls):
        yield format_entry(name + format_signature(cls), cls)
        if members:
            yield f"  - Members: {format_names(list(members))}"
        if cls is speechdx.Result:
            yield format_entry(f"Result.from_json{format_signature(cls.from_json)}", cls.from_json)
    else:
        # Only `Screener.start` constructs a `Session`.
        yield format_entry(name if cls is speechdx.Session else name + format_signature(cls), cls)
        for member_name, member in members.items():
            signature = "" if isinstance(member, property) else format_signature(member)
            yield format_entry(f"{name}.{member_name}{signature}", member)


def render_sdk_reference() -> Iterator[str]:
    for module in (speechdx, reports):
        entries, exception_entries = [], []
        for name in module.__all__:
            export = getattr(module, name)
            if not inspect.isclass(export):
                entries.append(format_entry(name + format_signature(export), export))
            elif issubclass(export, BaseException):
                exception_entries += list(format_class(export))
            else:
                entries += list(format_class(export))
        yield f"### {module.__name__}"
        yield "\n".join(entries + exception_entries)
    yield f"### {integration.__name__}"
    yield join_lines(integration.__doc__)


def list_request_fields(operation: dict[str, Any], schemas: dict[str, Any]) -> list[str]:
    """Return the names of an OpenAPI operation's body fields."""
    return [
        field_name
        for content in operation.get("requestBody", {}).get("content", {}).values()
        if (reference := content["schema"].get("$ref"))
        for field_name in schemas[reference.rpartition("/")[2]]["properties"]
    ]


def render_http_reference() -> Iterator[str]:
    # Building the OpenAPI document calls neither the service nor the authenticator.
    document = create_app(Mock(), Mock()).openapi()
    lines = []
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            parameters = operation.get("parameters", [])
            query = "&".join(f"{item['name']}=" for item in parameters if item["in"] == "query")
            route = path.removeprefix(API_PREFIX) + (f"?{query}" if query else "")
            details = [join_lines(operation.get("description"))]
            if field_names := list_request_fields(operation, document["components"]["schemas"]):
                details.append(f"Fields: {format_names(field_names)}.")
            if (status := next(iter(operation["responses"]))) != "200":
                details.append(f"Returns {status}.")
            line = f"- `{method.upper()} {route}`: {join_lines(' '.join(details))}"
            lines.append(line.removesuffix(": "))
    yield "\n".join(lines)


RENDERERS = {
    "cli.md": render_cli_reference,
    "sdk.md": render_sdk_reference,
    "api.md": render_http_reference,
}


def render_page(page_name: str) -> str:
    """Return the page's text with an up-to-date reference between its markers."""
    text = (DOCS_DIRECTORY / page_name).read_text(encoding="utf-8")
    head, remainder = text.split(START_MARKER)
    _, tail = remainder.split(END_MARKER)
    blocks = filter(None, RENDERERS[page_name]())
    return "\n\n".join([head + START_MARKER, *blocks, END_MARKER + tail])


def main() -> None:
    for page_name in RENDERERS:
        text = render_page(page_name)
        (DOCS_DIRECTORY / page_name).write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
