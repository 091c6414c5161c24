"""Transcript readers (text, Word, captions, CHAT, TextGrid) and writers."""
