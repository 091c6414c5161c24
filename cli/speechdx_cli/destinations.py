"""Output paths. They mirror the input paths, so that no two inputs share an output."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from speechdx.batch import Visit
from speechdx.errors import OptionError, OutputError


def resolve_output_paths(
    visits: Sequence[Visit], output: Path, suffixes: Sequence[str]
) -> list[Path]:
    """Return a path for each visit: inside `output` if it is a directory, else derived from it."""
    # A numeric suffix, as in reports.2026, is not a file extension.
    is_directory = output.is_dir() or not output.suffix[1:2].isalpha()
    if not is_directory:
        check_suffix(output, suffixes)
    check_writable(output if is_directory else output.parent, output)
    if is_directory:
        return [output / f"{name}{suffixes[0]}" for name in _derive_output_names(visits, "/")]
    if len(visits) == 1:
        return [output]
    names = _derive_output_names(visits, "-")
    return [output.with_name(f"{output.stem}-{name}{output.suffix}") for name in names]


def check_suffix(output: Path, suffixes: Sequence[str]) -> None:
    if output.suffix.lower() not in map(str.lower, suffixes):
        expected_suffixes = " or ".join(filter(None, suffixes))
        raise OptionError(
            f"This output is a {expected_suffixes} file, so it cannot be named {output}."
        )


def check_writable(directory: Path, output: Path) -> None:
    """Raise `OutputError` unless `directory` is writable or can be created."""
    directory = directory.absolute()
    existing_ancestor = next(path for path in (directory, *directory.parents) if path.exists())
    if not (existing_ancestor.is_dir() and os.access(existing_ancestor, os.W_OK)):
        raise OutputError(
            f"Cannot write {output}: {existing_ancestor} is not a writable directory."
        )


def check_not_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise `OutputError` if an output is also an input, even with `--overwrite`."""
    outputs_by_id = {_get_file_id(output): output for output in outputs}
    outputs_by_id.pop(None, None)
    for path in inputs:
        if output := outputs_by_id.get(_get_file_id(path)):
            raise OutputError(f"{output} is also an input. Choose another name for the output.")


def _get_file_id(path: Path) -> tuple[int, int] | None:
    try:
        file_stat = path.stat()
    except OSError, ValueError:
        return None
    return file_stat.st_dev, file_stat.st_ino


def _derive_output_names(visits: Sequence[Visit], separator: str) -> list[str]:
    """Return a unique name for each input: its path below the common directory, less the suffix."""
    # The drive is dropped, so that inputs on different drives have a common directory too.
    sources = [_split_path(visit.source) for visit in visits]
    directories = [
        *(source[:-1] for source in sources),
        *(_split_path(visit.root) for visit in visits),
    ]
    prefix_length = len(os.path.commonprefix(directories))  # noqa: RUF071 (these are tuples of parts)
    full_names = [separator.join(source[prefix_length:]) for source in sources]
    names = [
        name.removesuffix(visit.source.suffix)
        for name, visit in zip(full_names, visits, strict=True)
    ]
    # Resolve collisions by adding the suffix, then the task, then the position.
    # Several tasks from one file share its suffix, so each file counts once in the first step.
    collisions = _find_collisions(list(dict(zip(full_names, names, strict=True)).values()))
    pairs = zip(names, full_names, strict=True)
    names = [full_name if name.casefold() in collisions else name for name, full_name in pairs]
    tasks = (visit.task for visit in visits)
    names = _replace_colliding_names(
        names, ["-".join(filter(None, pair)) for pair in zip(names, tasks, strict=True)]
    )
    while _find_collisions(names):
        names = _replace_colliding_names(
            names, [f"{name}-{number}" for number, name in enumerate(names, start=1)]
        )
    return names


def _split_path(path: Path) -> tuple[str, ...]:
    return Path(os.path.abspath(path)).parts[1:]  # noqa: PTH100 (`resolve` would follow links)


def _find_collisions(names: Sequence[str]) -> set[str]:
    """Compare case-insensitively, as many file systems do."""
    return {name for name, count in Counter(map(str.casefold, names)).items() if count > 1}


def _replace_colliding_names(names: Sequence[str], replacements: Sequence[str]) -> list[str]:
    collisions = _find_collisions(names)
    return [
        replacement if name.casefold() in collisions else name
        for name, replacement in zip(names, replacements, strict=True)
    ]
