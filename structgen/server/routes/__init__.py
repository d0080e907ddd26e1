"""One module for each API: the fields of its own, and the shape of its replies.

The manual shows each route's docstring and those of its body's fields, and `tests/interface` holds us to them. A route
with `include_in_schema=False` is left out of both.
"""
