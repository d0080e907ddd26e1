"""Reads the texts to extract from: PDFs, scans, Word files, web pages, emails, tables and plain files."""
