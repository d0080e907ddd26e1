"""GBNF, the grammar format of llama.cpp, to and from the IR."""

from structgen.syntax.gbnf.members import keeps_any_order
from structgen.syntax.gbnf.reader import read_gbnf
from structgen.syntax.gbnf.writer import write_gbnf

__all__ = ["keeps_any_order", "read_gbnf", "write_gbnf"]
