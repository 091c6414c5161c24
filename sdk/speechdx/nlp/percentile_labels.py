"""Format percentiles, clamped to the 5th to 95th: the norm samples are too small for the tails."""

MIN_PERCENTILE, MAX_PERCENTILE = 5, 95


def format_percentile(percentile: float) -> str:
    """Format for a table cell: "below 5th", "22nd"."""
    if percentile < MIN_PERCENTILE:
        return f"below {MIN_PERCENTILE}th"
    return (
        f"{MAX_PERCENTILE}th or above"
        if percentile >= MAX_PERCENTILE
        else _format_ordinal(percentile)
    )


def describe_percentile_rank(percentile: float, group: str) -> str:
    """Format for a sentence: "at the 22nd percentile of {group}"."""
    clamped = min(max(percentile, MIN_PERCENTILE), MAX_PERCENTILE)
    preposition = "below" if percentile < clamped else "above" if percentile > clamped else "at"
    return f"{preposition} the {_format_ordinal(clamped)} percentile of {group}"


def format_cumulative_percentage(percentile: float) -> str:
    """Format the percentage of a group that scores this low or lower: "about 22%"."""
    if percentile < MIN_PERCENTILE:
        return f"under {MIN_PERCENTILE}%"
    return f"over {MAX_PERCENTILE}%" if percentile > MAX_PERCENTILE else f"about {percentile:.0f}%"


def _format_ordinal(percentile: float) -> str:
    rank = round(percentile)
    suffix = "th" if 10 < rank < 14 else {1: "st", 2: "nd", 3: "rd"}.get(rank % 10, "th")
    return f"{rank}{suffix}"
