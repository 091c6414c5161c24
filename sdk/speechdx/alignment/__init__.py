"""Forced alignment of a supplied transcript."""
