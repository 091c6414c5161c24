"""Assembles a task's transcriber and scorer. Files, live sessions and training all use these."""

import time
from dataclasses import replace
from functools import partial

from speechdx.asr.base import AsrSettings
from speechdx.asr.registry import load_recognizer
from speechdx.bundle.format import Bundle
from speechdx.cancellation import NO_CANCELLATION, CancellationToken
from speechdx.diarization.voice_diarizer import VoiceDiarizer
from speechdx.errors import OptionError
from speechdx.loading import ScreeningInput
from speechdx.nlp.languages import ENGLISH, Language
from speechdx.preprocessing.vad import load_silero
from speechdx.runtime.runtime import Runtime
from speechdx.scoring.scorer import Scorer
from speechdx.tasks.base import Task
from speechdx.transcription import Transcriber
from speechdx.types.inference_cache import InferenceCache
from speechdx.types.progress import ProgressCallback, ignore_progress
from speechdx.types.result import Result


class Pipeline:
    """Thread-safe. Models are loaded on first use.

    Args:
        runtime: Loads each model once.
        task: The task that the patient was given.
        asr_settings: Selects the recognizer.
        bundle: The task's trained model. None in training, and for a task with no model.
        language: The spoken language. `bundle` must be for the same one.
        frame_rate: Video frames per second, as the model was or will be trained on.
        progress: Receives the progress of long stages.
    """

    def __init__(
        self,
        runtime: Runtime,
        task: Task,
        asr_settings: AsrSettings,
        *,
        bundle: Bundle | None = None,
        language: Language = ENGLISH,
        frame_rate: float | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> None:
        rules = task.list_rules
        if rules and language != ENGLISH:
            raise OptionError(f"The task {task.name} can be scored only in English.")
        self.language = language
        self.scorer = Scorer(runtime, task, language, bundle)
        self.transcriber = Transcriber(
            runtime,
            partial(
                load_recognizer,
                runtime,
                asr_settings,
                language,
                rules.expected_answers if rules else None,
            ),
            partial(runtime.load, rules.load_diarizer if rules else VoiceDiarizer),
            language,
            # Gesture measures are task-specific, and those exist only for English.
            uses_video=task.uses_video and language == ENGLISH,
            frame_rate=frame_rate,
            progress=progress,
        )

    def screen(
        self,
        source: ScreeningInput,
        reading_seconds: float = 0.0,
        cancellation: CancellationToken = NO_CANCELLATION,
    ) -> Result:
        start_time = time.perf_counter()
        with self.scorer.load_in_background():
            recording = replace(self.transcriber, cancellation=cancellation).transcribe(source)
        seconds = {"reading": reading_seconds, "listening": time.perf_counter() - start_time}
        cancellation.check()
        cache = InferenceCache(cancellation=cancellation)
        return self.scorer.score(replace(recording, seconds=seconds), source.options, cache)

    def warm_up(self) -> None:
        with self.scorer.load_in_background():
            self.transcriber.runtime.load(load_silero)
            self.transcriber.get_recognizer()
            self.transcriber.get_diarizer()
