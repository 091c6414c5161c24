"""Force-aligns a supplied transcript with its recording, and detects a mismatch between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from speechdx.alignment.ctc_emissions import ALIGNMENT_STAGE, CtcAligner, load_ctc_model
from speechdx.alignment.word_times import (
    MIN_WORD_SECONDS,
    MatchScores,
    assign_word_times,
    has_exact_times,
)
from speechdx.cancellation import NO_CANCELLATION, CancellationToken
from speechdx.errors import InputError
from speechdx.nlp.languages import ENGLISH
from speechdx.preprocessing.quality import is_noisy
from speechdx.preprocessing.vad import VoiceActivity
from speechdx.runtime.runtime import Runtime
from speechdx.types.notice import Notice
from speechdx.types.provenance import Stage
from speechdx.types.transcript import Span, Transcript, Word, join_words

# A word is late if it ends this long after the last VAD span. Too many late words indicate a
# transcript of another recording.
_LATE_WORD_SECONDS = 5.0
_MAX_LATE_WORD_FRACTION = 0.1
# Match scores are about 0.3 on unrelated speech, and 0.6 to 1 on matching, clear speech.
_MIN_MATCH_SCORE = 0.42
_CONFIDENT_MATCH_SCORE = 0.57
_MIN_MISMATCH_WORDS = 10
# Report no mismatch if either limit is reached: the transcript may be of the unclear speech.
_MAX_UNCLEAR_SECONDS_PER_WORD = 0.25
_MAX_UNCLEAR_FRACTION = 0.6
# Report a run of words when its cumulative deficit, in letters, exceeds this.
_CUSUM_THRESHOLD = 7.0
_QUOTED_WORDS = 6

_TIMES_ESTIMATED = Notice(
    "times_estimated",
    "The model that aligns a transcript is not on this device, so word times are estimates and "
    "the words were not checked against the sound. Run `speechdx setup`.",
)
_ENGLISH_ONLY = Notice(
    "times_estimated",
    "Only English can be aligned, so the words were not checked against the sound, and any times "
    "that the transcript lacks are estimates. Make sure that it belongs to this recording.",
)
_TIMES_IGNORED = Notice(
    "times_ignored",
    "The transcript's words are in the recording, but not at the times that it gives. Those times "
    "were ignored. Check that it was made from this copy of the recording.",
)


@dataclass(frozen=True)
class Alignment:
    transcript: Transcript
    warnings: tuple[Notice, ...] = ()
    stages: tuple[Stage, ...] = ()


def align_transcript(
    runtime: Runtime,
    transcript: Transcript,
    activity: VoiceActivity,
    cancellation: CancellationToken = NO_CANCELLATION,
) -> Alignment:
    """Give every word a timestamp. Raises `InputError` if the recording is too short."""
    audio, voiced = activity.audio, activity.spans
    transcript = replace(transcript, voiced=voiced)
    if not transcript.words:
        return Alignment(transcript)
    # The VAD misses speech in heavy noise, so validate against the full duration instead.
    audio_span = Span(audio.start, audio.start + audio.duration)
    _validate_duration(transcript.words, [audio_span] if is_noisy(audio, voiced) else voiced)

    # A transcript written by speechdx has already been matched to the recording by its header.
    is_manual = transcript.origin == "manual"
    is_timed = all(map(has_exact_times, transcript.words))
    needs_alignment = is_manual or not is_timed
    is_english = transcript.language == ENGLISH.code
    model = runtime.load(load_ctc_model) if is_english and needs_alignment else None
    aligner = CtcAligner(model, activity, cancellation) if model else None
    words, match_scores = assign_word_times(transcript, voiced, audio_span, aligner)
    if aligner is None:
        estimate_warnings = () if is_timed else (_TIMES_ESTIMATED,)
        if needs_alignment and not is_english:
            estimate_warnings = (_ENGLISH_ONLY,)
        return Alignment(replace(transcript, words=words), estimate_warnings)

    warnings = []
    if (
        is_manual
        and _is_poor_match(words, match_scores)
        and any(word.span for word in transcript.words)
    ):
        untimed_words = (replace(word, start=None, end=None, guessed_within=None) for word in words)
        realignment = assign_word_times(
            replace(transcript, words=tuple(untimed_words)), voiced, audio_span, aligner
        )
        if not _is_poor_match(*realignment, min_score=_CONFIDENT_MATCH_SCORE):
            words, match_scores = realignment
            warnings.append(_TIMES_IGNORED)
    is_mismatch = (
        is_manual and _is_poor_match(words, match_scores) and _can_detect_mismatch(words, aligner)
    )
    if (
        not is_mismatch
        and transcript.origin != "automatic"
        and (runs := _find_unmatched_runs(words, match_scores))
    ):
        warnings.append(_make_unmatched_notice(runs))
    aligned_transcript = replace(transcript, words=words, mismatches_audio=is_mismatch)
    return Alignment(aligned_transcript, tuple(warnings), (ALIGNMENT_STAGE,))


def _validate_duration(words: Sequence[Word], voiced: Sequence[Span]) -> None:
    seconds = sum(span.duration for span in voiced)
    if len(words) * MIN_WORD_SECONDS > seconds:
        raise _make_wrong_recording_error(
            f"The transcript has {len(words)} words, but the recording holds "
            f"{seconds:.0f} s of speech."
        )
    ends = [word.end for word in words if word.end is not None]
    late_ends = [end for end in ends if end > voiced[-1].end + _LATE_WORD_SECONDS]
    if len(late_ends) > _MAX_LATE_WORD_FRACTION * len(ends):
        raise _make_wrong_recording_error(
            f"The transcript runs to {max(late_ends):.0f} s, but the recording's speech ends at "
            f"{voiced[-1].end:.0f} s."
        )


def _is_poor_match(
    words: Sequence[Word], match_scores: MatchScores, min_score: float = _MIN_MATCH_SCORE
) -> bool:
    return sum(_compute_deficits(words, match_scores, min_score)) > 0


def _compute_deficits(
    words: Sequence[Word], match_scores: MatchScores, min_score: float
) -> list[float]:
    """Return each word's deficit from `min_score`, in letters. A surplus is negative."""
    # Ignore fillers and word fragments: the model was trained on read speech, which has none.
    return [
        (min_score - match_score) * len(word.text) * word.is_lexical
        for word, match_score in zip(words, match_scores, strict=True)
    ]


