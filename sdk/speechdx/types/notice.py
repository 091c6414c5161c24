"""Reasons, warnings and notes, and their codes. docs/codes.md says what each code means."""

from dataclasses import dataclass, field
from typing import Annotated, Literal, get_args

from speechdx.types.serialization import NOT_STORED

# Why there is no screening outcome.
ReasonCode = Literal[
    "no_speech",
    "not_english",
    "wrong_language",
    "too_few_words",
    "wrong_task",
    "simulated_model",
    "insufficient_evidence",
    "automatic_transcript",
    "manual_transcript",
    "other_asr_model",
    "other_modalities",
    "automatic_speakers",
    "speakers_unsure",
    "untranscribed_speech",
    "off_topic",
    "more_than_the_task",
    "transcript_mismatch",
]
# What to check before relying on a result.
WarningCode = Literal[
    "off_topic",
    "more_than_the_task",
    "doubtful_words",
    "short_minute",
    "start_assumed",
    "date_unclear",
    "date_differs",
    "speakers_unsure",
    "speaker_model_missing",
    "untranscribed_speech",
    "background_speech",
    "outside_segments",
    "transcript_mismatch",
    "words_not_found",
    "times_ignored",
    "times_estimated",
    "edits_unknown",
    "prompt_echo",
    "recognition_loop",
    "hard_to_recognise",
    "language_assumed",
    "english_only",
    "clipping",
    "low_level",
    "heavy_noise",
    "reverberation",
    "telephone_bandwidth",
    "opposite_phase",
    "session_too_long",
    "microphone",
    "track_left_out",
    "several_people",
    "partly_in_view",
    "nobody_in_view",
    "no_picture",
    "video_unavailable",
]
# Routine processing steps. A result of release 0.1.0 has `examiner_left_out` as a warning.
NoteCode = Literal["examiner_left_out", "main_voice_assumed"]
# Why there is no finding, in addition to the reason codes.
NoFindingCode = Literal[
    "no_norm",
    "no_norm_for_language",
    "no_norm_for_age",
    "age_needed",
    "education_needed",  # Documented, but no norm requires schooling.
    "task_unclear",
]
# What to check before relying on a comparison of visits.
ComparisonCode = Literal[
    "patient_unconfirmed",
    "ages_disagree",
    "order_unsure",
    "same_speech",
    "transcripts_differ",
    "releases_differ",
    "visit_in_doubt",
]
NoticeCode = Literal[ReasonCode, WarningCode, NoteCode, NoFindingCode, ComparisonCode]
# The stage that raised a warning, which determines whether a correction removes the warning:
# - "input": it is never removed.
# - "date": it is removed when the date is corrected.
# - "recognition": it is removed when the transcript is marked as checked.
# - "scoring": it is recomputed on every rescoring.
NoticeStage = Literal["input", "date", "recognition", "scoring"]


@dataclass(frozen=True)
class Notice:
    """A reason, a warning or a note."""

    code: NoticeCode
    """For programs. A code keeps its meaning in every release."""
    message: str
    """For people. It may be reworded."""
    stage: Annotated[NoticeStage, NOT_STORED] = field(default="input", compare=False, repr=False)

    @property
    def is_note(self) -> bool:
        return self.code in get_args(NoteCode)
