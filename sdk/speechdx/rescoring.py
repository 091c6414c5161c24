"""Rescores a result with a clinician's corrections, without running recognition again."""

from dataclasses import replace

from speechdx.errors import InputError, OptionError
from speechdx.loading import Source, reload_recording
from speechdx.pipeline import Pipeline
from speechdx.scoring.validation import LANGUAGE_REJECTIONS
from speechdx.types.corrections import Corrections
from speechdx.types.detail import Detail, Explanation
from speechdx.types.inference_cache import InferenceCache
from speechdx.types.options import Options
from speechdx.types.result import Result
from speechdx.types.speech import TranscribedRecording


def rescore_result(
    pipeline: Pipeline,
    result: Result,
    corrections: Corrections,
    options: Options,
    source: Source | None,
) -> Result:
    original = result.machine or result
    if corrections and not original.transcript.words:
        raise InputError("The result has no words, so there is nothing to correct or check.")
    detail = result.detail or _load_detail(pipeline, original, options, source)
    original = _update_visit(original, options)
    is_foreign = any(reason.code in LANGUAGE_REJECTIONS for reason in original.reasons)
    if is_foreign and not original.transcript.words:
        # The rejection depends on the detected language, which a result does not store.
        return replace(original, age=options.age, education=options.education, detail=detail)
    corrected = _score(pipeline, original, corrections, options, detail)
    if not corrections:
        return corrected
    if _get_scoring_conditions(original) != _get_scoring_conditions(corrected):
        original = _score(pipeline, original, Corrections(), options, detail)
    return replace(corrected, corrections=corrections, machine=replace(original, detail=None))


def _get_scoring_conditions(result: Result) -> tuple[object, ...]:
    """These must be equal in both versions, so that the corrections explain every difference."""
    provenance = result.provenance
    return result.age, result.education, provenance.options, provenance.models, provenance.versions


def _update_visit(result: Result, options: Options) -> Result:
    result = replace(result, patient_id=options.patient_id)
    if options.date in {None, result.date}:
        return result
    warnings = tuple(warning for warning in result.warnings if warning.stage != "date")
    return replace(result, date=str(options.date), warnings=warnings)


def _load_detail(
    pipeline: Pipeline, result: Result, options: Options, source: Source | None
) -> Detail:
    if source is None:
        if result.transcript.voiced:
            raise OptionError(
                "The measures need this result's audio. Screen with `detail=True`, or pass the "
                "`recording` again."
            )
        return Detail(None, None, Explanation())
    screening_input = reload_recording(source, result, options)
    recording = screening_input.to_recording(result.transcript)
    if "pose" in result.provenance.models:
        recording = pipeline.transcriber.track_pose(recording, screening_input)
    return Detail(recording.audio, recording.pose, Explanation())


def _score(
    pipeline: Pipeline, original: Result, corrections: Corrections, options: Options, detail: Detail
) -> Result:
    previous = original.provenance
    recording = TranscribedRecording(
        original.source,
        original.transcript,
        detail.audio,
        detail.pose,
        warnings=tuple(warning for warning in original.warnings if warning.stage != "scoring"),
        notes=original.notes,
        patient_id=original.patient_id,
        date=original.date,
        start=options.start,
        content_hash=previous.content_hash,
        location_hash=previous.location_hash,
        seconds=previous.seconds,
    )
    cache = InferenceCache(detail.cache_entries)
    result = pipeline.scorer.score(recording, replace(options, detail=True), cache, corrections)
    current = result.provenance
    provenance = replace(
        current,
        versions={**previous.versions, **current.versions},
        devices={**previous.devices, **current.devices},
        models={**previous.models, **current.models},
        asr_engine=previous.asr_engine,
    )
    return replace(result, provenance=provenance)
