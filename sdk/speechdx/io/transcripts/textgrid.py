"""Parse the word or utterance tiers of a Praat TextGrid, for one or more speakers."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from speechdx import limits
from speechdx.errors import LimitError, TranscriptError
from speechdx.io.transcripts.annotations import tokenize_typed_text
from speechdx.io.transcripts.dialogue import filter_false_labels
from speechdx.io.transcripts.lines import Line, check_text_length, split_timed_lines
from speechdx.io.transcripts.praat import Tier
from speechdx.io.transcripts.roles import assign_roles, is_role, normalize_label
from speechdx.io.transcripts.words import (
    add_final_punctuation,
    distribute_over_span,
    estimate_word_times,
)
from speechdx.nlp.languages import ENGLISH, Language
from speechdx.types.transcript import UNINTELLIGIBLE, Span, Transcript, Word, merge_spans

_NON_SPEECH_TIER = re.compile(
    r"\b(?:phones?|phonemes?|phonetic|syllables?|mau|kan|notes?|comments?|pauses?|silences?"
    r"|events?|noises?|gestures?|tones?|pos|mor|gra|errors?|tasks?|gloss\w*|translations?|codes?)\b"
)
_TIER_KIND = re.compile(
    r"\b(?:words?|utterances?|sentences?|phrases?|segments?|transcript(?:ion)?|text|speech"
    r"|ort|orthography)\b"
)
# ELAN names a tier "type@speaker". These types hold speech, unlike "ref" or "ft" (translation).
_ELAN_SPEECH_TYPE = re.compile(rf"\b(?:tx|txt|trs|wd)\b|{_TIER_KIND.pattern}")
# Forced aligners' tokens for silence and noise. Group 1 is speech that they could not align.
# A tag is such a token if it is in upper case, as in "<VOCNOISE>", or is the entire label.
ALIGNER_TOKEN = re.compile(
    r"(?<!\S)(?:([!_]?spn_?|<(?:usb|unk|oov|spoken_noise|inaud|unint|unclear)\w*>)"
    r"|[!_]?(?:sil[be]?|sp|pau|nsn)_?|<nib>|(?-i:<[A-Z_]{3,}>)|^<[^\s<>]+>$)(?!\S)",
    re.IGNORECASE,
)
NOTES_TIER = "notes"
# Praat allows negative start times.
_MIN_START_SECONDS = -1.0
_MAX_TIERS = 200


class _Interval(NamedTuple):
    span: Span
    label: str
    words: list[Word]


def parse_textgrid(
    tiers: Sequence[Tier], *, speaker: str | None = None, language: Language = ENGLISH
) -> Transcript:
    speech_tiers = _select_speech_tiers(tiers)
    if not speech_tiers:
        raise TranscriptError("There is no interval tier of words or utterances.")
    tiers_by_speaker = _group_tiers_by_speaker(speech_tiers, language)
    intervals_by_speaker = {
        name: _merge_tiers(speaker_tiers) for name, speaker_tiers in tiers_by_speaker.items()
    }
    intervals = [interval for tier in intervals_by_speaker.values() for interval in tier]
    intervals.sort(key=lambda interval: interval.span.start)
    roles = assign_roles((interval.label for interval in intervals), speaker)
    # Speakers alternate, so a tier that mostly overlaps the participant's speech is an annotation.
    participant_spans = merge_spans(
        interval.span
        for speaker_tiers in tiers_by_speaker.values()
        for tier in speaker_tiers
        for interval in tier
        if roles.get(interval.label) == "participant"
    )
    annotation_tier_names = {
        name
        for name, tier in intervals_by_speaker.items()
        if roles.get(name) == "examiner"
        and not is_role(name)
        and _is_mostly_within(tier, participant_spans)
    }

    words: list[Word] = []
    for span, label, interval_words in intervals:
        if label not in annotation_tier_names:
            timed_words = (
                distribute_over_span if len(interval_words) == 1 else estimate_word_times
            )(interval_words, span)
            words += (replace(word, speaker=roles[label]) for word in timed_words)
    limits.check_word_count(len(words))
    return Transcript(tuple(words))


def extract_textgrid_comments(tiers: Sequence[Tier]) -> list[str]:
    """Return the labels of `NOTES_TIER`, which stores the header."""
    return [label for tier in tiers if tier.name == NOTES_TIER for _, _, label in tier.intervals]


def _select_speech_tiers(tiers: Sequence[Tier]) -> list[Tier]:
    """Drop annotation tiers. Of a speaker's ELAN tiers, keep those with a speech type, if any."""
    elan_speakers = {tier.name.partition("@")[2] for tier in tiers if _is_elan_speech_tier(tier)}
    return [
        tier
        for tier in tiers
        if not _NON_SPEECH_TIER.search(normalize_label(tier.name))
        and (_is_elan_speech_tier(tier) or tier.name.partition("@")[2] not in elan_speakers)
    ]


def _is_elan_speech_tier(tier: Tier) -> bool:
    tier_type, _, speaker = tier.name.partition("@")
    return bool(speaker and _ELAN_SPEECH_TYPE.search(normalize_label(tier_type)))


