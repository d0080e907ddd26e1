"""Reads PDFs with PDFium: glyphs become words, and forms and scanned pages add theirs."""
