"""Streaming voice activity detection (VAD) with Silero. It never looks past the current block."""

from collections import deque
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass

import av.filter
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechdx.dsp.levels import find_runs
from speechdx.io.media.resampling import to_av_frame
from speechdx.model_store.catalog import VAD
from speechdx.runtime.onnx_session import OnnxSession
from speechdx.runtime.runtime import Runtime
from speechdx.types.audio import SAMPLE_RATE, Audio, Floats
from speechdx.types.provenance import Stage
from speechdx.types.transcript import Span, merge_spans

FRAME_SAMPLES = 512
FRAME_SECONDS = FRAME_SAMPLES / SAMPLE_RATE
VAD_STAGE = Stage("voice_detection", VAD)

_BLOCK_SAMPLES = 64 * FRAME_SAMPLES
# The filter's rounding depends on the chunk size, so the chunk size is fixed.
_FILTER_CHUNK_SAMPLES = 4 * FRAME_SAMPLES
# Silero takes each frame with this many preceding samples.
_CONTEXT_SAMPLES = 64
_SPEECH_THRESHOLD = 0.3
_HIGH_PASS_HZ = 100
# Automatic gain control brings the loud frames of the last few blocks to this RMS.
_TARGET_LEVEL = 0.15
_MAX_GAIN = 3000.0
_LEVEL_HISTORY_BLOCKS = 5
_MIN_GAP_SECONDS = 0.1
_MIN_SPAN_SECONDS = 0.09
# The noise floor is measured over a span and this many frames on each side.
_EDGE_FRAMES = 8


@dataclass(frozen=True, eq=False)
class VadFrames:
    """High-passed audio as [frames, FRAME_SAMPLES], with each frame's RMS and VAD decision."""

    samples: Floats
    levels: Floats
    voiced: NDArray[np.bool_]


def load_silero(runtime: Runtime) -> list[OnnxSession]:
    """Load Silero's two graphs: the convolutions, then the LSTM."""
    directory = runtime.store.get_directory(VAD)
    file_names = ("features.onnx", "verdicts.onnx")
    return [runtime.load_cpu_session(directory / file_name, threads=1) for file_name in file_names]


def compute_gain(level: float) -> float:
    """Return the gain that normalizes speech whose loud frames have an RMS of `level`."""
    return _TARGET_LEVEL / max(level, _TARGET_LEVEL / _MAX_GAIN)


