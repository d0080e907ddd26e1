"""Works out the masks that nearly every JSON grammar needs, so that no generation waits for them."""

from __future__ import annotations

from functools import cache

import numpy as np

from structgen.constraints.grammar import Grammar, program_of
from structgen.constraints.kernel import Program, _native

# With fewer tokens than this, any mask is quick.
_FEWEST_TOKENS = 10_000
# A string with and without a length, keys that are declared and free, and each other kind of value.
_SCHEMA = {"properties": {"a": {"type": "string", "maxLength": 20}, "b": {"type": "integer"}}}
_TEXT = b'{"a": "x", "b": 12, "c": [{"d": "x"}, 1.5, true]}'


def prepare(vocabulary: _native.Vocabulary, size: int) -> None:
    if size < _FEWEST_TOKENS:
        return
    row = np.zeros((size + 31) // 32, np.int32)
    for program in _programs():
        matcher = _native.Matcher(program, vocabulary)
        # Byte by byte, so as to meet each state. A vocabulary that lacks one of them cannot go on.
        for index in range(len(_TEXT)):
            matcher.fill_bitmask(row)
            if _TEXT[index] not in matcher._scan(b"")[2]:
                break
            matcher.consume(*matcher._tokenise(_TEXT[index : index + 1]))


@cache
def _programs() -> list[Program]:
    return [
        program_of(Grammar.from_json_schema(_SCHEMA, whitespace=style, additional_properties=True))
        for style in ("spaced", "flexible", "any")
    ]
