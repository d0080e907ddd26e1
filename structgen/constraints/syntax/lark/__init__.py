"""Lark grammars as nodes."""

from structgen.constraints.syntax.lark.rules import read_lark

__all__ = ["read_lark"]
