"""Tracks one person's upper-body pose through a video."""
