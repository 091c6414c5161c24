"""Transcribes audio that arrives in blocks of any size. Files and live sessions both use this."""

from bisect import bisect_left, bisect_right
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from speechdx.asr.base import Recognizer, WindowHypothesis
from speechdx.asr.partial_decoding import PartialDecoder
from speechdx.asr.utterances import terminate_isolated_phrases
from speechdx.cancellation import NO_CANCELLATION, CancellationToken
from speechdx.preprocessing.vad import FRAME_SECONDS, StreamingVad, VadFrames, VadTrack
from speechdx.preprocessing.windows import Window, WindowPacker
from speechdx.runtime.runtime import Runtime
from speechdx.types.audio import SAMPLE_RATE, Floats
from speechdx.types.notice import Notice
from speechdx.types.transcript import Span, Transcript, Word

_PREVIEW_INTERVAL_SAMPLES = SAMPLE_RATE // 5
# A word is assigned to a VAD span only if their overlap is this fraction of the word's largest.
_MIN_OVERLAP_RATIO = 0.4
# Speech is foreign if the expected language and the top language pass both of these thresholds.
_MAX_EXPECTED_LANGUAGE_PROBABILITY = 0.3
_MIN_FOREIGN_LANGUAGE_PROBABILITY = 0.7


class BatchQueue:
    """Yields hypotheses in submission order, regardless of which batch finishes first."""

    def __init__(
        self,
        recognizer: Recognizer,
        *,
        check_language: bool,
        cancellation: CancellationToken = NO_CANCELLATION,
    ) -> None:
        self._recognize = partial(
            recognizer.recognize, check_language=check_language, cancellation=cancellation
        )
        self._worker_count = recognizer.batching.workers
        self._pool = ThreadPoolExecutor(self._worker_count) if self._worker_count else None
        self._batches: deque[tuple[Sequence[Window], Future[list[WindowHypothesis]]]] = deque()

    def add(self, windows: Sequence[Window]) -> None:
        if self._pool:
            future = self._pool.submit(self._recognize, windows)
        else:
            future = Future()
            future.set_result(self._recognize(windows))
        self._batches.append((windows, future))

    def iter_results(self, *, wait: bool) -> Iterator[tuple[Window, WindowHypothesis]]:
        """Yield completed results, or all with `wait`. Also blocks if the backlog is too long."""
        batches = self._batches
        while batches and (wait or batches[0][1].done() or len(batches) > self._worker_count + 1):
            windows, future = batches.popleft()
            yield from zip(windows, future.result(), strict=True)


@dataclass(frozen=True)
class Recognition:
    """The recognition output for a recording, before diarization."""

    transcript: Transcript
    foreign_language: str | None = None
    """If set, the transcript has no words, because they would be wrong or translated."""
    warnings: tuple[Notice, ...] = ()


