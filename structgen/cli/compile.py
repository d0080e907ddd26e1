"""`structgen compile`: any constraint as GBNF that stock llama.cpp loads."""

from __future__ import annotations

from structgen.cli.constraint import ConstraintFlags, Source
from structgen.cli.declaring import with_flags
from structgen.cli.exits import warn
from structgen.cli.text_files import show
from structgen.constraints.grammar import unexported
from structgen.constraints.syntax.gbnf import NO_DISTINCT


@with_flags()
def compile(*, source: Source = None, constraint: ConstraintFlags) -> None:
    """Print a constraint as GBNF, for llama.cpp's --grammar-file.

    A keyword that GBNF cannot hold is an error. With --no-strict it is left out, with a warning.

    Examples:
      structgen compile invoice > invoice.gbnf
      structgen compile --regex '[0-9]{4}-[0-9]{2}'
    """
    document = constraint.read(source)
    grammar = document.compile()
    with document.naming_errors():
        gbnf = grammar.to_gbnf()
    for keyword in grammar.unenforced:
        warn(f"the grammar does not enforce {keyword}")
    for pointer in unexported(grammar):
        warn(f"the grammar does not enforce {pointer}: {NO_DISTINCT}")
    show(gbnf, end="")
