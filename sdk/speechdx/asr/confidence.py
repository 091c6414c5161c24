"""Detects unreliable recognition, from word confidences and VAD spans that have no words."""

from bisect import bisect_right

from speechdx.types.notice import Notice
from speechdx.types.transcript import Transcript

HARD_TO_RECOGNIZE = Notice(
    "hard_to_recognise",
    "Some of the speech was hard to recognise, so words may be wrong, and stutters or fillers "
    "may be missing. Check the transcript.",
    stage="recognition",
)
_MAX_LOW_CONFIDENCE_FRACTION = 1 / 3
# In clear speech, up to an eighth of the VAD spans are breaths and clicks.
_MAX_WORDLESS_SPAN_FRACTION = 1 / 5


def is_hard_to_recognize(transcript: Transcript) -> bool:
    """Return False for a supplied transcript, whose words have no confidence."""
    words = [word for word in transcript.words if word.confidence is not None]
    if not words:
        return False
    starts = [span.start for span in transcript.voiced]
    midpoints = ((word.span.start + word.span.end) / 2 for word in words if word.span)
    wordless_span_count = len(starts) - len(
        {bisect_right(starts, midpoint) for midpoint in midpoints}
    )
    low_confidence_count = sum(word.has_low_confidence for word in words)
    has_wordless_spans = wordless_span_count > max(1, _MAX_WORDLESS_SPAN_FRACTION * len(starts))
    return has_wordless_spans or low_confidence_count > _MAX_LOW_CONFIDENCE_FRACTION * len(words)