class StreamingTranscriber:
    """The incremental transcription of one recording."""

    def __init__(
        self,
        runtime: Runtime,
        recognizer: Recognizer,
        *,
        start: float = 0.0,
        check_language: bool,
        cancellation: CancellationToken = NO_CANCELLATION,
    ) -> None:
        self._cancellation = cancellation
        self._recognizer = recognizer
        self._start = start
        self._batch_queue = BatchQueue(
            recognizer, check_language=check_language, cancellation=cancellation
        )
        self._vad = StreamingVad(runtime)
        self._vad_track = VadTrack()
        self._packer = WindowPacker(recognizer.window_seconds)
        self._pending_windows: list[Window] = []
        self._language_weights: Counter[str] = Counter()
        self._warnings: set[Notice] = set()
        self._samples_since_preview = 0
        map_times = partial(map_word_times, start=start)
        self._partial_decoder = PartialDecoder(recognizer, map_times, check_language=check_language)
        self.words: tuple[Word, ...] = ()

    @property
    def provisional_words(self) -> tuple[Word, ...]:
        """`words`, followed by the partial hypothesis of the open window. Thread-safe."""
        # `_add_hypothesis` writes in the opposite order, so no word is returned twice.
        return self.words + self._partial_decoder.words

    def feed(self, samples: Floats) -> None:
        """Add audio. Full windows are queued, and decoded once there are enough for a batch."""
        self._samples_since_preview += len(samples)
        for frames in self._vad.push(samples):
            self.feed_vad_frames(frames)

    def feed_vad_frames(self, frames: VadFrames) -> None:
        """Like `feed`, for a caller that has already run the VAD."""
        self._pack_frames(frames)
        if len(self._pending_windows) == self._recognizer.batching.windows:
            self.decode_queued(wait=False)

    def decode_queued(self, *, wait: bool = True) -> None:
        """Decode the queued windows now, even if they do not fill a batch.

        Without `wait`, a GPU decodes them in the background, and a later call adds their words.
        """
        windows, self._pending_windows = self._pending_windows, []
        if windows:
            self._partial_decoder.stop()
            self._batch_queue.add(windows)
        for window, hypothesis in self._batch_queue.iter_results(wait=wait):
            self._add_hypothesis(window, hypothesis)

    def update_partial_hypothesis(self) -> None:
        """Update `provisional_words` in the background. Call only when no window is queued."""
        if self._samples_since_preview < _PREVIEW_INTERVAL_SAMPLES:
            return
        self._samples_since_preview = 0
        # Preview the VAD: its 2 s block latency is too high for detecting the end of speech.
        packer = copy(self._packer)
        if not any(packer.push(frames) for frames in self._vad.detect_pending()):
            self._partial_decoder.update(packer.open_window, packer.trailing_silence_seconds)

    def stop_partial_decoding(self) -> None:
        self._partial_decoder.stop()

    def finish(
        self, on_vad_complete: Callable[[Sequence[Span]], None] | None = None
    ) -> Recognition:
        """Flush the stream. While a GPU decodes, call `on_vad_complete` with the VAD spans."""
        for frames in self._vad.flush():
            self._pack_frames(frames)
        self._pending_windows += self._packer.flush()
        if len(self._pending_windows) == 1 and (
            hypothesis := self._partial_decoder.wait_for_hypothesis(
                self._pending_windows[0], self._cancellation
            )
        ):
            self._add_hypothesis(self._pending_windows.pop(), hypothesis)
        self._partial_decoder.stop()
        voiced = tuple(self._vad_track.find_spans(self._start))
        if on_vad_complete and self._recognizer.batching.workers:
            self.decode_queued(wait=False)
            on_vad_complete(voiced)
        self.decode_queued()
        foreign_language = self._detect_foreign_language()
        transcript = Transcript(
            () if foreign_language else terminate_isolated_phrases(self.words),
            voiced,
            origin="automatic",
            speaker_method="none",
            asr_model=self._recognizer.stage.model,
            verbatim=self._recognizer.verbatim,
            language=self._recognizer.language.code,
        )
        warnings = sorted(self._warnings, key=lambda warning: warning.code)
        return Recognition(
            transcript, foreign_language, () if foreign_language else tuple(warnings)
        )

    def _add_hypothesis(self, window: Window, hypothesis: WindowHypothesis) -> None:
        self._warnings |= hypothesis.warnings
        for language, probability in hypothesis.languages.items():
            # Weight each window by its length.
            self._language_weights[language] += round(probability * len(window) * 1000)
        words = self.words + tuple(map_word_times(hypothesis.words, window, self._start))
        self._partial_decoder.clear()
        self.words = words

    def _pack_frames(self, frames: VadFrames) -> None:
        self._vad_track.add(frames)
        self._pending_windows += self._packer.push(frames)

    def _detect_foreign_language(self) -> str | None:
        if not self._language_weights:
            return None
        total_weight = self._language_weights.total()
        language, weight = self._language_weights.most_common(1)[0]
        expected_weight = self._language_weights[self._recognizer.language.code]
        if (
            expected_weight < _MAX_EXPECTED_LANGUAGE_PROBABILITY * total_weight
            and weight > _MIN_FOREIGN_LANGUAGE_PROBABILITY * total_weight
        ):
            return language
        return None


def map_word_times(words: Sequence[Word], window: Window, start: float) -> list[Word]:
    """Convert word times from seconds in the window to seconds in the recording.

    A recognizer may start a word too early: across the preceding pause and into the previous word.
    Each word is clipped to the last VAD span that it overlaps substantially, or to the nearest.
    """
    spans = window.find_spans()
    if not spans:
        return []
    starts, ends = [span.start for span in spans], [span.end for span in spans]
    mapped_words: list[Word] = []
    for word in words:
        word_span = word.span or Span(0, 0)
        # The spans that overlap the word, plus one on each side.
        candidates = spans[
            max(0, bisect_left(ends, word_span.start) - 1) : bisect_right(starts, word_span.end) + 1
        ]
        # Negative if the word lies in a pause.
        max_overlap = max(map(word_span.compute_overlap, candidates))
        min_overlap = max_overlap * _MIN_OVERLAP_RATIO if max_overlap > 0 else max_overlap
        target_span = [
            span for span in candidates if word_span.compute_overlap(span) >= min_overlap
        ][-1]
        # Add back the silence that was cut out before this span.
        frame = round(target_span.start / FRAME_SECONDS)
        offset = start + (window.indices[frame] - frame) * FRAME_SECONDS
        times = (
            np.clip([word_span.start, word_span.end], target_span.start, target_span.end) + offset
        )
        previous_end = (mapped_words[-1].end or 0) if mapped_words else 0
        word_start, word_end = np.maximum(times, previous_end).round(3).tolist()
        mapped_words.append(replace(word, start=word_start, end=word_end))
    return mapped_words
