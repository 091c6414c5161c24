"""The first half of a screening: from a loaded input to a `TranscribedRecording`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from speechdx import limits, messages
from speechdx.alignment.forced_alignment import align_transcript
from speechdx.asr.base import Recognizer
from speechdx.asr.confidence import HARD_TO_RECOGNIZE, is_hard_to_recognize
from speechdx.asr.streaming import Recognition, StreamingTranscriber
from speechdx.cancellation import NO_CANCELLATION, CancellationToken
from speechdx.diarization.base import Diarizer
from speechdx.diarization.turns import assign_turns
from speechdx.dsp.levels import mask_audio
from speechdx.io.media.video import has_video
from speechdx.loading import ScreeningInput
from speechdx.nlp.languages import Language
from speechdx.pose.tracking import POSE_STAGE, track_pose
from speechdx.preprocessing.background import Background, find_low_level_speech
from speechdx.preprocessing.crosstalk import (
    add_examiner_words,
    extract_examiner_audio,
    find_crosstalk,
    mix_all_channels,
)
from speechdx.preprocessing.quality import check_recording, has_untranscribed_speech
from speechdx.preprocessing.vad import VAD_STAGE, VoiceActivity
from speechdx.runtime.runtime import Runtime
from speechdx.types.audio import Audio
from speechdx.types.progress import Progress, ProgressCallback
from speechdx.types.speech import TranscribedRecording
from speechdx.types.transcript import Span, Transcript


@dataclass(frozen=True, eq=False)
class Transcriber:
    """Thread-safe. Models are loaded on first use.

    To make a call cancellable, run it on a copy that has a `cancellation` token.
    """

    runtime: Runtime
    get_recognizer: Callable[[], Recognizer]
    get_diarizer: Callable[[], Diarizer]
    language: Language
    uses_video: bool
    frame_rate: float | None
    """Video frames per second, as the task's model was or will be trained on."""
    progress: ProgressCallback
    cancellation: CancellationToken = NO_CANCELLATION

    def transcribe(self, source: ScreeningInput, *, with_pose: bool = True) -> TranscribedRecording:
        if source.transcript is not None:
            source = replace(
                source, transcript=self.language.apply_to_transcript(source.transcript)
            )
        if source.audio is None:
            assert source.transcript is not None
            return source.to_recording(source.transcript)

        # The VAD runs once. Only audio that a later step has silenced in part needs it again.
        voiced = source.recognition.transcript.voiced if source.recognition else None
        activity = VoiceActivity(self.runtime, source.audio, voiced)
        if source.audio.other_channels is not None and (
            crosstalk := find_crosstalk(source.audio, activity.spans)
        ):
            activity = VoiceActivity(self.runtime, mask_audio(source.audio, crosstalk))
            # A live session has transcribed the crosstalk too, so its words are discarded.
            source = replace(source, recognition=None)
        recording, foreground = self._transcribe_foreground(source, activity)
        recording = self._assign_speakers(recording, source, foreground)
        recording = _check_quality(recording)
        return self.track_pose(recording, source) if with_pose else recording

    def _transcribe_foreground(
        self, source: ScreeningInput, activity: VoiceActivity
    ) -> tuple[TranscribedRecording, Audio]:
        """Transcribe with background speech silenced. Also return the audio that was used."""
        audio, has_transcript = activity.audio, source.transcript is not None
        transcribe_all = cache(lambda: (self._transcribe_audio(source, activity), audio))
        # With `speaker` or `segments`, the target may be the low-level speaker.
        if source.turns or (source.options.speaker and not has_transcript):
            return transcribe_all()
        if not (has_transcript or source.recognition):
            self.progress(Progress("Transcribing"))
            if self.get_recognizer().batching.workers:
                transcribe_all()  # A GPU decodes while the VAD is still running.
        if not (candidate := find_low_level_speech(audio, activity.spans)):
            return transcribe_all()

        if has_transcript or not candidate.overlaps_foreground:
            words = transcribe_all()[0].transcript.words
            if background := candidate.find_background(
                self.runtime, words, keep_words=has_transcript
            ):
                return self._transcribe_without(background, source, activity)
        # Overlapping speech is slow to decode, so it is identified by its voice first.
        elif background := candidate.find_other_speaker(self.runtime):
            recording, foreground = self._transcribe_without(background, source, activity)
            # Foreign speech has no words to test, and an English radio would mask its language.
            if recording.foreign_language:
                return recording, foreground
            excerpt = self._recognize(VoiceActivity(self.runtime, background.make_excerpt(audio)))
            if not candidate.is_interview(recording.transcript.words + excerpt.transcript.words):
                return recording, foreground
        return transcribe_all()

    def _transcribe_without(
        self, background: Background, source: ScreeningInput, activity: VoiceActivity
    ) -> tuple[TranscribedRecording, Audio]:
        foreground = mask_audio(activity.audio, background.spans)
        # The examiner's channel contains the background speech too.
        if examiner_channel := extract_examiner_audio(activity.audio, activity.spans):
            foreground = replace(foreground, other_channels=examiner_channel.samples)
        recording = self._transcribe_audio(
            replace(source, recognition=None), VoiceActivity(self.runtime, foreground)
        )
        is_automatic = source.transcript is None
        if background.may_be_participant and is_automatic:
            recording = recording.with_transcript(misses_speech=True)
        warning = background.to_notice(
            can_choose_speaker=is_automatic and not source.options.channel
        )
        return recording.with_notices([warning]), foreground

    def _transcribe_audio(
        self, source: ScreeningInput, activity: VoiceActivity
    ) -> TranscribedRecording:
        if source.transcript is not None:
            return self._align(source, source.transcript, activity)
        recognition = source.recognition or self._recognize(
            activity,
            check_language=source.options.language is None,
            prepare_diarizer=_needs_diarization(source),
        )
        limits.check_word_count(len(recognition.transcript.words))
        stages = (VAD_STAGE, self.get_recognizer().stage)
        recording = source.to_recording(recognition.transcript, recognition.warnings, stages)
        return replace(recording, foreign_language=recognition.foreign_language)

    def _align(
        self, source: ScreeningInput, transcript: Transcript, activity: VoiceActivity
    ) -> TranscribedRecording:
        mixed_activity = activity
        if activity.audio.other_channels is not None:  # They may hold the examiner's words.
            mixed_activity = VoiceActivity(self.runtime, mix_all_channels(activity.audio))
        alignment = align_transcript(self.runtime, transcript, mixed_activity, self.cancellation)
        transcript = replace(alignment.transcript, voiced=activity.spans)
        return source.to_recording(transcript, alignment.warnings, (VAD_STAGE, *alignment.stages))

    def _recognize(
        self,
        activity: VoiceActivity,
        *,
        check_language: bool = False,
        prepare_diarizer: bool = False,
    ) -> Recognition:
        audio = activity.audio

        def prepare(voiced: Sequence[Span]) -> None:
            self.get_diarizer().prepare(audio, voiced)

        stream = self.open_stream(check_language=check_language, start=audio.start)
        for frames in activity.iter_frames():
            # Windows are decoded in batches, so the total is withheld until the first words arrive.
            done = (stream.words[-1].end or 0) - audio.start if stream.words else 0
            self.progress(Progress("Transcribing", done, audio.duration if done else None))
            stream.feed_vad_frames(frames)
        recognition = stream.finish(on_vad_complete=prepare if prepare_diarizer else None)
        self.progress(Progress("Transcribing", audio.duration, audio.duration))
        return recognition

    def open_stream(self, *, check_language: bool, start: float = 0) -> StreamingTranscriber:
        return StreamingTranscriber(
            self.runtime,
            self.get_recognizer(),
            start=start,
            check_language=check_language,
            cancellation=self.cancellation,
        )

    def _assign_speakers(
        self, recording: TranscribedRecording, source: ScreeningInput, audio: Audio
    ) -> TranscribedRecording:
        """Use `segments`, a transcript's labels or `channel`, in that order, or else diarize."""
        transcript = recording.transcript
        if source.turns:
            transcript, notices = assign_turns(transcript, source.turns)
            return replace(recording, transcript=transcript).with_notices(notices)
        if source.transcript is not None or not transcript.words:
            return recording
        if source.options.channel:
            channel = extract_examiner_audio(audio, transcript.voiced)
            recognition = channel and self._recognize(VoiceActivity(self.runtime, channel))
            examiner_words = recognition.transcript.words if recognition else ()
            return replace(recording, transcript=add_examiner_words(transcript, examiner_words))
        if not _needs_diarization(source):
            return recording
        diarizer = self.get_diarizer()
        transcript, notices = diarizer.diarize(
            audio, transcript, speaker=source.options.speaker, cancellation=self.cancellation
        )
        stages = (*recording.stages, diarizer.stage)
        return replace(recording, transcript=transcript, stages=stages).with_notices(notices)

    def track_pose(
        self, recording: TranscribedRecording, source: ScreeningInput
    ) -> TranscribedRecording:
        """This runs after recognition, not concurrently, because recognition uses every core."""
        audio = recording.audio
        if not (self.uses_video and audio and source.media and has_video(source.media)):
            return recording

        def report_progress(update: Progress) -> None:
            self.cancellation.check()
            self.progress(update)

        pose, warnings = track_pose(
            self.runtime,
            source.media,
            start=audio.start,
            end=audio.start + audio.duration,
            person=source.options.person,
            frame_rate=self.frame_rate,
            progress=report_progress,
        )
        stages = (*recording.stages, POSE_STAGE) if pose else recording.stages
        return replace(recording, pose=pose, stages=stages).with_notices(warnings)


def _check_quality(recording: TranscribedRecording) -> TranscribedRecording:
    if recording.foreign_language or not recording.audio:
        return recording
    transcript = recording.transcript
    warnings = check_recording(recording.audio, transcript.voiced)
    if has_untranscribed_speech(transcript):
        recording = recording.with_transcript(misses_speech=True)
        warnings.append(messages.QUALITY_FLAG_WARNINGS["untranscribed_speech"])
    elif is_hard_to_recognize(transcript):
        warnings.append(HARD_TO_RECOGNIZE)
    return recording.with_notices(warnings)


def _needs_diarization(source: ScreeningInput) -> bool:
    options = source.options
    return not (source.turns or options.channel or (options.speaker or "").lower() == "all")
