"""Selects a corpus's transcript source: ASR or its manual transcripts."""

from speechdx.io.transcripts.reading import is_transcript
from speechdx_training.corpora.corpus import Corpus, Entry, SkippedFile


def select_transcript_source(corpus: Corpus, transcripts: str) -> Corpus:
    """Use one transcript source for all entries, and skip the entries that lack it.

    `transcripts` is "asr", "manual" or "auto". Sources are never mixed: the source could leak the
    label, and a bundle records only one.
    """
    if transcripts == "auto":
        recording_count = sum(map(is_recording, corpus.entries))
        transcripts = "asr" if 2 * recording_count >= len(corpus.entries) else "manual"
    corpus = corpus.map_entries(lambda entry: _check_entry_source(entry, transcripts))
    return corpus.model_copy(update={"recognised": transcripts == "asr"})


def is_recording(entry: Entry) -> bool:
    return not (entry.is_simulated_speaker or is_transcript(entry.path))


def _check_entry_source(entry: Entry, transcripts: str) -> Entry | SkippedFile:
    if transcripts == "asr" and not is_recording(entry):
        reason = "It has no recording, and the words are to come from speech recognition."
        return SkippedFile(path=entry.path, reason=reason, kind="other_transcript")
    if transcripts == "manual" and is_recording(entry) and not entry.transcript:
        reason = "It has no transcript, and the words are to come from manual transcripts."
        return SkippedFile(path=entry.path, reason=reason, kind="other_transcript")
    return entry
