"""Derives the screening outcome and the model section of a result from a prediction."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from speechdx import messages
from speechdx.bundle.format import AsrUsed, Manifest, Thresholds
from speechdx.bundle.severity import COVERAGE, SeverityModel
from speechdx.scoring.validation import TOPIC_FLAGS
from speechdx.tasks.base import Model, Prediction
from speechdx.types.evidence import Severity
from speechdx.types.notice import Notice, ReasonCode
from speechdx.types.result import (
    SCREENING_OUTCOMES,
    Measure,
    ModelResult,
    Outcome,
)
from speechdx.types.transcript import UNKNOWN_ASR_MODEL, Transcript

_TRANSCRIPT_FLAGS = frozenset({"speakers_unsure", "untranscribed_speech", "transcript_mismatch"})


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """A loaded model, with the manifest that says what it was evaluated on."""

    model: Model
    manifest: Manifest


def determine_outcome(
    patient_score: float | None,
    thresholds: Thresholds | None,
    *,
    is_rejected: bool = False,
    quality_flags: Collection[str] = (),
) -> Outcome:
    """Map a calibrated score to an outcome. Without `thresholds`, it is `unvalidated`."""
    if is_rejected or patient_score is None:
        return "not_scored"
    if thresholds is None:
        return "unvalidated"
    # The threshold for sensitivity may lie on either side of the one for specificity.
    low, high = sorted((thresholds.sensitive, thresholds.specific))
    if not _TRANSCRIPT_FLAGS.isdisjoint(quality_flags):
        return "unvalidated"
    if patient_score < low:
        # Off-topic speech is a symptom or a wrong file, so it is never reported as typical.
        return "typical" if TOPIC_FLAGS.isdisjoint(quality_flags) else "unvalidated"
    return "atypical" if patient_score > high else "uncertain"


def compute_model_outcome(
    manifest: Manifest,
    prediction: Prediction,
    transcript: Transcript,
    quality_flags: Sequence[ReasonCode],
) -> tuple[Outcome, list[Notice]]:
    """Return the outcome of accepted speech, with the reasons if it is `unvalidated`."""
    mismatches = _find_evaluation_mismatches(manifest, transcript, prediction.modalities)
    thresholds = None if mismatches else manifest.thresholds
    score = 1 - manifest.calibration.apply(prediction.probabilities)[0]
    outcome = determine_outcome(score, thresholds, quality_flags=quality_flags)
    if mismatches or outcome != "unvalidated":
        return outcome, mismatches
    # Report only the flags that would suppress this outcome individually.
    reasons = [
        messages.QUALITY_FLAG_REASONS[flag]
        for flag in quality_flags
        if determine_outcome(score, thresholds, quality_flags=[flag]) == "unvalidated"
    ]
    return outcome, reasons


def build_model_result(
    manifest: Manifest,
    prediction: Prediction,
    outcome: Outcome,
    measures: Mapping[str, Measure],
    *,
    is_corrected: bool,
) -> ModelResult:
    """Include the accuracy, aphasia type and severity only with a screening outcome.

    Type and severity are omitted if `is_corrected`, as they were not evaluated on such input.
    """
    scores = manifest.calibration.apply(prediction.probabilities)
    evidence = manifest.get_evidence(prediction.modalities)
    top_class = manifest.classes[1 + scores[1:].argmax()]
    is_type_reportable = outcome == "atypical" and top_class in evidence.nameable_types
    return ModelResult(
        name=manifest.name,
        evidence=manifest.evidence,
        modalities=prediction.modalities,
        scores=dict(zip(manifest.classes, scores.round(4).tolist(), strict=True)),
        gates=prediction.gates,
        validation=evidence.validation if outcome in SCREENING_OUTCOMES else None,
        aphasia_type=top_class if is_type_reportable and not is_corrected else None,
        severity=None
        if is_corrected
        else _estimate_severity(evidence.severity, outcome, scores, measures),
    )


def matches_evaluation_asr(manifest: Manifest, transcript: Transcript) -> bool:
    """Whether `transcript` and the bundle's corpus used the same recognizer, or both used none."""
    return (
        transcript.asr_model != UNKNOWN_ASR_MODEL
        and AsrUsed.from_transcript(transcript) == manifest.asr
    )


def _find_evaluation_mismatches(
    manifest: Manifest, transcript: Transcript, modalities: Sequence[str]
) -> list[Notice]:
    """List the ways in which this input differs from the bundle's evaluation."""
    if manifest.evidence != "evaluated":
        return [messages.NOT_EVALUATED[manifest.evidence]]
    mismatches = []
    asr_used = AsrUsed.from_transcript(transcript)
    # A checked transcript is accepted by both ASR-evaluated and manually evaluated bundles.
    if transcript.origin != "checked" and not matches_evaluation_asr(manifest, transcript):
        if manifest.asr is None:
            mismatches.append(messages.AUTOMATIC_TRANSCRIPT)
        elif asr_used is None:
            mismatches.append(messages.MANUAL_TRANSCRIPT)
        else:
            mismatches.append(messages.describe_asr_mismatch(str(manifest.asr), str(asr_used)))
    has_turns = transcript.speaker_method in {"segments", "channels"}
    if manifest.needs_speaker_turns and transcript.origin == "automatic" and not has_turns:
        mismatches.append(messages.AUTOMATIC_SPEAKERS)
    if set(modalities) not in [set(evaluated) for evaluated in manifest.evaluated_modalities]:
        mismatches.append(messages.describe_modality_mismatch(modalities))
    return mismatches


def _estimate_severity(
    model: SeverityModel | None,
    outcome: Outcome,
    scores: NDArray[np.float64],
    measures: Mapping[str, Measure],
) -> Severity | None:
    """Return None unless `model` was evaluated for this outcome and all its measures exist."""
    if model is None or outcome not in model.margins or not measures.keys() >= set(model.measures):
        return None
    values = {name: measure.value for name, measure in measures.items()}
    estimate, low, high = model.estimate(scores, values, outcome)
    text = messages.format_severity(model, estimate, low, high)
    return Severity(model.scale, estimate, low, high, COVERAGE, text)
