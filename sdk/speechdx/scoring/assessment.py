"""Validates, measures, classifies and ranks a speech sample."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from speechdx import messages
from speechdx.bundle.format import REFERENCE_PERCENTILES, Manifest
from speechdx.measures.norms import ADULT_AGE_RANGE, Norm
from speechdx.measures.shared import EXAMINER_MEASURES
from speechdx.nlp.parser import Parse
from speechdx.scoring.finding import Patient, rank_main_measure
from speechdx.scoring.outcome import (
    TrainedModel,
    build_model_result,
    compute_model_outcome,
    matches_evaluation_asr,
)
from speechdx.scoring.validation import TOPIC_FLAGS, find_transcript_flags, validate_speech
from speechdx.tasks.base import Prediction, Task
from speechdx.tasks.measurement import compute_all_measures
from speechdx.types.notice import Notice, ReasonCode
from speechdx.types.result import (
    Finding,
    Measure,
    ModelResult,
    Outcome,
    Reference,
)
from speechdx.types.speech import SpeechSample
from speechdx.types.transcript import Transcript

_WRONG_FILE_FLAGS = TOPIC_FLAGS | {"transcript_mismatch"}


@dataclass(frozen=True, eq=False)
class Assessment:
    outcome: Outcome
    summary: str
    reasons: tuple[Notice, ...]
    warnings: tuple[Notice, ...]
    quality_flags: tuple[ReasonCode, ...]
    """These can suppress a model's outcome. Training passes them to `determine_outcome`."""
    measures: Mapping[str, Measure] = field(default_factory=dict)
    model: ModelResult | None = None
    prediction: Prediction | None = None
    finding: Finding | None = None
    no_finding: Notice | None = None


def assess(
    task: Task,
    sample: SpeechSample,
    parse: Parse,
    trained_model: TrainedModel | None = None,
    *,
    patient: Patient | None = None,
    force: bool = False,
    check_language: bool = True,
    explain: bool = False,
) -> Assessment:
    """Assess `sample`. Without `trained_model`, accepted speech has the outcome `measured`."""
    transcript, patient = sample.transcript, patient or Patient()
    validation = validate_speech(task, sample, parse, check_language=check_language)
    rejection, quality_flags = validation.rejection, validation.quality_flags
    should_measure = force or not validation.is_foreign
    raw_measures = compute_all_measures(task, sample, parse) if should_measure else {}
    measures = {} if validation.is_foreign else dict(raw_measures)

    outcome: Outcome = "not_scored" if rejection else "measured"
    reasons = [rejection] if rejection else []
    model = prediction = None
    is_edited = transcript.origin == "checked" or bool(sample.corrections)
    is_corrected = is_edited and bool(trained_model and trained_model.manifest.asr)
    if trained_model and parse and should_measure:
        # The model runs on rejected speech too, because some measures come from its features.
        prediction = trained_model.model.predict(sample, parse, raw_measures, explain=explain)
        measures |= prediction.measures
        if not rejection:
            outcome, reasons = compute_model_outcome(
                trained_model.manifest, prediction, transcript, quality_flags
            )
        if force or not rejection:
            model = build_model_result(
                trained_model.manifest, prediction, outcome, measures, is_corrected=is_corrected
            )

    if transcript.origin == "automatic":
        measures = {name: replace(measure, provisional=True) for name, measure in measures.items()}
    ranking = rank_main_measure(task, sample, parse, validation, measures, patient, force=force)
    # Rejected speech, or a possibly wrong file, gets only the finding's reference range: a value
    # that fell inside another range by chance would look normal.
    if rejection or not _WRONG_FILE_FLAGS.isdisjoint(quality_flags):
        measures = add_reference_ranges(measures, ranking.norms, transcript, None)
    else:
        norms = {**select_published_norms(task, patient), **ranking.norms}
        measures = add_reference_ranges(
            measures, norms, transcript, trained_model.manifest if trained_model else None
        )

    summary = messages.format_summary(outcome, model, is_corrected=is_corrected)
    if outcome == "measured":
        summary = messages.prepend_finding(summary, ranking.finding, ranking.no_finding)
    elif rejection and ranking.finding:
        summary = messages.TOO_SHORT_FOR_THE_MODEL
    return Assessment(
        outcome=outcome,
        summary=summary,
        reasons=tuple(reasons),
        warnings=(*validation.warnings, *ranking.warnings),
        quality_flags=quality_flags,
        measures=measures,
        model=model,
        prediction=prediction,
        finding=ranking.finding,
        no_finding=None if ranking.finding else rejection or ranking.no_finding,
    )


def select_published_norms(task: Task, patient: Patient) -> dict[str, Norm]:
    """Return the norms that apply to `patient`, keyed by measure. All norms are for adults."""
    if patient.age is not None and patient.age < ADULT_AGE_RANGE[0]:
        return {}
    return {name: norm for name, norm in task.norms.items() if norm.language == patient.language}


def add_reference_ranges(
    measures: Mapping[str, Measure],
    norms: Mapping[str, Norm],
    transcript: Transcript,
    manifest: Manifest | None,
) -> dict[str, Measure]:
    """Take each percentile from `norms` if applicable, or else from the bundle's controls."""
    control_norms = _get_control_norms(manifest, transcript) if manifest else {}
    updated_measures = dict(measures)
    for name in measures.keys() - EXAMINER_MEASURES:
        measure, published_norm = measures[name], norms.get(name)
        # Published norms come from manual transcripts. Recognition errors would lower the rank.
        if published_norm and not published_norm.approximate and transcript.origin != "automatic":
            updated_measures[name] = _add_percentile(measure, published_norm)
        elif name in control_norms:
            updated_measures[name] = _add_percentile(measure, control_norms[name])
        elif published_norm:
            note = "" if published_norm.approximate else messages.CHECK_FOR_A_PERCENTILE
            reference = replace(_build_reference(published_norm), approximate=True, note=note)
            updated_measures[name] = replace(measure, reference=reference)
    return updated_measures


def _get_control_norms(manifest: Manifest, transcript: Transcript) -> dict[str, Norm]:
    """Return the controls' norms, if they are real people who were transcribed in the same way."""
    is_comparable = matches_evaluation_asr(manifest, transcript) and not find_transcript_flags(
        transcript
    )
    if manifest.evidence == "simulated" or not is_comparable:
        return {}
    return {
        name: Norm(
            f"{controls.people} controls of {manifest.name}",
            dict(zip(REFERENCE_PERCENTILES, controls.values, strict=True)),
        )
        for name, controls in manifest.references.items()
    }


def _add_percentile(measure: Measure, norm: Norm) -> Measure:
    return replace(
        measure, percentile=norm.compute_percentile(measure.value), reference=_build_reference(norm)
    )


def _build_reference(norm: Norm) -> Reference:
    return Reference(norm.values[5], norm.values[95], norm.group)
