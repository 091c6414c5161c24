"""Assigns word times to a supplied transcript, from its own timestamps and from CTC alignment."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, pairwise

from speechdx.alignment.ctc_emissions import CtcAligner, WordAlignment
from speechdx.io.transcripts.words import compute_relative_spans, distribute_over_span
from speechdx.types.transcript import Span, Transcript, Word, merge_spans

MIN_WORD_SECONDS = 0.08

# The typical error of line timestamps from people and captioning programs.
_LINE_TOLERANCE_SECONDS = 0.3
# A word extends at most this far beyond its letters, and never across a pause.
_MAX_EXTENSION_SECONDS = 0.4
_MIN_PAUSE_SECONDS = 0.25

# Each word's `match_score`: 1 if alignment was not attempted, and 0 if it failed.
MatchScores = list[float]


def has_exact_times(word: Word) -> bool:
    return word.span is not None and word.guessed_within is None


def assign_word_times(
    transcript: Transcript, voiced: Sequence[Span], audio_span: Span, aligner: CtcAligner | None
) -> tuple[tuple[Word, ...], MatchScores]:
    """Keep exact times, align the other words, and interpolate those that fail to align.

    Args:
        transcript: If it is manual, words with exact times are aligned too, for validation.
        voiced: The VAD spans.
        audio_span: The span of the recording.
        aligner: If None, all inexact times are interpolated.
    """
    is_manual = transcript.origin == "manual"
    tolerance = _LINE_TOLERANCE_SECONDS if is_manual and aligner else 0
    timed_words: list[Word] = []
    match_scores: MatchScores = []
    for passage in _split_passages(transcript.words):
        bounds = _compute_bounds(passage, audio_span, tolerance)
        # The tolerance must not make a line overlap the previous one, unless their timestamps do.
        if (
            timed_words
            and (previous_end := timed_words[-1].end or 0) <= bounds.start + 2 * tolerance
        ):
            bounds = Span(min(max(bounds.start, previous_end), bounds.end), bounds.end)
        alignments: Sequence[WordAlignment | None] = [None] * len(passage)
        if aligner and (is_manual or not all(map(has_exact_times, passage))):
            alignments = aligner.align_words(passage, bounds)
            match_scores += [
                alignment.match_score if alignment else 0.0 for alignment in alignments
            ]
        else:
            match_scores += [1.0] * len(passage)
        spans = [
            _extend_to_word_span(alignment, bounds, voiced) if alignment else None
            for alignment in alignments
        ]
        timed_words += _fill_gaps(passage, _restore_exact_times(passage, spans), bounds, voiced)
        # An unedited line's timestamps are the start of its first word and the end of its last.
        if transcript.origin == "automatic" and (line_span := passage[0].guessed_within):
            start_index = len(timed_words) - len(passage)
            timed_words[start_index] = replace(
                timed_words[start_index],
                start=min(line_span.start, timed_words[start_index].end or 0),
            )
            timed_words[-1] = replace(
                timed_words[-1], end=max(line_span.end, timed_words[-1].start or 0)
            )
    return tuple(timed_words), match_scores


def _get_supplied_span(word: Word) -> Span | None:
    """Return the word's exact span, or else the span of its line."""
    if has_exact_times(word):
        return word.span
    # A word inserted at the edge of a line, or between two exact words, may have an empty span.
    line_span = word.guessed_within
    return line_span if line_span and line_span.duration >= MIN_WORD_SECONDS else None


