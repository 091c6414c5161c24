"""Corpus entries, read and measured exactly as screening would."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import mode

import jiwer
from pydantic import BaseModel

from speechdx.asr.base import AsrSettings
from speechdx.asr.registry import load_recognizer
from speechdx.bundle.format import AsrUsed, Bundle
from speechdx.errors import InputError, MissingExtraError, SpeechdxError
from speechdx.files import compute_sha256
from speechdx.io import source_validation
from speechdx.io.transcripts.chat import read_chat_header
from speechdx.io.transcripts.reading import read_transcript
from speechdx.io.transcripts.segments import read_segments
from speechdx.loading import ScreeningInput, load_input
from speechdx.nlp.languages import ENGLISH, LANGUAGES
from speechdx.nlp.parser import Parse
from speechdx.pipeline import Pipeline
from speechdx.pose.tracking import FALLBACK_MESSAGE
from speechdx.runtime.runtime import Runtime
from speechdx.scoring.assessment import Assessment
from speechdx.tasks.registry import get_task
from speechdx.types.options import Options
from speechdx.types.progress import Progress, ProgressCallback
from speechdx.types.speech import SpeechSample, TranscribedRecording
from speechdx.types.transcript import Transcript
from speechdx_training.corpora.corpus import Corpus, Entry, SkipKind, SkippedFile, partition_skipped
from speechdx_training.corpora.tree import is_chat
from speechdx_training.data.confounds import compute_confound_features

_MAX_WORKERS = 4
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


class RecordMetadata(BaseModel, frozen=True):
    """Per-entry data that evaluation needs in addition to the model's score."""

    has_words: bool = True
    refusals: tuple[str, ...] = ()
    """The codes of the reasons for which screening would reject the entry."""
    doubts: tuple[str, ...] = ()
    """The codes of the quality flags for which screening may withhold the outcome."""
    asr: AsrUsed | None = None
    """The recognizer that transcribed it. None for a checked or manual transcript."""
    measures: dict[str, float] = {}
    circumstances: dict[str, list[float]] = {}
    """A feature vector for each confound."""
    word_errors: tuple[int, int] | None = None
    """The word error rate's numerator and denominator, if there is a reference transcript."""
    has_supplied_turns: bool = False
    """Whether ASR produced the words but a file supplied the speaker turns."""
    pose_coverage: float | None = None
    """The fraction of video frames with a tracked pose. None if no video was read."""


class Record(Entry, frozen=True):
    """An entry that has been read. `key` identifies it, and names its file in the feature cache."""

    key: str
    facts: RecordMetadata


class NoWordsError(InputError):
    """The file can be read, but the participant says nothing in it."""


