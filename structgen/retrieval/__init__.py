"""Finds the texts that are most like another, by their words and their meaning."""