def _split_passages(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """Split between timed lines, since speakers may overlap. Never split at an untimed word."""
    start_index = 0
    for index, (previous, word) in enumerate(pairwise(words), 1):
        if previous.guessed_within and word.guessed_within:
            is_new_line = previous.guessed_within != word.guessed_within
        else:
            is_new_line = previous.ends_utterance or previous.speaker != word.speaker
        if is_new_line and _get_supplied_span(previous) and _get_supplied_span(word):
            yield words[start_index:index]
            start_index = index
    if words:
        yield words[start_index:]


def _compute_bounds(passage: Sequence[Word], audio_span: Span, tolerance: float) -> Span:
    supplied_spans = [span for word in passage if (span := _get_supplied_span(word))]
    starts = [span.start - tolerance for span in supplied_spans] + [audio_span.start] * (
        not _get_supplied_span(passage[0])
    )
    ends = [span.end + tolerance for span in supplied_spans] + [audio_span.end] * (
        not _get_supplied_span(passage[-1])
    )
    return Span(max(0, min(starts)), max(ends))


def _extend_to_word_span(alignment: WordAlignment, bounds: Span, voiced: Sequence[Span]) -> Span:
    """Extend the span of a word's letters up to the adjacent speech or silence."""
    letter_span = alignment.letter_span
    overlapping_spans = merge_spans(
        _find_overlapping_spans(voiced, letter_span), _MIN_PAUSE_SECONDS
    )
    speech_span = max(overlapping_spans, key=letter_span.compute_overlap, default=letter_span)
    extended_span = Span(
        letter_span.start - _MAX_EXTENSION_SECONDS, letter_span.end + _MAX_EXTENSION_SECONDS
    )
    return _compute_intersection(alignment.max_span, speech_span, extended_span, bounds)


def _restore_exact_times(words: Sequence[Word], spans: Sequence[Span | None]) -> list[Span | None]:
    """Restore the exact times, and clip the other words to the gaps between them.

    A gap is too short if the recognizer gave a missed word's time to a neighbor. They then overlap.
    """
    restored_spans: list[Span | None] = []
    for is_exact, group in groupby(range(len(words)), lambda index: has_exact_times(words[index])):
        indices = list(group)
        if is_exact:
            restored_spans += [words[index].span for index in indices]
            continue
        previous = words[indices[0] - 1].span if indices[0] else None
        following = words[indices[-1] + 1].span if indices[-1] + 1 < len(words) else None
        gap = Span(previous.end if previous else 0, following.start if following else float("inf"))
        aligned_spans = [spans[index] for index in indices]
        if gap.duration >= MIN_WORD_SECONDS * len(indices):
            restored_spans += [
                _compute_intersection(span, gap) if span and span.compute_overlap(gap) > 0 else None
                for span in aligned_spans
            ]
        else:
            min_start = previous.start if previous else 0
            restored_spans += [
                span and Span(min(max(span.start, min_start), gap.end), max(span.end, min_start))
                for span in aligned_spans
            ]
    return restored_spans


def _fill_gaps(
    words: Sequence[Word], spans: Sequence[Span | None], bounds: Span, voiced: Sequence[Span]
) -> list[Word]:
    timed_words: list[Word] = []
    # Words without a span are interpolated one line at a time.
    anchor_spans = [
        span or _get_supplied_span(word) for word, span in zip(words, spans, strict=True)
    ]
    for (span, _), group in groupby(
        range(len(words)), lambda index: (spans[index], anchor_spans[index])
    ):
        indices = list(group)
        if span:
            start, end = round(span.start, 3), round(span.end, 3)
            timed_words += [
                word if has_exact_times(word) else replace(word, start=start, end=end)
                for word in words[indices[0] : indices[-1] + 1]
            ]
            continue
        following = next(filter(None, anchor_spans[indices[-1] + 1 :]), None)
        start = (timed_words[-1].end or 0) if timed_words else bounds.start
        gap = Span(start, max(start, following.start if following else bounds.end))
        if (line_span := anchor_spans[indices[0]]) and line_span.compute_overlap(gap) > 0:
            gap = _compute_intersection(gap, line_span)
        timed_words += _interpolate_over_speech(words[indices[0] : indices[-1] + 1], gap, voiced)
    return timed_words


def _interpolate_over_speech(
    words: Sequence[Word], bounds: Span, voiced: Sequence[Span]
) -> list[Word]:
    """Divide the speech within `bounds` among the words, so that no word straddles a pause."""
    spans = [
        _compute_intersection(span, bounds) for span in _find_overlapping_spans(voiced, bounds)
    ]
    spans = spans or [Span(bounds.start, min(bounds.end, bounds.start + _MAX_EXTENSION_SECONDS))]
    ends = list(accumulate(span.duration for span in spans))
    span_indices = [
        bisect_left(ends, (relative_span.start + relative_span.end) / 2 * ends[-1])
        for relative_span in compute_relative_spans(words)
    ]
    return [
        word
        for span_index, pairs in groupby(
            zip(span_indices, words, strict=True), key=lambda pair: pair[0]
        )
        for word in distribute_over_span([word for _, word in pairs], spans[span_index])
    ]


def _find_overlapping_spans(voiced: Sequence[Span], bounds: Span) -> list[Span]:
    start_index = bisect_left(voiced, bounds.start, key=lambda span: span.end)
    end_index = bisect_left(voiced, bounds.end, key=lambda span: span.start)
    return [span for span in voiced[start_index:end_index] if span.compute_overlap(bounds) > 0]


def _compute_intersection(*spans: Span) -> Span:
    start = max(span.start for span in spans)
    return Span(start, max(start, min(span.end for span in spans)))
