"""Automatic speech recognition (ASR): from audio to timestamped words."""
