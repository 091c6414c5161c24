"""One input of a batch, and splitting a multi-task CHAT file into one visit per task."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from speechdx.errors import InputError
from speechdx.io.transcripts.chat import read_chat_header
from speechdx.io.transcripts.gems import normalize_gem_name
from speechdx.tasks.registry import TASK_MODULES, get_task
from speechdx.types.options import OptionValues, PathLike

# Options that describe a single visit, and so cannot be set for a whole batch.
PER_VISIT_OPTIONS = ("patient_id", "date", "age", "education", "transcript", "segments")


@dataclass(frozen=True)
class Visit:
    """A recording or a transcript, with its options and metadata."""

    source: Path
    root: Path
    """The search directory. Output paths mirror the path of `source` relative to it."""
    options: OptionValues = field(default_factory=OptionValues)
    task: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """The unrecognized cells of the visit's sheet row, which are copied to the output."""
    error: InputError | None = None
    """Why the visit cannot be screened. It stays in the batch so that every input is reported."""
    has_several_transcripts: bool = False

    @property
    def files(self) -> list[Path]:
        sidecar_files = (self.options.get("transcript"), self.options.get("segments"))
        return [self.source, *(Path(file) for file in sidecar_files if file)]

    def drop_transcript(self) -> Visit:
        """Return a copy without the `transcript` option, so that the recording is transcribed."""
        options = self.options.copy()
        options.pop("transcript", None)
        return replace(self, options=options)


def tasks_in(path: PathLike) -> list[str]:
    """Return the tasks that a CHAT file marks with gems, in file order. Other formats give [].

    Args:
        path: A recording or a transcript.

    Raises:
        InputError: `path` is a CHAT file that cannot be read.
    """
    if Path(path).suffix.lower() != ".cha" or not (gems := read_chat_header(Path(path)).gems):
        return []
    tasks_by_gem = {normalize_gem_name(get_task(name).chat_gem): name for name in TASK_MODULES}
    return [tasks_by_gem[key] for key in map(normalize_gem_name, gems) if key in tasks_by_gem]


def split_by_task(visit: Visit) -> list[Visit]:
    """Return one visit per task gem, or `[visit]` if it has a task, an error or no task gems."""
    if visit.task or visit.error:
        return [visit]
    try:
        tasks = next(filter(None, map(tasks_in, visit.files)), [])
    except InputError as error:
        return [replace(visit, error=error)]
    return [replace(visit, task=task) for task in tasks] or [visit]
