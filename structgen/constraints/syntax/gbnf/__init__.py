"""GBNF, the grammar format of llama.cpp, to and from the IR."""

from structgen.constraints.syntax.gbnf.members import keeps_any_order
from structgen.constraints.syntax.gbnf.reader import read_gbnf
from structgen.constraints.syntax.gbnf.writer import NO_DISTINCT, left_out, write_gbnf

__all__ = ["NO_DISTINCT", "keeps_any_order", "left_out", "read_gbnf", "write_gbnf"]
