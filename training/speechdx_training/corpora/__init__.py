"""Finds the files and labels of a clinical corpus in its distributed directory layout."""
