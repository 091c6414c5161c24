"""Select a gem: a named section of a CHAT file, usually one task."""

from collections.abc import Sequence

from speechdx.errors import TranscriptError
from speechdx.io.transcripts.roles import normalize_label

# The tasks of the AphasiaBank and DementiaBank protocols.
_PROTOCOL_GEMS = {
    *("cookie", "cinderella", "cinderella intro", "cinderella extra", "speech", "stroke"),
    *("important event", "window", "umbrella", "cat", "flood", "sandwich", "sandwich intro"),
    *("bnt", "vnt", "repetition", "fluency", "recall", "sentence", "rockwell", "hometown"),
    "animals",
}
_GEM_ALIASES = {
    "animal fluency": "animals",
    "animal naming": "animals",
    "cookie theft": "cookie",
    "broken window": "window",
    "cat rescue": "cat",
    "refused umbrella": "umbrella",
}


def normalize_gem_name(name: str) -> str:
    key = normalize_label(name)
    return _GEM_ALIASES.get(key, key)


def select_gem(gems: Sequence[str], requested_gem: str | None) -> str | None:
    """Return the normalized name of the gem to read, or None to read the entire file."""
    keys = {normalize_gem_name(gem) for gem in gems}
    if requested_gem is not None and normalize_gem_name(requested_gem) in keys:
        return normalize_gem_name(requested_gem)
    # A file with at most one gem is read entirely, unless that gem is another protocol task.
    if requested_gem is None or (len(keys) <= 1 and not keys & _PROTOCOL_GEMS):
        return None
    raise TranscriptError(
        f"There is no gem '{requested_gem}'; the gems are {', '.join(gems)}. "
        "Check `task`, or rename the gem that contains the task."
    )
