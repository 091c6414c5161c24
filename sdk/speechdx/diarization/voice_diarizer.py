"""Diarization into examiner and participant: speakers from the audio, and roles from the words."""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from speechdx.cancellation import NO_CANCELLATION, CancellationToken
from speechdx.diarization import notices
from speechdx.diarization.cluster_merging import ClusterMerger, SpeakerPartition
from speechdx.diarization.clustering import Mask
from speechdx.diarization.embeddings import load_speaker_encoder
from speechdx.diarization.phrases import Phrase, split_phrases
from speechdx.diarization.roles import Roles, choose_roles, mark_examiner
from speechdx.diarization.segmentation import Segmentation, load_segmenter, segment_speakers
from speechdx.diarization.voiced_audio import FRAMES_PER_SECOND, VoicedAudio, join_voiced
from speechdx.errors import OptionError
from speechdx.model_store.catalog import SPEAKER_ENCODER, SPEAKER_SEGMENTATION
from speechdx.runtime.runtime import Runtime
from speechdx.types.audio import Audio
from speechdx.types.notice import Notice
from speechdx.types.provenance import Stage
from speechdx.types.transcript import Span, SpeakerMethod, Transcript, Word

# Less speech than this cannot show two speakers, and is too short for the segmentation model.
_MIN_VOICED_SECONDS = 0.5


class VoiceDiarizer:
    """Excluding a participant's words is the worst error, so when uncertain it keeps and warns."""

    def __init__(self, runtime: Runtime) -> None:
        self._encoder = runtime.load(load_speaker_encoder)
        self._segmenter = runtime.load(load_segmenter)
        self._threads = runtime.threads
        models = [SPEAKER_SEGMENTATION, SPEAKER_ENCODER] if self._segmenter else [SPEAKER_ENCODER]
        self.stage = Stage("speakers", " + ".join(models))
        # Weak keys: an entry is freed with its `Audio`.
        self._prepared: WeakKeyDictionary[Audio, tuple[Sequence[Span], Segmentation]]
        self._prepared = WeakKeyDictionary()

    def prepare(self, audio: Audio, voiced: Sequence[Span]) -> None:
        frames = join_voiced(audio, voiced).frames
        if len(frames) >= _MIN_VOICED_SECONDS * FRAMES_PER_SECOND:
            self._prepared[audio] = voiced, segment_speakers(self._segmenter, frames, self._threads)

    def diarize(
        self,
        audio: Audio,
        transcript: Transcript,
        *,
        speaker: str | None = None,
        cancellation: CancellationToken = NO_CANCELLATION,
    ) -> tuple[Transcript, list[Notice]]:
        words, phrases, partition = self._split_speakers(audio, transcript, cancellation)
        if speaker:
            words, speaker_notices = _apply_speaker_option(words, phrases, partition, speaker)
        else:
            words, speaker_notices = _infer_roles(words, phrases, partition)
        if self._segmenter is None:
            speaker_notices.append(notices.MODEL_MISSING)
        is_unsure = any(notice.code == "speakers_unsure" for notice in speaker_notices)
        method: SpeakerMethod = "unsure" if is_unsure else "voices"
        return replace(transcript, words=words, speaker_method=method), speaker_notices

    def _split_speakers(
        self, audio: Audio, transcript: Transcript, cancellation: CancellationToken
    ) -> tuple[tuple[Word, ...], list[Phrase], SpeakerPartition]:
        """Return the words with overlaps marked, their phrases, and the phrases' speakers."""
        empty_partition = SpeakerPartition(np.zeros(0, bool), np.zeros(0, bool))
        voiced_audio = join_voiced(audio, transcript.voiced)
        if len(voiced_audio.frames) < _MIN_VOICED_SECONDS * FRAMES_PER_SECOND:
            return transcript.words, [], empty_partition
        encoder = self._encoder.with_cancellation(cancellation)
        segmenter = self._segmenter and self._segmenter.with_cancellation(cancellation)
        prepared_spans, segmentation = self._prepared.pop(audio, (None, None))
        if segmentation is None or prepared_spans != transcript.voiced:
            segmentation = segment_speakers(segmenter, voiced_audio.frames, self._threads)
        words = tuple(_mark_overlap(word, voiced_audio, segmentation) for word in transcript.words)
        if not (phrases := split_phrases(words, voiced_audio, segmentation)):
            return words, [], empty_partition
        merger = ClusterMerger(encoder, segmenter, voiced_audio, segmentation, words, phrases)
        return words, phrases, merger.split_speakers()


