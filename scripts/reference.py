"""Fills in the parts of the reference that come from tables in the code. MkDocs calls it, as mkdocs.yml says."""
