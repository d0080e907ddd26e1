"""One module for each API: the fields of its own, and the shape of its replies."""
