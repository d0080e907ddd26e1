"""How literals, character classes and tokens are spelled."""

from __future__ import annotations

from structgen.constraints.ir.nodes import Tokens
from structgen.constraints.ir.ranges import Ranges

_CONTROLS = {"\t": r"\t", "\n": r"\n", "\r": r"\r", "\\": r"\\"}
_IN_LITERAL = {**_CONTROLS, '"': r"\""}
# Older releases of llama.cpp have no escape for a hyphen, and none has one for a caret.
_IN_CLASS = {**_CONTROLS, "[": r"\[", "]": r"\]", "-": r"\x2D", "^": r"\x5E"}


def spell_literal(text: str) -> str:
    return '"' + "".join(_IN_LITERAL.get(char) or (char if char.isprintable() else _hex(char)) for char in text) + '"'


def spell_class(ranges: Ranges) -> str:
    """Never negated, nor a dot: in llama.cpp those admit malformed UTF-8, and refuse some characters byte by byte."""
    spans = (_member(low) + "-" * (high > low + 1) + (_member(high) if high > low else "") for low, high in ranges)
    return f"[{''.join(spans)}]"


def spell_tokens(tokens: Tokens) -> str:
    ids = ",".join(str(low) if low == high else f"{low}-{high}" for low, high in tokens.ids)
    return "!" * tokens.negated + (tokens.text or f"<[{ids}]>")


def can_spell(tokens: Tokens) -> bool:
    text = tokens.text
    if text is None:
        return bool(tokens.ids)
    return text.startswith("<") and not text.startswith("<[") and text.find(">") == len(text) - 1 and "\0" not in text


def _member(code: int) -> str:
    char = chr(code)
    return _IN_CLASS.get(char) or (char if char.isalnum() or " " <= char <= "~" else _hex(char))


def _hex(char: str) -> str:
    code = ord(char)
    return f"\\x{code:02X}" if code < 0x100 else f"\\u{code:04X}" if code < 0x10000 else f"\\U{code:08X}"
