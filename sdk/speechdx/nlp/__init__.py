"""Parsing, word embeddings, text normalization and per-language settings."""
