"""Merges clusters of phrases into the main speaker and the other speakers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Literal

import numpy as np

from speechdx.diarization.channel_compensation import has_degraded_channel, match_channels
from speechdx.diarization.clustering import (
    Mask,
    PhraseFeatures,
    Values,
    cluster_phrases,
    compute_cluster_distance,
    compute_turn_weights,
)
from speechdx.diarization.embeddings import (
    EXCERPT_SECONDS,
    compute_mel_excerpts,
    embed_excerpts,
    normalize_level,
)
from speechdx.diarization.phrases import Phrase
from speechdx.diarization.roles import is_prompting_speaker
from speechdx.diarization.segmentation import Segmentation
from speechdx.diarization.speaker_verification import compute_novelty
from speechdx.diarization.voiced_audio import VoicedAudio
from speechdx.diarization.whispered_speech import is_whispered
from speechdx.dsp.levels import compute_frame_decibels
from speechdx.runtime.onnx_session import OnnxSession
from speechdx.types.audio import Floats
from speechdx.types.transcript import Word

Verdict = Literal["same", "unsure", "other"]

# These values were set on the tuning half of benchmarks/speakers.py.
# One speaker's whispers, acted voices and room changes stayed below this distance.
_DISTINCT_SPEAKER_DISTANCE = 0.15
# A small cluster can be distant by chance, so subtract this divided by the cluster's weight.
_SMALL_CLUSTER_PENALTY = 0.025
# At smaller distances both models must agree. The contrast is the distance times the novelty.
_OTHER_CONTRAST = 0.03
_UNSURE_CONTRAST = 0.02
# Without prompts as evidence, the contrast of a cluster below this weight is scaled down.
_FULL_WEIGHT = 3.0
# This fraction of overlapping speech implies more than one speaker.
_CONVERSATION_OVERLAP_FRACTION = 0.05
_NOVELTY_WITHOUT_MODEL = 0.3
_LARGE_LEVEL_GAP_DECIBELS = 15
# After channel compensation, two speakers retain more than this fraction of their distance.
_MIN_COMPENSATED_DISTANCE_RATIO = 0.25

# The weight in clustering of a phrase that has only fillers.
_FILLER_WEIGHT = 0.3
# Log-odds against a speaker change. They fall to 0 where the segmentation model detects one.
_SWITCH_COST_AFTER_BREAK = 1.2
_SWITCH_COST_MID_UTTERANCE = 4.0
_SPEAKER_CHANGE_SIMILARITY = 0.6


@dataclass(frozen=True, eq=False)
class SpeakerPartition:
    """Masks over the phrases."""

    is_other_speaker: Mask
    """Spoken by anyone but the main speaker."""
    is_uncertain: Mask
    """Assigned to the main speaker, but possibly another speaker's."""
    has_channel_mismatch: bool = False
    """The other speakers' phrases are much noisier or more muffled than the main speaker's."""
    is_channel_effect: bool = False
    """After channel compensation, the other speakers match the main speaker."""


