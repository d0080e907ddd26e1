"""Reads Word files, workbooks and their OpenDocument counterparts."""
