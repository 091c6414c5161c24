"""The notices that diarization adds to a result."""

from collections.abc import Sequence

from speechdx.diarization.prompts import INSTRUCTION_WEIGHT, compute_prompt_weights
from speechdx.types.notice import Notice
from speechdx.types.transcript import Word

MAIN_VOICE_ASSUMED = Notice(
    "main_voice_assumed",
    "No voice clearly gave the prompts, so the main voice was taken for the participant's.",
)
ROLES_UNSURE = Notice(
    "speakers_unsure",
    "The main voice may not be the participant's: it asks questions, or the others talk nearly as "
    "much. Check the speakers in the transcript.",
    stage="recognition",
)
CONDITIONS_DIFFER = Notice(
    "speakers_unsure",
    "The words that were left out are noisier or duller than the rest, so they may be the "
    "participant's too. Check the speakers in the transcript.",
    stage="recognition",
)
MODEL_MISSING = Notice(
    "speaker_model_missing",
    "The model pyannote-segmentation is not on this device, so similar voices may not be told "
    "apart, and overlapping words are not marked. Run `speechdx setup`.",
    stage="recognition",
)


def make_exclusion_notice(words: Sequence[Word], voice_number: int) -> Notice:
    examiner_words = [word for word in words if word.speaker == "examiner"]
    return Notice(
        "examiner_left_out",
        f"Left out as the examiner's: {len(examiner_words)} of {len(words)} words, from voice "
        f"{voice_number}, first heard at {examiner_words[0].start:.1f} s. If that is the "
        f"participant, use `speaker={voice_number}`; to keep every word, use `speaker='all'`.",
    )


def make_uncertain_voice_notice(first_word: Word) -> Notice:
    return Notice(
        "speakers_unsure",
        f"The voice at {first_word.start:.1f} s may be another person's, but could not be told "
        "apart for certain. Check the speakers in the transcript. If only two people speak, name "
        "the participant with `speaker=1` or `speaker=2`.",
        stage="recognition",
    )


def check_participant_instructions(words: Sequence[Word]) -> Notice | None:
    """Return a warning for the first instruction that is labeled as the participant's, if any."""
    for word, weight in zip(words, compute_prompt_weights(words), strict=True):
        if (
            weight == INSTRUCTION_WEIGHT
            and word.speaker == "participant"
            and word.start is not None
        ):
            message = (
                f"The words at {word.start:.1f} s read like an examiner's prompt, but the voice "
                "could not be told from the participant's, so they count. If an examiner said "
                "them, correct the transcript and pass it as `transcript`."
            )
            return Notice("speakers_unsure", message, stage="recognition")
    return None