def _group_tiers_by_speaker(
    speech_tiers: Sequence[Tier], language: Language
) -> dict[str, list[list[_Interval]]]:
    if len(speech_tiers) > _MAX_TIERS:
        raise LimitError(f"There are more than {_MAX_TIERS} tiers. Keep only those of speech.")
    # Tiers that name no speaker, such as "words" and "utterances", are grouped under the first.
    default_name = next((tier.name for tier in speech_tiers if not _parse_speaker_name(tier)), "")
    tiers_by_speaker: dict[str, list[list[_Interval]]] = defaultdict(list)
    for tier in speech_tiers:
        name = _parse_speaker_name(tier) or default_name
        intervals = _parse_intervals(name, tier, language)
        first_tier = next(filter(None, tiers_by_speaker[name]), None)
        # Two tiers with the same name that cover different times may belong to two speakers.
        if intervals and first_tier and not _has_majority_overlap(intervals, first_tier):
            name = f"{name} {len(tiers_by_speaker) + 1}"
            intervals = _parse_intervals(name, tier, language)
        tiers_by_speaker[name].append(intervals)
    return tiers_by_speaker


def _parse_speaker_name(tier: Tier) -> str:
    return normalize_label(_TIER_KIND.sub("", normalize_label(tier.name.rpartition("@")[2])))


def _parse_intervals(name: str, tier: Tier, language: Language) -> list[_Interval]:
    """An inline label applies until the next, or only to its interval if `name` is a role."""
    intervals: list[_Interval] = []
    word_count, label = 0, name
    for line in _split_tier_lines(tier):
        label = line.label.name if line.label else name if is_role(name) else label
        speech = ALIGNER_TOKEN.sub(lambda match: UNINTELLIGIBLE if match[1] else "", line.speech)
        if line.span and (words := tokenize_typed_text(speech, language)):
            intervals.append(_Interval(line.span, label, words))
            word_count += len(words)
            limits.check_word_count(word_count)
    return intervals


def _split_tier_lines(tier: Tier) -> list[Line]:
    # In a word tier, "patient" is a spoken word and not a label.
    texts = [text.strip() for _, _, text in tier.intervals if text.strip()]
    check_text_length(" ".join(texts))
    is_word_tier = 2 * sum(" " in text for text in texts) < len(texts)
    may_have_labels = not is_word_tier or any(":" in text for text in texts)
    lines = []
    for start, end, text in tier.intervals:
        if not (text := " ".join(text.split())):
            continue
        if not _MIN_START_SECONDS <= start <= end <= limits.MAX_MEDIA_SECONDS:
            raise TranscriptError(
                f"Invalid interval: start={start:g} s, end={end:g} s; "
                f"expected 0 <= start <= end <= {limits.MAX_MEDIA_SECONDS:g}."
            )
        span = Span(max(start, 0.0), max(end, 0.0))
        is_word = " " not in text and ":" not in text
        if may_have_labels and not is_word:
            lines += split_timed_lines(text, span)
        else:
            lines.append(Line("", 0, text, None, True, span))
    return filter_false_labels(lines) if may_have_labels else lines


def _merge_tiers(tiers: list[list[_Interval]]) -> list[_Interval]:
    """Return one speaker's finest tier, with utterance boundaries from the coarsest tier."""
    non_empty_tiers = [tier for tier in tiers if tier] or [[]]
    finest_tier = max(non_empty_tiers, key=len)
    coarsest_tier = min(non_empty_tiers, key=len)
    # It is an utterance tier if half its intervals have several words. An edited word tier has few.
    if 2 * sum(len(interval.words) > 1 for interval in coarsest_tier) >= len(coarsest_tier):
        midpoints = [(interval.span.start + interval.span.end) / 2 for interval in finest_tier]
        for utterance in coarsest_tier:
            if end_index := bisect_left(midpoints, utterance.span.end):
                words = finest_tier[end_index - 1].words
                words[-1] = add_final_punctuation(
                    words[-1], add_final_punctuation(utterance.words[-1]).punctuation
                )
    return finest_tier


def _has_majority_overlap(left: Sequence[_Interval], right: Sequence[_Interval]) -> bool:
    return any(
        _is_mostly_within(inner, merge_spans(interval.span for interval in outer))
        for inner, outer in ((left, right), (right, left))
    )


def _is_mostly_within(intervals: Sequence[_Interval], spans: Sequence[Span]) -> bool:
    """`spans` must be sorted and disjoint."""
    overlap_seconds = 0.0
    merged_spans = merge_spans(interval.span for interval in intervals)
    for span in merged_spans:
        start_index = bisect_right(spans, span.start, key=lambda other: other.end)
        end_index = bisect_left(spans, span.end, key=lambda other: other.start)
        overlap_seconds += sum(
            span.compute_overlap(other) for other in spans[start_index:end_index]
        )
    return 2 * overlap_seconds > sum(span.duration for span in merged_spans)
