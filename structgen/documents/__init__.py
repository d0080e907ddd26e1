"""Reads the texts to extract from: plain files, PDFs, web pages, emails and tables."""
