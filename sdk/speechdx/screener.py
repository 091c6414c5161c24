"""`Screener`, the SDK's entry point."""

import copy
import time
from dataclasses import replace
from typing import Any, Unpack

from speechdx.asr.registry import resolve_asr_settings
from speechdx.bundle.defaults import choose_bundle
from speechdx.cancellation import NO_CANCELLATION, CancellationToken
from speechdx.errors import BundleError, OptionError
from speechdx.loading import ScreeningInput, Source, load_input, load_text
from speechdx.model_store.store import ModelStore
from speechdx.nlp.languages import ENGLISH, get_language
from speechdx.pipeline import Pipeline
from speechdx.rescoring import rescore_result
from speechdx.runtime.runtime import Runtime
from speechdx.session import Session
from speechdx.tasks.registry import DEFAULT_TASK, get_task
from speechdx.types.corrections import Corrections
from speechdx.types.options import CorrectionOptions, Options, OptionValues, PathLike
from speechdx.types.progress import ProgressCallback, ignore_progress
from speechdx.types.result import Result
from speechdx.types.speech import TranscribedRecording


class Screener:
    """Screens speech for one task. Thread-safe: create one and share it.

    Each model is downloaded and loaded on first use, and then cached.

    Args:
        task: The task that the patient was given, such as "cookie-theft" or "cinderella".
        model: A bundle directory, or "starter". Defaults to the installed bundle, else the starter.
            If neither is for the spoken language, a result has measures only.
        device: "auto", "cpu", "webgpu", "cuda" or "tensorrt". A named GPU has no CPU fallback.
        threads: The thread count. Defaults to `SPEECHDX_THREADS`, else the usable cores, up to 8.
        asr_model: A recognition model, such as "base.en", or its directory. Defaults to the model
            that the bundle was evaluated with.
        asr_engine: "auto", or "ctranslate2" to use that engine on a CPU too.
        offline: Never download. A missing model then raises `ModelError`.
        progress: Called with a `Progress` during long operations, from any thread.
        **options: Defaults for every call. Each call can override them:

            force: Run the model on rejected speech, and rank speech that does not match its task.
            language: The spoken language: "en", "pt" or "es". Defaults to the model's, else
                English. Setting it disables language detection.
            transcript: A file with the recording's words and speakers. Recognition is skipped.
            checked: A person has verified the transcript file against the recording.
            segments: Speaker turns: an ADReSSo CSV, an RTTM file or a transcript with times.
            speaker: The participant: a label in those files, voice "1" or "2", or "all".
            person: The person to track in a video: "left" or "right".
            channel: The participant's audio channel, counted from 1.
            start: The start of the task, in seconds.
            end: The end of the task, in seconds.
            patient_id: Written to every output. Defaults to the id in the transcript's header.
            date: The date of the visit, as YYYY-MM-DD. Defaults to the transcript's, else now.
            age: The patient's age at the visit, in years.
            education: The patient's years of schooling.
            detail: Keep the audio, graphs and gesture trace on the result, for a report.
    """

    def __init__(
        self,
        task: str = DEFAULT_TASK,
        *,
        model: PathLike | None = None,
        device: str = "auto",
        threads: int | None = None,
        asr_model: PathLike | None = None,
        asr_engine: str = "auto",
        offline: bool = False,
        progress: ProgressCallback | None = None,
        **options: Unpack[OptionValues],
    ) -> None:
        self._progress = progress or ignore_progress
        self._defaults = _merge_options(Options(), options)
        store = ModelStore(offline=offline, progress=self._progress)
        self._runtime = Runtime(store, device=device, threads=threads)
        self._asr_model, self._asr_engine = asr_model, asr_engine
        self._set_task(task, model)

    def with_task(self, task: str, *, model: PathLike | None = None) -> Screener:
        """Return a Screener for another task that shares this one's settings and loaded models.

        Args:
            task: As for `Screener`.
            model: As for `Screener`.
        """
        screener = copy.copy(self)
        screener._set_task(task, model)
        return screener

    def _set_task(self, task: str, model: PathLike | None) -> None:
        self._task = get_task(task)
        if model is not None and self._task.load_model is None:
            raise BundleError(f"The task {task} has no model, so it takes no `model`.")
        self._model = model
        pipeline = self._make_pipeline(self._defaults.language)
        self._pipelines = {None: pipeline, pipeline.language.code: pipeline}

    def _make_pipeline(self, language_code: str | None) -> Pipeline:
        """If `language_code` is None, use the bundle's language."""
        bundle = None
        if self._task.load_model:
            bundle = choose_bundle(
                self._runtime.store.home, self._task.name, self._model, language_code
            )
        language = get_language(
            language_code or (bundle.manifest.language if bundle else ENGLISH.code)
        )
        return Pipeline(
            self._runtime,
            self._task,
            resolve_asr_settings(self._asr_model, bundle=bundle, engine=self._asr_engine),
            bundle=bundle,
            language=language,
            frame_rate=bundle.frame_rate if bundle else None,
            progress=self._progress,
        )

    def _resolve_call(self, overrides: OptionValues) -> tuple[Pipeline, Options]:
        """Return the pipeline and the merged options for one call."""
        options = _merge_options(self._defaults, overrides)
        if options.language not in self._pipelines:
            self._pipelines.setdefault(options.language, self._make_pipeline(options.language))
        return self._pipelines[options.language], options

    def _load_source(
        self, source: Source, sample_rate: float | None, overrides: OptionValues
    ) -> tuple[Pipeline, ScreeningInput]:
        pipeline, options = self._resolve_call(overrides)
        task = self._task
        return pipeline, load_input(
            source, options, task.chat_gem, sample_rate, task.read_text, pipeline.language
        )

    def screen(
        self,
        source: Source,
        *,
        sample_rate: float | None = None,
        cancellation: CancellationToken = NO_CANCELLATION,
        **options: Unpack[OptionValues],
    ) -> Result:
        """Screen a recording or a transcript file.

        Args:
            source: A path to audio, video or a transcript; a binary file or bytes; or samples.
                Samples are floats or integer PCM, as [frames] or [frames, channels].
            sample_rate: The rate in hertz. Required for samples only.
            cancellation: Its `cancel` method makes this call raise `Cancelled`.
            **options: As listed for `Screener`.

        Raises:
            InputError: The input or an option is invalid. Speech that cannot be scored raises
                nothing: its result has the outcome `not_scored`.
        """
        start_time = time.perf_counter()
        pipeline, screening_input = self._load_source(source, sample_rate, options)
        return pipeline.screen(screening_input, time.perf_counter() - start_time, cancellation)

    def screen_text(
        self,
        text: str,
        *,
        cancellation: CancellationToken = NO_CANCELLATION,
        **options: Unpack[OptionValues],
    ) -> Result:
        """Screen a transcript that is already in memory.

        Args:
            text: The content of a `.txt` or `.cha` file, with or without speaker labels.
            cancellation: As for `screen`.
            **options: As listed for `Screener`.
        """
        pipeline, call_options = self._resolve_call(options)
        screening_input = load_text(
            text, call_options, self._task.chat_gem, self._task.read_text, pipeline.language
        )
        return pipeline.screen(screening_input, cancellation=cancellation)

    def transcribe(
        self,
        source: Source,
        *,
        sample_rate: float | None = None,
        cancellation: CancellationToken = NO_CANCELLATION,
        **options: Unpack[OptionValues],
    ) -> TranscribedRecording:
        """Transcribe and assign speakers, without scoring.

        Args:
            source: As for `screen`.
            sample_rate: As for `screen`.
            cancellation: As for `screen`.
            **options: As listed for `Screener`.

        Returns:
            An object with the `transcript`, and any `warnings` about it or the recording.
        """
        pipeline, screening_input = self._load_source(source, sample_rate, options)
        transcriber = replace(pipeline.transcriber, cancellation=cancellation)
        return transcriber.transcribe(screening_input, with_pose=False)

    def start(
        self, sample_rate: float = 16_000, *, drafts: bool = True, **options: Unpack[OptionValues]
    ) -> Session:
        """Start a live session, which transcribes in the background as audio arrives.

        Args:
            sample_rate: The rate of the samples passed to `Session.feed`, in hertz.
            drafts: Update `Session.words` after every 3 s of speech instead of every 30 s, and
                decode during pauses, which can shorten `finish`. This uses idle CPU time and never
                changes the result.
            **options: As listed for `Screener`, except those that describe a file: `transcript`,
                `checked`, `segments`, `start` and `end`.
        """
        pipeline, call_options = self._resolve_call(options)
        return Session(pipeline, sample_rate, call_options, drafts=drafts)

    def correct(
        self,
        result: Result,
        corrections: Corrections,
        *,
        recording: Source | None = None,
        **options: Unpack[CorrectionOptions],
    ) -> Result:
        """Rescore a result with a clinician's corrections. Recognition does not run again.

        Args:
            result: A result of this task. Its existing corrections are replaced.
            corrections: All corrections, each relative to the uncorrected result.
            recording: The file that was screened. Required unless the result has its `detail`.
            **options: New values for `patient_id`, `date`, `age`, `education` or `force`.

        Returns:
            A result with `detail`, `corrections`, and the uncorrected result as `machine`.
        """
        if result.task != self._task.name:
            raise OptionError(f"This result is of {result.task}. Use `with_task` to correct it.")
        if unknown_options := options.keys() - CorrectionOptions.__annotations__.keys():
            raise OptionError(f"`{min(unknown_options)}` cannot be corrected. Screen it again.")
        visit_options = {
            "patient_id": result.patient_id,
            "age": result.age,
            "education": result.education,
        }
        values: dict[str, Any] = {**result.provenance.options, **visit_options, **options}
        pipeline, _ = self._resolve_call({"language": result.language})
        return rescore_result(pipeline, result, corrections, Options(**values), recording)

    def warm_up(self, language: str | None = None) -> None:
        """Download and load the text and speech models before the first screening.

        Args:
            language: Load the models for this language instead of the default one.
        """
        pipeline, _ = self._resolve_call({"language": language} if language else {})
        pipeline.warm_up()


def _merge_options(options: Options, overrides: OptionValues) -> Options:
    merged = replace(options, **overrides)
    if merged.language is None:
        return merged
    return replace(merged, language=get_language(merged.language).code)
