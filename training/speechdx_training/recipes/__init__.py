"""The training recipe for each task's model."""
