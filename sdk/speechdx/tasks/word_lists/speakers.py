"""Speaker roles in a word-list recording: voices separate the speakers, and words identify them.

The default rule, that the participant speaks most, fails because an instruction is often longer
than the list.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from speechdx.cancellation import NO_CANCELLATION, CancellationToken
from speechdx.diarization import notices
from speechdx.diarization.voice_diarizer import VoiceDiarizer
from speechdx.runtime.runtime import Runtime
from speechdx.tasks.word_lists.answers import find_exact_answers
from speechdx.tasks.word_lists.instruction import find_instruction
from speechdx.tasks.word_lists.lexicon import Lexicon
from speechdx.tasks.word_lists.phrases import split_phrases
from speechdx.types.audio import Audio
from speechdx.types.notice import Notice
from speechdx.types.transcript import Span, SpeakerMethod, Transcript, Word

# The lookahead excludes a participant's "I'll stop there".
_PROMPT = re.compile(
    r"^(?!i\b).*\b(keep going|time's up|time is up|stop( there| now)?$|you're doing|well done"
    r"|seconds left|(can|could) you (think|name|tell)|you can think)\b"
)
_HINT = re.compile(r"\b((what|how) about|your?)\b")
_EXTRA_STOPWORDS = frozenset({"about", "okay", "ok"})
# The second voice is the examiner's if it speaks at least this fraction of the instruction.
_MIN_INSTRUCTION_FRACTION = 0.7


class ListDiarizer:
    def __init__(self, lexicon: Lexicon, runtime: Runtime) -> None:
        self._lexicon = lexicon
        self._voice_diarizer = runtime.load(VoiceDiarizer)
        self.stage = self._voice_diarizer.stage

    def prepare(self, audio: Audio, voiced: Sequence[Span]) -> None:
        self._voice_diarizer.prepare(audio, voiced)

    def diarize(
        self,
        audio: Audio,
        transcript: Transcript,
        *,
        speaker: str | None = None,
        cancellation: CancellationToken = NO_CANCELLATION,
    ) -> tuple[Transcript, list[Notice]]:
        transcript, voice_notices = self._voice_diarizer.diarize(
            audio, transcript, speaker=speaker, cancellation=cancellation
        )
        if speaker:
            return transcript, voice_notices
        words, role_notices = assign_list_roles(self._lexicon, transcript.words)
        # Role assignment resolves these two warnings of the voice diarizer.
        resolved_notices = (
            notices.ROLES_UNSURE,
            notices.check_participant_instructions(transcript.words),
        )
        role_notices += (
            notice for notice in voice_notices if not (notice.is_note or notice in resolved_notices)
        )
        is_unsure = any(notice.code == "speakers_unsure" for notice in role_notices)
        method: SpeakerMethod = "unsure" if is_unsure else "voices"
        return replace(transcript, words=words, speaker_method=method), role_notices


def assign_list_roles(
    lexicon: Lexicon, diarized_words: Sequence[Word]
) -> tuple[tuple[Word, ...], list[Notice]]:
    """Relabel `diarized_words`, whose two speaker labels separate voices but may be swapped."""
    words = [replace(word, speaker="participant") for word in diarized_words]
    instruction = find_instruction(lexicon, words)
    phrases = {phrase: [words[index].form for index in phrase] for phrase in split_phrases(words)}
    stopwords = lexicon.stopwords | _EXTRA_STOPWORDS
    # The words of the phrases after the instruction that contain no stopword.
    isolated_indices = {
        index
        for phrase, forms in phrases.items()
        if phrase.start >= instruction.stop and stopwords.isdisjoint(forms)
        for index in phrase
    }
    answers = find_exact_answers(lexicon, words)
    # The participant is the voice that gives the answers, or else the one that does not instruct.
    votes = [
        diarized_words[answer.start_index].speaker == "participant"
        for answer in answers
        if answer.start_index in isolated_indices
    ] or [diarized_words[index].speaker != "participant" for index in instruction]
    participant_label = "participant" if 2 * sum(votes) >= len(votes) else "examiner"
    second_voice = {i for i, word in enumerate(diarized_words) if word.speaker != participant_label}
    instruction_overlap = len(second_voice.intersection(instruction))
    is_examiner_voice = instruction_overlap >= _MIN_INSTRUCTION_FRACTION * len(instruction)

    examiner_indices = set(instruction)
    for phrase, forms in phrases.items():
        phrase_words = words[phrase.start : phrase.stop]
        if _PROMPT.search(" ".join(forms)) and not find_exact_answers(lexicon, phrase_words):
            examiner_indices.update(phrase)
    if is_examiner_voice:
        # An isolated answer is too short to identify a voice, and examiners rarely give one.
        examiner_indices |= second_voice - isolated_indices
    labeled_words = tuple(
        replace(word, speaker="examiner") if index in examiner_indices else word
        for index, word in enumerate(words)
    )
    voice_number = 1 if 0 in second_voice or not second_voice else 2
    role_notices = (
        [notices.make_exclusion_notice(labeled_words, voice_number)] if examiner_indices else []
    )

    unsure_indices = second_voice - examiner_indices
    if not (second_voice and is_examiner_voice):
        # The examiner's voice is unknown, so a hint may be labeled as the participant's.
        hints = (phrase for phrase, forms in phrases.items() if _HINT.search(" ".join(forms)))
        unsure_indices.update(*hints)
    unsure_answers = [
        answer.text
        for answer in answers
        if answer.start_index in unsure_indices and answer.start_index >= instruction.stop
    ]
    if unsure_answers:
        message = (
            f"Another person may have said these {lexicon.plural_noun}, which were counted: "
            f"{', '.join(unsure_answers)}. Check the speakers in the transcript."
        )
        role_notices.append(Notice("speakers_unsure", message, stage="recognition"))
    return labeled_words, role_notices
