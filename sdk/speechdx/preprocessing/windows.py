"""Packs speech into windows of bounded duration for a model, omitting the silence."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from speechdx.preprocessing.vad import FRAME_SAMPLES, FRAME_SECONDS, VadFrames, find_voiced_spans
from speechdx.types.audio import Floats
from speechdx.types.transcript import Span

MIN_VOICED_SECONDS = 0.2

# Silence kept on each side of speech.
_PADDING_FRAMES = 6
# A full window is split at the best pause in its last 5 s.
_SPLIT_SEARCH_FRAMES = int(5 / FRAME_SECONDS)
_SPLIT_SMOOTHING_FRAMES = 2 * _PADDING_FRAMES

_FRAME_DTYPE = np.dtype(
    [("index", np.int64), ("level", np.float32), ("voiced", bool), ("audio", "f4", FRAME_SAMPLES)]
)


@dataclass(frozen=True, eq=False)
class Window:
    """Frames of speech with their padding. `indices` are their frame numbers in the recording."""

    frames: NDArray[np.void]

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, frame_slice: slice) -> Window:
        return Window(self.frames[frame_slice])

    @property
    def samples(self) -> Floats:
        return np.asarray(self.frames["audio"], np.float32).ravel()

    @property
    def indices(self) -> NDArray[np.int64]:
        return np.asarray(self.frames["index"], np.int64)

    @property
    def levels(self) -> Floats:
        return np.asarray(self.frames["level"], np.float32)

    @property
    def voiced(self) -> NDArray[np.bool_]:
        return np.asarray(self.frames["voiced"], np.bool_)

    @property
    def voiced_seconds(self) -> float:
        return int(self.voiced.sum()) * FRAME_SECONDS

    def find_spans(self) -> list[Span]:
        """Return the VAD spans, in seconds from the window's start."""
        return find_voiced_spans(self.voiced, self.levels)

    def find_split_point(self, start: int, stop: int) -> int:
        """Return the frame in [`start`, `stop`) deepest inside a pause, or else the quietest."""
        # Speech costs 1 more than silence, so the level (0 to 1) only breaks ties.
        cost = self.voiced.astype(np.float32) + self.levels / (self.levels.max() + 1e-12)
        smoothed = np.convolve(cost, np.bartlett(_SPLIT_SMOOTHING_FRAMES + 1))[
            _SPLIT_SMOOTHING_FRAMES // 2 :
        ]
        return start + int(smoothed[start:stop].argmin())


class WindowPacker:
    """Emits each window as soon as it is full, so live sessions and files get identical windows.

    Its arrays are replaced, never mutated, so a shallow copy is independent.
    """

    def __init__(self, max_seconds: float = 30) -> None:
        self._max_frames = int(max_seconds / FRAME_SECONDS)
        self._pending_frames: NDArray[np.void] = np.empty(0, _FRAME_DTYPE)
        self._window_frames: NDArray[np.void] = np.empty(0, _FRAME_DTYPE)
        self._next_index = 0
        self._voiced_history = np.zeros(_PADDING_FRAMES, bool)

    def push(self, frames: VadFrames) -> list[Window]:
        records = np.empty(len(frames.levels), _FRAME_DTYPE)
        records["index"] = self._next_index + np.arange(len(records))
        records["level"], records["voiced"], records["audio"] = (
            frames.levels,
            frames.voiced,
            frames.samples,
        )
        self._next_index += len(records)
        self._pending_frames = np.concatenate([self._pending_frames, records])
        # Hold back the last frames: they are padding only if speech follows.
        return self._pack_frames(max(0, len(self._pending_frames) - _PADDING_FRAMES))

    @property
    def open_window(self) -> Window:
        return Window(self._window_frames)

    @property
    def trailing_silence_seconds(self) -> float:
        """The time since the last voiced frame of the open window."""
        voiced = self._window_frames["index"][self._window_frames["voiced"]]
        if not len(voiced) or self._pending_frames["voiced"].any():
            return 0.0
        return int(self._next_index - 1 - voiced[-1]) * FRAME_SECONDS

    def flush(self) -> list[Window]:
        windows = [*self._pack_frames(len(self._pending_frames)), Window(self._window_frames)]
        return [window for window in windows if window.voiced_seconds >= MIN_VOICED_SECONDS]

    def _pack_frames(self, frame_count: int) -> list[Window]:
        """Consume `frame_count` pending frames, keep those near speech, and return full windows."""
        voiced = np.concatenate([self._voiced_history, self._pending_frames["voiced"]])
        near_speech = np.convolve(voiced, np.ones(2 * _PADDING_FRAMES + 1))[2 * _PADDING_FRAMES :]
        self._window_frames = np.concatenate(
            [self._window_frames, self._pending_frames[:frame_count][near_speech[:frame_count] > 0]]
        )
        self._voiced_history = voiced[frame_count : frame_count + _PADDING_FRAMES]
        self._pending_frames = self._pending_frames[frame_count:]
        windows = []
        while len(self._window_frames) > self._max_frames:
            full_window = Window(self._window_frames[: self._max_frames])
            split_index = full_window.find_split_point(
                len(full_window) - _SPLIT_SEARCH_FRAMES, len(full_window) - _PADDING_FRAMES
            )
            windows.append(Window(self._window_frames[:split_index]))
            self._window_frames = self._window_frames[split_index:]
        return windows
