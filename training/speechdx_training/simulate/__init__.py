"""Simulates the corpora that the starter models are trained on."""
