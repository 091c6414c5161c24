"""The task registry. A new task needs one line in `TASK_MODULES`, and no other change."""

from importlib import import_module
from typing import TYPE_CHECKING

from speechdx.errors import OptionError

if TYPE_CHECKING:
    from speechdx.tasks.base import Task

DEFAULT_TASK = "cookie-theft"

# Each module defines `TASK`. Modules are imported on first use, to keep `speechdx --help` fast.
TASK_MODULES = {
    "cookie-theft": "speechdx.tasks.discourse.cookie_theft",
    "cinderella": "speechdx.tasks.discourse.cinderella",
    "animal-fluency": "speechdx.tasks.word_lists.animals",
    "broken-window": "speechdx.tasks.discourse.broken_window",
    "cat-rescue": "speechdx.tasks.discourse.cat_rescue",
    "refused-umbrella": "speechdx.tasks.discourse.refused_umbrella",
    "sandwich": "speechdx.tasks.discourse.sandwich",
    "narrative": "speechdx.tasks.discourse.narrative",
}


def get_task(name: str) -> Task:
    if name not in TASK_MODULES:
        raise OptionError(f"There is no task '{name}'. Choose from: {', '.join(TASK_MODULES)}.")
    task: Task = import_module(TASK_MODULES[name]).TASK
    return task
