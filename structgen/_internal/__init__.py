"""Plumbing that knows nothing of grammars or models."""
