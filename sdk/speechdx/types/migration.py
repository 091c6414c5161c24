"""Brings a stored result up to date, so that it reads today as it read when it was made."""

from typing import Any

# Format 1 stores only the code of a warning. Any other code has the default stage.
WARNING_STAGES = {
    "off_topic": "scoring",
    "more_than_the_task": "scoring",
    "task_unclear": "scoring",
    "english_only": "scoring",
    "doubtful_words": "scoring",
    "short_minute": "scoring",
    "start_assumed": "scoring",
    "speakers_unsure": "recognition",
    "speaker_model_missing": "recognition",
    "untranscribed_speech": "recognition",
    "hard_to_recognise": "recognition",
    "prompt_echo": "recognition",
    "recognition_loop": "recognition",
    "edits_unknown": "recognition",
    "date_differs": "date",
    "date_unclear": "date",
}


def migrate_result(stored: dict[str, Any]) -> dict[str, Any]:
    """Restore the fields that the stored format lacks, in place."""
    if "origin" not in stored["transcript"]:
        _migrate_from_first_release(stored)
    for warning in stored["warnings"]:
        warning["stage"] = WARNING_STAGES.get(warning["code"], "input")
    codes = {warning["code"] for warning in stored["warnings"]}
    stored["transcript"]["mismatches_audio"] = "transcript_mismatch" in codes
    if stored.get("machine"):
        migrate_result(stored["machine"])
    return stored


def _migrate_from_first_release(stored: dict[str, Any]) -> None:
    """Add the origin, and drop the ranges that 0.1.0 should not have stored."""
    transcript = stored["transcript"]
    transcript["origin"] = "automatic" if transcript.get("asr_model") else "manual"
    is_unsure = any(warning["code"] == "speakers_unsure" for warning in stored["warnings"])
    transcript["speaker_method"] = "unsure" if is_unsure else None
    for name, measure in stored["measures"].items():
        if stored["outcome"] == "not_scored" or name in {"prompts", "cued"}:
            measure |= {"reference": None, "percentile": None}
        elif measure["reference"] and measure["provisional"] and measure["percentile"] is None:
            measure["reference"]["approximate"] = True
