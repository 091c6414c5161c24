"""Decodes a live session's open (incomplete) window in a cancellable background thread."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial

import numpy as np

from speechdx.asr.base import Recognizer, WindowHypothesis
from speechdx.cancellation import CancellationToken
from speechdx.preprocessing.windows import MIN_VOICED_SECONDS, Window
from speechdx.types.transcript import Word

_PARTIAL_INTERVAL_VOICED_SECONDS = 3
# After this much silence the participant may have finished speaking.
_ENDPOINT_SILENCE_SECONDS = 0.5
_POLL_SECONDS = 0.05


class _Job:
    """A cancellable call in a dedicated thread. An exception is stored in `future`."""

    def __init__(self, function: Callable[[CancellationToken], WindowHypothesis | None]) -> None:
        self._cancellation = CancellationToken()
        self._pool = ThreadPoolExecutor(1)
        self.future: Future[WindowHypothesis | None] = self._pool.submit(
            function, self._cancellation
        )
        self._pool.shutdown(wait=False)

    def stop(self) -> None:
        self._cancellation.cancel()
        self._pool.shutdown()


class PartialDecoder:
    """Produces provisional words for the open window.

    During speech, a fast partial decode covers the latest few seconds. During a pause, a
    speculative decode covers the full window, and becomes final if no more speech arrives.

    Args:
        recognizer: Decodes the windows.
        map_times: Converts word times from the window's timeline to the recording's.
        check_language: The value that the final decode uses.
    """

    def __init__(
        self,
        recognizer: Recognizer,
        map_times: Callable[[Sequence[Word], Window], Sequence[Word]],
        *,
        check_language: bool,
    ) -> None:
        self._recognizer, self._map_times, self._check_language = (
            recognizer,
            map_times,
            check_language,
        )
        self._job: _Job | None = None
        self._speculative_window: Window | None = None
        """The input of the speculative decode. None if the job is a partial decode."""
        self._decoded_frame_count = 0
        self.words: tuple[Word, ...] = ()

    def update(self, open_window: Window, trailing_silence_seconds: float) -> None:
        """Start the next decode, if one is due and none is running. Does not block."""
        if self._has_speculative_decode(open_window):
            return
        if self._job and self._speculative_window is None and not self._job.future.done():
            return
        self.stop()
        undecoded_tail = open_window[self._decoded_frame_count :]
        has_speech = open_window.voiced_seconds >= MIN_VOICED_SECONDS
        if has_speech and trailing_silence_seconds >= _ENDPOINT_SILENCE_SECONDS:
            self._speculative_window, self._job = (
                open_window,
                _Job(partial(self._decode_speculative, open_window)),
            )
        elif undecoded_tail.voiced_seconds >= _PARTIAL_INTERVAL_VOICED_SECONDS:
            chunk = undecoded_tail[
                : undecoded_tail.find_split_point(2 * len(undecoded_tail) // 3, len(undecoded_tail))
            ]
            self._job = _Job(partial(self._decode_partial, chunk))

    def wait_for_hypothesis(
        self, window: Window, cancellation: CancellationToken
    ) -> WindowHypothesis | None:
        """Wait for the speculative decode of exactly `window`. Return None if there is none."""
        if not (self._job and self._has_speculative_decode(window)):
            return None
        while wait([self._job.future], _POLL_SECONDS).not_done:
            cancellation.check()
        return self._job.future.result()

    def stop(self) -> None:
        """Cancel the running decode, and keep `words`."""
        if self._job:
            self._job.stop()
        self._job = self._speculative_window = None

    def clear(self) -> None:
        """Reset the state for the next window."""
        self.stop()
        self.words, self._decoded_frame_count = (), 0

    def _has_speculative_decode(self, window: Window) -> bool:
        return self._speculative_window is not None and np.array_equal(
            self._speculative_window.frames, window.frames
        )

    def _decode_partial(self, chunk: Window, cancellation: CancellationToken) -> None:
        # Advance first: only the window's end cancels this decode, and a failure is not retried.
        self._decoded_frame_count += len(chunk)
        if chunk.voiced_seconds:
            self.words += tuple(
                self._map_times(self._recognizer.recognize_partial(chunk, cancellation), chunk)
            )

    def _decode_speculative(
        self, window: Window, cancellation: CancellationToken
    ) -> WindowHypothesis:
        (hypothesis,) = self._recognizer.recognize(
            [window], check_language=self._check_language, cancellation=cancellation
        )
        self.words, self._decoded_frame_count = (
            tuple(self._map_times(hypothesis.words, window)),
            len(window),
        )
        return hypothesis
