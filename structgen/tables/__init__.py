"""Extraction over files: reading records, writing rows that survive a kill, and the report."""
