"""Runs screenings one at a time, in FIFO order, because each already uses every core."""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from speechdx import CancellationToken, Cancelled, Progress

_POLL_INTERVAL_SECONDS = 0.05
# Bounded, because a paused job may be loading the model that a live session is waiting for.
_MAX_PAUSE_SECONDS = 30


@dataclass(eq=False)
class Job[Outcome]:
    function: Callable[[CancellationToken], Outcome]
    cancellation: CancellationToken
    future: Future[Outcome] = field(default_factory=Future)
    progress: Progress = field(default_factory=lambda: Progress("Waiting its turn"))

    def cancel(self) -> None:
        """Keep a queued job from starting, or stop a running one at its next checkpoint."""
        self.cancellation.cancel()
        self.future.cancel()


class JobQueue:
    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Job[Any]] = queue.SimpleQueue()
        self._current_job: Job[Any] | None = None
        self._pause_conditions: set[Callable[[], bool]] = set()
        # A daemon thread, so that a long screening cannot block shutdown.
        self._worker = threading.Thread(target=self._run_worker, daemon=True)
        self._worker.start()

    def submit[Outcome](self, function: Callable[[CancellationToken], Outcome]) -> Job[Outcome]:
        job: Job[Outcome] = Job(function, CancellationToken(lambda: self._wait_while_paused(job)))
        self._jobs.put(job)
        return job

    @contextmanager
    def suspend_jobs(self, should_pause: Callable[[], bool]) -> Iterator[None]:
        """Within the block, pause jobs whenever `should_pause()` is true."""
        self._pause_conditions.add(should_pause)
        try:
            yield
        finally:
            self._pause_conditions.discard(should_pause)

    def report_progress(self, progress: Progress) -> None:
        """The SDK's progress callback. It is also a checkpoint for pausing and cancellation."""
        if self._current_job and threading.current_thread() is self._worker:
            self._current_job.progress = progress
            self._current_job.cancellation.check()

    def _wait_while_paused(self, job: Job[Any]) -> None:
        """The cancellation token's checkpoint: runs between stages and before each model run."""
        deadline = time.monotonic() + _MAX_PAUSE_SECONDS
        while any(should_pause() for should_pause in [*self._pause_conditions]):
            if job.cancellation.is_cancelled or time.monotonic() > deadline:
                break
            time.sleep(_POLL_INTERVAL_SECONDS)

    def _run_worker(self) -> None:
        while True:
            self._run_job(self._jobs.get())

    def _run_job(self, job: Job[Any]) -> None:
        if not job.future.set_running_or_notify_cancel():
            return
        self._current_job = job
        try:
            self.report_progress(Progress("Reading"))
            job.future.set_result(job.function(job.cancellation))
        except Cancelled:
            job.future.set_exception(CancelledError())
        except Exception as error:
            job.future.set_exception(error)
        finally:
            self._current_job = None
