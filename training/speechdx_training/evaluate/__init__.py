"""Scores held-out people, and derives a bundle's evidence level from the results."""
