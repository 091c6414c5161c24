"""Exports a trained run as a bundle, which contains no transcript, person ID or path."""

from pathlib import Path

from speechdx.bundle.format import (
    AsrUsed,
    Bundle,
    EvaluatedInput,
    Manifest,
    open_bundle,
    write_manifest,
)
from speechdx.errors import BundleError
from speechdx.files import remove_stale_temp_paths, replace_atomically
from speechdx.model_store.catalog import CATALOG
from speechdx.types.evidence import Interval, Rates
from speechdx.types.progress import Progress, ProgressCallback, ignore_progress
from speechdx.types.result import Validation
from speechdx_export.destination import check_destination
from speechdx_export.graph_export import ExportedModel, export_graphs
from speechdx_export.model_card import write_model_card
from speechdx_export.references import compute_control_references
from speechdx_training.evaluate.evaluation import CROSS_VALIDATION, Evaluation
from speechdx_training.evaluate.evidence import format_modalities
from speechdx_training.evaluate.intervals import Estimate
from speechdx_training.evaluate.metrics import DetectionMetrics
from speechdx_training.study import Study

_UNSTATED_TERMS = "The corpus's terms of use were not stated. Ask whoever trained this model."
_SIMULATED_TERMS = "Trained on simulated speech."


def export_bundle(
    study: Study,
    evaluation: Evaluation,
    output_directory: Path,
    progress: ProgressCallback = ignore_progress,
) -> Bundle:
    """Export a study's fold models as a bundle, with its model card.

    The directory is replaced atomically: if the export fails, an existing bundle is unchanged.

    Args:
        study: The trained run.
        evaluation: The result of `study.evaluate()`, which sets the bundle's evidence level.
        output_directory: Must be new, empty or an existing bundle.
        progress: Called when the export starts.
    """
    check_destination(output_directory, study.run.directory)
    progress(Progress("Exporting"))
    examples = [
        study.fitter.load_example(record)
        for record in study.scorable_records
        if record.split == "train"
    ]
    remove_stale_temp_paths(output_directory)
    with replace_atomically(output_directory) as temp_directory:
        temp_directory.mkdir()
        exported = export_graphs(
            evaluation.task,
            study.runtime,
            study.load_models(),
            examples,
            temp_directory,
            is_ensemble=len(study.experiment.fits) > 1,
        )
        manifest = _build_manifest(
            study,
            evaluation,
            exported,
            _export_recognizer(study, temp_directory),
            output_directory.resolve().name,
        )
        write_model_card(temp_directory, manifest, study, evaluation, exported.parity)
        write_manifest(temp_directory, manifest)
    return open_bundle(output_directory)


def _export_recognizer(study: Study, directory: Path) -> AsrUsed | None:
    """Return the recognizer to name in the manifest, or None for manual or checked transcripts.

    A custom model, which a clinic cannot download from the catalog, is copied into `directory`.
    """
    store, settings = study.runtime.store, study.plan.settings
    recorded_asr = study.training.records[0].facts.asr
    if not study.plan.corpus.recognised or (recorded_asr and recorded_asr.model in CATALOG):
        return recorded_asr
    # Runs in the 0.1.0 format do not record the recognizer, so it is read from their settings.
    asr = settings.asr
    is_catalog_model = recorded_asr is None and settings.asr_model in CATALOG
    name = settings.asr_model if is_catalog_model else asr.backend.identify_weights(store, asr)
    if recorded_asr and name != recorded_asr.model:
        raise BundleError(
            f"The recognition model in {settings.asr_model} has changed since this run was "
            "trained. Restore it, or train again."
        )
    if name not in CATALOG:
        asr.backend.copy_model(store, asr, directory / name)
    return AsrUsed(model=name, verbatim=settings.verbatim)


def _build_manifest(
    study: Study, evaluation: Evaluation, exported: ExportedModel, asr: AsrUsed | None, name: str
) -> Manifest:
    corpus, settings, claims = study.plan.corpus, study.plan.settings, evaluation.claims
    operating_point, is_evaluated = study.experiment.point, claims.evidence == "evaluated"
    metrics, population = evaluation.figures, study.plan.population
    fallback_terms = _SIMULATED_TERMS if corpus.simulated else _UNSTATED_TERMS
    return Manifest(
        name=settings.name or name,
        task=corpus.task,
        language=corpus.language,
        classes=evaluation.classes,
        evidence=claims.evidence,
        features=exported.features,
        encoder=exported.encoder,
        graphs=exported.graphs,
        folds=exported.folds,
        asr=asr,
        evaluated_modalities=claims.modalities,
        inputs=_build_evaluated_inputs(evaluation, population),
        needs_speaker_turns=any(
            record.facts.has_supplied_turns for record in study.scorable_records
        ),
        calibration=operating_point.calibration,
        thresholds=operating_point.thresholds if is_evaluated else None,
        validation=_build_validation(metrics[CROSS_VALIDATION].overall, population)
        if is_evaluated
        else None,
        nameable_types=claims.nameable_types,
        references={} if corpus.simulated else compute_control_references(study),
        terms=" ".join(filter(None, (corpus.terms, settings.terms))) or fallback_terms,
    )


def _build_evaluated_inputs(evaluation: Evaluation, population: str) -> tuple[EvaluatedInput, ...]:
    """Return the evidence for each set of modalities that is eligible for an outcome."""
    inputs = []
    for modalities in evaluation.claims.modalities:
        name = format_modalities(modalities)
        severity = evaluation.severity.get(name)
        inputs.append(
            EvaluatedInput(
                modalities=modalities,
                validation=_build_validation(evaluation.by_modalities[name], population),
                nameable_types=evaluation.claims.types_by_modalities[name],
                severity=severity.model if severity else None,
            )
        )
    return tuple(inputs)


def _build_validation(metrics: DetectionMetrics, population: str) -> Validation:
    rates = {
        outcome: Rates(
            _to_interval(outcome_rates.in_patients),
            _to_interval(outcome_rates.in_controls),
            _to_interval(outcome_rates.likelihood_ratio)
            if outcome_rates.likelihood_ratio
            else None,
        )
        for outcome, outcome_rates in metrics.rates.items()
    }
    return Validation(
        population=f"{metrics.patients} patients and {metrics.controls} controls of {population}",
        sensitivity=rates["atypical"].in_patients.value,
        specificity=rates["typical"].in_controls.value,
        auc=_to_interval(metrics.auc).value,
        rates=rates,
    )


def _to_interval(estimate: Estimate | None) -> Interval:
    assert estimate, "An evaluated model has both patients and controls."
    return Interval(*(round(value, 4) for value in (estimate.value, estimate.low, estimate.high)))
