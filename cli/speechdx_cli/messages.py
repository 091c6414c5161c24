"""Adapts the SDK's messages to the command line."""

import re
from collections.abc import Sequence

# The SDK names an option as its keyword, in backticks: `start`, or `speaker='all'`.
_OPTION_PATTERN = re.compile(r"`([a-z_]+)(?:='?([^`']*)'?)?`")
_OFFLINE_HINT = "With no network, use `speechdx setup --unpack`."
_HINTS = dict.fromkeys(("model_missing", "model_stale", "download_failed"), _OFFLINE_HINT)
_MAX_LIST_ITEMS = 20


def format_for_cli(message: str, code: str | None = None) -> str:
    """Replace option keywords with flags, and append the CLI's hint for the error `code`."""
    hint = _HINTS.get(code or "", "")
    return f"{_OPTION_PATTERN.sub(_format_flag, message)} {hint}".rstrip()


def _format_flag(option: re.Match[str]) -> str:
    flag = "--" + option[1].replace("_", "-")
    return flag if option[2] in {None, "True"} else f"{flag} {option[2]}"


def format_list(items: Sequence[object]) -> str:
    overflow_suffix = (
        f", and {len(items) - _MAX_LIST_ITEMS} more" if items[_MAX_LIST_ITEMS:] else ""
    )
    return ", ".join(map(str, items[:_MAX_LIST_ITEMS])) + overflow_suffix