def _can_detect_mismatch(words: Sequence[Word], aligner: CtcAligner) -> bool:
    """Return whether there are enough words, and clear enough speech, to trust a poor match."""
    word_count = sum(word.is_lexical for word in words)
    clear_seconds, unclear_seconds = aligner.measure_clarity()
    max_unclear_seconds = min(
        _MAX_UNCLEAR_SECONDS_PER_WORD * word_count,
        _MAX_UNCLEAR_FRACTION * (clear_seconds + unclear_seconds),
    )
    return word_count >= _MIN_MISMATCH_WORDS and unclear_seconds < max_unclear_seconds


def _find_unmatched_runs(words: Sequence[Word], match_scores: MatchScores) -> list[Sequence[Word]]:
    """Find runs of words that match at chance level, by a cumulative sum (CUSUM) test."""
    runs: dict[int, int] = {}
    start, total_deficit, peak_deficit = 0, 0.0, _CUSUM_THRESHOLD
    for index, deficit in enumerate(_compute_deficits(words, match_scores, _MIN_MATCH_SCORE)):
        total_deficit += deficit
        if total_deficit > peak_deficit:
            peak_deficit, runs[start] = total_deficit, index + 1
        elif total_deficit <= max(0, peak_deficit - 2 * _CUSUM_THRESHOLD):
            start, total_deficit, peak_deficit = index + 1, 0.0, _CUSUM_THRESHOLD
    return [words[start:stop] for start, stop in runs.items()]


def _make_unmatched_notice(runs: Sequence[Sequence[Word]]) -> Notice:
    main_run = max(runs, key=len)
    return Notice(
        "words_not_found",
        f"{sum(map(len, runs))} of the transcript's words could not be found in the recording, as "
        f"from '{join_words(main_run[:_QUOTED_WORDS])}' on. They still count, and their times are "
        "estimates. Unless the speech is unclear or overlapped, check that they were said.",
    )


def _make_wrong_recording_error(cause: str) -> InputError:
    advice = "Check that the transcript belongs to this recording."
    return InputError(f"{cause} {advice}", "wrong_recording")
