"""Input and output: media, transcripts and tables."""
