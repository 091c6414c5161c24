"""Task-independent clinical measures, and the ranking of a value against a norm."""
