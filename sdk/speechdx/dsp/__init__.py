"""Signal processing: levels, mel spectrograms and voicing."""
