"""One Screener per task. They share their models, which stay loaded."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from speechdx import ModelError, Progress, Result, Screener, SpeechdxError
from speechdx.integration import (
    DEFAULT_TASK,
    STARTER,
    TASK_MODULES,
    get_starter_directory,
    read_bundle_task,
)


class ScreenerPool:
    """`model` applies to the task that it was trained for. `settings` are `Screener` keywords."""

    def __init__(
        self, progress: Callable[[Progress], None], model: str | None = None, **settings: Any
    ) -> None:
        if model == STARTER:
            models = {task: model for task in TASK_MODULES if get_starter_directory(task).is_dir()}
        else:
            models = {read_bundle_task(model) or DEFAULT_TASK: model} if model else {}
        default_screener = Screener(model=models.get(DEFAULT_TASK), progress=progress, **settings)
        self._by_task = {
            task: default_screener.with_task(task, model=models.get(task)) for task in TASK_MODULES
        }

    def __getitem__(self, task: str) -> Screener:
        return self._by_task[task]

    def warm_up(self) -> list[str]:
        """Load every task's models. Raise if the default task fails; return the others' errors."""
        self[DEFAULT_TASK].warm_up()
        error_messages = []
        for task, screener in self._by_task.items():
            try:
                screener.warm_up()
            except ModelError as error:
                error_messages.append(f"{task}: {error}")
        return error_messages

    def screen(self, task: str, path: Path, **options: Any) -> Result:
        """Screen a file, and strip the server's directories from the result and from errors."""
        paths = [path, *(value for value in options.values() if isinstance(value, Path))]

        def strip_directories(message: str) -> str:
            for file in paths:
                message = message.replace(f"{file.parent}{os.sep}", "")
            return message

        try:
            result = self[task].screen(path, **options)
        except SpeechdxError as error:
            error.args = (strip_directories(str(error)),)
            raise
        warnings = (
            replace(notice, message=strip_directories(notice.message)) for notice in result.warnings
        )
        return replace(result, source=path.name, warnings=tuple(warnings))
