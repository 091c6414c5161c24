"""The Whisper recognizer, and the two engines that run it."""
