"""External validation: scores a corpus with an exported bundle, exactly as screening would."""

from pathlib import Path

import numpy as np

from speechdx.asr.base import AsrSettings
from speechdx.bundle.format import Bundle
from speechdx.errors import InputError
from speechdx.runtime.runtime import Runtime
from speechdx.types.progress import ProgressCallback, ignore_progress
from speechdx_training.corpora.corpus import Corpus, Entry
from speechdx_training.corpora.discovery import read_corpus
from speechdx_training.corpora.groups import LabelGroups
from speechdx_training.corpora.labels import is_binary_task
from speechdx_training.corpora.sources import select_transcript_source
from speechdx_training.data.records import EntryReader, Record, read_entries
from speechdx_training.evaluate.evaluation import (
    TEST_SPLIT,
    Evaluation,
    compute_pose_coverage,
    compute_word_error_rates,
)
from speechdx_training.evaluate.evidence import Claims
from speechdx_training.evaluate.metrics import compute_held_out_metrics
from speechdx_training.evaluate.operating_point import OperatingPoint
from speechdx_training.evaluate.scored import ScoredRecord

_OVERLAP_WARNING = (
    "These figures hold only if none of these people were in the model's training data, which "
    "speechdx cannot check. ADReSS and ADReSSo are both drawn from Pitt."
)


def read_validation_corpus(bundle: Bundle, path: Path) -> Corpus:
    """Read the corpus at `path`, with the transcript source that matches `bundle`.

    The corpus's transcripts are used if the bundle was trained on manual ones, and if that leaves
    no fewer entries. Otherwise the source is chosen as for `transcripts=auto`.
    """
    manifest = bundle.manifest
    # Include only the diagnoses that the model was trained on. A simulated class has none.
    has_diagnosis_class = is_binary_task(manifest.task) and manifest.evidence != "simulated"
    groups = LabelGroups.parse(manifest.classes[1] if has_diagnosis_class else "")
    corpus = read_corpus(path, manifest.task, groups)
    corpus = corpus.model_copy(update={"language": manifest.language})
    manual_corpus = select_transcript_source(corpus, "manual")
    auto_corpus = select_transcript_source(corpus, "auto")
    use_manual = manifest.asr is None and len(manual_corpus.entries) >= len(auto_corpus.entries)
    return manual_corpus if use_manual else auto_corpus


def evaluate_bundle(
    runtime: Runtime,
    bundle: Bundle,
    corpus: Corpus,
    asr: AsrSettings,
    progress: ProgressCallback = ignore_progress,
    *,
    checked: bool = False,
) -> tuple[Evaluation, list[ScoredRecord]]:
    """Validate a bundle on a corpus. Nothing is fitted: it keeps its calibration and thresholds.

    Args:
        runtime: Loads the models, and provides the device and the thread count.
        bundle: The model to validate.
        corpus: The labeled files, from `read_validation_corpus`.
        asr: The recognizer settings.
        progress: Called as the files are scored.
        checked: A person has checked the transcript files that speechdx wrote.

    Returns:
        The evaluation, and each recording's score.
    """
    manifest = bundle.manifest
    gesture = "gesture" in manifest.features.get("modalities", ())
    reader = EntryReader(
        runtime,
        corpus,
        asr,
        bundle.frame_rate,
        checked=checked,
        corpus_turns=manifest.needs_speaker_turns,
        gesture=gesture,
        bundle=bundle,
    )
    point = OperatingPoint(manifest.calibration, manifest.thresholds)
    rows: list[ScoredRecord] = []
    warnings = [_OVERLAP_WARNING]

    def score_entry(entry: Entry, file_hash: str) -> Record:
        if entry.is_simulated_speaker:
            raise InputError("A simulated speaker has no recording to screen.")
        recording = reader.read(entry)
        _, assessment, metadata = reader.assess(entry, recording)
        record = Record(**dict(entry), key=file_hash, facts=metadata)
        if metadata.refusals or assessment.prediction is None:
            rows.append(ScoredRecord(record, None, point))
            return record
        row_point = point
        if assessment.outcome == "unvalidated":
            warnings.extend(reason.message for reason in assessment.reasons)
            # With no thresholds, the row's outcome is `unvalidated` too.
            row_point = OperatingPoint(point.calibration, None)
        rows.append(
            ScoredRecord(record, np.atleast_2d(assessment.prediction.probabilities), row_point)
        )
        return record

    records, skipped = read_entries(corpus.entries, score_entry, progress)
    if not records:
        first_reason = f" {skipped[0].path.name}: {skipped[0].reason}" if skipped else ""
        raise InputError(f"No file of the corpus could be scored.{first_reason}")
    classes = corpus.classes
    test_rows = [row for row in rows if row.record.split == "test"]
    train_rows = [row for row in rows if row.record.split == "train"]
    sets = {"Training split" if test_rows else "Whole corpus": train_rows, TEST_SPLIT: test_rows}
    if corpus.simulated:
        warnings.append("The corpus is simulated: these figures are not clinical accuracy.")
    evaluation = Evaluation(
        task=corpus.task,
        classes=tuple(corpus.display_names.values()),
        claims=Claims(evidence=manifest.evidence),
        # A screening gives one score for a recording, not one for each chunk.
        figures={
            name: compute_held_out_metrics(set_rows, classes).model_copy(update={"per_chunk": None})
            for name, set_rows in sets.items()
            if set_rows
        },
        word_error_rates=compute_word_error_rates(records, classes),
        pose_coverage=compute_pose_coverage(records, classes),
        warnings=tuple(dict.fromkeys(warnings)),
        skipped=skipped,
    )
    return evaluation, rows
