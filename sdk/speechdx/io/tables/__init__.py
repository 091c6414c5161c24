"""CSV and Excel tables."""
