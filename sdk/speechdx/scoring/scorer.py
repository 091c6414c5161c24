"""The second half of a screening: from a `TranscribedRecording` and corrections to a `Result`."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

from speechdx.bundle.format import Bundle
from speechdx.nlp.languages import ENGLISH, Language
from speechdx.nlp.parser import Parse, Parser, load_parser
from speechdx.runtime.runtime import Runtime
from speechdx.scoring.assessment import Assessment, assess
from speechdx.scoring.corrections import apply_corrections, validate_ticks
from speechdx.scoring.finding import Patient
from speechdx.scoring.outcome import TrainedModel
from speechdx.tasks.base import Tagger, Task
from speechdx.types.corrections import Corrections
from speechdx.types.detail import Detail, Explanation
from speechdx.types.inference_cache import InferenceCache
from speechdx.types.options import Options
from speechdx.types.provenance import Provenance, get_timestamp
from speechdx.types.result import Result
from speechdx.types.speech import SpeechSample, TranscribedRecording


class Scorer:
    """Thread-safe. Models are loaded on first use.

    `bundle` is the task's trained model. It is None in training, and for a task with no model.
    """

    def __init__(
        self, runtime: Runtime, task: Task, language: Language, bundle: Bundle | None
    ) -> None:
        self._runtime, self._task, self._language, self._bundle = runtime, task, language, bundle
        self._has_loaded_models = False

    def score(
        self,
        recording: TranscribedRecording,
        options: Options,
        cache: InferenceCache,
        corrections: Corrections | None = None,
    ) -> Result:
        start_time = time.perf_counter()
        sample = SpeechSample.from_recording(recording, cache)
        if corrections is not None:
            sample = apply_corrections(sample, corrections, self._language)
        sample, _, assessment = self.assess(sample, options)
        validate_ticks(assessment.measures, sample.corrections)

        stages = [*sample.stages, self._get_parser().stage]
        prediction = assessment.prediction
        if prediction and (trained_model := self._get_trained_model()):
            stages += trained_model.model.stages
        seconds = {**recording.seconds, "scoring": time.perf_counter() - start_time}
        explanation = prediction.explanation if prediction else Explanation()
        detail = Detail(sample.audio, sample.pose, explanation, cache.entries)
        return Result(
            source=sample.source,
            task=self._task.name,
            outcome=assessment.outcome,
            summary=assessment.summary,
            reasons=assessment.reasons,
            warnings=assessment.warnings,
            model=assessment.model,
            measures=assessment.measures,
            transcript=sample.transcript,
            patient_id=sample.patient_id,
            date=sample.date or get_timestamp(),
            provenance=replace(
                Provenance.from_stages(stages, seconds),
                options=options.to_provenance(),
                content_hash=recording.content_hash,
                location_hash=recording.location_hash,
            ),
            language=self._language.code,
            age=options.age,
            education=options.education,
            notes=sample.notes,
            finding=assessment.finding,
            no_finding=assessment.no_finding,
            detail=detail if options.detail else None,
        )

    def assess(
        self, sample: SpeechSample, options: Options
    ) -> tuple[SpeechSample, Parse, Assessment]:
        """Parse, tag and assess `sample`. Training calls this, as it needs no `Result`."""
        parse = self._get_parser().parse(sample.transcript)
        if tagger := self._get_tagger():
            tags = tagger.tag(sample.transcript, parse, sample.cache)
            sample = replace(sample, tags=tags, stages=(*sample.stages, tagger.stage))
        assessment = assess(
            self._task,
            sample,
            parse,
            self._get_trained_model(),
            patient=Patient(options.age, options.education, self._language.code),
            force=options.force,
            check_language=options.language is None,
            explain=options.detail,
        )
        return sample, parse, assessment

    @contextmanager
    def load_in_background(self) -> Iterator[None]:
        """On the first call, load the parser and the task's models while the block runs."""
        if self._has_loaded_models:
            yield
            return
        # The encoder is a large download, so it runs on this thread, where Ctrl-C can stop it.
        if self._bundle and isinstance(self._bundle.encoder, str):
            self._runtime.store.get_directory(self._bundle.encoder)
        for name in self._task.tagger_models if self._language == ENGLISH else ():
            self._runtime.store.get_directory(name)
        loaders = (self._get_trained_model, self._get_parser, self._get_tagger)
        with ThreadPoolExecutor(2) as pool:
            futures = [pool.submit(loader) for loader in loaders]
            yield
            for future in futures:
                future.result()
        self._has_loaded_models = True

    def _get_parser(self) -> Parser:
        return load_parser(self._runtime, self._language)

    def _get_tagger(self) -> Tagger | None:
        load_tagger = self._task.load_tagger
        return (
            self._runtime.load(load_tagger) if load_tagger and self._language == ENGLISH else None
        )

    def _get_trained_model(self) -> TrainedModel | None:
        if not (self._bundle and self._task.load_model):
            return None
        model = self._runtime.load(self._task.load_model, self._bundle)
        return TrainedModel(model, self._bundle.manifest)
