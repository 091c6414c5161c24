"""Picture descriptions, stories and procedures."""
