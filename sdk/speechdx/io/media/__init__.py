"""Decodes media files to 16 kHz audio and video frames."""