class EntryReader:
    """Runs corpus entries through the screening pipeline.

    Args:
        runtime: Loads the models.
        corpus: Provides the task, and whether words come from ASR or from transcripts.
        asr: Which model transcribes the recordings.
        frame_rate: Video frames per second, for pose estimation.
        checked: Whether a person has checked the transcript files that speechdx wrote.
        corpus_turns: Use the corpus's speaker turns instead of automatic diarization, which is
            what a clinic uses.
        gesture: Whether the model uses gestures, which requires MediaPipe.
        bundle: The model that scores each entry. None during training.
    """

    def __init__(
        self,
        runtime: Runtime,
        corpus: Corpus,
        asr: AsrSettings,
        frame_rate: float | None,
        *,
        checked: bool = False,
        corpus_turns: bool = False,
        gesture: bool = True,
        bundle: Bundle | None = None,
    ) -> None:
        self._corpus_turns = corpus_turns
        self._gesture = gesture
        self._uses_asr = corpus.recognised
        self._checked = checked
        self._gem = get_task(corpus.task).chat_gem
        self._language = LANGUAGES[corpus.language]
        # As in screening, an explicit `language="en"` would disable the language check.
        self._options = Options(language=None if self._language == ENGLISH else corpus.language)
        self._pipeline = Pipeline(
            runtime,
            get_task(corpus.task),
            asr,
            language=self._language,
            bundle=bundle,
            frame_rate=frame_rate,
        )

    def read(self, entry: Entry) -> TranscribedRecording:
        """Load the entry's files, and transcribe its recording if the corpus uses ASR."""
        if self._uses_asr:
            screening_input = (
                self._load_with_turns(entry)
                if self._corpus_turns
                else self._load_without_turns(entry)
            )
        else:
            options = Options(
                transcript=entry.transcript, segments=entry.segments, checked=self._checked
            )
            screening_input = load_input(entry.path, options, self._gem, language=self._language)
        screening_input = replace(
            screening_input,
            options=replace(screening_input.options, language=self._options.language),
        )
        sample = self._pipeline.transcriber.transcribe(screening_input, with_pose=self._gesture)
        # Screening falls back to no gestures, but in training that would cache the wrong model.
        for warning in sample.warnings:
            if warning.code == "video_unavailable":
                raise MissingExtraError(
                    f"{entry.path.name} is a video, but its gestures cannot be read. "
                    f"{warning.message.removeprefix(FALLBACK_MESSAGE).strip()} "
                    "To train without gestures, add --set modalities=text+audio."
                )
        return sample

    def assess(
        self, entry: Entry, recording: TranscribedRecording
    ) -> tuple[tuple[SpeechSample, Parse], Assessment, RecordMetadata]:
        """Parse and tag the sample, and apply screening's checks and measures to it."""
        sample, parse, assessment = self._pipeline.scorer.assess(
            SpeechSample.from_recording(recording), self._options
        )
        is_rejected = assessment.outcome == "not_scored"
        metadata = RecordMetadata(
            has_words=bool(parse),
            refusals=tuple(reason.code for reason in assessment.reasons) if is_rejected else (),
            doubts=assessment.quality_flags,
            asr=AsrUsed.from_transcript(sample.transcript),
            measures={name: measure.value for name, measure in assessment.measures.items()},
            circumstances=compute_confound_features(sample),
            word_errors=self._count_word_errors(entry, sample.transcript),
            has_supplied_turns=self._uses_asr and sample.transcript.speaker_method == "segments",
            pose_coverage=_compute_pose_coverage(sample),
        )
        return (sample, parse), assessment, metadata

    def _load_without_turns(self, entry: Entry) -> ScreeningInput:
        """Load the recording, trimmed to the task if a CHAT file has gems that locate it."""
        chat = entry.transcript if entry.transcript and is_chat(entry.transcript) else None
        segments_source = (
            self._select_turns_source(chat) if chat and read_chat_header(chat).gems else None
        )
        return replace(
            load_input(entry.path, Options(segments=segments_source), self._gem), turns=()
        )

    def _load_with_turns(self, entry: Entry) -> ScreeningInput:
        """Load the recording with the corpus's speaker turns, skipping invalid rows."""
        segments_path = entry.segments
        if not (segments_path and segments_path.suffix.lower() in _TABLE_SUFFIXES):
            options = Options(segments=segments_path or self._select_turns_source(entry.transcript))
            return load_input(entry.path, options, self._gem)
        turns = read_segments(segments_path, skip_bad_rows=True)
        screening_input = load_input(entry.path, Options(), self._gem)
        assert screening_input.audio
        # A turn past the end of the audio covers no word, so validate only the first half.
        source_validation.check_turns(
            segments_path.name, turns[: (len(turns) + 1) // 2], screening_input.audio, None
        )
        return replace(screening_input, turns=turns)

    def _select_turns_source(self, transcript: Path | None) -> Path | None:
        """Return `transcript` if it supplies the speaker turns, or None to use diarization.

        A transcript without timestamps has no turns. It is still returned if the recording also
        contains other tasks, so that loading fails instead of scoring the entire interview.
        """
        if transcript is None:
            return None
        words = read_transcript(transcript, gem=self._gem).words
        has_other_tasks = is_chat(transcript) and len(read_chat_header(transcript).gems) > 1
        return transcript if has_other_tasks or any(word.span for word in words) else None

    def _count_word_errors(self, entry: Entry, hypothesis: Transcript) -> tuple[int, int] | None:
        if not (self._uses_asr and entry.transcript):
            return None
        manual_transcript = read_transcript(
            entry.transcript, gem=self._gem, language=self._language
        )
        reference = _list_lexical_words(self._language.apply_to_transcript(manual_transcript))
        if not reference:
            return None
        edits = jiwer.process_words(" ".join(reference), " ".join(_list_lexical_words(hypothesis)))
        return edits.substitutions + edits.deletions + edits.insertions, len(reference)


def choose_worker_count(runtime: Runtime, corpus: Corpus, asr: AsrSettings) -> int:
    """Use several workers only with GPU ASR, where it overlaps with other files' CPU stages."""
    if (
        corpus.recognised
        and load_recognizer(runtime, asr, LANGUAGES[corpus.language]).batching.workers
    ):
        return min(runtime.threads, _MAX_WORKERS)
    return 1


def read_entries(
    entries: Sequence[Entry],
    read_entry: Callable[[Entry, str], Record],
    progress: ProgressCallback,
    worker_count: int = 1,
) -> tuple[tuple[Record, ...], tuple[SkippedFile, ...]]:
    """Call `read_entry(entry, file_hash)` on each entry. Skip unreadable and duplicate files."""
    path_by_hash: dict[str, Path] = {}

    def skip_entry(entry: Entry, reason: str, kind: SkipKind = "unreadable") -> SkippedFile:
        return SkippedFile(path=entry.path, reason=reason, kind=kind)

    def hash_entry(entry: Entry) -> str | SkippedFile:
        try:
            file_hash = compute_sha256(entry.path)
        except OSError as error:
            return skip_entry(entry, f"It cannot be read: {error.strerror}.")
        if file_hash in path_by_hash:
            return skip_entry(entry, f"It repeats {path_by_hash[file_hash].name}.", "duplicate")
        path_by_hash[file_hash] = entry.path
        return file_hash

    def try_read_entry(entry: Entry, file_hash: str | SkippedFile) -> Record | SkippedFile:
        if isinstance(file_hash, SkippedFile):
            return file_hash
        try:
            return read_entry(entry, file_hash)
        except NoWordsError as error:
            return skip_entry(entry, str(error), "no_speech")
        except InputError as error:
            return skip_entry(entry, str(error))
        except SpeechdxError, MemoryError:
            # The error is not specific to this file, so every other file would fail too.
            raise
        except Exception as error:
            return skip_entry(entry, f"{type(error).__name__}: {error}")

    results = []
    progress(Progress("Reading the corpus", 0, len(entries)))
    # With one worker, read on the calling thread, so that Ctrl-C interrupts immediately.
    pool = ThreadPoolExecutor(worker_count)
    try:
        for result in (pool.map if worker_count > 1 else map)(
            try_read_entry, entries, map(hash_entry, entries)
        ):
            results.append(result)
            progress(Progress("Reading the corpus", len(results), len(entries)))
    finally:
        pool.shutdown(cancel_futures=True)
    return partition_skipped(results)


def keep_majority_source(
    records: Sequence[Record],
) -> tuple[tuple[Record, ...], tuple[SkippedFile, ...]]:
    """Keep the records with the most common transcript source (manual, or one ASR configuration).

    A mixture could leak the label, and a bundle records only one kind of transcript.
    """
    majority_asr = mode(record.facts.asr for record in records) if records else None

    def describe_source(asr: AsrUsed | None) -> str:
        return f"unchecked words from {asr}" if asr else "a checked or manual transcript"

    skipped = (
        SkippedFile(
            path=record.path,
            reason=f"It has {describe_source(record.facts.asr)}, "
            f"and most files have {describe_source(majority_asr)}. "
            "If a person has checked every transcript, add --set checked=true.",
            kind="other_transcript",
        )
        for record in records
        if record.facts.asr != majority_asr
    )
    return tuple(record for record in records if record.facts.asr == majority_asr), tuple(skipped)


def _compute_pose_coverage(sample: SpeechSample) -> float | None:
    if sample.pose:
        return float(sample.pose.seen.mean())
    has_failed = any(
        warning.code in {"nobody_in_view", "no_picture"} for warning in sample.warnings
    )
    return 0.0 if has_failed else None


def _list_lexical_words(transcript: Transcript) -> list[str]:
    return [word.form for word in transcript.participant_words if word.is_lexical]
