"""Input size limits. All are well above the size of a clinical recording or transcript."""

from speechdx.errors import LimitError

MAX_MEDIA_SECONDS = 4 * 3600
MAX_SCORED_SECONDS = 30 * 60
MAX_WORDS = 5000
MAX_TEXT_FILE_BYTES = 10 * 1024**2
MAX_RESULTS_FILE_BYTES = 500 * 1024**2
MAX_FRAME_PIXELS = 4096 * 4096
MAX_ARCHIVE_BYTES = 16 * 1024**3


def check_scored_seconds(seconds: float) -> None:
    if seconds > MAX_SCORED_SECONDS:
        raise LimitError(
            f"There is more than {MAX_SCORED_SECONDS // 60} minutes of audio to score. "
            "Choose the task's part with `start` and `end`."
        )


def check_word_count(count: int) -> None:
    if count > MAX_WORDS:
        raise LimitError(f"There are {count} words; the limit is {MAX_WORDS}. Keep only the task.")