def _mark_overlap(word: Word, audio: VoicedAudio, segmentation: Segmentation) -> Word:
    """Set `overlapped` if two speakers are active for most of the word."""
    if word.span is None:
        return word
    overlap = segmentation.overlap[slice(*audio.locate([word.span])[0])]
    return replace(word, overlapped=True) if overlap.sum() > len(overlap) / 2 else word


def _apply_speaker_option(
    words: tuple[Word, ...], phrases: Sequence[Phrase], partition: SpeakerPartition, speaker: str
) -> tuple[tuple[Word, ...], list[Notice]]:
    """An explicit `speaker` implies two speakers, so an uncertain second speaker is accepted."""
    is_other_speaker = (
        partition.is_other_speaker if partition.is_other_speaker.any() else partition.is_uncertain
    )
    if is_other_speaker.any():
        is_second_speaker = is_other_speaker != is_other_speaker[0]
        is_examiner = is_second_speaker if speaker == "1" else ~is_second_speaker
        return _apply_roles(words, phrases, Roles(is_examiner, "user"))
    if speaker == "2":
        raise OptionError(
            "Only one voice was detected, so `speaker=2` does not exist.", "unclear_speaker"
        )
    return words, list(filter(None, [notices.check_participant_instructions(words)]))


def _infer_roles(
    words: tuple[Word, ...], phrases: Sequence[Phrase], partition: SpeakerPartition
) -> tuple[tuple[Word, ...], list[Notice]]:
    """Return at most one warning, because all of them request the same check."""
    speaker_notices: list[Notice] = []
    if partition.is_other_speaker.any():
        roles = choose_roles(words, phrases, partition.is_other_speaker)
        if partition.is_channel_effect and roles.basis != "prompts":
            return words, [
                notices.make_uncertain_voice_notice(
                    _get_first_word(words, phrases, partition.is_other_speaker)
                )
            ]
        words, speaker_notices = _apply_roles(words, phrases, roles)
        if roles.basis == "guess":
            return words, [*speaker_notices, notices.ROLES_UNSURE]
        if roles.basis == "main_voice" and partition.has_channel_mismatch:
            return words, [*speaker_notices, notices.CONDITIONS_DIFFER]
    if partition.is_uncertain.any():
        speaker_notices.append(
            notices.make_uncertain_voice_notice(
                _get_first_word(words, phrases, partition.is_uncertain)
            )
        )
    elif instruction_notice := notices.check_participant_instructions(words):
        speaker_notices.append(instruction_notice)
    return words, speaker_notices


def _get_first_word(words: Sequence[Word], phrases: Sequence[Phrase], phrase_mask: Mask) -> Word:
    return words[phrases[int(phrase_mask.argmax())].indices[0]]


def _apply_roles(
    words: Sequence[Word], phrases: Sequence[Phrase], roles: Roles
) -> tuple[tuple[Word, ...], list[Notice]]:
    labeled_words = mark_examiner(words, phrases, roles.examiner)
    # Voices are numbered in order of first appearance.
    speaker_notices = [notices.make_exclusion_notice(labeled_words, 1 if roles.examiner[0] else 2)]
    if roles.basis in {"main_voice", "guess"}:
        speaker_notices.append(notices.MAIN_VOICE_ASSUMED)
    return labeled_words, speaker_notices