@dataclass(frozen=True, eq=False)
class ClusterMerger:
    """Partitions the phrases of one recording by speaker."""

    encoder: OnnxSession
    segmenter: OnnxSession | None
    audio: VoicedAudio
    segmentation: Segmentation
    words: Sequence[Word]
    phrases: Sequence[Phrase]

    def split_speakers(self) -> SpeakerPartition:
        mel = compute_mel_excerpts(self._iter_waveforms(self.phrases))
        features = self._extract_features(mel)
        labels = cluster_phrases(features)
        seconds = np.array([phrase.seconds for phrase in self.phrases])
        is_main = is_uncertain = np.zeros(len(labels), bool)
        # The largest cluster may not be the main speaker's: one speaker can span several clusters.
        is_unassigned = ~is_main
        while seconds[is_unassigned].sum() > seconds[is_main].sum():
            anchor = labels == np.bincount(labels, seconds * is_unassigned).argmax()
            candidates = [labels == label for label in np.unique(labels[is_unassigned & ~anchor])]
            phrase_mask, uncertain_mask = self._merge_with_anchor(features, anchor, candidates)
            if seconds[phrase_mask].sum() > seconds[is_main].sum():
                is_main, is_uncertain = phrase_mask, uncertain_mask
            is_unassigned &= ~phrase_mask
        if is_main.all():
            return SpeakerPartition(~is_main, is_uncertain)
        other_frames, main_frames = (
            self.audio.frames[self._build_frame_mask(phrase_mask)]
            for phrase_mask in (~is_main, is_main)
        )
        is_channel_effect = self._is_channel_effect(features, mel, is_main)
        return SpeakerPartition(
            ~is_main,
            is_uncertain,
            has_degraded_channel(other_frames, main_frames),
            is_channel_effect,
        )

    def _is_channel_effect(self, features: PhraseFeatures, mel: Floats, is_main: Mask) -> bool:
        """Return whether the other phrases match the main speaker after channel compensation."""
        compensated_embeddings = embed_excerpts(
            self.encoder, normalize_level(match_channels(mel, is_main))
        )
        compensated_distance = _compute_penalized_distance(
            replace(features, embeddings=compensated_embeddings), is_main, ~is_main
        )
        return compensated_distance < _MIN_COMPENSATED_DISTANCE_RATIO * _compute_penalized_distance(
            features, is_main, ~is_main
        )

    def _merge_with_anchor(
        self, features: PhraseFeatures, anchor: Mask, candidates: Sequence[Mask]
    ) -> tuple[Mask, Mask]:
        """Return masks of the phrases of `anchor`'s speaker, and of the uncertain ones in them."""
        verdicts = [self._compare_clusters(features, anchor, candidate) for candidate in candidates]
        other_clusters = [
            candidate
            for candidate, verdict in zip(candidates, verdicts, strict=True)
            if verdict == "other"
        ]
        phrase_mask, uncertain_mask = anchor.copy(), np.zeros_like(anchor)
        for candidate, verdict in zip(candidates, verdicts, strict=True):
            # A cluster too small for a verdict is excluded if it is nearer to another speaker's.
            nearest = min(
                [anchor, *other_clusters],
                key=partial(compute_cluster_distance, features, candidate),
            )
            if verdict != "other" and nearest is anchor:
                phrase_mask |= candidate
                uncertain_mask |= candidate & (verdict == "unsure")
        return phrase_mask, uncertain_mask

    def _compare_clusters(
        self, features: PhraseFeatures, reference: Mask, candidate: Mask
    ) -> Verdict:
        verdict = self._compare_acoustics(features, reference, candidate)
        if (
            verdict != "other"
            or abs(self._measure_level(reference) - self._measure_level(candidate))
            < _LARGE_LEVEL_GAP_DECIBELS
        ):
            return verdict
        # A participant who trails off resembles a second speaker, so require prompts as evidence.
        return "other" if self._has_prompts(candidate, reference) else "unsure"

    def _has_prompts(self, *phrase_masks: Mask) -> bool:
        return any(is_prompting_speaker(self.words, self.phrases, mask) for mask in phrase_masks)

    def _measure_level(self, phrase_mask: Mask) -> float:
        samples = self.audio.frames[self._build_frame_mask(phrase_mask)].ravel()
        return float(np.quantile(compute_frame_decibels(samples), 0.9))

    def _compare_acoustics(
        self, features: PhraseFeatures, reference: Mask, candidate: Mask
    ) -> Verdict:
        cluster_distance = _compute_penalized_distance(features, reference, candidate)
        if cluster_distance >= _DISTINCT_SPEAKER_DISTANCE:
            return "other"
        if cluster_distance < _UNSURE_CONTRAST:
            return "same"
        contrast = cluster_distance * self._compute_novelty(reference, candidate)
        if contrast < _UNSURE_CONTRAST:
            return "same"
        if self._has_prompts(candidate, reference):
            return "other"
        contrast *= min(features.weights[candidate].sum() / _FULL_WEIGHT, 1)
        if contrast < _UNSURE_CONTRAST:
            return "same"
        is_clear = contrast >= _OTHER_CONTRAST and not self._can_be_same_speaker(
            features, reference, candidate
        )
        return "other" if is_clear else "unsure"

    def _can_be_same_speaker(
        self, features: PhraseFeatures, reference: Mask, candidate: Mask
    ) -> bool:
        """Return whether whispering, or one microphone movement, could explain the difference."""
        has_multiple_turns = len(compute_turn_weights(features, candidate, reference)) > 1
        has_overlap = self.segmentation.overlap.mean() > _CONVERSATION_OVERLAP_FRACTION
        is_conversation = has_multiple_turns or has_overlap
        return not is_conversation or self._is_whispered(candidate) != self._is_whispered(reference)

    def _compute_novelty(self, reference: Mask, candidate: Mask) -> float:
        if self.segmenter is None:
            return _NOVELTY_WITHOUT_MODEL
        masks = (
            self._build_frame_mask(phrase_mask)
            for phrase_mask in (reference, candidate, ~reference)
        )
        return compute_novelty(self.segmenter, self.audio.frames, *masks)

    def _is_whispered(self, phrase_mask: Mask) -> bool:
        return is_whispered(self._iter_waveforms(compress(self.phrases, phrase_mask)))

    def _build_frame_mask(self, phrase_mask: Mask) -> Mask:
        frames = np.zeros(len(self.audio.frames), bool)
        for phrase in compress(self.phrases, phrase_mask):
            frames[phrase.frames] = True
        return frames

    def _iter_waveforms(self, phrases: Iterable[Phrase]) -> Iterator[Floats]:
        return (self.audio.frames[phrase.frames].ravel() for phrase in phrases)

    def _extract_features(self, mel: Floats) -> PhraseFeatures:
        ranges = np.array([(phrase.frames.start, phrase.frames.stop) for phrase in self.phrases])
        similarity = self.segmentation.compute_similarity(np.roll(ranges, 1, axis=0), ranges)
        continuity = np.interp(similarity, (_SPEAKER_CHANGE_SIMILARITY, 1), (0, 1))
        follows_break = [phrase.follows_break for phrase in self.phrases]
        return PhraseFeatures(
            embed_excerpts(self.encoder, mel),
            _compute_phrase_weights(self.words, self.phrases),
            self.segmentation.compute_activity(ranges),
            continuity
            * np.where(follows_break, _SWITCH_COST_AFTER_BREAK, _SWITCH_COST_MID_UTTERANCE),
        )


def _compute_penalized_distance(
    features: PhraseFeatures, reference: Mask, candidate: Mask
) -> float:
    return compute_cluster_distance(
        features, candidate, reference
    ) - _SMALL_CLUSTER_PENALTY / float(features.weights[candidate].sum())


def _compute_phrase_weights(words: Sequence[Word], phrases: Sequence[Phrase]) -> Values:
    """Return each phrase's clustering weight, which is lower for short phrases.

    Fillers and repeated phrases are also down-weighted, or they would form a separate cluster.
    """
    texts = [
        tuple(words[index].form for index in phrase.indices if words[index].is_lexical)
        for phrase in phrases
    ]
    counts = Counter(texts)
    inverse_frequencies = np.array([1 / counts[text] if text else _FILLER_WEIGHT for text in texts])
    seconds = np.array([phrase.seconds for phrase in phrases])
    weights: Values = np.minimum(seconds / EXCERPT_SECONDS, 1) * inverse_frequencies
    return weights
