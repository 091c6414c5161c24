"""Speaker diarization: labels each word as the participant's or the examiner's."""
