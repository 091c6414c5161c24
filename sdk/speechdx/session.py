"""Live screening of streamed audio."""

import queue
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from speechdx import limits
from speechdx.asr.streaming import StreamingTranscriber
from speechdx.cancellation import CancellationToken, Cancelled
from speechdx.errors import OptionError, SessionError
from speechdx.io.media.audio import select_channel, to_mono
from speechdx.io.media.resampling import Resampler, as_frames, validate_sample_rate
from speechdx.loading import (
    ScreeningInput,
    create_audio_input,
    reject_checked_option,
    validate_speaker_option,
)
from speechdx.pipeline import Pipeline
from speechdx.types.audio import SAMPLE_RATE, Audio, Floats
from speechdx.types.notice import Notice
from speechdx.types.options import Options
from speechdx.types.result import Result
from speechdx.types.transcript import Word

_SOURCE_NAME = "live"
_TRUNCATION_WARNING = Notice(
    "session_too_long", f"Only the first {limits.MAX_SCORED_SECONDS // 60} minutes were scored."
)


class Session:
    """A screening of streamed audio, created by `Screener.start`.

    As a context manager, it is cancelled if the block exits before `finish`.
    """

    def __init__(
        self, pipeline: Pipeline, sample_rate: float, options: Options, *, drafts: bool
    ) -> None:
        for option in ("transcript", "segments", "start", "end"):
            if getattr(options, option) is not None:
                raise OptionError(f"A live session takes no `{option}`.")
        reject_checked_option(options)
        validate_speaker_option(options)
        self._pipeline = pipeline
        self._sample_rate = validate_sample_rate(sample_rate)
        self._options = options
        self._decodes_partials = drafts
        self._transcriber: StreamingTranscriber | None = None
        self._blocks: queue.SimpleQueue[Floats | None] = queue.SimpleQueue()
        self._fed_frame_count = self._consumed_frame_count = 0
        self._state = "open"
        self._cancellation = CancellationToken()
        self._result: Future[Result] = Future()
        self.level = 0.0
        """The RMS of the latest block, where 1 is full scale."""
        # A daemon thread, so that an unfinished session does not block interpreter exit.
        self._worker = threading.Thread(target=self._run_worker, daemon=True)
        self._worker.start()

    @property
    def words(self) -> tuple[Word, ...]:
        """The words so far, without speaker labels. The latest are a partial hypothesis."""
        return self._transcriber.provisional_words if self._transcriber else ()

    @property
    def seconds(self) -> float:
        """The duration of the audio received."""
        return self._fed_frame_count / self._sample_rate

    @property
    def backlog_seconds(self) -> float:
        """The duration of the received audio that is still queued for transcription."""
        return (self._fed_frame_count - self._consumed_frame_count) / self._sample_rate

    def feed(self, samples: ArrayLike) -> None:
        """Queue a copy of a block of audio. Non-blocking, so an audio callback can call it.

        Args:
            samples: Floats or integer PCM of any length, as [frames] or [frames, channels].
        """
        self._check_open()
        frames = as_frames(samples)
        if not frames.size:
            return
        self.level = float(np.sqrt(np.square(select_channel(frames, self._options.channel)).mean()))
        remaining_frame_count = (
            limits.MAX_SCORED_SECONDS * self._sample_rate - self._fed_frame_count
        )
        self._fed_frame_count += len(frames)
        if remaining_frame_count > 0:
            self._blocks.put(frames[:remaining_frame_count])

    def finish(self) -> Result:
        """Wait for transcription to end, and score it. Re-raises any error of the worker thread."""
        self._check_open()
        self._state = "finished"
        self._blocks.put(None)
        return self._result.result()

    def cancel(self) -> None:
        """Stop and discard the audio. Any thread may call this, even while `finish` is waiting."""
        self._state = "cancelled"
        self._cancellation.cancel()
        self._blocks.put(None)
        self._worker.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()

    def _check_open(self) -> None:
        if self._state != "open":
            raise SessionError(f"The session was {self._state}. Start a new one.")

    def _run_worker(self) -> None:
        try:
            self._pipeline.warm_up()
            self._result.set_result(self._screen(self._transcribe_blocks()))
        except Cancelled:
            self._result.set_exception(SessionError("The session was cancelled."))
        except Exception as error:
            self._result.set_exception(error)
        finally:
            if self._transcriber:
                self._transcriber.stop_partial_decoding()

    def _screen(self, screening_input: ScreeningInput) -> Result:
        """A live test cannot be repeated, so if `speaker` is absent, score all words and warn."""
        try:
            return self._pipeline.screen(screening_input, cancellation=self._cancellation)
        except OptionError as error:
            if error.code != "unclear_speaker" or screening_input.recognition is None:
                raise
            warning = Notice(
                "speakers_unsure",
                f"{error} Every word counts as the patient's.",
                stage="recognition",
            )
        transcript = replace(screening_input.recognition.transcript, speaker_method="unsure")
        all_speakers_input = replace(
            screening_input,
            options=replace(screening_input.options, speaker="all"),
            recognition=replace(screening_input.recognition, transcript=transcript),
            warnings=[*screening_input.warnings, warning],
        )
        return self._pipeline.screen(all_speakers_input, cancellation=self._cancellation)

    def _transcribe_blocks(self) -> ScreeningInput:
        """Transcribe blocks until the session ends. Raise `Cancelled` if it was cancelled."""
        options = self._options
        transcriber = replace(
            self._pipeline.transcriber, cancellation=self._cancellation
        ).open_stream(check_language=options.language is None)
        self._transcriber = transcriber
        blocks = []
        for frames in self._iter_resampled_blocks():
            self._cancellation.check()
            blocks.append(frames)
            transcriber.feed(select_channel(frames, options.channel).mean(axis=1))
            if self._is_idle():
                transcriber.decode_queued()
            if self._decodes_partials and self._is_idle():
                transcriber.update_partial_hypothesis()
        self._cancellation.check()
        if blocks:
            audio, warnings = to_mono(np.concatenate(blocks), options.channel)
        else:
            audio, warnings = Audio(np.zeros(1, np.float32)), []
        # Opposite-phase channels sum to silence, so discard the streamed transcription. The
        # pipeline then transcribes the single channel that remains.
        channels_cancel = any(warning.code == "opposite_phase" for warning in warnings)
        recognition = None if channels_cancel else transcriber.finish()
        if self.seconds > limits.MAX_SCORED_SECONDS:
            warnings.append(_TRUNCATION_WARNING)
        return replace(
            create_audio_input(_SOURCE_NAME, audio, options, warnings), recognition=recognition
        )

    def _is_idle(self) -> bool:
        return self._state == "open" and self._blocks.empty()

    def _iter_resampled_blocks(self) -> Iterator[Floats]:
        resampler = None
        while (block := self._blocks.get()) is not None:
            resampler = resampler or Resampler(self._sample_rate, block.shape[1])
            for offset in range(0, len(block), SAMPLE_RATE):
                chunk = block[offset : offset + SAMPLE_RATE]
                yield resampler.push(chunk)
                self._consumed_frame_count += len(chunk)
        if resampler:
            yield resampler.flush()
