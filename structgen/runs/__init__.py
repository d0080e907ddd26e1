"""Extraction over many records, with an output that survives a kill, and its report."""
