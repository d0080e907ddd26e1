"""Reads pictures of text. Only `scans` and `images` can be imported without the `ocr` extra."""
