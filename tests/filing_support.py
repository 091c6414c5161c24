"""Small inputs for the tests of output files."""

from pathlib import Path

from speechdx.types.audio import SAMPLE_RATE
from support import EXAMPLE, read_samples, write_wav

# Worth 4 and 5 information units.
ANN = "The boy is on a stool and he takes a cookie."
BOB = "The mother dries a plate and the water runs over."


def save_text(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")


def write_excerpt(name, start=0, seconds=10):
    """A part of the example recording."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return write_wav(name, read_samples(EXAMPLE)[start * SAMPLE_RATE :][: seconds * SAMPLE_RATE])


def list_files(directory):
    return sorted(
        p.relative_to(directory).as_posix() for p in Path(directory).rglob("*") if p.is_file()
    )
