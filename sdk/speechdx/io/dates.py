"""Parse dates in common formats. An ambiguous date such as 03/04/2026 is never guessed."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

# In these formats, a space matches any separator.
_UNAMBIGUOUS_FORMATS = ("%Y %m %d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%d %b %y")
_DAY_FIRST_FORMATS = ("%d %m %Y", "%d %m %y")
_MONTH_FIRST_FORMATS = ("%m %d %Y", "%m %d %y")
_TIME_OF_DAY = re.compile(r"[ T]\d\d?:\d\d.*")
_ORDINAL_SUFFIX = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*", re.IGNORECASE)


def parse_dates(column: Sequence[str]) -> list[str | None]:
    """Convert each cell to YYYY-MM-DD, or to None if it is invalid or ambiguous.

    A spreadsheet uses one field order throughout, so a single 25/03/2026 disambiguates `column`.
    """
    unambiguous_dates, day_first_dates, month_first_dates = (
        [_parse_date(text, formats) for text in column]
        for formats in (_UNAMBIGUOUS_FORMATS, _DAY_FIRST_FORMATS, _MONTH_FIRST_FORMATS)
    )
    pairs = list(zip(day_first_dates, month_first_dates, strict=True))
    has_day_first = any(day_first and not month_first for day_first, month_first in pairs)
    has_month_first = any(month_first and not day_first for day_first, month_first in pairs)

    def resolve_ambiguity(day_first: str | None, month_first: str | None) -> str | None:
        if not (day_first and month_first) or day_first == month_first:
            return day_first or month_first
        if has_day_first == has_month_first:
            return None
        return day_first if has_day_first else month_first

    return [
        date or resolve_ambiguity(*pair)
        for date, pair in zip(unambiguous_dates, pairs, strict=True)
    ]


def _parse_date(text: str, formats: Sequence[str]) -> str | None:
    date_text = _ORDINAL_SUFFIX.sub("", _TIME_OF_DAY.sub("", text.strip()))
    normalized_text = (
        " ".join(re.findall(r"\w+", _WEEKDAY.sub("", date_text))).title().replace("Sept ", "Sep ")
    )
    for date_format in formats:
        with suppress(ValueError):
            return datetime.strptime(normalized_text, date_format).date().isoformat()
    return None