class StreamingVad:
    """Runs Silero's LSTM twice, and gives each frame the higher speech probability.

    One pass keeps its state between blocks, and misses isolated or quiet words after a long
    silence. The other resets its state on each block: it finds those words, but is unreliable at
    the start of a block.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._features, self._lstm = runtime.load(load_silero)
        self._high_pass = av.filter.Graph()
        self._high_pass.threads = 1
        self._high_pass.link_nodes(
            self._high_pass.add_abuffer(sample_rate=SAMPLE_RATE, format="flt", layout="mono"),
            self._high_pass.add("highpass", f"f={_HIGH_PASS_HZ}"),
            self._high_pass.add("aformat", "flt"),
            self._high_pass.add("abuffersink"),
        ).configure()
        self._unfiltered_samples: Floats = np.empty(0, np.float32)
        self._pending_samples: Floats = np.empty(0, np.float32)
        self._context: Floats = np.zeros(_CONTEXT_SAMPLES, np.float32)
        self._initial_state = {name: np.zeros((1, 1, 128), np.float32) for name in "hc"}
        self._state = self._initial_state
        self._recent_levels: deque[float] = deque(maxlen=_LEVEL_HISTORY_BLOCKS)

    def push(self, samples: Floats) -> list[VadFrames]:
        chunks, self._unfiltered_samples = _split_chunks(
            np.concatenate([self._unfiltered_samples, samples]), _FILTER_CHUNK_SAMPLES
        )
        filtered = np.concatenate([self._pending_samples, *map(self._apply_high_pass, chunks)])
        blocks, self._pending_samples = _split_chunks(filtered, _BLOCK_SAMPLES)
        return [self._detect_speech(block) for block in blocks]

    def flush(self) -> list[VadFrames]:
        last_block = self._pending_samples
        if len(remainder := self._unfiltered_samples):
            padded = np.pad(remainder, (0, -len(remainder) % FRAME_SAMPLES))
            last_block = np.concatenate([last_block, self._apply_high_pass(padded)])
        return [self._detect_speech(last_block)] if len(last_block) else []

    def detect_pending(self) -> list[VadFrames]:
        """Return provisional frames for the incomplete block. Later loud audio may change them."""
        detector = copy(self)
        detector._recent_levels = self._recent_levels.copy()
        return (
            [detector._detect_speech(self._pending_samples)] if len(self._pending_samples) else []
        )

    def _apply_high_pass(self, samples: Floats) -> Floats:
        self._high_pass.push(to_av_frame(samples, SAMPLE_RATE))
        return np.asarray(self._high_pass.pull().to_ndarray()[0], np.float32)

    def _detect_speech(self, filtered: Floats) -> VadFrames:
        frames = filtered.reshape(-1, FRAME_SAMPLES)
        levels = np.sqrt(np.square(frames).mean(axis=1))
        # Use the fourth loudest frame, so that a click does not set the level.
        block_level = np.sort(levels)[max(0, len(levels) - 4)]
        self._recent_levels.append(float(block_level))
        normalized = np.concatenate([self._context, filtered]) * compute_gain(
            max(self._recent_levels)
        )
        self._context = filtered[-_CONTEXT_SAMPLES:]
        inputs = sliding_window_view(normalized.clip(-1, 1), _CONTEXT_SAMPLES + FRAME_SAMPLES)
        features = self._features.run({"input": np.ascontiguousarray(inputs[::FRAME_SAMPLES])})
        stateful_outputs = self._lstm.run({**features, **self._state})
        stateless_outputs = self._lstm.run({**features, **self._initial_state})
        self._state = {"h": stateful_outputs["hn"], "c": stateful_outputs["cn"]}
        probabilities = np.maximum(
            stateful_outputs["speech_probs"], stateless_outputs["speech_probs"]
        )
        return VadFrames(frames, levels, probabilities > _SPEECH_THRESHOLD)


def _split_chunks(samples: Floats, length: int) -> tuple[Floats, Floats]:
    """Return the complete chunks as a [chunks, length] array, and the remaining samples."""
    split_index = len(samples) - len(samples) % length
    return samples[:split_index].reshape(-1, length), samples[split_index:]


class VadTrack:
    """The VAD decisions and levels of a whole recording, without its audio."""

    def __init__(self) -> None:
        self._voiced: list[NDArray[np.bool_]] = [np.empty(0, bool)]
        self._levels: list[Floats] = [np.empty(0, np.float32)]

    def add(self, frames: VadFrames) -> None:
        self._voiced.append(frames.voiced)
        self._levels.append(frames.levels)

    def find_spans(self, start: float) -> list[Span]:
        return find_voiced_spans(np.concatenate(self._voiced), np.concatenate(self._levels), start)


class VoiceActivity:
    """The VAD output for `audio`, computed lazily and at most once. Not thread-safe.

    Pass `spans` if a live session has already computed them.
    """

    def __init__(
        self, runtime: Runtime, audio: Audio, spans: tuple[Span, ...] | None = None
    ) -> None:
        self.audio = audio
        self._spans = spans
        self._blocks: list[VadFrames] = []
        self._remaining_blocks = _detect_blocks(runtime, audio.samples)

    def iter_frames(self) -> Iterator[VadFrames]:
        yield from self._blocks
        for frames in self._remaining_blocks:
            self._blocks.append(frames)
            yield frames

    @property
    def spans(self) -> tuple[Span, ...]:
        if self._spans is None:
            track = VadTrack()
            for frames in self.iter_frames():
                track.add(frames)
            self._spans = tuple(track.find_spans(self.audio.start))
        return self._spans


def _detect_blocks(runtime: Runtime, samples: Floats) -> Iterator[VadFrames]:
    detector = StreamingVad(runtime)
    for offset in range(0, len(samples), _BLOCK_SAMPLES):
        yield from detector.push(samples[offset : offset + _BLOCK_SAMPLES])
    yield from detector.flush()


def find_voiced_spans(voiced: NDArray[np.bool_], levels: Floats, start: float = 0.0) -> list[Span]:
    """Convert runs of speech frames to spans, trimming near-silent frames that Silero includes."""
    spans = []
    for start_frame, end_frame in find_runs(voiced):
        context_levels = levels[max(0, start_frame - _EDGE_FRAMES) : end_frame + _EDGE_FRAMES]
        peak = levels[start_frame:end_frame].max()
        # 6 dB above the noise floor, but from 20 to 40 dB below the peak.
        threshold = np.clip(2 * context_levels.min(), peak / 100, peak / 10)
        active_frames = start_frame + np.flatnonzero(levels[start_frame:end_frame] >= threshold)
        start_frame, end_frame = int(active_frames[0]), int(active_frames[-1]) + 1
        span_start = round(start + start_frame * FRAME_SECONDS, 3)
        span_end = round(start + end_frame * FRAME_SECONDS, 3)
        spans.append(Span(span_start, span_end))
    merged = merge_spans(spans, _MIN_GAP_SECONDS)
    return [span for span in merged if span.duration >= _MIN_SPAN_SECONDS]
