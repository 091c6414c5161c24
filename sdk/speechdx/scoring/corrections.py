"""Applies a clinician's word and role corrections to a sample, and validates the ticks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

from speechdx import limits
from speechdx.errors import OptionError
from speechdx.io.transcripts.annotations import tokenize_typed_text
from speechdx.io.transcripts.words import distribute_over_span
from speechdx.nlp.languages import ENGLISH, Language
from speechdx.types.corrections import Corrections, WordChange
from speechdx.types.result import Measure
from speechdx.types.speech import SpeechSample
from speechdx.types.transcript import Speaker, Transcript, Word


def apply_corrections(
    sample: SpeechSample, corrections: Corrections, language: Language
) -> SpeechSample:
    words = apply_word_changes(sample.transcript.words, corrections.words, language)
    limits.check_word_count(len(words))
    transcript = language.apply_to_transcript(replace(sample.transcript, words=tuple(words)))
    warnings = sample.warnings
    if corrections.checked:
        transcript = _mark_checked(transcript)
        # These warnings ask for the check that has now been done.
        warnings = tuple(warning for warning in warnings if warning.stage != "recognition")
    # The notes count the excluded words, so a change of speaker invalidates them.
    has_speaker_changes = any(change.speaker for change in corrections.words)
    return replace(
        sample,
        transcript=transcript,
        warnings=warnings,
        notes=() if has_speaker_changes else sample.notes,
        corrections=corrections,
        uncorrected=sample.transcript,
    )


def _mark_checked(transcript: Transcript) -> Transcript:
    if transcript.origin != "automatic":
        return transcript
    return replace(
        transcript,
        words=tuple(replace(word, confidence=None, overlapped=False) for word in transcript.words),
        origin="checked",
        speaker_method="labels",
        asr_model=None,
        misses_speech=False,
    )


def validate_ticks(measures: Mapping[str, Measure], corrections: Corrections) -> None:
    is_word_list = any(measure.open_ended for measure in measures.values())
    item_names = {item.name for measure in measures.values() for item in measure.items}
    for tick in corrections.ticks if measures else ():
        if tick.word is not None and not is_word_list:
            raise OptionError(f"Tick '{tick.name}' without `word`, which is for a list's answers.")
        # A tick with `word` is exempt: that word may have been edited since it was ticked.
        if tick.word is None and tick.name not in item_names:
            advice = " To add an answer, retype the word beside it as both." if is_word_list else ""
            raise OptionError(f"This result has no item '{tick.name}' to tick.{advice}")


def apply_word_changes(
    words: Sequence[Word], changes: Sequence[WordChange], language: Language = ENGLISH
) -> list[Word]:
    """Return the edited words. Each changed word's `corrects` is its index in `words`."""
    changes_by_index = {change.word: change for change in changes}
    if len(changes_by_index) < len(changes):
        raise OptionError("A word is changed twice. Give each word's text and speaker together.")
    if invalid_indices := changes_by_index.keys() - range(len(words)):
        raise OptionError(
            f"There is no word {min(invalid_indices)}: the transcript has {len(words)}."
        )
    edited_words: list[Word] = []
    for index, word in enumerate(words):
        parts = (
            _apply_change(word, changes_by_index[index], language)
            if index in changes_by_index
            else [word]
        )
        if not parts and edited_words and not edited_words[-1].ends_utterance and word.punctuation:
            # Removing a sentence's last word must not join the sentence to the next.
            edited_words[-1] = replace(edited_words[-1], punctuation=word.punctuation)
        edited_words += parts
    return edited_words


def _apply_change(word: Word, change: WordChange, language: Language) -> list[Word]:
    """If `change.text` has several words, they divide the time span of `word`."""
    speaker = change.speaker or word.speaker
    if speaker not in get_args(Speaker):
        raise OptionError(f"A word's speaker must be 'participant' or 'examiner'; got '{speaker}'.")
    if change.text is None:
        return [replace(word, speaker=speaker, corrects=change.word)]
    parts = [
        replace(part, speaker=speaker, corrects=change.word, guessed_within=word.guessed_within)
        for part in tokenize_typed_text(change.text, language)
    ]
    if parts:
        parts[-1] = replace(parts[-1], punctuation=parts[-1].punctuation or word.punctuation)
    return distribute_over_span(parts, word.span) if word.span else parts
