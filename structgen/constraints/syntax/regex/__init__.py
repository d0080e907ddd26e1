"""Regular expressions as nodes, in Python's dialect and in JSON Schema's."""

from __future__ import annotations

import re
from functools import lru_cache

from structgen._internal.arguments import check_type
from structgen.constraints.ir.nodes import Node
from structgen.constraints.syntax.regex.assertions import resolve
from structgen.constraints.syntax.regex.ecma import SchemaParser
from structgen.constraints.syntax.regex.python import PythonParser
from structgen.errors import OptionError


def read_regex(pattern: str | re.Pattern[str], flags: int = 0) -> Node:
    """The texts that `re.fullmatch` accepts. `flags` add to those of a compiled pattern."""
    check_type("flags", flags, int)
    if isinstance(pattern, re.Pattern):
        flags |= pattern.flags
        pattern = pattern.pattern
    if not isinstance(pattern, str):
        raise OptionError(f"a regex must be a str, or be compiled from one, not {type(pattern).__name__}")
    parser = PythonParser(pattern, flags)
    return resolve(parser.parse(), parser.behind, search=False)


def read_schema_pattern(pattern: str, *, widest: bool = False) -> Node:
    r"""The whole strings in which an ECMA-262 pattern finds a match.

    ECMA-262, Python and Pydantic disagree on such things as `\w`, `.` and `$`. By default, all of them accept each
    string in the result. With `widest`, the result holds each string that any of them accepts. The two are one node
    if nothing in the pattern is disputed.
    """
    node, disputed = _read_schema_pattern(pattern, False)
    return _read_schema_pattern(pattern, True)[0] if widest and disputed else node


@lru_cache(maxsize=1024)
def _read_schema_pattern(pattern: str, wide: bool) -> tuple[Node, bool]:
    parser = SchemaParser(pattern, wide)
    return resolve(parser.parse(), parser.behind, search=True), parser.disputed
