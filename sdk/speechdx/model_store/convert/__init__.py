"""Converts downloaded weights to the files that screening loads. None of it needs torch."""
