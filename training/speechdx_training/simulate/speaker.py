"""The simulators' shared source texts and manifest rows."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Speaker:
    """A row of the manifest. All speakers made from one source text share a `person`."""

    path: str
    label: str
    person: str


def read_source_texts(task: str) -> list[str]:
    """Read the task's model-written texts of healthy speech."""
    path = Path(__file__).parent / "texts" / f"{task.replace('-', '_')}.txt"
    return path.read_text(encoding="utf-8").splitlines()
