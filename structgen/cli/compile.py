"""`structgen compile`: any constraint as GBNF that stock llama.cpp loads."""

from __future__ import annotations

import sys

from structgen.cli.constraint import Constraint, Source, takes_constraint
from structgen.cli.text_files import show


@takes_constraint
def compile(constraint: Constraint, source: Source = None) -> None:
    """Print a constraint as GBNF, for llama.cpp's --grammar-file."""
    document = constraint.read(source)
    grammar = document.compile()
    with document.naming_errors():
        gbnf = grammar.to_gbnf()
    for keyword in grammar.unenforced:
        print(f"warning: the grammar does not enforce {keyword}", file=sys.stderr)
    show(gbnf, end="")
